package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
)

// Edit works out what a request makes of one task.
func (a *Amender) Edit(ctx context.Context, r store.Reader, t fleet.Task, asked request.Edit) (e rules.Edit, err error) {
	e = rules.Edit{Title: t.Title, Tags: t.Tags, Work: t.Work}
	if asked.Prompt != nil {
		stored, err := r.Prompt(ctx, t.ID)
		if err != nil {
			return e, err
		}
		old := a.state.Store.Secrets.Open(stored)
		if *asked.Prompt != old {
			e.Prompt, t.Prompted = *asked.Prompt, true
		}
		if headline := (request.NewTask{Prompt: old}).Headline(); t.Title == a.state.Secrets(ctx, t).Mask(headline) {
			e.Title = request.NewTask{Prompt: *asked.Prompt}.Headline()
		}
	}
	if e.Amendment, err = a.Amend(ctx, t); err != nil {
		return e, err
	}
	unsetEnv(&e.Spec, asked.UnsetEnv)
	if len(a.given["agent"]) == 0 && !a.reload { // Otherwise the agent was found on this shell's PATH, and needs its keys.
		e.Env = t.Env
	}
	if asked.Title != nil {
		e.Title = request.NewTask{Title: *asked.Title}.Headline()
	}
	e.Title = a.state.Secrets(ctx, t).Mask(e.Title)
	if e.Title != t.Title && !t.Started() { // The branch is named after the title.
		t.Title = e.Title
		e.Work = WorkOf(a.state, a.state.Workspaces(), t)
	}
	if asked.Tags != nil {
		e.Tags = fleet.TagsOf(*asked.Tags...)
	}
	if e.Timing, err = retime(t, asked, a.survey.now); err != nil {
		return e, err
	}
	e.Spec.Priority = *cmp.Or(asked.Priority, &e.Spec.Priority)
	if asked.After != nil {
		e.Spec.After = slices.Compact(slices.Sorted(slices.Values(*asked.After)))
		e.Predecessors, err = readPredecessors(ctx, r, t, e.Spec.After)
	}
	return e, err
}

// unsetEnv removes entries from a spec's env, and from its flags too, or a reload would bring them back.
func unsetEnv(spec *fleet.Spec, names []string) {
	spec.Variables = slices.DeleteFunc(slices.Clone(spec.Variables), func(v fleet.Variable) bool { return slices.Contains(names, v.Name) })
	if len(spec.Given[fleet.KeyEnv]) == 0 {
		return
	}
	spec.Given = maps.Clone(spec.Given)
	spec.Given[fleet.KeyEnv] = slices.DeleteFunc(slices.Clone(spec.Given[fleet.KeyEnv]), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, strings.TrimSpace(name))
	})
	if len(spec.Given[fleet.KeyEnv]) == 0 {
		delete(spec.Given, fleet.KeyEnv)
	}
}

// retime returns a task's times after an edit.
func retime(t fleet.Task, asked request.Edit, now time.Time) (timing rules.Timing, err error) {
	timing = rules.TimingOf(t)
	switch {
	case asked.At == "" && asked.Cron == "":
	case t.Repeats():
		if asked.At == request.NoTime {
			asked.At = ""
		}
		var fresh fleet.Cron
		fresh, err = cmp.Or(asked.Cron, request.Cron(t.Cron.Expression)).From(now, asked.At)
		timing.Cron.Expression, timing.Cron.Next = fresh.Expression, fresh.Next
	case asked.Cron != "":
		err = fleet.Conflict.Errorf("task %d does not repeat", t.ID).Try("cancel it, and add it again with --cron")
	case asked.At.IsNow(), asked.At == request.NoTime:
		timing.At, timing.AtOnce = time.Time{}, asked.At.IsNow()
	default:
		timing.At, err = asked.At.From(now, "--at")
		timing.AtOnce = false
	}
	return timing, err
}

// readPredecessors refuses those whose work a task could not get, and those that wait for the task in turn.
func readPredecessors(ctx context.Context, r store.Reader, t fleet.Task, ids []fleet.TaskID) ([]fleet.Task, error) {
	predecessors, err := r.TasksByID(ctx, ids)
	if err != nil {
		return nil, err
	}
	seen := map[fleet.TaskID]bool{}
	var refuseCycle func(path []string, p fleet.Task) error
	refuseCycle = func(path []string, p fleet.Task) error {
		path = append(path, p.ID.String())
		if p.ID == t.ID {
			return fleet.Conflict.Errorf("task %d would follow itself: %s", t.ID, strings.Join(path, " after "))
		}
		for _, id := range p.Spec.After {
			if seen[id] {
				continue
			}
			seen[id] = true
			earlier, err := r.Task(ctx, id)
			if err == nil {
				err = refuseCycle(path, earlier)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	for _, p := range predecessors {
		if err := cmp.Or(mayFollow(t, p), refuseCycle([]string{t.ID.String()}, p)); err != nil {
			return nil, err
		}
	}
	return predecessors, nil
}
