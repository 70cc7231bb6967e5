// Package config reads settings in layers, and remembers where each came from.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

// Config is the settings in force.
type Config struct {
	Task     Task
	Host     Host
	Store    Store
	Notify   Notify
	Ops      Ops
	Patrol   Patrol
	Watchdog fleet.Thresholds
	Builtin  Builtin

	accounts map[string]*int // max_runs
	pools    map[string]*fleet.Pool
	projects map[string]*Watched
	adapters []string
	agents   map[string]*fleet.Agent
	sources  map[string]Source
	vars     map[string]*string
}

// Task is the section [task]: the defaults for tasks.
type Task struct {
	Agent, Model       string
	Check, Setup, Copy []string
	fleet.Limits
}

// Host is the section [host].
type Host struct {
	fleet.HostLimits
	Name          string
	Labels        []string
	Autostart     bool
	GitTimeout    time.Duration
	Cgroup        string
	KeepAwake     bool
	KeepOutput    time.Duration
	MaxKeptOutput units.Size
}

// Defaults returns the settings that hold with no file at all. Each adapter but
// the plain one has an agent of its own name.
func Defaults(adapters []string) *Config {
	c := &Config{
		Task: Task{Limits: fleet.Limits{
			Attempts: 3, Backoff: 10 * time.Second,
			Idle: 15 * time.Minute, Busy: time.Hour, Timeout: 2 * time.Hour, Grace: 10 * time.Second,
			MaxOutput: 512 * units.MiB,
		}},
		Host: Host{
			HostLimits: fleet.HostLimits{MinFreeMemory: 2000 * units.MB, CriticalFreeMemory: 1000 * units.MB, MinFreeDisk: 200 * units.MB, MaxChildren: 20, MaxDepth: 3},
			Autostart:  true, GitTimeout: 10 * time.Minute,
			KeepAwake: true, KeepOutput: 14 * 24 * time.Hour, MaxKeptOutput: 5 * units.GiB,
		},
		Store:    Store{Lease: 5 * time.Minute},
		Patrol:   defaultPatrol(),
		Watchdog: fleet.DefaultThresholds(),
		Builtin:  SupervisedBuiltin(),
		adapters: adapters, agents: map[string]*fleet.Agent{}, sources: map[string]Source{},
		accounts: map[string]*int{}, vars: map[string]*string{}, projects: map[string]*Watched{},
		pools: map[string]*fleet.Pool{"rust": {Name: "rust", Size: 1, Commands: []string{"cargo"}}},
	}
	for _, name := range adapters {
		if name != fleet.Plain {
			c.agents[name] = &fleet.Agent{Name: name, Adapter: name}
		}
	}
	return c
}

// Setting is one key, bound to the field that holds its value.
type Setting struct {
	Key   string
	Help  string
	Value Value
}

// Assign gives the setting a value.
func (s Setting) Assign(in Input) error {
	if slices.ContainsFunc(in.Words, func(w string) bool { return strings.ContainsRune(w, 0) }) {
		return errors.New("it holds a NUL character")
	}
	return s.Value.set(in)
}

// Find returns the setting with a key, among those of a table.
func Find(settings []Setting, table, key string) (Setting, error) {
	var keys []string
	for _, s := range settings {
		if s.Key == key {
			return s, nil
		}
		keys = append(keys, s.Key)
	}
	return Setting{}, fmt.Errorf("unknown key %q in %s; the nearest is %q", key, table, text.Nearest(key, keys))
}

// Settings lists the keys of [task].
func (t *Task) Settings() []Setting {
	return []Setting{
		{"agent", "the agent to use (default: the first agent CLI on PATH)", word{&t.Agent}},
		{"model", "the model that the agent uses (default: its own)", word{&t.Model}},
		{"check", "a shell command that must pass before the task is done", list{&t.Check}},
		{"setup", "a shell command to run once in the new worktree", list{&t.Setup}},
		{"copy", "a glob of ignored files to bring into the worktree; never committed", list{&t.Copy}},
		{"attempts", "how many failed runs block the task", count{&t.Attempts}},
		{"backoff", "the delay before the first retry; it doubles, to 5m at most", duration{&t.Backoff}},
		{"idle", "how long a run may show neither progress nor signs of work", duration{&t.Idle}},
		{"busy", "how long a run may work without progress", duration{&t.Busy}},
		{"timeout", "how long one run may take", duration{&t.Timeout}},
		{"grace", "the time from asking a run's processes to stop until killing them", duration{&t.Grace}},
		{"max_output", "how much one step of a run may write", size{&t.MaxOutput}},
		{"max_memory", "how much memory a run's processes may hold together", size{&t.MaxMemory}},
		{"max_cpu", "how many cores a run may use; needs host.cgroup", number{&t.MaxCPU}},
		{"max_turns", "how many turns the model may take in one run", count{&t.MaxTurns}},
		{"max_tokens", "how many tokens all of the task's runs may use", count{&t.Budget.Tokens}},
		{"max_cost_usd", "how many dollars all of the task's runs may cost", number{&t.Budget.CostUSD}},
	}
}

