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

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// Takeover is a task that a person has in hand. While it is open, nothing starts
// a run of that task.
type Takeover struct {
	Gate    string   // that holds the task
	Command []string // its agent's CLI on its conversation, or a shell
	Shown   string   // Command as a shell would have it, with its secrets masked
	Dir     string
	Notes   []string
	// Sandboxed says that Command runs in the task's sandbox.
	Sandboxed bool

	service    *Service
	task       fleet.Task
	attendance home.Attendance
}

// TakeOver stops a task's run, has its work saved, holds it, and makes sure of its worktree. With sandboxed
// false, the agent's CLI gets all the person's rights, even if the task has a sandbox.
func (s *Service) TakeOver(ctx context.Context, id fleet.TaskID, sandboxed bool) (*Takeover, error) {
	t, err := s.State.Store.Task(ctx, id)
	if err := cmp.Or(s.State.MayGovern("take a task over"), err); err != nil {
		return nil, err
	}
	if err := s.mayTakeOver(ctx, t); err != nil {
		return nil, err
	}
	over := &Takeover{service: s, Sandboxed: sandboxed}
	if over.attendance, err = s.State.Home.Attend(ctx, id); err != nil {
		return nil, err
	}
	if err := s.reopen(ctx, id, request.Key{}, rules.TakeOver); err != nil {
		over.Close()
		return nil, err
	}
	if err := over.prepare(ctx, id); err != nil {
		over.Close()
		return nil, fmt.Errorf("task %d is held, but %w", id, err)
	}
	return over, nil
}

// mayTakeOver finds what would fail later, before a run is stopped for nothing.
func (s *Service) mayTakeOver(ctx context.Context, t fleet.Task) error {
	here := s.State.Home.Host()
	if at := cmp.Or(t.Work.Host, t.Spec.Place.Host, here); at != here && (!t.Spec.Place.Travels() || t.Work.Unpushed) {
		return fleet.Conflict.Errorf("the work of task %d is only on the host %s", t.ID, at).Try("take it over there")
	}
	env, err := s.interactiveEnv(t)
	if err != nil {
		return err
	}
	if agent := t.Spec.Agent; agent.Adapter != fleet.Plain && !strings.Contains(agent.Command[0], "/") {
		if _, err := env.LookPath(agent.Command[0], "/"); err != nil {
			return plan.MissingProgram(agent, err)
		}
	}
	if t.Live && s.State.HasWorkOf(t) {
		if err := s.State.ReviveDaemon(ctx); err != nil {
			return err
		}
		if !s.View.Daemon().Running {
			return fleet.Conflict.Errorf("run %s must be stopped and its work saved, and the daemon is not running", t.LastRun()).
				Try("`midwatch serve` runs it")
		}
	}
	return s.State.Tree(t).CheckSoleCheckout(ctx)
}

// personsEnv adds to the caller's environment what only the task's has, such as a key.
func (s *Service) personsEnv(t fleet.Task) proc.Env {
	saved, _ := home.ReadEnv(s.State.Home.EnvFile(t.Env)) // A finished task has none.
	return saved.With(state.OwnEnv(s.State.Env)...)
}

// interactiveEnv is personsEnv with the login of the account which has the task's conversation.
func (s *Service) interactiveEnv(t fleet.Task) (proc.Env, error) {
	env := s.personsEnv(t)
	if t.Spec.Agent.Adapter == fleet.Builtin { // That agent is midwatch itself, and its sessions are in the state folder.
		env = env.With("PATH="+filepath.Dir(s.State.Home.Binary())+":"+env.Get("PATH"), home.EnvHome+"="+string(s.State.Home))
	}
	login, err := adapter.LoginOf(t.Spec.Agent, s.State.Logins(), env)
	return login.Over(env), err
}

func (o *Takeover) prepare(ctx context.Context, id fleet.TaskID) error {
	s := o.service
	err := files.Poll(ctx, func() (stopped bool, err error) {
		if o.task, err = s.State.Store.Task(ctx, id); err != nil || !o.task.Live {
			return true, err
		}
		if s.View.Daemon().Stopped && s.State.HasWorkOf(o.task) {
			return false, fleet.Conflict.Errorf("the daemon was stopped before run %s had ended", o.task.LastRun())
		}
		return false, s.State.ReviveDaemon(ctx)
	})
	if err != nil {
		return err
	}
	gates, err := s.State.Store.Gates().Holding(ctx, id)
	i := slices.IndexFunc(gates, func(g fleet.Gate) bool { return g.Kind == fleet.GateTakeover })
	if i < 0 {
		return cmp.Or[error](err, fleet.Conflict.Errorf("it was cancelled meanwhile"))
	}
	if o.task, err = s.State.Hosts().BringHere(ctx, o.task); err != nil {
		return err
	}
	o.Gate = view.GateOf(gates[i]).Name
	o.Dir = filepath.Join(o.task.Work.Dir, o.task.Spec.Place.Subdir)
	if err := o.chooseCommand(); err != nil {
		return err
	}
	if spec := o.task.Spec; len(spec.Services)+len(spec.Variables) > 0 {
		o.Notes = append(o.Notes, fmt.Sprintf("you have neither its env nor its services; `midwatch show %d` lists them", id))
	}
	work, err := o.restore(ctx)
	if err != nil {
		return err
	}
	o.Shown = s.State.Secrets(ctx, o.task).Mask(text.Shell(o.Command...))
	return o.record(ctx, work, "opens "+o.Shown)
}

