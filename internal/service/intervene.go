package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// decision is a rule about one task.
type decision func(rules.Moment, fleet.Dossier) (fleet.Change, error)

// decide applies a rule to a task once for each request, and then removes the
// environment that the task had if nothing needs it now.
func (s *Service) decide(ctx context.Context, id fleet.TaskID, q request, rule decision) error {
	var env string
	defer func() { ForgetEnv(ctx, s.store.Reader, s.Home, env) }()
	return s.apply(ctx, q, func(r store.Reader) (fleet.Change, error) {
		dossier, err := s.dossier(ctx, r, id)
		if err != nil {
			return fleet.Change{}, err
		}
		env = dossier.Task.Env
		return rule(s.moment(), dossier)
	})
}

// reopen is decide for a rule that may give a finished task more runs. Such a
// task has given up its environment, and gets the caller's.
func (s *Service) reopen(ctx context.Context, id fleet.TaskID, q request, rule decision) error {
	env, err := s.saveEnv()
	if err != nil {
		return err
	}
	defer ForgetEnv(ctx, s.store.Reader, s.Home, env)
	return s.decide(ctx, id, q, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		if d.Task.State.Finished() {
			d.Task.Env = env
		}
		return rule(m, d)
	})
}

// Cancel ends a task and the tasks that it added. Their processes are told to
// stop, with or without a daemon; AwaitStop waits until they have.
func (s *Service) Cancel(ctx context.Context, id fleet.TaskID, requestID string) error {
	return s.cancel(ctx, id, newRequest(requestID, "cancel", id), rules.Cancel)
}

func (s *Service) cancel(ctx context.Context, id fleet.TaskID, q request, rule decision) error {
	if id == s.Actor.Run.Task { // Afterwards the caller has no rights, and soon no life.
		if err := s.cancelChildren(ctx, id); err != nil {
			return err
		}
	}
	if err := s.decide(ctx, id, q, rule); err != nil {
		return err
	}
	return s.followCancel(ctx, id)
}

// followCancel ends what belongs to a task, if that is cancelled.
func (s *Service) followCancel(ctx context.Context, id fleet.TaskID) error {
	dossier, err := s.store.Dossier(ctx, id)
	if err != nil || dossier.Task.State != fleet.TaskCancelled {
		return err
	}
	err = s.cancelChildren(ctx, id)
	if folder, live := s.liveStep(dossier.Run); live && dossier.Run.Stop != nil {
		err = errors.Join(err, folder.Stop(*dossier.Run.Stop))
	}
	return err
}

func (s *Service) cancelChildren(ctx context.Context, id fleet.TaskID) error {
	children, err := s.store.Children(ctx, id)
	for _, child := range children {
		if child.State.Finished() {
			err = errors.Join(err, s.cancelChildren(ctx, child.ID))
		} else {
			err = errors.Join(err, s.cancel(ctx, child.ID, request{}, rules.CancelChild))
		}
	}
	return err
}

// liveStep returns the step of a run that a keeper holds, if one does.
func (s *Service) liveStep(run *fleet.Run) (keeper.Folder, bool) {
	if run == nil || len(run.Steps) == 0 || run.Host != s.Home.Host() {
		return "", false
	}
	folder := keeper.Folder(s.Home.Step(run.ID, run.LastStep().Name))
	phase, _, _ := folder.Probe() // Unknown counts as alive.
	return folder, phase == keeper.Alive
}