func (h *Host) settings() []Setting {
	return []Setting{
		{"name", "what the host is called when it first joins a shared store (default: its host name)", word{&h.Name}},
		{"labels", "what --on can ask for, beside its name", list{&h.Labels}},
		{"max_runs", "how many runs may be live at once; with 0, memory decides", count{&h.MaxRuns}},
		{"min_free_memory", "below this, new runs wait for running ones", size{&h.MinFreeMemory}},
		{"critical_free_memory", "below this, nothing starts", size{&h.CriticalFreeMemory}},
		{"min_free_disk", "below this much room for the state folder, nothing starts", size{&h.MinFreeDisk}},
		{"max_children", "how many tasks one task's runs may add", count{&h.MaxChildren}},
		{"max_depth", "how many levels of such tasks there may be", count{&h.MaxDepth}},
		{"autostart", "whether commands start the daemon when it is absent", boolean{&h.Autostart}},
		{"git_timeout", "how long one of midwatch's own git commands may take", duration{&h.GitTimeout}},
		{"max_daily_tokens", "how many tokens the fleet may use in 24 hours", count{&h.Daily.Tokens}},
		{"max_daily_cost_usd", "how many dollars the fleet may cost in 24 hours", number{&h.Daily.CostUSD}},
		{"cgroup", "a delegated cgroup v2 folder, below which runs are limited", word{&h.Cgroup}},
		{"keep_awake", "whether the host is kept from idle sleep while runs live", boolean{&h.KeepAwake}},
		{"keep_output", "how long the output of finished tasks is kept", duration{&h.KeepOutput}},
		{"max_kept_output", "how much of that output is kept", size{&h.MaxKeptOutput}},
	}
}

func watchdogSettings(t *fleet.Thresholds) []Setting {
	return []Setting{
		{"lease", "how long an outside worker's lease lasts after a heartbeat", duration{&t.Lease}},
		{"review_timeout", "how long a review may stand with nothing at work on it", duration{&t.Review}},
		{"candidate_timeout", "how long a candidate may hold its slot with nothing at work on it", duration{&t.Candidate}},
		{"gate_warn_after", "how long a gate may be open before an alert", duration{&t.Gate}},
		{"escalate_repeats", "how many failures with one fingerprint escalate a task", count{&t.Repeats}},
		{"escalate_interventions", "how many interventions escalate a task", count{&t.Interventions}},
		{"max_wall_clock", "how long a task may take from its first claim before an alert", duration{&t.MaxAge}},
		{"max_handoffs", "how many claims a task may have before an alert", count{&t.MaxHandoffs}},
		{"max_interventions", "how many interventions a task may need before an alert", count{&t.MaxInterventions}},
		{"max_attempts", "how many of a task's attempts may fail before an alert", count{&t.MaxAttempts}},
	}
}

func agentSettings(a *fleet.Agent) []Setting {
	return []Setting{
		{"adapter", "which CLI it is", word{&a.Adapter}},
		{"command", "the program, and any wrapper in front of it", argv{list{&a.Command}}},
		{"args", "arguments to pass after the adapter's own", argv{list{&a.Args}}},
		{"model", "its model, unless the task names one", word{&a.Model}},
		{"account", "what it shares a quota with", word{&a.Account}},
		{"reserve", "the memory that admission sets aside for a run", size{&a.Reserve}},
		{"prompt", "its role, told before the task", word{&a.Prompt}},
		{"mcp", "whether its CLI is given midwatch's tools", unless{boolean{&a.NoMCP}}},
		{"fallback", "the agent that takes its waiting tasks while its account is paused", word{&a.Fallback}},
	}
}

func (c *Config) varSettings() (settings []Setting) {
	for _, name := range slices.Sorted(maps.Keys(c.vars)) {
		settings = append(settings, Setting{name, "a variable of formulas", Scalar(c.vars[name])})
	}
	return settings
}

// Var returns what [vars] gives a formula's variable.
func (c *Config) Var(name string) (value string, set bool) {
	if v := c.vars[name]; v != nil {
		return *v, true
	}
	return "", false
}

func accountSettings(maxRuns *int) []Setting {
	return []Setting{{"max_runs", "how many of its runs may be live at once", count{maxRuns}}}
}

func poolSettings(p *fleet.Pool) []Setting {
	return []Setting{
		{"size", "how many may hold it at once", count{&p.Size}},
		{"commands", "programs whose calls inside any run queue for it", list{&p.Commands}},
	}
}

const (
	sectionTask     = "task"
	sectionAgents   = "agents"
	sectionHost     = "host"
	sectionWatchdog = "watchdog"
	sectionVars     = "vars"
	sectionAccounts = "accounts"
	sectionPools    = "pools"
	sectionNotify   = "notify"
)

var validName = text.Pattern(`^[A-Za-z0-9][\w.-]{0,63}$`)

