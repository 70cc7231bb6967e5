package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/text"
)

func (p *plan) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// advise notes what might surprise the task's owner. None of it stops the task.
func (p *plan) advise(ctx context.Context) {
	if p.showProjectCommands(); p.External {
		return
	}
	if warning := billingWarning(p.spec.Agent.Adapter, p.env); warning != "" {
		p.note("%s", warning)
	}
	p.adviseOnCaps(p.spec.Agent)
	if p.spec.Fallback != nil {
		p.adviseOnCaps(*p.spec.Fallback)
	}
	if p.spec.Limits.MaxCPU > 0 && p.config.Host.Cgroup == "" {
		p.note("host.cgroup is not set, so max_cpu does not limit the task")
	}
	p.adviseOnChecks()
	if p.spec.Place.InPlace {
		if p.spec.Place.GitDir == "" && !p.InPlace && p.spec.Agent.Adapter != fleet.Plain {
			p.note("%s is not in a git repository, so the agent edits it in place, with no branch and no snapshots", p.spec.Place.Root)
		}
		return
	}
	if dirty, _ := p.checkout.Dirty(ctx); dirty && p.Base == "" {
		p.note("your checkout has uncommitted changes, which are not included: the task starts from committed work")
	}
	for _, glob := range p.spec.Copy {
		if matches, err := p.checkout.Untracked(ctx, []string{glob}); err == nil && len(matches) == 0 {
			p.note("copy: %q matches no file that git does not track", glob)
		}
	}
	p.suggest(ctx)
}

var (
	firstProgram = text.Pattern(`^([a-zA-Z][\w.-]*)( |$)`)
	shellWords   = strings.Fields("case cd command echo eval exec exit export false for if kill printf read set source test trap true type ulimit umask unset until wait while")
)

// adviseOnChecks catches a mistyped check, which would cost the task all its attempts.
func (p *plan) adviseOnChecks() {
	if len(p.spec.Setup) > 0 || p.On != "" { // Those may provide it.
		return
	}
	for _, check := range p.spec.Checks {
		if word := firstProgram().FindStringSubmatch(check.Command); word != nil && word[1] != "midwatch" && !slices.Contains(shellWords, word[1]) {
			if _, err := p.env.LookPath(word[1], p.spec.Place.Root); err != nil {
				p.note("a check begins with %s, which is not on PATH; if that is a mistake, `midwatch retry` takes a new --check", word[1])
			}
		}
	}
}

// adviseOnCaps notes each cap that the agent reports too little, or too late, to keep.
func (p *plan) adviseOnCaps(agent fleet.Agent) {
	cli, _ := adapter.Named(agent.Adapter)
	who, turns := agent.Name, adapter.Live
	if !cli.Structured() {
		who, turns = "a plain command", adapter.Never
	}
	limits, daily := p.spec.Limits, p.config.Host.Daily
	for _, limit := range []struct {
		key, figure string
		set         bool
		known       adapter.Timing
	}{
		{"max_turns", "turns", limits.MaxTurns > 0, turns},
		{"max_tokens", "tokens", limits.Budget.Tokens > 0, cli.Reports.Tokens},
		{"max_cost_usd", "cost", limits.Budget.CostUSD > 0, cli.Reports.Cost},
		{"max_daily_tokens", "tokens", daily.Tokens > 0, cli.Reports.Tokens},
		// A CLI guards only its own task's cap.
		{"max_daily_cost_usd", "cost", daily.CostUSD > 0, cli.Reports.Cost.Unguarded()},
	} {
		switch {
		case !limit.set:
		case limit.known == adapter.Never:
			p.note("%s does not report its %s, so %s does not limit it", who, limit.figure, limit.key)
		case limit.known == adapter.AtEnd:
			p.note("%s reports its %s only when a run ends, so a run can go past %s", who, limit.figure, limit.key)
		}
	}
}

// showProjectCommands lists what the project's file makes midwatch run, since
// that file came with the repository and its user may never have read it.
func (p *plan) showProjectCommands() {
	var lines []string
	fromProject := func(key string) bool { return p.config.Source(key).Layer == config.Project }
	show := func(key string, scripts []fleet.Script) {
		for _, script := range scripts {
			if fromProject("task." + key) {
				lines = append(lines, key+": "+script.Command)
			}
		}
	}
	show("setup", p.spec.Setup)
	showAgent := func(role string, agent *fleet.Agent) {
		if agent != nil && (fromProject("agents."+agent.Name+".command") || fromProject("agents."+agent.Name+".args")) {
			lines = append(lines, role+": "+strings.TrimSpace(text.Shell(agent.Command...)+" "+text.Shell(agent.Args...)))
		}
	}
	showAgent("agent", &p.spec.Agent)
	showAgent("fallback", p.spec.Fallback)
	show("check", p.spec.Checks)
	showAgent("review", p.spec.Landing.Reviewer)
	if len(lines) > 0 {
		p.note("these commands come from the project's .midwatch/config.toml:\n  %s", strings.Join(lines, "\n  "))
	}
}

// suggest keeps quiet about a key that is set, even to nothing.
func (p *plan) suggest(ctx context.Context) {
	unset := func(key string) bool { return p.config.Source("task."+key).Layer == config.Default }
	needs := p.checkout.Needs(ctx)
	if unset("setup") && len(p.spec.Setup) == 0 {
		for _, installer := range needs.Setup {
			command := installer.Command
			if installer.Dir != p.spec.Place.Subdir {
				command = "cd " + strings.Repeat("../", strings.Count(p.spec.Place.Subdir, "/")) + ".. && " + command
			}
			p.note("found %s, and a new worktree has no dependencies installed: consider --setup %s, or `midwatch init`", installer.Lockfile, text.Shell(command))
		}
	}
	if unset("copy") && len(p.spec.Copy) == 0 {
		for _, path := range needs.Copy {
			p.note("%s is ignored by git, so a new worktree lacks it: consider --copy %s, or `midwatch init`", path, text.Shell(path))
		}
	}
}

func billingWarning(adapterName string, env proc.Env) string {
	a, _ := adapter.Named(adapterName)
	for _, name := range a.Billing {
		if env.Get(name) != "" {
			return fmt.Sprintf("%s is set, so %s may bill that key instead of a subscription", name, a.Name)
		}
	}
	return ""
}
