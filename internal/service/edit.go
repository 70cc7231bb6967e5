package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// Edited is what an edit has done.
type Edited struct {
	state.Selected
	Advice  []string
	Changed []string // in any of the tasks, such as "prompt" and "checks"
}

// Edit changes tasks that are not running.
func (s *Service) Edit(ctx context.Context, e request.Edit) (done Edited, err error) {
	if err := cmp.Or(s.State.MayGovern("edit a task"), e.Check()); err != nil {
		return done, err
	}
	env, err := s.State.SaveEnv(ctx)
	if err != nil {
		return done, err
	}
	defer s.forgetEnv(ctx, env)
	amender, err := plan.NewAmender(ctx, s.State, e.Settings, e.Reload, env)
	if err != nil {
		return done, err
	}
	done.Selected, err = each(ctx, s, bulk{
		of: e.Of, key: e.Key(), usual: []fleet.TaskState{fleet.TaskPending, fleet.TaskReady, fleet.TaskBlocked},
		prepare: func(t fleet.Task) error { return rehearseAmendment(ctx, s, amender, t, false) },
		decide: func(r store.Reader, d fleet.Dossier) (fleet.Change, error) {
			d.Task = s.State.Store.Secrets.OpenTask(d.Task)
			edit, err := amender.Edit(ctx, r, d.Task, e)
			if err != nil {
				return fleet.Change{}, err
			}
			change, changed, err := rules.EditTask(s.State.Moment(), d, edit)
			for _, part := range changed {
				if !slices.Contains(done.Changed, part) {
					done.Changed = append(done.Changed, part)
				}
			}
			return change, err
		},
	})
	done.Advice = amender.Notes()
	return done, err
}

// rehearseAmendment refuses an amendment that a task could not run with. The amender remembers what it has found
// out, so that no git runs within the transaction.
func rehearseAmendment(ctx context.Context, s *Service, a *plan.Amender, t fleet.Task, afresh bool) error {
	amendment, err := a.Amend(ctx, s.State.Store.Secrets.OpenTask(t))
	if err == nil && amendment.Spec.Sandbox.On && !afresh && s.State.Tree(t).Linked() {
		return fleet.Conflict.Errorf("task %d has a linked worktree, where git cannot work in a sandbox", t.ID).
			Try("give --sandbox=false, or start it afresh with `midwatch retry %d --rollback`", t.ID)
	}
	return err
}

// BeginEdit returns a task's prompt as it was written, secrets and all, and keeps the task from starting until the
// caller ends the edit. That pause also ends by itself, in case the caller is killed.
func (s *Service) BeginEdit(ctx context.Context, id fleet.TaskID) (prompt string, end func(), err error) {
	const longest = time.Hour
	var held bool
	var until time.Time
	err = s.State.Decide(ctx, id, request.Key{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		held = !d.Task.Paused && (d.Task.State == fleet.TaskReady || d.Task.State == fleet.TaskPending)
		if err := rules.MayEdit(m.Actor, d); err != nil || !held {
			return fleet.Change{}, err
		}
		until = m.Now.Add(longest)
		return rules.Pause(m, d, fleet.PauseOrder{Until: until})
	})
	if err != nil {
		return "", nil, err
	}
	resume := func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		if !d.Task.PausedUntil.Equal(until) { // A person has paused or resumed it since.
			return fleet.Change{}, nil
		}
		return rules.Pause(m, d, fleet.PauseOrder{Resume: true})
	}
	end = func() {
		if held {
			_ = s.State.Decide(ctx, id, request.Key{}, resume) // It may have been cancelled meanwhile.
		}
	}
	if prompt, err = s.State.Store.Prompt(ctx, id); err != nil {
		end()
	}
	return s.State.Store.Secrets.Open(prompt), end, err
}
