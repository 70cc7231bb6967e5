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

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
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

	accounts map[string]*account
	pools    map[string]*fleet.Pool
	prices   map[string]*fleet.Price // by model
	projects map[string]*WatchedProject
	adapters []Adapter
	agents   map[string]*fleet.Agent
	sources  map[string]Source
	vars     map[string]*string
	// sandboxes holds the paths that each layer has given.
	sandboxes map[Layer]fleet.Sandbox
	// variables is what all the layers so far have given in env.
	variables []fleet.Variable
	// globs is what they have given in protect and in allow.
	globs map[string][]Glob
}

// Defaults returns the settings that hold with no file at all. Each adapter
// with a program has an agent of its own name.
func Defaults(adapters []Adapter) *Config {
	c := &Config{
		Task: Task{Sandbox: fleet.Sandbox{On: true}, Limits: fleet.Limits{
			Attempts: 3, Backoff: 10 * time.Second,
			Idle: 15 * time.Minute, Busy: time.Hour, Timeout: 8 * time.Hour, Grace: 10 * time.Second,
			ReadyTimeout: 2 * time.Minute, MaxOutput: 512 * units.MiB,
		}, Following: fleet.Following{On: true, Rounds: 3, Quiet: time.Minute, Timeout: 14 * 24 * time.Hour}},
		Host: Host{
			HostLimits: fleet.HostLimits{
				MinFreeMemory: 2000 * units.MB, CriticalFreeMemory: 1000 * units.MB, MinFreeDisk: 200 * units.MB,
				MaxChildren: 20, MaxDepth: 3,
			},
			Autostart: true, GitTimeout: 10 * time.Minute,
			KeepAwake: true, KeepOutput: 14 * 24 * time.Hour, MaxKeptOutput: 5 * units.GiB,
		},
		Store:     Store{Lease: 5 * time.Minute},
		Patrol:    defaultPatrol(),
		Watchdog:  fleet.DefaultThresholds(),
		Builtin:   SupervisedBuiltin(),
		adapters:  adapters,
		sandboxes: map[Layer]fleet.Sandbox{},
		agents:    map[string]*fleet.Agent{},
		sources:   map[string]Source{},
		accounts:  map[string]*account{},
		vars:      map[string]*string{},
		prices:    map[string]*fleet.Price{},
		projects:  map[string]*WatchedProject{},
		pools:     map[string]*fleet.Pool{"rust": {Name: "rust", Size: 1, Commands: []string{"cargo"}}},
	}
	for _, a := range adapters {
		if a.Program != "" {
			c.agents[a.Name] = &fleet.Agent{Name: a.Name, Adapter: a.Name}
		}
	}
	return c
}

// Setting is one key, bound to the field that holds its value.
type Setting struct {
	Key   string
	Help  string // for a key that is also a flag, a `WORD` in it names the flag's value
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
	return Setting{}, fmt.Errorf("unknown key %q in %s%s", key, table, text.Hint(key, keys))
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

// CheckName refuses a name that would be unsafe in a path. What is being named, such as "an agent", is for the error.
func CheckName(what, name string) error {
	if validName().MatchString(name) {
		return nil
	}
	return fleet.Invalid.Errorf("%q cannot name %s", text.Head(name, 80), what).
		Try("use up to 64 letters, digits, dots, hyphens and underscores, starting with a letter or digit")
}

// A section is a single table, or a family of named ones.
var (
	singles  = []string{sectionTask, sectionHost, sectionStore, sectionWatchdog, sectionOps, sectionPatrol, sectionVars, sectionBuiltin}
	families = []string{sectionAgents, sectionAccounts, sectionPools, sectionNotify, sectionProjects, sectionPrices}
)

// section returns the settings of the table at a path. It makes a family's table if that is new.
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
	case path[0] == sectionPrices:
		return c.priceSection(path[1:])
	case len(path) != 2: // No family's table, so unknown.
	case path[0] == sectionAgents:
		return familyTable(c.agents, "an agent", path[1], fleet.Agent{Name: path[1]}, agentSettings)
	case path[0] == sectionAccounts:
		return familyTable(c.accounts, "an account", path[1], account{}, accountSettings)
	case path[0] == sectionPools:
		return familyTable(c.pools, "a pool", path[1], fleet.Pool{Name: path[1], Size: 1}, poolSettings)
	case path[0] == sectionNotify:
		return c.Notify.section(path[1])
	case path[0] == sectionProjects:
		return c.projectSection(path[1])
	}
	return nil, c.unknownSection(path)
}

// unknownSection explains a path that is no section's. One that leads on below a section gives a key a table for its value.
func (c *Config) unknownSection(path []string) error {
	name, depth := strings.Join(path, "."), 1
	if slices.Contains(families, path[0]) {
		depth = 2
	}
	if len(path) > depth && (depth == 2 || slices.Contains(singles, path[0])) {
		table := "[" + strings.Join(path[:depth], ".") + "]"
		settings, err := c.section(path[:depth])
		if err == nil && path[0] != sectionVars {
			_, err = Find(settings, table, path[depth])
		}
		return keyError{name, cmp.Or(err, fmt.Errorf("%s in %s takes a value, not a table", path[depth], table))}
	}
	if depth == 2 {
		return keyError{name, fmt.Errorf("the section [%s] needs a name, as in [%s.NAME]", name, name)}
	}
	// Only the first part is compared, or a long name after it would make any two look alike.
	rest := strings.ReplaceAll(strings.TrimPrefix(name, path[0]), "%", "%%")
	hint := text.HintAs("[%s"+rest+"]", path[0], slices.Concat(singles, families))
	return keyError{name, fmt.Errorf("unknown section [%s]%s", name, hint)}
}

// familyTable returns the settings of one named table of a family, which starts as defaults if it is new.
func familyTable[T any](family map[string]*T, what, name string, defaults T, settings func(*T) []Setting) ([]Setting, error) {
	if err := CheckName(what, name); err != nil {
		return nil, err
	}
	if family[name] == nil {
		family[name] = &defaults
	}
	return settings(family[name]), nil
}

// hintOutside offers the setting that a key with no section may mean. One of [task] wins a tie.
func (c *Config) hintOutside(key string) string {
	var keys []string
	whole := map[string]string{}
	for _, e := range c.Entries() {
		last := e.Key[strings.LastIndexByte(e.Key, '.')+1:]
		if whole[last] == "" || strings.HasPrefix(e.Key, sectionTask+".") {
			keys, whole[last] = append(keys, last), e.Key
		}
	}
	if meant := cmp.Or(whole[key], whole[text.Nearest(key, keys)]); meant != "" {
		return "; the nearest is " + meant
	}
	return ""
}

func (c *Config) find(path []string) (Setting, error) {
	table, key := path[:len(path)-1], path[len(path)-1]
	if len(table) == 0 {
		return Setting{}, fmt.Errorf("key %q is outside any section%s", key, c.hintOutside(key))
	}
	if table[0] == sectionVars && c.vars[key] == nil { // Any key is valid, since only formulas know their variables.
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
	for _, model := range slices.Sorted(maps.Keys(c.prices)) {
		add(sectionPrices+"."+model, priceSettings(c.prices[model]))
	}
	for _, name := range c.Notify.On {
		settings, _ := c.Notify.section(name)
		add(sectionNotify+"."+name, settings)
	}
	for _, p := range c.Projects() {
		add(sectionProjects+"."+p.Name, projectSettings(&p))
	}
	return entries
}
