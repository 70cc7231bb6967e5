package step

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/base/vars"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Executor runs steps so that they outlive the daemon. It keeps nothing in memory: a step's folder is
// enough to take the step over, and the step's output is in that folder's files.
type Executor interface {
	// Start starts an unstarted step. The channel closes once a Probe would find it no longer alive.
	Start(ctx context.Context, f Folder, spec Spec, stdin string) (<-chan struct{}, error)
	// Probe finds out where a step stands, with its exit if it has ended. An error means unknown,
	// and the caller must not act on it.
	Probe(f Folder) (Phase, fleet.Exit, error)
	// Started returns the step's first processes, and fails until it has them.
	Started(f Folder) (Started, error)
	// Sample returns a live step's processes, as they were at most maxAge ago.
	Sample(started Started, maxAge time.Duration) (Sample, error)
	// Stop orders the end of a step. The first reason stands.
	Stop(f Folder, stop fleet.Stop) error
	// SetPaused freezes a step's processes, or lets them go on.
	SetPaused(f Folder, paused bool) error
	// Recover ends what a lost step has left running, and returns an exit that claims no status.
	// It returns only once the processes with the marker are proven gone.
	Recover(ctx context.Context, f Folder, marker string, grace time.Duration) (fleet.Exit, error)
	// Complaint returns why a step that was started is still unstarted, if that is known.
	Complaint(f Folder) string
}

// Phase is what a step's folder proves.
type Phase int

// The phases of a step.
const (
	Unstarted Phase = iota // its command has never run
	Alive                  // a keeper holds it
	Ended                  // its tree is gone, and its exit is on record
	Lost                   // its keeper died, and the tree may live on
)

// Spec tells an executor what to run.
type Spec struct {
	Version int      `json:"version"`
	Argv    []string `json:"argv"`
	Dir     string   `json:"dir"`
	// The environment is the one saved in EnvFile, with Env and then Variables on top. Secrets stay in EnvFile, which
	// does not outlive the task.
	EnvFile   string           `json:"env_file"`
	Env       []string         `json:"env"`
	Variables []fleet.Variable `json:"variables,omitempty"`
	Marker    string           `json:"marker"` // the entry of Env that marks the tree
	// Withheld names the variables of EnvFile that the command does not get.
	Withheld []string `json:"withheld,omitempty"`
	// Login goes on top of all the rest, so that no variable can refer to it. It is never written to the step's folder.
	Login proc.Env `json:"-"`
	// OneStream sends standard error to Stdout too, which keeps their order.
	OneStream bool  `json:"one_stream,omitempty"`
	Feed      *Feed `json:"feed,omitempty"`

	Timeout     time.Duration `json:"timeout,omitempty"`
	TimeoutName string        `json:"timeout_name,omitempty"` // set if Timeout is not the agent's
	Spent       time.Duration `json:"spent,omitempty"`        // the part of Timeout that earlier steps have used
	Grace       time.Duration `json:"grace"`
	MaxOutput   units.Size    `json:"max_output,omitempty"`
	MaxMemory   units.Size    `json:"max_memory,omitempty"`
	MaxCPU      float64       `json:"max_cpu,omitempty"`
	Cgroup      string        `json:"cgroup,omitempty"` // a folder to make for the tree

	Sandbox *sandbox.Policy `json:"sandbox,omitempty"`

	// LeaseFile, if set, must hold a lease of this Term for as long as the tree lives.
	LeaseFile string `json:"lease_file,omitempty"`
	Term      int64  `json:"term,omitempty"`
}

// Environment returns the command's environment, given what is saved in EnvFile.
func (s Spec) Environment(saved proc.Env) proc.Env {
	env := saved.Without(s.Withheld...).With(s.Env...)
	definitions := map[string]string{}
	for _, v := range s.Variables {
		definitions[v.Name] = v.Value
	}
	filled := vars.Fill(definitions, env.Get)
	for _, v := range s.Variables {
		env = env.With(v.Name + "=" + filled[v.Name])
	}
	return env.With(s.Login...)
}

// Started names a step's first processes.
type Started struct {
	Version int           `json:"version"`
	Keeper  proc.Identity `json:"keeper"`
	Command proc.Identity `json:"command"`
	Warning string        `json:"warning,omitempty"`
}

// Sample is a step's processes at one moment.
type Sample struct {
	At        time.Time
	Processes []proc.Process
	// ReapedCPU is the CPU time of the orphans that have ended, and so are no longer among Processes.
	ReapedCPU time.Duration
}