func (o *Takeover) chooseCommand() error {
	cli, err := adapter.Named(o.task.Spec.Agent.Adapter)
	o.chooseSandbox(cli)
	if !cli.Reopens() {
		if cli.Structured() {
			o.Notes = append(o.Notes, "midwatch knows no command that opens this agent's conversation, so this is a shell")
		}
		o.Command = []string{cmp.Or(o.service.State.Env.Get("SHELL"), "/bin/sh")}
		return err
	}
	o.Command = cli.Interactive(o.service.State.Store.Secrets.OpenTask(o.task).Spec.Agent, o.task.Conversation.ID, o.Sandboxed)
	if o.task.Conversation.ID == "" {
		o.Notes = append(o.Notes, "it has no conversation that can be resumed, so this is a new one, which a later run will not know of")
	}
	return err
}

// restore makes the worktree again if it is gone.
func (o *Takeover) restore(ctx context.Context) (fleet.Work, error) {
	t := o.task
	if t.Spec.Place.InPlace {
		return t.Work, nil
	}
	tree := o.service.State.Tree(t)
	if tree.Exists() {
		// A person may be here to mend the workspace, so its faults do not keep them out.
		if err := tree.Reopen(ctx); err != nil {
			o.Notes = append(o.Notes, err.Error())
		}
	} else {
		if tree.Work.Tree != fleet.TreeAbsent {
			tree.Work = tree.Work.Gone()
			if err := o.record(ctx, tree.Work, "finds its workspace gone"); err != nil {
				return t.Work, err
			}
		}
		predecessors, err := o.service.State.Store.TasksByID(ctx, t.Spec.After)
		if err == nil {
			err = tree.Create(ctx, predecessors)
		}
		if err != nil {
			return t.Work, fmt.Errorf("its workspace could not be made: %w", err)
		}
	}
	if tree.Work.Tree != fleet.TreeSetUp && len(t.Spec.Setup) > 0 {
		setup := view.Each(t.Spec.Setup, func(s fleet.Script) string { return s.Command })
		o.Notes = append(o.Notes, "its setup has not run in this workspace: "+strings.Join(setup, "; "))
	}
	return tree.Work, tree.EnsureSubdir()
}

func (o *Takeover) record(ctx context.Context, work fleet.Work, what string) error {
	o.task.Work = work
	return o.service.State.Decide(ctx, o.task.ID, request.Key{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
		return rules.RecordTakeover(m, d.Task, work, what)
	})
}

// Work runs the command on the caller's terminal, and then saves what the person has left.
func (o *Takeover) Work(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
	env, err := o.service.interactiveEnv(o.task)
	if err != nil {
		return err
	}
	env = env.With("PWD=" + o.Dir)
	path, err := env.LookPath(o.Command[0], o.Dir)
	if err != nil {
		return fleet.Invalid.Errorf("cannot run %s: %w", o.Command[0], err)
	}
	cmd := exec.CommandContext(ctx, path, o.Command[1:]...)
	cmd.Dir = o.Dir
	cmd.Env = env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	if o.Sandboxed {
		err = o.runSandboxed(ctx, cmd)
	} else {
		err = o.run(cmd, nil)
	}
	if err != nil {
		return err
	}

	tree := o.service.State.Tree(o.task)
	if !o.task.Spec.Place.InPlace {
		if err := tree.Save(ctx, o.task.Epoch); err != nil {
			if tree.Work.Unpushed { // No other host may go on without the unpushed work.
				err = errors.Join(err, o.record(ctx, tree.Work, "has left it"))
			}
			return fmt.Errorf("your work could not be saved in git, and stays in %s: %w", o.task.Work.Dir, err)
		}
	}
	if err := o.record(ctx, tree.Work, "has left it"); err != nil || tree.Undelivered == nil {
		return err
	}
	return fmt.Errorf("your work is saved as %s, but its branch could not be brought back: %w", tree.Work.Snapshot, tree.Undelivered)
}

func (o *Takeover) run(cmd *exec.Cmd, policy *sandbox.Policy) error {
	if err := policy.Start(cmd); err != nil {
		return err
	}
	_ = o.attendance.RecordProgram(cmd.Process.Pid) // This process's lock holds the task too, and the command may have ended.
	_ = cmd.Wait()                                  // The command's status says nothing of the work.
	return nil
}

// Close lets the task's gate be resolved.
func (o *Takeover) Close() { o.attendance.Release() }
