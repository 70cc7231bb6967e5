package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// landAll queues the tasks that choose returns. A repeat of the request gets the first choice.
func (q queuer) landAll(ctx context.Context) (Landed, error) {
	done, repeated, err := state.Replay[Landed](ctx, q.state.Store.Reader, q.asked.Key())
	if repeated || err != nil {
		return done, err
	}
	rehearsal, err := worktree.NewRehearsal()
	if err != nil {
		return done, err
	}
	defer rehearsal.Close()
	if done.Tasks, done.LeftOut, err = q.choose(ctx, rehearsal); err != nil {
		return done, err
	}
	return q.landChosen(ctx, done)
}

// landChosen queues tasks that the request does not name, and so stores which they were.
func (q queuer) landChosen(ctx context.Context, done Landed) (Landed, error) {
	return state.Once(ctx, q.state, q.asked.Key(), func(r store.Reader) (change fleet.Change, _ Landed, err error) {
		change, done.Before, err = q.land(ctx, r, done.Tasks)
		return change, done, err
	})
}

// choose returns the repository's done tasks that may land unasked, and why the other done tasks may not. Both are
// by id, except that a task comes behind those that it follows.
func (q queuer) choose(ctx context.Context, rehearsal *worktree.Rehearsal) (chosen []fleet.TaskID, leftOut []view.Prospect, err error) {
	here, err := worktree.Find(ctx, q.state.Env, q.asked.Repo)
	if err != nil {
		return nil, nil, err
	}
	if here.GitDir == "" {
		return nil, nil, fleet.Invalid.Errorf("--all lands the tasks of one repository, and %s is not in one", here.Root).
			Try("name it with --repo")
	}
	remote, _ := here.SharedRemote(ctx)
	ids, err := q.state.Store.TaskIDs(ctx, store.Filter{States: []fleet.TaskState{fleet.TaskDone}, Tags: fleet.TagsOf(q.asked.Tag...)})
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(ids)
	leaveOut := func(t fleet.Task, why rules.Omission) {
		leftOut = append(leftOut, view.ProspectOf(t, view.LeftOut, string(why), nil))
	}
	var open []fleet.Task
	squashed := map[string][]string{} // the branches' commits, for each target
	steps := map[int64][]fleet.Task{}
	for t, err := range q.state.Store.Each(ctx, ids) {
		if err != nil {
			return nil, nil, err
		}
		if place := t.Spec.Place; place.GitDir != here.GitDir && (!place.Travels() || place.Project() != fleet.RemoteKey(remote)) {
			leaveOut(t, rules.OmitElsewhere)
			continue
		}
		if m := t.Proof.Merge; m.Squash && !t.Undone.Happened() {
			squashed[m.Into] = append(squashed[m.Into], m.Head)
		}
		pipeline := t.Spec.Part.Pipeline
		if pipeline != 0 && steps[pipeline] == nil {
			if steps[pipeline], err = q.stepsOf(ctx, pipeline); err != nil {
				return nil, nil, err
			}
		}
		if why := rules.OmissionOf(t, steps[pipeline]); why != "" {
			leaveOut(t, why)
		} else {
			open = append(open, t)
		}
	}
	after := map[fleet.TaskID][]fleet.TaskID{}
	for _, t := range open {
		after[t.ID] = t.Spec.After
		switch why, err := q.omission(ctx, rehearsal, t, squashed); {
		case err != nil && (q.asked.Asked() || ctx.Err() != nil): // What is wrong with a flag is wrong for all.
			return nil, nil, err
		case err != nil:
			leaveOut(t, rules.Omission("cannot land: "+err.Error()))
		case why != "":
			leaveOut(t, why)
		default:
			chosen = append(chosen, t.ID)
		}
	}
	slices.SortFunc(leftOut, func(a, b view.Prospect) int { return int(a.Task - b.Task) })
	return rules.PredecessorsFirst(chosen, after), leftOut, nil
}

func (q queuer) stepsOf(ctx context.Context, pipeline int64) ([]fleet.Task, error) {
	p, err := q.state.Store.Pipelines().Get(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	return q.state.Store.TasksByID(ctx, p.Tasks())
}

// omission returns what this host and git say against landing a task unasked.
func (q queuer) omission(ctx context.Context, r *worktree.Rehearsal, t fleet.Task, squashed map[string][]string) (rules.Omission, error) {
	switch {
	case q.state.Home.Attended(t.ID):
		return "is open in a takeover", nil
	case !t.Spec.Place.Travels() && q.state.Hosts().IsOther(t.Spec.Place.Host):
		return rules.OmitElsewhere, nil
	}
	landing, err := q.landings.Of(ctx, t)
	if err != nil {
		return "", err
	}
	tree := q.state.Tree(t)
	if carrier, err := tree.Targets().UndoneWith(ctx, landing.Into, q.state.Store.Task); carrier != 0 || err != nil {
		return rules.Omission(fmt.Sprintf("was undone with task %d", carrier)), err
	}
	if has, err := r.Absorbed(ctx, tree, landing.Into, squashed[landing.Into]); has || err != nil {
		return rules.OmitLanded, err
	}
	cargo, err := tree.Targets().CargoFor(ctx, landing.Into, q.state.Store.Task)
	if rejected := cargo.Rejected(); rejected != 0 {
		return rules.Omission(fmt.Sprintf("has the work of task %d, which was rejected", rejected)), nil
	}
	return "", err
}
