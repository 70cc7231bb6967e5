package service

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
)

// An agent's CLI runs the hooks and servers that its settings name, and the agent could write those settings. So the CLI
// that a person opens is confined as the agent was. A shell runs only what the person types.

// chooseSandbox settles whether the command is confined, and tells the person.
func (o *Takeover) chooseSandbox(cli adapter.Adapter) {
	spec := o.task.Spec
	switch {
	case !o.Sandboxed || !spec.Sandbox.On || !cli.Reopens():
		o.Sandboxed = false
	case spec.Agent.OwnSandbox || spec.Agent.Adapter == fleet.Builtin: // One cannot start in ours, and the other needs the state folder.
		o.Sandboxed = false
		o.Notes = append(o.Notes, "this CLI runs outside the task's sandbox")
	default:
		o.Notes = append(o.Notes, "the CLI runs in the task's sandbox; `takeover --sandbox=false` gives it all your rights")
	}
}

// runSandboxed runs a command with what the task's agent may touch.
func (o *Takeover) runSandboxed(ctx context.Context, cmd *exec.Cmd) error {
	s, agent, env := o.service.State, o.task.Spec.Agent, proc.Env(cmd.Env)
	cli, err := adapter.Of(agent)
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", "midwatch-takeover-")
	if err != nil {
		return err
	}
	defer func() { _ = files.RemoveTree(temp) }() // It is only a temporary folder.

	tree, unchanged := s.Tree(o.task), o.service.personsEnv(o.task)
	site := s.SandboxHost().SiteOf(o.task, unchanged)
	login, err := adapter.LoginOf(agent, site.Host.Logins, unchanged)
	if err != nil {
		return err
	}
	site.Place, site.Copied = tree.Place(), worktree.CopiedInto(s.Home, o.task.Work.Dir)
	site.CLI, site.Login = cli.Needs(agent, env), login.Env
	site.Own = []sandbox.Rule{{Path: temp, Access: sandbox.Write}}

	guard := tree.Guard()
	withheld := slices.Concat(adapter.LoginSources(site.Host.Logins, unchanged), adapter.ForgeTokens(o.task.Spec, agent.Adapter))
	cmd.Env = env.Without(withheld...).With(slices.Concat(login.Env, sandbox.Env(env), cli.SandboxedEnv())...).
		With(guard.Env(ctx), "TMPDIR="+temp)
	_ = guard.Arm(ctx) // A person may be here to mend the repository.
	return errors.Join(o.run(cmd, site.Policy()), guard.Disarm(ctx))
}
