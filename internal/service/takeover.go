package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
)

// Takeover is a task that a person has in hand. While it is open, nothing starts
// a run of that task.
type Takeover struct {
	Gate    string   // that holds the task
	Command []string // its agent's CLI on its conversation, or a shell
	Dir     string
	Notes   []string

	service    *Service
	task       fleet.Task
	attendance home.Attendance
}

// TakeOver stops a task's run, has its work saved, holds it, and makes sure of its worktree.
func (s *Service) TakeOver(ctx context.Context, id fleet.TaskID) (*Takeover, error) {
	t, err := s.store.Task(ctx, id)
	if err = cmp.Or(rules.MayGovern(s.Actor, "take a task over"), err); err != nil {
		return nil, err
	}
	if err := s.mayTakeOver(ctx, t); err != nil {
		return nil, err
	}
	over := &Takeover{service: s}
	if over.attendance, err = s.Home.Attend(ctx, id); err != nil {
		return nil, err
	}
	if err = s.reopen(ctx, id, request{}, rules.TakeOver); err == nil {
		if err = over.prepare(ctx, id); err != nil {
			err = fmt.Errorf("task %d is held, but %w", id, err)
		}
	}
	if err != nil {
		over.Close()
		return nil, err
	}
	return over, nil
}

// mayTakeOver finds what would fail later, before a run is stopped for nothing.
func (s *Service) mayTakeOver(ctx context.Context, t fleet.Task) error {
	if at := cmp.Or(t.Work.Host, t.Spec.Place.Host, s.Home.Host()); at != s.Home.Host() && (!t.Spec.Place.Travels() || t.Work.Unpushed) {
		return fleet.Conflict.Errorf("the work of task %d is only on the host %s", t.ID, at).Try("take it over there")
	}
	if agent := t.Spec.Agent; agent.Adapter != fleet.Plain && !strings.Contains(agent.Command[0], "/") {
		if _, err := s.interactiveEnv(t).LookPath(agent.Command[0], "/"); err != nil {
			return missingProgram(agent, err)
		}
	}
	if t.Live && s.holds(t) {
		if err := s.Revive(ctx); err != nil {
			return err
		}
		if !s.Daemon().Running {
			return fleet.Conflict.Errorf("run %s must be stopped and its work saved, and the daemon is not running", t.LastRun()).Try("`midwatch serve` runs it")
		}
	}
	return s.tree(t).Elsewhere(ctx)
}

// interactiveEnv adds to the caller's environment what only the task's has, such as a key.
func (s *Service) interactiveEnv(t fleet.Task) proc.Env {
	saved, _ := home.ReadEnv(s.Home.EnvFile(t.Env)) // A finished task has none.
	env := saved.With(ownEnv(s.env)...)
	if t.Spec.Agent.Adapter == fleet.Builtin { // It is midwatch itself, and its sessions are in the state folder.
		env = env.With("PATH="+filepath.Dir(s.Home.Binary())+":"+env.Get("PATH"), home.EnvHome+"="+string(s.Home))
	}
	return env
}

func (o *Takeover) prepare(ctx context.Context, id fleet.TaskID) error {
	s := o.service
	err := files.Poll(ctx, func() (stopped bool, err error) {
		if o.task, err = s.store.Task(ctx, id); err != nil || !o.task.Live {
			return true, err
		}
		if s.Daemon().Stopped && s.holds(o.task) {
			return false, fleet.Conflict.Errorf("the daemon was stopped before run %s had ended", o.task.LastRun())
		}
		return false, s.Revive(ctx)
	})
	if err != nil {
		return err
	}
	gates, err := s.store.GatesOn(ctx, id)
	i := slices.IndexFunc(gates, func(g fleet.Gate) bool { return g.Kind == fleet.GateTakeover })
	if i < 0 {
		return cmp.Or[error](err, fleet.Conflict.Errorf("it was cancelled meanwhile"))
	}
	if err := o.bring(ctx); err != nil {
		return err
	}
	o.Gate, o.Dir = viewGate(gates[i]).ID, filepath.Join(o.task.Work.Dir, o.task.Spec.Place.Subdir)
	if err := o.chooseCommand(); err != nil {
		return err
	}
	work, err := o.restore(ctx)
	if err != nil {
		return err
	}
	return o.record(ctx, work, "opens "+text.Shell(o.Command...))
}

