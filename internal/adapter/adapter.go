// Package adapter knows the agent CLIs: how to start and resume each, and how
// to turn its stream into fleet.Items. A new CLI is one new file, and its line
// in All.
package adapter

import (
	"encoding/json"
	"errors"
	"hash/fnv"
	"path/filepath"
	"slices"
	"strings"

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

	args func(Launch) []string
	// decode reads one line of its stream. Nil means that it has no stream.
	decode func(line []byte, emit func(fleet.Item)) bool
	// faults are tried in order on what it writes to its own error channel.
	faults []faultPattern
}

// Launch says how to start an agent.
type Launch struct {
	Agent  fleet.Agent
	Resume string // a conversation's id, or empty for a new one
	AsRoot bool
}

// All returns the adapters, in the order in which their CLIs are looked for.
func All() []Adapter { return []Adapter{claude, codex, plain} }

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

// Argv returns the command line. The prompt goes to standard input.
func (a Adapter) Argv(l Launch) []string { return slices.Concat(l.Agent.Command, a.args(l)) }

// Structured reports whether the CLI writes a stream of events.
func (a Adapter) Structured() bool { return a.decode != nil }

// Owns reports whether a process is part of the CLI itself, as opposed to a
// tool that it runs. The CPU that a CLI uses while it waits is no sign of work.
func (a Adapter) Owns(p proc.Process) bool {
	return a.Structured() && strings.HasPrefix(p.Name, a.Name)
}

// Fault classifies a message from the CLI's own error channel. It must never
// be given what a model or a tool wrote.
func (a Adapter) Fault(message string) fleet.Fault { return classify(a.faults, message) }

// Detach removes the markers of any agent session that env comes from.
func Detach(env proc.Env) proc.Env {
	for _, a := range All() {
		env = env.Without(a.Markers...)
	}
	return env
}

type faultPattern struct {
	fault   fleet.Fault
	phrases []string // in lower case
}

func classify(patterns []faultPattern, message string) fleet.Fault {
	message = strings.ReplaceAll(strings.ToLower(message), "’", "'")
	for _, p := range patterns {
		if slices.ContainsFunc(p.phrases, func(phrase string) bool { return strings.Contains(message, phrase) }) {
			return p.fault
		}
	}
	return fleet.Fault{}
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
	err := json.Unmarshal(line, event)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mistyped
}

func digest(input []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(input) // A hash never fails to write.
	return h.Sum64()
}