// AwaitStop waits until a cancelled task's processes are gone and, if there is
// a daemon to do it, its work is saved. It reports whether all that came about.
func (s *Service) AwaitStop(ctx context.Context, id fleet.TaskID) (stopped bool, err error) {
	t, err := s.store.Task(ctx, id)
	if err != nil || !t.Live || id == s.Actor.Run.Task {
		return !t.Live, err
	}
	_ = s.Revive(ctx) // Without one the processes still end.
	patience, cancel := context.WithTimeout(ctx, t.Spec.Limits.Grace+30*time.Second)
	defer cancel()
	err = files.Poll(patience, func() (bool, error) {
		run, err := s.store.Run(ctx, t.LastRun())
		folder, held := s.liveStep(&run)
		if stopped = run.State.Ended(); stopped || err != nil || held || run.Host != s.Home.Host() || s.Home.Daemon().Running {
			return stopped, err
		}
		if folder != "" { // If its keeper is dead too, nobody else would.
			_, err = folder.Recover(patience, home.EnvMarker+"="+run.Marker, t.Spec.Limits.Grace)
		}
		return true, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return stopped, err
}

// Retry asks for another go at a task.
type Retry struct {
	Task      fleet.TaskID
	Note      string       // for the agent
	Settings  config.Flags // to replace the task's own
	Rollback  bool         // to the commit that its branch began at
	RequestID string
}

// Retry requeues a task, with the caller's environment.
func (s *Service) Retry(ctx context.Context, again Retry) error {
	if err := checkWords("the note", again.Note, maxNote); err != nil {
		return err
	}
	if len(again.Settings["agent"]) > 0 {
		return fleet.Invalid.Errorf("a retry cannot change a task's agent").Try("add a new task for the other one")
	}
	if len(again.Settings) > 0 {
		if err := rules.MayGovern(s.Actor, "change a task's settings"); err != nil {
			return err
		}
	}
	if err := s.saveByHand(ctx, again.Task); err != nil {
		return err
	}
	env, err := s.saveEnv()
	if err != nil {
		return err
	}
	defer ForgetEnv(ctx, s.store.Reader, s.Home, env)
	return s.decide(ctx, again.Task, newRequest(again.RequestID, "retry", again), func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		d.Task.Env = env
		if err := resettle(&d.Task, again.Settings); err != nil {
			return fleet.Change{}, err
		}
		if !again.Rollback {
			return rules.Retry(m, d, again.Note)
		}
		change, err := rules.Rollback(m, d, again.Note)
		if err == nil {
			err = s.tree(d.Task).Elsewhere(ctx)
		}
		return change, err
	})
}

// Reply gives a task's agent a person's words, in its conversation.
func (s *Service) Reply(ctx context.Context, id fleet.TaskID, words, requestID string) error {
	if strings.TrimSpace(words) == "" {
		return fleet.Invalid.Errorf("the reply is empty").Try("say what the agent is to do next")
	}
	if err := checkWords("the reply", words, maxReply); err != nil {
		return err
	}
	if err := s.saveByHand(ctx, id); err != nil {
		return err
	}
	q := newRequest(requestID, "reply", [2]string{id.String(), words})
	return s.reopen(ctx, id, q, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		change, err := rules.Reply(m, d, words)
		if err == nil {
			err = s.tree(d.Task).Elsewhere(ctx)
		}
		return change, err
	})
}

func resettle(t *fleet.Task, flags config.Flags) error {
	c := config.Defaults(nil)
	c.Task.Limits = t.Spec.Limits
	if err := c.ApplyFlags(flags); err != nil {
		return err
	}
	if t.Work.Tree == fleet.TreeSetUp && len(flags["setup"])+len(flags["copy"]) > 0 {
		t.Work.Tree = fleet.TreeCreated
	}
	if model := flags["model"]; len(model) > 0 {
		t.Spec.Agent.Model = c.Task.Model
	}
	return applySettings(&t.Spec, c, false)
}

// ResetBreakers closes a service's breakers, or only that of one agent, and
// returns them as they were.
func (s *Service) ResetBreakers(ctx context.Context, service, agent, requestID string) ([]Breaker, error) {
	return once(ctx, s, newRequest(requestID, "breaker-reset", [2]string{service, agent}), func(r store.Reader) (fleet.Change, []Breaker, error) {
		all, err := r.Breakers(ctx)
		chosen := slices.DeleteFunc(all, func(b fleet.Breaker) bool { return b.Service != service || agent != "" && b.Agent != agent })
		if len(chosen) == 0 {
			return fleet.Change{}, nil, cmp.Or[error](err, fleet.NotFound.Errorf("no breaker of the service %q has strikes", service).Try("`midwatch breaker list` shows those that do"))
		}
		change, err := rules.ResetBreakers(s.moment(), chosen...)
		return change, views(chosen, viewBreaker), err
	})
}

// MayTouch refuses a task that is not the caller's to act on.
func (s *Service) MayTouch(ctx context.Context, id fleet.TaskID) error {
	t, err := s.store.Task(ctx, id)
	if err != nil {
		return err
	}
	return rules.MayTouch(s.Actor, t)
}