// bring has the task's work be this host's, in a store that hosts share.
func (o *Takeover) bring(ctx context.Context) error {
	s := o.service
	if !s.store.Shared() {
		return nil
	}
	host, err := s.Join(ctx)
	if err != nil || o.task.Work.Host == host.Name {
		return err
	}
	err = s.decide(ctx, o.task.ID, request{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		return rules.Bring(m, d.Task, rules.Site{Host: host.Name, Worktrees: s.Home.Worktree("")})
	})
	if err == nil {
		o.task, err = s.store.Task(ctx, o.task.ID)
	}
	return err
}

func (o *Takeover) chooseCommand() error {
	cli, err := adapter.Named(o.task.Spec.Agent.Adapter)
	if o.Command = []string{cmp.Or(o.service.env.Get("SHELL"), "/bin/sh")}; cli.Structured() {
		if o.Command = cli.Interactive(o.task.Spec.Agent, o.task.Conversation.ID); o.task.Conversation.ID == "" {
			o.Notes = append(o.Notes, "it has no conversation that can be resumed, so this is a new one, which a later run will not know of")
		}
	}
	return err
}

// restore makes the worktree again if it is gone.
func (o *Takeover) restore(ctx context.Context) (fleet.Work, error) {
	t := o.task
	if t.Spec.Place.InPlace {
		return t.Work, nil
	}
	tree := o.service.tree(t)
	if !tree.Exists() {
		if tree.Work.Tree != fleet.TreeAbsent {
			tree.Work.Tree, tree.Work.Vanished = fleet.TreeAbsent, true
			if err := o.record(ctx, tree.Work, "finds its worktree gone"); err != nil {
				return t.Work, err
			}
		}
		predecessors, err := o.service.store.TasksByID(ctx, t.Spec.After)
		if err == nil {
			err = tree.Create(ctx, predecessors)
		}
		if err != nil {
			return t.Work, fmt.Errorf("its worktree could not be made: %w", err)
		}
	}
	if tree.Work.Tree != fleet.TreeSetUp && len(t.Spec.Setup) > 0 {
		o.Notes = append(o.Notes, "its setup has not run in this worktree: "+strings.Join(views(t.Spec.Setup, commandOf), "; "))
	}
	return tree.Work, tree.EnsureSubdir()
}

func (o *Takeover) record(ctx context.Context, work fleet.Work, what string) error {
	o.task.Work = work
	return o.service.decide(ctx, o.task.ID, request{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		return rules.Attend(m, d.Task, work, what)
	})
}

// Work runs the command on the caller's terminal, and then saves what it has left.
func (o *Takeover) Work(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
	env := o.service.interactiveEnv(o.task).With("PWD=" + o.Dir)
	path, err := env.LookPath(o.Command[0], o.Dir)
	if err != nil {
		return fleet.Invalid.Errorf("cannot run %s: %w", o.Command[0], err)
	}
	cmd := exec.CommandContext(ctx, path, o.Command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = o.Dir, env, stdin, stdout, stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = o.attendance.Started(cmd.Process.Pid) // Our own lock holds while we live, and it may have ended already.
	_ = cmd.Wait()                            // Its status says nothing of the work.

	tree := o.service.tree(o.task)
	if !o.task.Spec.Place.InPlace {
		if err := tree.Save(ctx, o.task.Epoch); err != nil {
			if tree.Work.Unpushed { // No other host may go on without it.
				err = errors.Join(err, o.record(ctx, tree.Work, "has left it"))
			}
			return fmt.Errorf("your work could not be saved in git, and stays in %s: %w", o.task.Work.Dir, err)
		}
	}
	return o.record(ctx, tree.Work, "has left it")
}

// Close lets the task's gate be resolved.
func (o *Takeover) Close() { o.attendance.Release() }
