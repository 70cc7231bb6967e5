package view

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// warningLife is how long a run's warning needs a person, in a view that has no period of its own.
const warningLife = 24 * time.Hour

// Concern is something doubtful about a task's work.
type Concern struct {
	Kind     fleet.ConcernKind `json:"kind"`
	Message  string            `json:"message"`
	Files    []string          `json:"files"`
	Accepted bool              `json:"accepted"`
}

func concernOf(c fleet.Concern) Concern {
	return Concern{c.Kind, text.Clean(c.Message), listed(c.Files), c.Accepted}
}

// Doubtful is a done task with the concerns that no person has dealt with.
type Doubtful struct {
	Task     fleet.TaskID `json:"task"`
	Title    string       `json:"title"`
	Concerns []Concern    `json:"concerns"`
}

func doubtfulOf(t fleet.Task) Doubtful {
	return Doubtful{t.ID, t.Title, Each(t.OpenConcerns(), concernOf)}
}

// Remarks are what needs a person though it holds no task.
type Remarks struct {
	Doubtful      []Doubtful      `json:"doubtful"` // the latest
	DoubtfulCount int             `json:"doubtful_count"`
	Unreviewed    int             `json:"unreviewed_count"`
	Warnings      []fleet.Warning `json:"warnings"`
	PullRequests  []PullRequest   `json:"pull_requests"` // the latest that are followed, of which only some need a person
}

func readRemarks(ctx context.Context, r store.Reader, warnedSince time.Time) (Remarks, error) {
	read, err := r.History().Remarks(ctx, warnedSince, 0)
	if err != nil {
		return Remarks{}, err
	}
	unreviewed, err := r.History().CountUnreviewed(ctx)
	return Remarks{
		Doubtful:      Each(read.Doubtful, doubtfulOf),
		DoubtfulCount: read.DoubtfulCount,
		Unreviewed:    unreviewed,
		Warnings:      listed(read.Warnings),
		PullRequests:  Each(read.Followed, pullRequestOf),
	}, err
}

// RemarkLines words the remarks: at most so many tasks with concerns, and as many pull requests and warnings.
func (r Remarks) RemarkLines(most int) (lines []string) {
	doubtful := r.Doubtful[max(len(r.Doubtful)-most, 0):]
	for _, t := range doubtful {
		for _, c := range t.Concerns {
			lines = append(lines, fmt.Sprintf("Concern: task %d (%s) %s", t.Task, text.Line(t.Title, 40), c.Message))
		}
	}
	if more := r.DoubtfulCount - len(doubtful); more > 0 {
		lines = append(lines, "And concerns about "+text.Count(more, "earlier task")+".")
	}
	waiting := slices.DeleteFunc(slices.Clone(r.PullRequests), func(p PullRequest) bool { return !p.NeedsYou })
	for _, p := range waiting[max(len(waiting)-most, 0):] {
		lines = append(lines, p.Line())
	}
	if more := len(waiting) - most; more > 0 {
		lines = append(lines, "And "+text.Count(more, "earlier pull request")+".")
	}
	warnings := r.Warnings[max(len(r.Warnings)-most, 0):]
	for _, w := range warnings {
		lines = append(lines, rules.WarningLine(w))
	}
	if more := len(r.Warnings) - len(warnings); more > 0 {
		lines = append(lines, "And "+text.Count(more, "earlier warning")+".")
	}
	return lines
}
