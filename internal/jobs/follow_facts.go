package jobs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// excuseLife is how long a failure is believed to be the base's. The base may be mended with no sign in the pull request.
const excuseLife = 30 * time.Minute

// commentsLife is how long comments are believed to be as they were read. One may be edited, or its thread resolved
// or opened again, with no sign in the pull request.
const commentsLife = 15 * time.Minute

// pullDetails are the facts of one version of a pull request. They take several requests, so they are kept until it changes.
type pullDetails struct {
	version string
	expires time.Time // unless it is zero
	facts   rules.PullFacts
	// commentsRead is when the facts' comments were read.
	commentsRead time.Time
	// triedOn is the last tip of the base that git has merged it with, to look for a conflict.
	triedOn string
}

var ciStates = map[forge.State]rules.CIState{
	forge.Pending: rules.CIPending, forge.Running: rules.CIPending,
	forge.Success: rules.CIGreen,
	forge.Failure: rules.CIRed, forge.Stopped: rules.CIRed,
}

func (f *pullFollower) factsOf(ctx context.Context, client forge.Forge, t fleet.Task, pull forge.Pull) (facts rules.PullFacts, err error) {
	switch known := f.details[t.ID]; {
	case pull.Merged:
		return rules.PullFacts{Ended: fleet.PullMerged, MergedAs: pull.MergeCommit, Head: pull.Head}, nil
	case !pull.Open:
		return rules.PullFacts{Ended: fleet.PullClosed}, nil
	case known.version == pull.Version && (known.expires.IsZero() || time.Now().Before(known.expires)):
		if time.Since(known.commentsRead) >= commentsLife {
			return f.withFreshComments(ctx, client, t)
		}
		return known.facts, nil
	}
	facts = rules.PullFacts{
		Head: pull.Head, Base: pull.Base, Draft: pull.Draft, Mergeable: pull.Mergeable, Behind: pull.Behind, CI: ciStates[pull.CI.State],
	}
	details := pullDetails{version: pull.Version, commentsRead: time.Now()}
	if facts.CI == rules.CIRed || slices.ContainsFunc(pull.CI.Checks, func(c forge.Check) bool { return c.State == forge.Failure }) {
		var blamesBase bool
		if facts.Failures, blamesBase, err = failuresOf(ctx, client, pull); err != nil {
			return facts, err
		}
		if blamesBase {
			details.expires = time.Now().Add(excuseLife)
		}
	}
	people := audienceOf(client, t)
	if facts.Comments, err = people.comments(ctx, pull.Number); err != nil {
		return facts, err
	}
	if facts.Approvals, err = people.reviews(ctx, pull.Approvers()); err != nil {
		return facts, err
	}
	if facts.Objections, err = people.reviews(ctx, pull.Objectors()); err != nil {
		return facts, err
	}
	details.facts = facts
	f.details[t.ID] = details
	return facts, nil
}

// withFreshComments returns the facts that are known of a task's pull request, with its comments read again.
func (f *pullFollower) withFreshComments(ctx context.Context, client forge.Forge, t fleet.Task) (rules.PullFacts, error) {
	comments, err := audienceOf(client, t).comments(ctx, t.Pull.Number)
	if err != nil {
		return rules.PullFacts{}, err
	}
	details := f.details[t.ID]
	details.facts.Comments, details.commentsRead = comments, time.Now()
	f.details[t.ID] = details
	return details.facts, nil
}

// failuresOf returns a pull request's failures, each with its excuse if it has one.
func failuresOf(ctx context.Context, client forge.Forge, pull forge.Pull) (jobs []fleet.FailedJob, blamesBase bool, err error) {
	failed, err := client.Failures(ctx, pull.Head)
	if err != nil || len(failed) == 0 {
		return nil, false, err
	}
	onBase, err := client.BaseFailures(ctx, pull.Base)
	if err != nil {
		return nil, false, err
	}
	for _, from := range failed {
		job := fleet.FailedJob{Key: from.Key, Job: from.Job, Step: from.Step, Log: from.Log, URL: from.URL, Excuse: from.Fault}
		if job.Excuse == "" && slices.ContainsFunc(onBase, func(b forge.FailedJob) bool { return b.Key == job.Key && b.Fault == "" }) {
			job.Excuse = "it fails on " + pull.Base + " too"
			blamesBase = true
		}
		jobs = append(jobs, job)
	}
	return jobs, blamesBase, nil
}

// audience tells who is heard on a pull request.
type audience struct {
	client  forge.Forge
	bots    []string
	writers map[string]bool // as far as the forge has been asked
}

func audienceOf(client forge.Forge, t fleet.Task) audience {
	return audience{client: client, bots: t.Spec.Following.Bots, writers: map[string]bool{}}
}

func (a audience) canWrite(ctx context.Context, user string) (bool, error) {
	if can, known := a.writers[user]; known {
		return can, nil
	}
	can, err := a.client.CanWrite(ctx, user)
	a.writers[user] = can
	return can, err
}

// isNamedBot goes by the whole login, since anyone may register "NAME" where a bot is "NAME[bot]".
func (a audience) isNamedBot(user string) bool {
	return slices.ContainsFunc(a.bots, func(bot string) bool { return strings.EqualFold(strings.TrimPrefix(bot, "@"), user) })
}

// comments returns those that ask for something, from those who are heard. The words of an approval ask for nothing.
func (a audience) comments(ctx context.Context, number int) (heard []fleet.Comment, err error) {
	all, err := a.client.Comments(ctx, number)
	if err != nil {
		return nil, err
	}
	for _, c := range all {
		if c.Answer != "" || c.Resolved || c.Verdict == forge.Approved || strings.TrimSpace(c.Body) == "" {
			continue
		}
		counts := a.isNamedBot(c.Author)
		if !counts && !c.Bot {
			if counts, err = a.canWrite(ctx, c.Author); err != nil {
				return nil, err
			}
		}
		if !a.isNamedBot(c.Author) { // A person's edit is heard anew. Bots rewrite their comments at every push.
			c.ID += fmt.Sprintf("@%.4x", sha256.Sum256([]byte(strings.Join(strings.Fields(c.Body), " "))))
		}
		if counts {
			heard = append(heard, fleet.Comment{
				ID: c.ID, Thread: c.Thread, Author: c.Author, Body: c.Body, URL: c.URL, File: c.File, Line: c.Line, OldSide: c.OldSide,
			})
		}
	}
	return heard, nil
}

// reviews returns the verdicts of people with write access. A bot may be heard, but cannot let a pull request merge.
func (a audience) reviews(ctx context.Context, all []forge.Review) (standing []rules.PullReview, err error) {
	for _, r := range all {
		if a.isNamedBot(r.Author) || strings.HasSuffix(r.Author, "[bot]") {
			continue
		}
		can, err := a.canWrite(ctx, r.Author)
		if err != nil {
			return nil, err
		}
		if can {
			standing = append(standing, rules.PullReview{Author: r.Author, Commit: r.Commit})
		}
	}
	return standing, nil
}
