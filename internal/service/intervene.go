package service

import (
	"context"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// Retry requeues tasks, with the caller's environment.
func (s *Service) Retry(ctx context.Context, again request.Retry) (found Advised, err error) {
	if err := again.Check(); err != nil {
		return found, err
	}
	if len(again.Settings) > 0 || again.Reload {
		if err := s.State.MayGovern("change a task's settings"); err != nil {
			return found, err
		}
	}
	env, err := s.State.SaveEnv(ctx)
	if err != nil {
		return found, err
	}
	defer s.forgetEnv(ctx, env)
	amender, err := plan.NewAmender(ctx, s.State, again.Settings, again.Reload, env)
	if err != nil {
		return found, err
	}
	stranded := map[fleet.TaskID]bool{}
	found.Selected, err = each(ctx, s, bulk{
		of: again.Of, key: again.Key(), usual: []fleet.TaskState{fleet.TaskBlocked, fleet.TaskCancelled},
		prepare: func(t fleet.Task) error {
			stranded[t.ID] = t.State == fleet.TaskBlocked && len(t.Stranded) > 0
			if err := prepareRerun(ctx, s.State, t, again.Rollback); err != nil {
				return err
			}
			return rehearseAmendment(ctx, s, amender, t, again.Rollback)
		},
		decide: func(_ store.Reader, d fleet.Dossier) (fleet.Change, error) {
			d.Task = s.State.Store.Secrets.OpenTask(d.Task)
			amendment, err := amender.Amend(ctx, d.Task)
			if err != nil {
				return fleet.Change{}, err
			}
			return rules.Retry(s.State.Moment(), d, rules.Retrial{
				Amendment: amendment, Note: again.Note, Rollback: again.Rollback,
				Recalled: stranded[d.Task.ID] && d.Task.State == fleet.TaskPending,
			})
		},
	})
	found.Advice = amender.Notes()
	return found, err
}

// Reply gives the agents of tasks a person's words, each in its conversation.
func (s *Service) Reply(ctx context.Context, reply request.Reply) (done Advised, err error) {
	if err := reply.Check(); err != nil {
		return done, err
	}
	env, err := s.State.SaveEnv(ctx)
	if err != nil {
		return done, err
	}
	defer s.forgetEnv(ctx, env)
	rule := rules.Steer
	if reply.Interrupt {
		rule = rules.Reply
	}
	advice := adviceOf{}
	done.Selected, err = each(ctx, s, bulk{
		of: reply.Of, key: reply.Key(), usual: fleet.UnfinishedStates(),
		passesOver: fleet.Task.Repeats, // Such a task shares its tags with its occurrences.
		prepare:    func(t fleet.Task) error { return prepareRerun(ctx, s.State, t, true) },
		decide: func(_ store.Reader, d fleet.Dossier) (fleet.Change, error) {
			change, err := rule(s.State.Moment(), revived(d, env), reply.Text)
			advice[d.Task.ID] = rules.ReplyAdvice(d, change, reply.Interrupt)
			return change, err
		},
	})
	done.Advice = advice.list(done.IDs)
	return done, err
}

// prepareRerun refuses a task that the caller may not give another run, and saves what a person has edited in it.
func prepareRerun(ctx context.Context, s *state.State, t fleet.Task, movesBranch bool) error {
	if err := s.MaySteer(ctx, t.ID); err != nil {
		return err
	}
	if err := s.Hosts().SaveEdits(ctx, t.ID); err != nil || !movesBranch {
		return err
	}
	return s.Tree(t).CheckSoleCheckout(ctx)
}

// revived gives a finished task the caller's environment, since it has given up its own.
func revived(d fleet.Dossier, env string) fleet.Dossier {
	if d.Task.State.Finished() {
		d.Task.Env = env
	}
	return d
}

// reopen applies a rule that may give a finished task more runs.
func (s *Service) reopen(ctx context.Context, id fleet.TaskID, key request.Key, rule state.TaskRule) error {
	env, err := s.State.SaveEnv(ctx)
	if err != nil {
		return err
	}
	defer s.forgetEnv(ctx, env)
	return s.State.Decide(ctx, id, key, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		return rule(m, revived(d, env))
	})
}

// MayTouch refuses a task that is not the caller's to act on.
func (s *Service) MayTouch(ctx context.Context, id fleet.TaskID) error {
	t, err := s.State.Store.Task(ctx, id)
	if err != nil {
		return err
	}
	return rules.MayTouch(s.State.Actor, t)
}
