package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Layer is a kind of source.
type Layer string

// The layers, lowest first.
const (
	Default     Layer = "default"
	User        Layer = "user"
	Project     Layer = "project"
	Environment Layer = "environment"
	Flag        Layer = "flag"
)

// Source says where a value came from.
type Source struct {
	Layer Layer
	Where string // a file and line, a variable or a flag
}

// Blame prefixes an error with the source, and keeps its remedy. It returns nil for nil.
func (s Source) Blame(err error) error {
	if err == nil {
		return nil
	}
	_, remedy := fleet.Explain(err)
	return fleet.Invalid.Errorf("%s: %w", s.Where, err).Try("%s", remedy)
}

// keyError is an error about a key, such as "store.url", or about a section. It adds nothing to the message.
type keyError struct {
	key string
	error
}

func (e keyError) Unwrap() error { return e.error }

// Source returns where a key, such as "task.idle", got its value.
func (c *Config) Source(key string) Source {
	if source, ok := c.sources[key]; ok {
		return source
	}
	return Source{Layer: Default}
}

// EnvFile is the variable that names the user's file.
const EnvFile = "MIDWATCH_CONFIG"

// UserFile returns the path of the user's file, which need not exist.
func UserFile(env proc.Env) string {
	switch {
	case env.Get(EnvFile) != "":
		path, _ := filepath.Abs(env.Get(EnvFile)) // With no working directory the path is empty, and so is not found.
		return path
	case filepath.IsAbs(env.Get("XDG_CONFIG_HOME")):
		return filepath.Join(env.Get("XDG_CONFIG_HOME"), "midwatch", "config.toml")
	case env.Get("HOME") != "":
		return filepath.Join(env.Get("HOME"), ".config", "midwatch", "config.toml")
	}
	return ""
}

// visibleUserFile is UserFile, or nothing if a run's sandbox hides that. A midwatch in there, such as one that a project's
// tests start, then has the defaults.
func visibleUserFile(env proc.Env) string {
	if !HidesUserFile(env) {
		return UserFile(env)
	}
	return ""
}

// HidesUserFile reports whether the caller is in a run's sandbox, which hides the user's file.
func HidesUserFile(env proc.Env) bool { return env.Sandboxed() && files.Forbidden(UserFile(env)) }

// ProjectFile returns the path of the file for a project's top folder.
func ProjectFile(root string) string { return filepath.Join(root, ".midwatch", "config.toml") }

// Load reads the user's file, then the project's if root is not empty, and then
// the environment.
func Load(adapters []Adapter, env proc.Env, root string) (*Config, error) {
	c := Defaults(adapters)
	if err := c.readFile(visibleUserFile(env), User); err != nil {
		return nil, err
	}
	if root != "" {
		if err := c.readFile(ProjectFile(root), Project); err != nil {
			return nil, err
		}
	}
	if err := c.readEnv(env); err != nil {
		return nil, err
	}
	return c, cmp.Or(
		c.checkAgents(), c.checkAccounts(), c.checkHost(), c.checkPools(), c.checkNotify(), c.resolvePrices(),
		c.resolveHost(env), c.resolveOps(env), c.resolveProjects(env), c.resolvePatrol(env),
	)
}

// Flags holds the values given for keys of [task], in order.
type Flags map[string][]string

// FlagName returns the flag for a key of [task], without its dashes.
func FlagName(key string) string { return strings.ReplaceAll(key, "_", "-") }

// ApplyFlags lays flags over all other layers.
func (c *Config) ApplyFlags(flags Flags) error {
	for _, key := range slices.Sorted(maps.Keys(flags)) {
		in := Input{Words: flags[key], List: len(flags[key]) != 1}
		from := Source{Flag, "--" + FlagName(key)}
		if err := c.set([]string{sectionTask, key}, in, from); err != nil {
			return from.Blame(err)
		}
	}
	return nil
}

func (c *Config) set(path []string, in Input, from Source) error {
	key := strings.Join(path, ".")
	setting, err := c.find(path)
	if err != nil {
		return keyError{key, err}
	}
	if from.Layer == Project && !projectMaySet(path) {
		return fleet.Invalid.Errorf("%s is not a project's to set", key).
			Try("move it to your own file; `midwatch config` shows where that is")
	}
	if path[0] == sectionAccounts && setting.Key == fleet.KeyEnv && from.Layer != User { // Every task would inherit the variable.
		return fleet.Invalid.Errorf("%s can be set only in your own file", key).Try(`a value there can refer to a variable, as "$NAME"`)
	}
	before := c.Task.Sandbox
	if err := setting.Assign(in); err != nil {
		if from.Layer == Flag {
			return err // The caller blames the flag, whose name is the key's.
		}
		return keyError{key, fmt.Errorf("%s: %w", key, err)}
	}
	if path[0] == sectionTask {
		if err := c.layerSandbox(setting.Key, from.Layer, before); err != nil {
			return err
		}
		c.layerVariables(setting.Key, from.Layer)
		c.layerGlobs(setting, from.Layer)
	}
	c.sources[key] = from
	c.sources[strings.Join(path[:len(path)-1], ".")] = from
	return nil
}

// readEnv reads MIDWATCH_<SECTION>_<KEY> and MIDWATCH_<SECTION>_<NAME>_<KEY>.
func (c *Config) readEnv(env proc.Env) error {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		rest, ours := strings.CutPrefix(name, "MIDWATCH_")
		if !ours || value == "" || name == "MIDWATCH_TASK_ID" {
			continue
		}
		section, key, _ := strings.Cut(strings.ToLower(rest), "_")
		path := []string{section, key}
		if slices.Contains(families, section) {
			path = c.namedPath(section, key)
		} else if !slices.Contains(singles, section) {
			continue
		}
		in := Input{Words: []string{value}}
		if words, ok := parseList(value); ok {
			in = Input{Words: words, List: true}
		}
		from := Source{Environment, name}
		if err := c.set(path, in, from); err != nil {
			return from.Blame(err)
		}
	}
	return nil
}

// namedPath splits the NAME_KEY of a variable that sets a family's table. That is ambiguous: both a
// name and a key may hold underscores, and a variable cannot spell a name's hyphens or dots.
func (c *Config) namedPath(family, nameAndKey string) []string {
	if family == sectionProjects {
		return c.projectPath(nameAndKey)
	}
	// A channel's name has no underscore. In the other families no key has one, except those that end as below.
	name, key, _ := strings.Cut(nameAndKey, "_")
	stem := nameAndKey
	for _, end := range []string{"_runs", "_at", "_sandbox", "_read", "_write"} {
		stem = strings.TrimSuffix(stem, end)
	}
	if i := strings.LastIndexByte(stem, '_'); i > 0 && family != sectionNotify {
		name, key = nameAndKey[:i], nameAndKey[i+1:]
	}
	// A table that a lower layer has made keeps its own spelling.
	for _, e := range c.Entries() {
		rest, inFamily := strings.CutPrefix(e.Key, family+".")
		if inFamily && envSpelling(rest) == nameAndKey {
			i := strings.LastIndexByte(rest, '.')
			name, key = rest[:i], rest[i+1:]
		}
	}
	return []string{family, name, key}
}

// envSpelling writes a name or a key as a variable must, but in lower case.
func envSpelling(name string) string {
	return strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToLower(name))
}
