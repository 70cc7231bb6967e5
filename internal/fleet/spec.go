package fleet

import (
	"cmp"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
)

// Spec holds a task's settings. They are resolved when it is added, so that an
// agent cannot loosen them by editing its worktree.
type Spec struct {
	Agent     Agent     `json:"agent"`
	Fallbacks Fallbacks `json:"fallback,omitempty"`
	Pool      string    `json:"pool,omitempty"`
	On        string    `json:"on,omitempty"` // a host's name or label
	// AgentElsewhere means that the host where the task was added lacks one of its agents, which other hosts have.
	AgentElsewhere bool     `json:"borrows,omitempty"`
	Service        string   `json:"service,omitempty"`
	Priority       int      `json:"priority,omitempty"` // higher starts sooner
	After          []TaskID `json:"after,omitempty"`

	Place Place `json:"place"`
	Keep  bool  `json:"keep,omitempty"` // keep the worktree when done

	Landing  Landing  `json:"landing,omitzero"`
	Undoes   TaskID   `json:"undoes,omitzero"`    // the task whose landing its work reverts
	External bool     `json:"external,omitempty"` // left for outside workers
	Part     Part     `json:"part,omitzero"`
	Env      []string `json:"env,omitempty"` // its pipeline's variables

	Planning Planning `json:"planning,omitzero"`

	Issue        Issue        `json:"issue,omitzero"`
	Proposal     Proposal     `json:"proposal,omitzero"`
	Presentation Presentation `json:"presentation,omitzero"`
	Following    Following    `json:"following,omitzero"`

	Setup  []Script `json:"setup,omitempty"`
	Checks []Script `json:"checks,omitempty"`
	Copy   []string `json:"copy,omitempty"`
	Limits Limits   `json:"limits"`

	Variables []Variable `json:"variables,omitempty"` // the setting env
	Services  []Service  `json:"services,omitempty"`
	Teardown  []Script   `json:"teardown,omitempty"`

	Sandbox Sandbox `json:"sandbox,omitzero"`

	Protect []string      `json:"protect,omitempty"` // globs of the paths whose change is a concern
	Waive   []ConcernKind `json:"waive,omitempty"`
	Allow   Allowance     `json:"allow,omitzero"`

	// Given has the settings that came as flags, which outrank the files when those are read again. Nil means unknown.
	Given map[string][]string `json:"given,omitzero"`
}

// Agent is a named profile of a CLI.
type Agent struct {
	Name    string     `json:"name"`
	Adapter string     `json:"adapter"`
	Command []string   `json:"command"`
	Args    []string   `json:"args,omitempty"`
	Model   string     `json:"model,omitempty"`
	Account string     `json:"account,omitempty"`
	Reserve units.Size `json:"reserve"`
	Prompt  string     `json:"prompt,omitempty"` // its role, told before the task
	// ModelCarried says that Model came along with a task that fell back to this agent, which may not have it.
	ModelCarried bool `json:"model_carried,omitempty"`
	// Learns says that Reserve is only a default, which measured peaks replace.
	Learns bool `json:"learns,omitempty"`
	// Accounts, if it lists any, are those that a new conversation may go to. Account is then the one that was last chosen.
	Accounts []string `json:"accounts,omitempty"`
	// OwnLogins names those of its accounts that had a login of their own when the task was added. The logins are never stored.
	OwnLogins []string `json:"own_logins,omitempty"`
	// Fallbacks is what its profile names, for a child that inherits the agent. A task has the agents themselves, in its Spec.
	Fallbacks Choices[string] `json:"fallback,omitempty"`
	NoMCP     bool            `json:"no_mcp,omitempty"`
	// OwnSandbox says that the command brings a sandbox, which could not start inside midwatch's.
	OwnSandbox bool `json:"own_sandbox,omitempty"`
	// OfProject says that a project's file has shaped the command, which therefore has no say in its sandbox.
	OfProject bool `json:"of_project,omitempty"`
}

// Plain names the adapter, and the agent, of a command whose output means
// nothing to midwatch.
const Plain = "plain"

// ACP names the adapter for any agent that speaks the Agent Client Protocol.
const ACP = "acp"

