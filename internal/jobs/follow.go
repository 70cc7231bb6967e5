package jobs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// pullFollower gives the rules what the forges say of open pull requests, and carries out what those record: answers
// and merges. Both may be repeated, so a new daemon simply does what is still on record.
type pullFollower struct {
	host    *host.Local
	details map[fleet.TaskID]pullDetails
}

// polls returns one poll for each repository with pull requests that this host can follow.
func (f *pullFollower) polls(ctx context.Context) (polls []poll, err error) {
	tasks, err := f.host.Store.Queue().Followed(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(f.details, func(id fleet.TaskID, _ pullDetails) bool {
		return !slices.ContainsFunc(tasks, func(t fleet.Task) bool { return t.ID == id })
	})
	byDuty := map[string][]fleet.Task{}
	for _, t := range tasks {
		if on := t.Spec.Proposal.Forge; responsibleFor(f.host, t) && mayUseForge(f.host, t, on) {
			duty := "pulls " + strings.ToLower(on.Web())
			if place := t.Spec.Place; place.Host != "" && !place.Travels() { // No other host has the task's repository.
				duty += " on " + place.Host
			}
			byDuty[duty] = append(byDuty[duty], t)
		}
	}
	for duty, tasks := range byDuty {
		on := tasks[0].Spec.Proposal.Forge
		project := projectOn(f.host, on)
		var stamp strings.Builder
		for _, t := range tasks {
			if t.State == fleet.TaskDone {
				fmt.Fprintf(&stamp, "%d.%d ", t.ID, t.Epoch)
			}
		}
		polls = append(polls, poll{
			key: duty, duty: duty, what: "follow the pull requests of " + on.Web(), every: project.Intake.Poll, stamp: stamp.String(),
			ask: func(ctx context.Context) error { return f.followAll(ctx, project.Forge, tasks) },
		})
	}
	return polls, nil
}

func (f *pullFollower) followAll(ctx context.Context, on fleet.Forge, tasks []fleet.Task) (failures error) {
	var numbers []int
	for _, t := range tasks {
		numbers = append(numbers, t.Pull.Number)
	}
	client, err := f.host.Forge(on)
	var pulls map[int]forge.Pull
	if err == nil {
		pulls, err = client.Watch(ctx, numbers)
	}
	for _, t := range tasks {
		var failure error
		if err == nil {
			failure = f.follow(ctx, client, t, pulls[t.Pull.Number])
		}
		if rules.FollowingExpired(t, f.host.Store.Now()) { // Even if the forge is gone for good.
			_, expiry := f.decide(ctx, t.ID, rules.ExpireFollowing)
			failure = errors.Join(failure, expiry)
		}
		failures = errors.Join(failures, about("task "+t.ID.String(), failure))
	}
	return errors.Join(err, failures)
}

// follow takes one pull request a step further. One that the forge no longer has is zero, and so closed.
func (f *pullFollower) follow(ctx context.Context, client forge.Forge, t fleet.Task, pull forge.Pull) error {
	orphaned, err := closedWithItsBase(ctx, f.host, client, t, pull)
	switch {
	case orphaned:
		_, err = f.decide(ctx, t.ID, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
			return rules.ReplacePull(m, d, pull.Number)
		})
	case pull.Merged && pull.Head != t.Pull.Pushed: // Only that commit can show whether the merge took all of the task's.
		f.host.LogFailure(ctx, "fetch "+t.Pull.URL, worktree.FetchMerged(ctx, f.host.Tree(t), remoteOf(ctx, f.host, t)))
	case pull.Open && t.Pull.Stack.On != 0:
		pull, err = f.restack(ctx, client, t, pull)
	}
	if orphaned || err != nil {
		return err
	}
	if f.foreseesConflict(ctx, t, pull) {
		if pull, err = client.Pull(ctx, pull.Number); err != nil {
			return err
		}
	}
	unanswered := f.answer(ctx, client, t)
	t, err = f.report(ctx, client, t, pull)
	if err == nil && t.Pull.Follow.Merging != "" {
		err = f.merge(ctx, client, t)
	}
	return errors.Join(unanswered, err)
}

// foreseesConflict asks git about a move of the base that the forge has not been asked about, which would cost requests
// for every pull request. The forge still has the last word.
func (f *pullFollower) foreseesConflict(ctx context.Context, t fleet.Task, pull forge.Pull) bool {
	details, tip := f.details[t.ID], pull.BaseMovedTo
	hasHead := t.State == fleet.TaskDone && !t.Work.Cleaned && t.Work.Head == pull.Head
	if tip == "" || tip == details.triedOn || !hasHead || t.Pull.State == fleet.PullConflicted {
		return false
	}
	details.triedOn = tip
	f.details[t.ID] = details
	from := func() worktree.Remote { return remoteOf(ctx, f.host, t) }
	conflicts, err := worktree.ConflictsWith(ctx, f.host.Tree(t), from, pull.Base, tip)
	f.host.LogFailure(ctx, "look for a conflict of "+t.Pull.URL, err)
	return conflicts
}

