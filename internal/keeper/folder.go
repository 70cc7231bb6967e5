// Package keeper holds one step of a run: a small process that starts the
// step's command, enforces its hard limits, sweeps all that it leaves, and
// records how it ended, whether or not a daemon is alive.
//
// A keeper and the daemon meet only in the step's folder. Old keepers meet new
// daemons there, so its files carry a version and only ever gain fields.
package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/units"
)

const version = 1

// Folder is a step's folder.
type Folder string

const (
	specFile    = "spec.json"
	claimFile   = "claimed" // made before the command starts, and only once
	startedFile = "started.json"
	controlFile = "control.json"
	exitFile    = "exit.json"
	lockFile    = "lock"
	bellFile    = "bell"
	stdinFile   = "stdin"
	logFile     = "keeper.log"
)

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// Stdout is the file with the command's standard output.
func (f Folder) Stdout() string { return f.path("stdout") }

// Stderr is the file with its standard error, unless Spec.OneStream was set.
func (f Folder) Stderr() string { return f.path("stderr") }

// Spec tells a keeper what to run.
type Spec struct {
	Version int      `json:"version"`
	Argv    []string `json:"argv"`
	Dir     string   `json:"dir"`
	// The environment is that in EnvFile, with Env on top. Secrets stay in the
	// former, which does not outlive the task.
	EnvFile string   `json:"env_file"`
	Env     []string `json:"env"`
	Marker  string   `json:"marker"` // the entry of Env that marks the tree
	// OneStream sends standard error to Stdout too, which keeps their order.
	OneStream bool `json:"one_stream,omitempty"`

	Timeout   time.Duration `json:"timeout,omitempty"` // of the whole run
	Spent     time.Duration `json:"spent,omitempty"`   // of that, by earlier steps
	Grace     time.Duration `json:"grace"`
	MaxOutput units.Size    `json:"max_output,omitempty"`
	MaxMemory units.Size    `json:"max_memory,omitempty"`
	MaxCPU    float64       `json:"max_cpu,omitempty"`
	Cgroup    string        `json:"cgroup,omitempty"` // a folder to make for the tree

	// LeaseFile, if set, must hold a lease of this Term for as long as the tree lives.
	LeaseFile string `json:"lease_file,omitempty"`
	Term      int64  `json:"term,omitempty"`
}

// Started names a step's first processes.
type Started struct {
	Version int           `json:"version"`
	Keeper  proc.Identity `json:"keeper"`
	Command proc.Identity `json:"command"`
	Warning string        `json:"warning,omitempty"`
}

type control struct {
	Version int         `json:"version"`
	Stop    *fleet.Stop `json:"stop,omitempty"`
}

type exitRecord struct {
	Version int `json:"version"`
	fleet.Exit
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

// Probe finds out where a step stands, with its exit if it has ended. An error
// means unknown, and the caller must not act on it.
func (f Folder) Probe() (Phase, fleet.Exit, error) {
	// The lock comes first: a keeper that frees it has written all that it will.
	held, err := files.Held(f.path(lockFile))
	if err != nil {
		return Alive, fleet.Exit{}, err
	}
	record, err := files.ReadJSON[exitRecord](f.path(exitFile))
	switch {
	case err == nil:
		return Ended, record.Exit, nil
	case held:
		return Alive, fleet.Exit{}, nil
	case isUnreadable(err):
		return Alive, fleet.Exit{}, err
	case files.Exists(f.path(claimFile)):
		return Lost, fleet.Exit{}, nil
	}
	return Unstarted, fleet.Exit{}, nil
}

// isUnreadable tells a file that may yet be read from one that is absent or garbled.
func isUnreadable(err error) bool {
	_, io := errors.AsType[*fs.PathError](err)
	return io && !errors.Is(err, fs.ErrNotExist)
}

// Started returns the step's first processes, once it has them.
func (f Folder) Started() (Started, error) { return files.ReadJSON[Started](f.path(startedFile)) }

// Env returns the environment that the step's command was given.
func (f Folder) Env() (proc.Env, error) {
	spec, err := files.ReadJSON[Spec](f.path(specFile))
	if err != nil {
		return nil, err
	}
	saved, err := home.ReadEnv(spec.EnvFile)
	return saved.With(spec.Env...), err
}

// Stop tells the keeper to end its tree. The first reason stands.
func (f Folder) Stop(stop fleet.Stop) error {
	if f.stopOrder() == nil {
		if err := files.WriteJSON(f.path(controlFile), control{version, &stop}); err != nil {
			return fmt.Errorf("tell the keeper to stop: %w", err)
		}
	}
	files.Ring(f.path(bellFile))
	return nil
}

func (f Folder) stopOrder() *fleet.Stop {
	c, _ := files.ReadJSON[control](f.path(controlFile))
	return c.Stop
}

// Complaint returns the last thing that the keeper itself wrote, if it failed.
func (f Folder) Complaint() string { return files.Tail(f.path(logFile), 1000) }
