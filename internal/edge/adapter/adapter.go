// Package adapter knows the agent CLIs: how to start and resume each, and how
// to turn its stream into fleet.Items. A new CLI is a file, another for its
// faults, and its line in All; one that speaks ACP is an entry in presets.
package adapter

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/acp"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Adapter describes one CLI.
type Adapter struct {
	Name    string
	Program string // if that is not its Name
	Install string // the command that installs the CLI

	// Billing lists the variables that make the CLI bill an API key instead of a subscription.
	Billing []string
	// otherLogins lists the further variables that the CLI may prefer to the login in its folder.
	otherLogins []string
	// Markers lists the variables that the CLI sets for its own children. A CLI that inherits
	// them takes itself for part of the other session, or refuses to start.
	Markers []string
	// Env is added to the CLI's environment.
	Env []string

	// args returns the arguments for an unattended run.
	args func(Launch) []string
	// client returns the turn of package acp's client, for an agent that speaks ACP. It is nil for any other.
	client func(Launch) acp.Turn
	// feed says how the CLI takes messages while it works. It may be nil.
	feed func(Launch) Feed
	// guideFlag is the flag that adds to the system prompt, if the CLI has one.
	guideFlag string
	// mcpEnv returns the variable that names an MCP server, for a CLI with no flag for that. It may be nil.
	mcpEnv func(command []string) (name, value string)
	// reopenArgs come before a conversation's id, to open the conversation for a person. Nil means that no way is known.
	reopenArgs []string
	// interactiveArgs returns what is added when the CLI is opened for a person, in midwatch's sandbox or not. It may be nil.
	interactiveArgs func(sandboxed bool) []string
	// needs returns what the CLI must reach from inside a sandbox. It may be nil.
	needs func(agent fleet.Agent, env proc.Env) []sandbox.Rule
	// cloudInSettings returns the clouds that the CLI's own files name, and how else a user can name them. It may be nil.
	cloudInSettings func(agent fleet.Agent, env proc.Env) (used clouds, remedy string)
	// sandboxedEnv is added to the environment inside midwatch's sandbox.
	sandboxedEnv []string
	// ownSandbox reports whether a profile asks for the CLI's own sandbox. It may be nil.
	ownSandbox func(agent fleet.Agent, env proc.Env) bool
	// sandboxArgs returns the arguments that spell out a sandbox which a profile chooses through a file. It may be nil.
	sandboxArgs func(agent fleet.Agent, env proc.Env) []string
	// decoder returns a new decoder for the standard output. Nil means that the CLI writes no stream of events.
	decoder func() decoder
	// ledger says where the live usage is, if the stream lacks some of it. It may be nil.
	ledger func(env proc.Env, session string, began time.Time) Ledger
	// wording classifies the CLI's own error messages.
	wording wording
	// exitFaults classifies the exit statuses that have a meaning of their own.
	exitFaults map[int]fleet.Fault
	// diagnose finds a failed result's code, and perhaps a better message, in what the CLI has left. It may be nil.
	diagnose func(message string, left Remains) (coded fleet.Fault, words string)
	// mention matches an @ that makes the CLI read files into its prompt. It may be nil.
	mention func() *regexp.Regexp
	// echo matches a line of the standard error that repeats a tool or the model.
	echo func() *regexp.Regexp
	// readLogEntry reads a line of the standard error, if the line is an entry in the CLI's log. It may be nil.
	readLogEntry func(line string) (fleet.Item, bool)
}

// Launch says how to start an agent.
type Launch struct {
	Self   string // the path of midwatch
	Agent  fleet.Agent
	Resume string // a conversation's id, or empty for a new one
	// Session is the id for a new conversation of the built-in agent. Other CLIs choose their own.
	Session string
	AsRoot  bool
	// Sandboxed says that the CLI runs in midwatch's sandbox, inside which none of its own can start.
	Sandboxed bool
	Prompt    string
	Own       string   // the parts of Prompt that the task's owner wrote
	Subject   string   // names the task, if the prompt does not begin with it
	Guide     string   // what the model should know beside its task
	MCP       []string // the command of an MCP server for the agent to use, or nil
	Inbox     string   // a folder that the agent's tools must be able to write, even in a sandbox
	// What is left of the task's budget, for a CLI that can keep to it. Zero is no cap.
	MaxTurns   int
	MaxCostUSD float64
}

// All returns the adapters, in the order in which their CLIs are looked for.
func All() []Adapter { return all() }

var all = sync.OnceValue(func() []Adapter {
	adapters := []Adapter{claude, codex, gemini, opencode}
	for _, p := range presets {
		adapters = append(adapters, p.adapter())
	}
	return append(adapters, anyACP, builtin, plain)
})