// Place says where a task was added.
type Place struct {
	Root   string `json:"root"`              // the checkout's top, or the folder outside a repository
	Subdir string `json:"subdir,omitempty"`  // below Root
	GitDir string `json:"git_dir,omitempty"` // what all worktrees share; empty outside a repository
	// Base is the commit that the task was added at. The results of its predecessors replace Base,
	// unless a person has Pinned it by name.
	Base    string `json:"base,omitempty"`
	Branch  string `json:"branch,omitempty"` // that Base was taken from, if any
	Pinned  bool   `json:"pinned,omitempty"`
	InPlace bool   `json:"in_place,omitempty"`

	// These are set only in a store that hosts share.
	Host   string `json:"host,omitempty"`   // the host that has Root and GitDir
	Remote string `json:"remote,omitempty"` // what every host clones in their stead, if there is a remote
	Stays  bool   `json:"stays,omitempty"`  // the task stays in Root despite Remote, with the work that it builds on
	// Excludes is what the user has git ignore besides what is committed, for the hosts that lack Root.
	Excludes string `json:"excludes,omitempty"`
}

// Project names what all checkouts of a repository have in common, or else the folder.
func (p Place) Project() string { return cmp.Or(RemoteKey(p.Remote), p.GitDir, p.Root) }

// Travels reports whether the task's work goes from host to host through a remote.
func (p Place) Travels() bool { return p.Remote != "" && !p.InPlace && !p.Stays }

// Repository is Project for the whole fleet: one path on two hosts is two repositories.
func (p Place) Repository() string {
	if p.Travels() || p.Host == "" {
		return p.Project()
	}
	return p.Host + ":" + cmp.Or(p.GitDir, p.Root)
}

// RemoteKey is the same for the usual spellings of a remote's address.
func RemoteKey(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		rest = address
	}
	rest = strings.TrimRight(rest, "/")
	if scheme == "file" || strings.HasPrefix(rest, "/") {
		return rest
	}
	if !isURL { // user@host:path
		rest = strings.Replace(rest, ":", "/", 1)
	}
	host, path, _ := strings.Cut(rest, "/")
	host = host[strings.LastIndexByte(host, '@')+1:]
	return strings.Trim(strings.ToLower(host)+"/"+strings.TrimPrefix(strings.TrimSuffix(path, ".git"), "/"), "/")
}

// Script is a shell command for setup, a service, a check or teardown.
type Script struct {
	Command string `json:"command"`
	// Dir is below the root. A command from a flag runs where it was typed, and
	// one from a settings file at the root.
	Dir string `json:"dir,omitempty"`
}

// Limits bound a task. Zero turns a limit off.
type Limits struct {
	Attempts     int           `json:"attempts"`
	Backoff      time.Duration `json:"backoff"`
	Idle         time.Duration `json:"idle"`
	Busy         time.Duration `json:"busy"`
	Timeout      time.Duration `json:"timeout"`
	Grace        time.Duration `json:"grace"`
	ReadyTimeout time.Duration `json:"ready_timeout,omitempty"` // of each service
	MaxOutput    units.Size    `json:"max_output"`
	MaxMemory    units.Size    `json:"max_memory"`
	MaxCPU       float64       `json:"max_cpu,omitempty"`   // cores; only a cgroup enforces it
	MaxTurns     int           `json:"max_turns,omitempty"` // of one run
	Budget       Budget        `json:"budget,omitzero"`     // of all its runs
}

// HostLimits bound what one host starts. Zero turns a limit off.
type HostLimits struct {
	MaxRuns               int
	MinFreeMemory         units.Size
	CriticalFreeMemory    units.Size
	MinFreeDisk           units.Size
	MaxChildren, MaxDepth int    // of the tasks that runs add
	Daily                 Budget // of the whole fleet, over the last 24 hours
}

// Budget bounds what is paid to models.
type Budget struct {
	Tokens  int     `json:"tokens,omitempty"`
	CostUSD float64 `json:"cost_usd,omitempty"`
}

// Pool is a named limit on things at once.
type Pool struct {
	Name     string
	Size     int
	Commands []string // calls of these, inside any run, queue for it
}
