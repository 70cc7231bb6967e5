package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/vars"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

func (d *draft) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

// advise notes what might surprise the task's owner. No note stops the task.
func (d *draft) advise(ctx context.Context) {
	d.showProjectCommands()
	if d.asked.External {
		return
	}
	d.adviseOnAgent()
	if d.spec.Limits.MaxCPU > 0 && d.config.Host.Cgroup == "" {
		d.note("host.cgroup is not set, so max_cpu does not limit the task")
	}
	d.adviseOnChecks()
	d.adviseOnVariables()
	if d.spec.Place.InPlace {
		if d.spec.Place.GitDir == "" && !d.asked.InPlace && d.spec.Agent.Adapter != fleet.Plain {
			d.note("%s is not in a git repository, so the agent edits it in place, with no branch and no snapshots", d.spec.Place.Root)
		}
		return
	}
	parent := d.survey.parent.Spec
	if parent.Sandbox.On && parent.Place.InPlace { // To look at the files, git would run any filter that the parent has set.
		return
	}
	if dirty, _ := d.checkout.Dirty(ctx); dirty && d.asked.Base == "" {
		d.note("your checkout has uncommitted changes, which are not included: the task starts from committed work")
	}
	for _, glob := range d.spec.Copy {
		if matches, err := d.checkout.Untracked(ctx, []string{glob}); err == nil && len(matches) == 0 {
			d.note("copy: %q matches no file that git does not track", glob)
		}
	}
	if !parent.Sandbox.On && !d.spec.Planning.On { // Its files may be links to some that are hidden from it.
		d.suggest(ctx)
	}
}

// adviseOnAgent notes what the agent may cost.
func (d *draft) adviseOnAgent() {
	if warning := BillingWarning(d.spec.Agent, d.survey.env); warning != "" {
		d.note("%s", warning)
	}
	d.adviseOnCaps(d.spec.Agent)
	for _, fallback := range d.spec.Fallbacks {
		d.adviseOnCaps(fallback)
	}
}

var (
	firstProgram = text.Pattern(`^([a-zA-Z][\w.-]*)( |$)`)
	shellWords   = strings.Fields(`case cd command echo eval exec exit export false for if kill printf read set source
		test trap true type ulimit umask unset until wait while`)
)

// adviseOnChecks catches a mistyped check, which would cost the task all its attempts.
func (d *draft) adviseOnChecks() {
	if len(d.spec.Setup) > 0 || d.asked.On != "" { // Setup, or the other host, may provide the program.
		return
	}
	for _, check := range d.spec.Checks {
		match := firstProgram().FindStringSubmatch(check.Command)
		if match == nil || match[1] == "midwatch" || slices.Contains(shellWords, match[1]) {
			continue
		}
		if _, err := d.survey.env.LookPath(match[1], d.spec.Place.Root); err != nil {
			d.note("a check begins with %s, which is not on PATH; if that is a mistake, `midwatch edit` takes a new --check", match[1])
		}
	}
}

// adviseOnCaps notes each cap that cannot be kept, because the agent reports no usage.
func (d *draft) adviseOnCaps(agent fleet.Agent) {
	if cli, _ := adapter.Named(agent.Adapter); cli.Structured() {
		return
	}
	limits, daily := d.spec.Limits, d.config.Host.Daily
	for _, limit := range []struct {
		key, figure string
		set         bool
	}{
		{"max_turns", "turns", limits.MaxTurns > 0},
		{"max_tokens", "tokens", limits.Budget.Tokens > 0},
		{"max_cost_usd", "cost", limits.Budget.CostUSD > 0},
		{"max_daily_tokens", "tokens", daily.Tokens > 0},
		{"max_daily_cost_usd", "cost", daily.CostUSD > 0},
	} {
		if limit.set {
			d.note("a plain command does not report its %s, so %s does not limit it", limit.figure, limit.key)
		}
	}
}