// Known returns All as the settings know them.
func Known() []config.Adapter {
	var known []config.Adapter
	for _, a := range All() {
		known = append(known, config.Adapter{Name: a.Name, Program: a.program()})
	}
	return known
}

// program returns what is run if a profile has no command, or nothing if it must have one.
func (a Adapter) program() string {
	if a.Name == fleet.Plain || a.Name == fleet.ACP {
		return ""
	}
	return cmp.Or(a.Program, a.Name)
}

// Named returns the adapter with a name. It fails for a name that only a newer midwatch knows.
func Named(name string) (Adapter, error) {
	if i := slices.IndexFunc(All(), func(a Adapter) bool { return a.Name == name }); i >= 0 {
		return All()[i], nil
	}
	return Adapter{}, fleet.Invalid.Errorf("unknown adapter %q", name)
}

// Command returns the command line, and its standard input.
func (a Adapter) Command(l Launch) (argv []string, stdin string) {
	switch {
	case l.Guide == "" || !a.Structured():
	case a.guideFlag != "" && !hasFlag(l.Agent, a.Name, a.guideFlag, a.guideFlag+"-file"):
		l.Agent.Args = slices.Concat([]string{a.guideFlag, l.Guide}, l.Agent.Args)
	case l.Resume == "": // A resumed conversation has the guide already.
		l.Prompt += "\n\n" + l.Guide
	}
	argv, stdin = slices.Concat(l.Agent.Command, a.args(l)), a.escapeMentions(l.Prompt, l.Own)
	if a.client != nil {
		argv = clientCommand(l.Self, a.client(l), argv)
	}
	if feed := a.Feed(l); feed.Open() {
		stdin = feed.line(stdin, 0)
	}
	return argv, stdin
}

// Environment returns what to add to a task's saved environment. If the user has set the
// variable that names an MCP server, the user's value stays.
func (a Adapter) Environment(l Launch, saved proc.Env) []string {
	env := slices.Clone(a.Env)
	if l.Sandboxed {
		env = append(env, a.sandboxedEnv...)
	}
	if a.mcpEnv != nil && l.MCP != nil {
		if name, value := a.mcpEnv(l.MCP); saved.Get(name) == "" {
			return append(env, name+"="+value)
		}
	}
	return env
}

// literal writes a string or a list of strings as JSON, which TOML reads too.
func literal[T string | []string](v T) string {
	data, _ := json.Marshal(v) // Strings cannot fail.
	return string(data)
}

// Interactive returns the command line that opens the CLI for a person, on a
// conversation if there is one. A profile's args are for unattended runs, and are left out.
func (a Adapter) Interactive(agent fleet.Agent, conversation string, sandboxed bool) []string {
	argv := slices.Clone(agent.Command)
	if conversation != "" {
		argv = slices.Concat(argv, a.reopenArgs, []string{conversation})
	}
	if agent.Model != "" {
		argv = append(argv, "--model", agent.Model)
	}
	if a.interactiveArgs != nil {
		argv = append(argv, a.interactiveArgs(sandboxed)...)
	}
	return argv
}

// SandboxedEnv returns what the CLI's environment gains inside midwatch's sandbox.
func (a Adapter) SandboxedEnv() []string { return a.sandboxedEnv }

// Native reports whether the adapter reads its CLI's own stream, and not ACP.
func (a Adapter) Native() bool { return a.client == nil }

// Reopens reports whether Interactive knows how.
func (a Adapter) Reopens() bool { return a.reopenArgs != nil }

// Structured reports whether the CLI writes a stream of events.
func (a Adapter) Structured() bool { return a.decoder != nil }

// Owns reports whether a process is part of the CLI itself, as opposed to a
// tool that it runs. The CPU that a CLI uses while it waits is no sign of work.
// An ACP agent's processes go by any name, but it announces each tool call, so none need count.
func (a Adapter) Owns(p proc.Process) bool {
	return !a.Native() || a.Structured() && strings.HasPrefix(p.Name, a.Name)
}

// WithoutSessionMarkers removes the markers of any agent session that env comes from.
func WithoutSessionMarkers(env proc.Env) proc.Env {
	for _, a := range All() {
		env = env.Without(a.Markers...)
	}
	return env
}

// unmarshal reads as much of an event as has the types that we expect, so that
// one field that changes in a new version does not hide the rest.
func unmarshal[T any](line []byte, event *T) bool {
	// fastjson is several times as fast as encoding/json, but gives up at a field of the wrong type.
	if fastjson.Unmarshal(line, event) == nil {
		return true
	}
	*event = *new(T)
	err := json.Unmarshal(line, event)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mistyped
}
