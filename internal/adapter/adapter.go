// Package adapter knows the agent CLIs: how to start and resume each, and how
// to turn its stream into fleet.Items. A new CLI is one new file, and its line
// in All.
package adapter

import (
	"encoding/json"
	"errors"

	"path/filepath"
	"regexp"
	"slices"
	"strings"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
)

// Adapter describes one CLI.
type Adapter struct {
	Name    string
	Install string // the command that installs it

	// Billing lists the variables that make it bill an API key instead of a subscription.
	Billing []string
	// Markers lists what it sets for its own children. A CLI that inherits
	// them takes itself for part of that session, or refuses to start.
	Markers []string
	// Env is added to its environment.
	Env []string
	// Reports says which budgets can be kept.
	Reports Reports

	args func(Launch) []string
	// guide is its flag that adds to the system prompt, if it has one.
	guide string
	// mcpEnv returns the variable that gives it a server, for a CLI with no flag for that. It may be nil.
	mcpEnv func(command []string) (name, value string)
	// reopen comes before a conversation's id, to open that for a person.
	reopen []string
	// attended is added whenever it is opened for a person.
	attended []string
	// decoder returns a new one for its standard output. Nil means that it has no stream.
	decoder func() decoder
	// usage finds a file with live usage that its stream lacks. It may be nil.
	usage func(env proc.Env, session string) *Stream
	// wording classifies what it writes to its own error channel.
	wording wording
	// echo matches a line of its standard error that repeats a tool or the model.
	echo func() *regexp.Regexp
	// logged reads a line of its standard error, if that is an entry in its log. It may be nil.
	logged func(line string) (fleet.Item, bool)
}

// Reports says when a CLI tells what it has used.
type Reports struct{ Tokens, Cost Timing }

// Timing is when a figure becomes known.
type Timing int

// The timings, from the least useful.
const (
	Never   Timing = iota
	AtEnd          // of a run
	Guarded        // at the end, but the CLI keeps to a cap by itself
	Live
)

// Unguarded returns the timing for a cap that the CLI is not told of.
func (t Timing) Unguarded() Timing {
	if t == Guarded {
		return AtEnd
	}
	return t
}

// Launch says how to start an agent.
type Launch struct {
	Agent   fleet.Agent
	Resume  string // a conversation's id, or empty for a new one
	AsRoot  bool
	Prompt  string
	Subject string   // names the task, if the prompt does not begin with it
	Guide   string   // what the model should know beside its task
	MCP     []string // the command of a server that it is to use, or nil
	Inbox   string   // a folder that its tools must be able to write, even in a sandbox
	// What is left of the task's budget, for a CLI that can keep to it. Zero is no cap.
	MaxTurns   int
	MaxCostUSD float64
}

// All returns the adapters, in the order in which their CLIs are looked for.
func All() []Adapter { return []Adapter{claude, codex, gemini, opencode, builtin, plain} }

// Names returns the names of All.
func Names() []string {
	var names []string
	for _, a := range All() {
		names = append(names, a.Name)
	}
	return names
}

// Named returns an adapter. For a name from a newer midwatch it fails.
func Named(name string) (Adapter, error) {
	if i := slices.Index(Names(), name); i >= 0 {
		return All()[i], nil
	}
	return Adapter{}, fleet.Invalid.Errorf("unknown adapter %q", name)
}

// Command returns the command line, and its standard input.
func (a Adapter) Command(l Launch) (argv []string, stdin string) {
	switch {
	case l.Guide == "" || !a.Structured():
	case a.guide != "" && !hasFlag(l.Agent, a.Name, a.guide, a.guide+"-file"):
		l.Agent.Args = slices.Concat([]string{a.guide, l.Guide}, l.Agent.Args)
	case l.Resume == "":
		l.Prompt += "\n\n" + l.Guide
	}
	return slices.Concat(l.Agent.Command, a.args(l)), l.Prompt
}

// Environment returns what to add to a task's. A variable that the task has already is its user's, and stays.
func (a Adapter) Environment(l Launch, saved proc.Env) []string {
	if a.mcpEnv != nil && l.MCP != nil {
		if name, value := a.mcpEnv(l.MCP); saved.Get(name) == "" {
			return append(slices.Clone(a.Env), name+"="+value)
		}
	}
	return a.Env
}

// literal writes text or a list of it as JSON, which TOML reads too.
func literal[T string | []string](v T) string {
	data, _ := json.Marshal(v) // Text always can be.
	return string(data)
}

// Interactive returns the command line that opens the CLI for a person, on a
// conversation if there is one. A profile's args are for unattended runs, and are left out.
func (a Adapter) Interactive(agent fleet.Agent, conversation string) []string {
	argv := slices.Clone(agent.Command)
	if conversation != "" {
		argv = append(append(argv, a.reopen...), conversation)
	}
	if agent.Model != "" {
		argv = append(argv, "--model", agent.Model)
	}
	return append(argv, a.attended...)
}

// Structured reports whether the CLI writes a stream of events.
func (a Adapter) Structured() bool { return a.decoder != nil }

// Owns reports whether a process is part of the CLI itself, as opposed to a
// tool that it runs. The CPU that a CLI uses while it waits is no sign of work.
func (a Adapter) Owns(p proc.Process) bool {
	return a.Structured() && strings.HasPrefix(p.Name, a.Name)
}

// Detach removes the markers of any agent session that env comes from.
func Detach(env proc.Env) proc.Env {
	for _, a := range All() {
		env = env.Without(a.Markers...)
	}
	return env
}

// hasFlag reports whether a profile passes one of these flags itself, in its
// args or its command. Flags in front of the CLI's name are a wrapper's.
func hasFlag(a fleet.Agent, cli string, flags ...string) bool {
	own := a.Command
	for i, word := range a.Command {
		if filepath.Base(word) == cli {
			own = a.Command[i:]
		}
	}
	return slices.ContainsFunc(slices.Concat(own, a.Args), func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(flags, name)
	})
}

// unmarshal reads as much of an event as has the types that we expect, so that
// one field that changes in a new version does not hide the rest.
func unmarshal[T any](line []byte, event *T) bool {
	// That one is several times as fast, but gives up at such a field.
	if fastjson.Unmarshal(line, event) == nil {
		return true
	}
	*event = *new(T)
	err := json.Unmarshal(line, event)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mistyped
}