// adviseOnVariables catches a mistyped reference, which would be filled in with nothing, and names what the agent will lack.
func (d *draft) adviseOnVariables() {
	known := d.survey.env.With(d.spec.Env...)
	given := []string{
		"TMPDIR", "PWD", home.EnvPort, home.EnvTask, home.EnvRun, home.EnvAttempt, home.EnvCommit, home.EnvProject, home.EnvHome,
	}
	forAgent := fleet.Task{Spec: d.spec}.AgentVariables(fleet.RunID{})
	for _, v := range d.spec.Variables {
		_, _ = vars.Expand(v.Value, func(ref vars.Reference) string { // Reading the settings has found any fault.
			other := func(o fleet.Variable) bool { return o.Name == ref.Name && o != v }
			set := known.Has(ref.Name) || slices.Contains(given, ref.Name) || slices.ContainsFunc(d.spec.Variables, other)
			if !set && !ref.Optional {
				d.note("env: %s refers to $%s, which is not set, and so is empty; $$ stands for a dollar sign", v.Name, ref.Name)
			}
			return ""
		})
		if !slices.Contains(forAgent, v) {
			d.note("env: the project's file may not set %s for %s, so only the other steps get it", v.Name, d.spec.Agent.Name)
		}
	}
}

// showProjectCommands lists what the project's file makes midwatch run, since
// that file came with the repository and its user may never have read it.
func (d *draft) showProjectCommands() {
	var lines []string
	fromProject := func(key string) bool { return d.config.Source(key).Layer == config.Project }
	show := func(key string, scripts []fleet.Script) {
		for _, script := range scripts {
			if fromProject("task." + key) {
				lines = append(lines, key+": "+script.Command)
			}
		}
	}
	for _, v := range d.spec.Variables {
		if v.OfProject {
			lines = append(lines, fleet.KeyEnv+": "+v.String())
		}
	}
	show("setup", d.spec.Setup)
	for _, service := range d.spec.Services {
		show(fleet.KeyServices, []fleet.Script{service.Script})
		if service.Ready != "" {
			show(fleet.KeyReady, []fleet.Script{{Command: service.Ready}})
		}
	}
	showAgent := func(role string, agent *fleet.Agent) {
		if agent != nil && (fromProject("agents."+agent.Name+".command") || fromProject("agents."+agent.Name+".args")) {
			lines = append(lines, role+": "+strings.TrimSpace(text.Shell(agent.Command...)+" "+text.Shell(agent.Args...)))
		}
	}
	showAgent("agent", &d.spec.Agent)
	for _, fallback := range d.spec.Fallbacks {
		showAgent("fallback", &fallback)
	}
	show("check", d.spec.Checks)
	showAgent("review", d.spec.Landing.Reviewer)
	show(fleet.KeyTeardown, d.spec.Teardown)
	if len(lines) > 0 {
		d.note("these commands come from the project's .midwatch/config.toml:\n  %s", strings.Join(lines, "\n  "))
	}
}

// suggest proposes a setup command and files to copy. It keeps quiet about a key that is set, even to nothing.
func (d *draft) suggest(ctx context.Context) {
	unset := func(key string) bool { return d.config.Source("task."+key).Layer == config.Default }
	needs := d.checkout.Needs(ctx)
	if unset("setup") && len(d.spec.Setup) == 0 {
		for _, installer := range needs.Setup {
			command := installer.Command
			if installer.Dir != d.spec.Place.Subdir {
				command = "cd " + strings.Repeat("../", strings.Count(d.spec.Place.Subdir, "/")) + ".. && " + command
			}
			d.note("found %s, and a new workspace has no dependencies installed: consider --setup %s, or `midwatch init`",
				installer.Lockfile, text.Shell(command))
		}
	}
	if unset("copy") && len(d.spec.Copy) == 0 {
		for _, path := range needs.Copy {
			d.note("%s is ignored by git, so a new workspace lacks it: consider --copy %s, or `midwatch init`", path, text.Shell(path))
		}
	}
}

// BillingWarning says which variable of env may make an agent's CLI bill an API key, or nothing if none does.
func BillingWarning(agent fleet.Agent, env proc.Env) string {
	if len(agent.OwnLogins) > 0 && len(agent.OwnLogins) == len(agent.AllAccounts()) { // Then it inherits no key.
		return ""
	}
	a, _ := adapter.Of(agent)
	if a.Name == fleet.ACP {
		a.Name = agent.Name
	}
	for _, name := range a.Billing {
		if env.Get(name) != "" {
			return fmt.Sprintf("%s is set, so %s may bill that key instead of a subscription", name, a.Name)
		}
	}
	return ""
}
