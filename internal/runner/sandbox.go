package runner

import (
	"path/filepath"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/state"
)

// searchedForDenials is how much of the end of each stream is searched.
const searchedForDenials = 1 << 20

// sandboxOf returns what decides the sandbox of one of the run's steps.
func (r *runner) sandboxOf(s fleet.Step, spec step.Spec) sandbox.Site {
	task, folder := r.records.task, r.folder(s.Name)
	site := r.host.SandboxHost().SiteOf(task, r.host.SavedEnv(task.Env))
	site.Workspace = r.workdir()
	site.Copied = worktree.CopiedInto(r.host.Home, site.Workspace)
	site.TempDir = r.allotment.TempDir
	site.Place = r.tree().Place()
	if s.Kind == fleet.StepAgent {
		var agent fleet.Agent
		site.Settings, agent = task.AgentSandbox(r.records.id)
		cli, _ := adapter.Of(agent) // The briefing has failed already if there is none.
		login := r.briefing.command.login
		site.CLI, site.Login = cli.Needs(agent, login.Over(site.Env)), login.Env
	}
	site.Own = []sandbox.Rule{
		{Path: filepath.Dir(r.host.Home.Binary()), Access: sandbox.Read},
		{Path: string(folder), Access: sandbox.Read},
		{Path: folder.Inbox(), Access: sandbox.Write},
		// A script that writes to /dev/stdout or /dev/stderr opens these files anew.
		{Path: folder.Stdout(), Access: sandbox.Write},
		{Path: folder.Stderr(), Access: sandbox.Write},
	}
	if s.Kind == fleet.StepAgent && r.records.run.Adapter == fleet.Builtin {
		session := filepath.Join(r.host.Home.Sessions(), state.BuiltinSession(task, r.records.run))
		site.Own = append(site.Own, sandbox.Rule{Path: session, Access: sandbox.Write, Make: true})
	}
	if spec.Cgroup != "" { // The command enters its cgroup by itself.
		site.Own = append(site.Own, sandbox.Rule{Path: filepath.Join(spec.Cgroup, "cgroup.procs"), Access: sandbox.Write})
	}
	return site
}

// denials returns what the sandbox has kept from a step that has ended, as far as its output tells.
func (r *runner) denials(a rules.Action, folder step.Folder) []fleet.Denial {
	if !r.records.task.Spec.Sandbox.On && !r.records.id.Lands() {
		return nil
	}
	output := files.Tail(folder.Stdout(), searchedForDenials) + "\n" + files.Tail(folder.Stderr(), searchedForDenials)
	return r.sandboxOf(a.Step, step.Spec{}).Denials(watch.DeniedPaths(output), filepath.Join(r.workdir(), a.Dir))
}