// report gives the rules the facts of a pull request, and returns the task as that leaves it.
func (f *pullFollower) report(ctx context.Context, client forge.Forge, t fleet.Task, pull forge.Pull) (fleet.Task, error) {
	facts, err := f.factsOf(ctx, client, t, pull)
	if err != nil {
		return t, err
	}
	dossier, err := f.host.Store.Dossier(ctx, t.ID)
	if err != nil {
		return t, err
	}
	var unfetched error
	t = dossier.Task
	if len(facts.Comments) > 0 && rules.WantsFetch(f.host.Moment(), dossier, facts) { // A round gets them as they are now.
		if facts, err = f.withFreshComments(ctx, client, t); err != nil {
			return t, err
		}
	}
	if rules.WantsFetch(f.host.Moment(), dossier, facts) {
		var fetched fleet.Fetched
		fetched, unfetched = fetchPull(ctx, f.host, t, pull.Base)
		if unfetched == nil {
			facts.Fetched = &fetched
		}
	}
	epoch := t.Epoch
	t, err = f.decide(ctx, t.ID, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		if d.Task.Epoch != epoch { // It has run meanwhile, and what was fetched says nothing of its branch now.
			facts.Fetched = nil
		}
		return rules.FollowPull(m, d, facts)
	})
	return t, errors.Join(unfetched, err)
}

func fetchPull(ctx context.Context, h *host.Local, t fleet.Task, base string) (fleet.Fetched, error) {
	return worktree.FetchPull(ctx, h.Tree(t), remoteOf(ctx, h, t), base)
}

func remoteOf(ctx context.Context, h *host.Local, t fleet.Task) worktree.Remote {
	to := h.ProposalOf(ctx, t)
	return h.ForgeRemote(ctx, to.Forge, to.Remote)
}

// overtakenBy returns the branches of a followed pull request whose push has failed because others have pushed first.
// It returns nil for any other failure, and if the branches cannot be had.
func overtakenBy(ctx context.Context, h *host.Local, t fleet.Task, failure error) *fleet.Fetched {
	if !t.Followed() || !fleet.Conflict.Of(failure) {
		return nil
	}
	var pull forge.Pull
	var fetched fleet.Fetched
	client, err := h.Forge(t.Spec.Proposal.Forge)
	if err == nil {
		pull, err = client.Glance(ctx, t.Pull.Number)
	}
	if err == nil {
		fetched, err = fetchPull(ctx, h, t, pull.Base)
	}
	if err != nil {
		h.LogFailure(ctx, "fetch "+t.Pull.URL, err)
		return nil
	}
	return &fetched
}

// answer posts the answers that are on record.
func (f *pullFollower) answer(ctx context.Context, client forge.Forge, t fleet.Task) error {
	for _, answer := range t.Pull.Follow.Answers {
		var refusal string
		switch err := client.Answer(ctx, t.Pull.Number, answer.Thread, answer.Key, answer.Text); {
		case forge.Refused.Of(err) || forge.Missing.Of(err):
			refusal = err.Error()
		case err != nil:
			return err
		}
		_, err := f.decide(ctx, t.ID, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
			return rules.Answered(m, d, answer, refusal)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// merge has the rules decide again on fresh facts, since a merge cannot be undone, and again once it has been tried.
func (f *pullFollower) merge(ctx context.Context, client forge.Forge, t fleet.Task) error {
	pull, err := client.Pull(ctx, t.Pull.Number)
	if err == nil && pull.Open {
		err = f.measureCargo(ctx, t, pull.Base)
	}
	if err != nil {
		return err
	}
	if t, err = f.reportAfresh(ctx, client, t, pull); err != nil || t.Pull.Follow.Merging == "" {
		return err
	}
	head := t.Pull.Follow.Merging
	err = client.Merge(ctx, t.Pull.Number, head)
	if forge.Lasting(err) {
		refusal := err.Error()
		_, err = f.decide(ctx, t.ID, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
			return rules.MergeRefused(m, d, head, refusal)
		})
	}
	if err == nil {
		pull, err = client.Pull(ctx, t.Pull.Number)
	}
	if err == nil {
		_, err = f.reportAfresh(ctx, client, t, pull)
	}
	return err
}

// reportAfresh is report with nothing remembered of earlier polls.
func (f *pullFollower) reportAfresh(ctx context.Context, client forge.Forge, t fleet.Task, pull forge.Pull) (fleet.Task, error) {
	delete(f.details, t.ID)
	return f.report(ctx, client, t, pull)
}

// measureCargo records what else a pull request would bring to its base. Its last push measured that too, but a person
// may have given it another base since.
func (f *pullFollower) measureCargo(ctx context.Context, t fleet.Task, base string) error {
	if t.Work.Cleaned { // Git may have collected its commits.
		return nil
	}
	h := f.host
	cargo, err := h.Tree(t).Targets().CargoAt(ctx, remoteOf(ctx, h, t), base, t.Pull.Pushed, h.Store.Task)
	if err == nil {
		_, err = f.decide(ctx, t.ID, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
			return rules.PullMeasured(m, d, t.Pull.Pushed, cargo)
		})
	}
	return err
}

func (f *pullFollower) decide(ctx context.Context, id fleet.TaskID, rule state.TaskRule) (fleet.Task, error) {
	if err := commands(f.host, f.host.Env).State.Decide(ctx, id, request.Key{}, rule); err != nil {
		return fleet.Task{}, err
	}
	return f.host.Store.Task(ctx, id)
}