// CheckName refuses a name for an agent or a service that would be unsafe in a path.
func CheckName(of, name string) error {
	if validName().MatchString(name) {
		return nil
	}
	return fleet.Invalid.Errorf("%q cannot name %s", text.Head(name, 80), of).
		Try("use up to 64 letters, digits, dots, hyphens and underscores, starting with a letter or digit")
}

// A section is a single table, or a family of named ones.
var (
	singles  = []string{sectionTask, sectionHost, sectionStore, sectionWatchdog, sectionOps, sectionPatrol, sectionVars, sectionBuiltin}
	families = []string{sectionAgents, sectionAccounts, sectionPools, sectionNotify, sectionProjects}
)

// section returns the keys of the table at a path, making a named one if need be.
func (c *Config) section(path []string) ([]Setting, error) {
	switch {
	case slices.Equal(path, []string{sectionTask}):
		return c.Task.Settings(), nil
	case slices.Equal(path, []string{sectionBuiltin}):
		return c.Builtin.settings(), nil
	case slices.Equal(path, []string{sectionHost}):
		return c.Host.settings(), nil
	case slices.Equal(path, []string{sectionStore}):
		return c.Store.settings(), nil
	case slices.Equal(path, []string{sectionWatchdog}):
		return watchdogSettings(&c.Watchdog), nil
	case slices.Equal(path, []string{sectionOps}):
		return c.Ops.settings(), nil
	case slices.Equal(path, []string{sectionPatrol}):
		return c.Patrol.settings(), nil
	case slices.Equal(path, []string{sectionVars}):
		return c.varSettings(), nil
	case len(path) != 2:
	case path[0] == sectionAgents:
		return named(c.agents, "an agent", path[1], fleet.Agent{Name: path[1]}, agentSettings)
	case path[0] == sectionAccounts:
		return named(c.accounts, "an account", path[1], 0, accountSettings)
	case path[0] == sectionPools:
		return named(c.pools, "a pool", path[1], fleet.Pool{Name: path[1], Size: 1}, poolSettings)
	case path[0] == sectionNotify:
		return c.Notify.section(path[1])
	case path[0] == sectionProjects:
		return c.projectSection(path[1])
	}
	name, valid := strings.Join(path, "."), slices.Clone(singles)
	for _, family := range families {
		valid = append(valid, family+"."+cmp.Or(strings.Join(path[1:], "."), "NAME"))
	}
	return nil, fmt.Errorf("unknown section [%s]; the nearest is [%s]", name, text.Nearest(name, valid))
}

func named[T any](all map[string]*T, of, name string, fresh T, settings func(*T) []Setting) ([]Setting, error) {
	if err := CheckName(of, name); err != nil {
		return nil, err
	}
	if all[name] == nil {
		all[name] = &fresh
	}
	return settings(all[name]), nil
}

func (c *Config) find(path []string) (Setting, error) {
	table, key := path[:len(path)-1], path[len(path)-1]
	if len(table) == 0 {
		var keys []string
		for _, e := range c.Entries() {
			keys = append(keys, e.Key)
		}
		return Setting{}, fmt.Errorf("key %q is outside any section; the nearest is %s", key, text.Nearest(sectionTask+"."+key, keys))
	}
	if table[0] == sectionVars && c.vars[key] == nil { // Formulas say which there are.
		c.vars[key] = new("")
	}
	settings, err := c.section(table)
	if err != nil {
		return Setting{}, err
	}
	return Find(settings, "["+strings.Join(table, ".")+"]", key)
}

// Entry is a setting in force.
type Entry struct {
	Setting
	Source Source
}

// Entries lists every setting under its full key.
func (c *Config) Entries() []Entry {
	var entries []Entry
	add := func(section string, settings []Setting) {
		for _, s := range settings {
			s.Key = section + "." + s.Key
			entries = append(entries, Entry{s, c.Source(s.Key)})
		}
	}
	add(sectionTask, c.Task.Settings())
	add(sectionVars, c.varSettings())
	for _, name := range slices.Sorted(maps.Keys(c.agents)) {
		agent, err := c.Agent(name)
		if err != nil { // A role, which has only what it is given.
			agent = *c.agents[name]
		}
		add(sectionAgents+"."+name, agentSettings(&agent))
	}
	add(sectionBuiltin, c.Builtin.settings())
	add(sectionHost, c.Host.settings())
	add(sectionStore, c.Store.settings())
	add(sectionWatchdog, watchdogSettings(&c.Watchdog))
	add(sectionOps, c.Ops.settings())
	add(sectionPatrol, c.Patrol.settings())
	for _, name := range slices.Sorted(maps.Keys(c.accounts)) {
		add(sectionAccounts+"."+name, accountSettings(c.accounts[name]))
	}
	for _, pool := range c.Pools() {
		add(sectionPools+"."+pool.Name, poolSettings(&pool))
	}
	for _, name := range c.Notify.names() {
		settings, _ := c.Notify.section(name)
		add(sectionNotify+"."+name, settings)
	}
	for _, p := range c.Projects() {
		add(sectionProjects+"."+p.Name, projectSettings(&p))
	}
	return entries
}
