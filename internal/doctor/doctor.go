// Package doctor checks that tasks could run on this machine, and writes the files that set it up. Only TryAgent spends
// tokens. It neither starts the user's daemon nor makes their database.
package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/headroom"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/plan"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// Health is the result of a check.
type Health string

// The results of a check.
const (
	Healthy Health = "ok"
	Warning Health = "warning"
	Broken  Health = "failed"
)

// Check is one thing that the doctor looked at.
type Check struct {
	Name    string `json:"name"`
	Status  Health `json:"status"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	Output  string `json:"output,omitempty"` // the last of a command that has failed
}

type doctor struct {
	env    proc.Env
	checks []Check
}

// Examine checks whether tasks added in dir could run.
func Examine(ctx context.Context, env proc.Env, dir string) []Check {
	d := &doctor{env: env}
	d.git(ctx)
	root := d.repository(ctx, dir)
	c, err := state.LoadConfig(env, root)
	if !d.report("settings", Broken, err, "valid; `midwatch config` shows them") {
		c = config.Defaults(adapter.Known())
	}
	d.agents(ctx, c, root)
	d.sandbox(ctx, c)
	d.stateFolder(ctx, c)
	d.channels(c)
	d.unattended(ctx, c)
	return d.checks
}

// report records a problem at the given level, or else that all is well.
func (d *doctor) report(name string, level Health, problem error, well string) (ok bool) {
	check := Check{Name: name, Status: Healthy, Message: well}
	if problem != nil {
		check.Status, check.Message = level, problem.Error()
		_, check.Remedy = fleet.Explain(problem)
	}
	d.checks = append(d.checks, check)
	return problem == nil
}

func (d *doctor) version(ctx context.Context, dir string, command []string) (string, error) {
	path, err := d.env.LookPath(command[0], dir)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, append(slices.Clip(command[1:]), "--version")...)
	cmd.Env = state.OwnEnv(d.env)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s --version: %w", path, err)
	}
	return text.Line(string(out), 80), nil
}

func (d *doctor) git(ctx context.Context) {
	version, err := d.version(ctx, ".", []string{"git"})
	var major, minor int
	if _, scanErr := fmt.Sscanf(version, "git version %d.%d", &major, &minor); scanErr == nil && major*100+minor < 231 {
		err = fmt.Errorf("%s is too old", version)
	}
	if err != nil {
		err = fleet.Failure.Errorf("%w", err).Try("install git 2.31 or later")
	}
	d.report("git", Broken, err, version)
}

func (d *doctor) repository(ctx context.Context, dir string) (root string) {
	checkout, err := worktree.Find(ctx, d.env, dir)
	well := "none here, so tasks would run in place"
	if err == nil && checkout.GitDir != "" {
		well = checkout.Root
		_, err = checkout.Resolve(ctx, "")
	}
	d.report("repository", Warning, err, well)
	return checkout.Root
}

func (d *doctor) agents(ctx context.Context, c *config.Config, root string) {
	var err error
	chosen := c.Task.Agent
	if chosen == "" {
		chosen, err = plan.FirstInstalled(c, d.env)
	} else {
		_, err = c.Agent(chosen)
	}
	d.report("default agent", Warning, err, chosen)
	for _, name := range c.AgentNames() {
		agent, _ := c.Agent(name)
		well, err := d.env.LookPath(agent.Command[0], root)
		switch {
		case agent.Adapter == fleet.Builtin && agent.Command[0] == fleet.Self:
			continue // The agent is this program.
		case err != nil && name != chosen && c.Source("agents."+name).Layer == config.Default:
			continue // Nobody has asked for this agent.
		case err != nil:
			err = plan.MissingProgram(agent, err)
		// A program that a project's file names is not run merely to be looked at.
		case agent.Adapter != fleet.Plain && c.Source("agents."+name+".command").Layer != config.Project:
			well, err = d.version(ctx, root, agent.Command)
		}
		if !d.report("agent "+name, Warning, err, well) {
			continue
		}
		if len(agent.OwnLogins) > 0 {
			well := name + " has its own for " + text.List(agent.OwnLogins) + "; `midwatch doctor --agent " + name + "` tries each"
			d.report("logins", Warning, plan.CheckLogins(c, agent, d.env), well)
		}
		if warning := plan.BillingWarning(agent, d.env); warning != "" {
			d.report("billing", Warning, fleet.Failure.Errorf("%s", warning).Try("unset it if you mean to use a subscription"), "")
		}
	}
}

func (d *doctor) stateFolder(ctx context.Context, c *config.Config) {
	dir, err := home.Find(d.env)
	if err != nil {
		d.report("state", Broken, err, "")
		return
	}
	d.host(dir, c)
	s, err := state.Open(ctx, d.env)
	if fleet.NotFound.Of(err) {
		d.report("state", Broken, writable(dir.NearestExisting()), "none yet; it will be in "+string(dir))
		return
	}
	if err == nil {
		defer s.Close()
		err = s.Store.Check(ctx)
	}
	if err == nil {
		err = writable(string(dir))
	}
	if err != nil {
		d.report("state", Broken, err, "")
		return
	}
	d.report("state", Healthy, nil, fmt.Sprintf("%s, with %s", dir, s.Hosts().Database()))
	d.daemon(ctx, s)
}

func writable(dir string) error {
	if err := files.Writable(dir); err != nil {
		return fleet.Failure.Errorf("%s cannot be written: %w", dir, err).Try("set %s to a folder that can", home.EnvHome)
	}
	return nil
}

func (d *doctor) host(dir home.Dir, c *config.Config) {
	h := rules.Host{Limits: c.Host.HostLimits, FreeMemory: headroom.Memory()}
	h.FreeDisk, h.FreeInodes = headroom.Disk(dir.NearestExisting(), files.NearestExisting(c.Host.Workspaces))
	var facts []string
	if h.FreeMemory != nil {
		facts = append(facts, h.FreeMemory.About()+" of memory free")
	}
	if h.FreeDisk != nil {
		facts = append(facts, h.FreeDisk.About()+" of disk free")
	}
	well := strings.Join(facts, ", ")
	agent, _ := c.Agent(adapter.All()[0].Name)
	two := []fleet.Task{{Spec: fleet.Spec{Agent: agent}}, {Spec: fleet.Spec{Agent: agent}}}
	switch n, hold := rules.Admit(h, two); {
	case n == 0:
		problem := fleet.Failure.Errorf("no task could start: %s", hold).Try("free some, or lower that setting in [host]")
		d.report("host", Broken, problem, "")
	case n == 1 && h.Limits.MaxRuns != 1:
		d.report("host", Warning, fmt.Errorf("%s, so agents would run one at a time: %s", well, hold), "")
	default:
		d.report("host", Healthy, nil, well)
	}
}

func (d *doctor) daemon(ctx context.Context, s *state.State) {
	daemon := view.Of(s).Daemon()
	work, err := s.Store.HasWork(ctx)
	well := "not running, and not needed; it starts with the next task"
	switch {
	case daemon.Stalled:
		err = fleet.Failure.Errorf("pid %d has stalled", *daemon.PID).
			Try("`midwatch stop`, then `midwatch serve`; its runs go on meanwhile")
	case daemon.Trouble != "":
		err = fleet.Failure.Errorf("%s", daemon.Trouble)
	case daemon.Running:
		well = fmt.Sprintf("running, pid %d", *daemon.PID)
	case s.Served(ctx):
		well = "not running here, but other hosts serve"
	case work:
		err = fleet.Failure.Errorf("not running, though tasks are unfinished").Try("`midwatch serve` runs it")
	}
	d.report("daemon", Warning, err, well)
}
