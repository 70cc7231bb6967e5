package view

import (
	"errors"
	"io/fs"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Patrol is the result of one patrol.
type Patrol struct {
	At     time.Time `json:"at"`
	DryRun bool      `json:"dry_run"`
	// Degraded means that there is no ops folder, so that Folder is the state folder.
	Degraded bool   `json:"degraded"`
	Folder   string `json:"folder"` // with the journal and the vault

	Findings []Finding `json:"findings"` // the most urgent first
	Unknown  []string  `json:"unknown"`  // the checks that failed
	Checks   []Checked `json:"checks"`

	Task     *fleet.TaskID `json:"task"`     // the agent's, if this patrol added one
	Notes    []string      `json:"notes"`    // such as why it did not
	Failures []string      `json:"failures"` // what the patrol could not record
}

// Finding is something that a patrol found wrong.
type Finding struct {
	Priority string       `json:"priority"`
	Check    string       `json:"check"`
	Message  string       `json:"message"`
	Action   string       `json:"action"`
	Fixed    bool         `json:"fixed"`
	Gate     fleet.GateID `json:"gate,omitzero,string"`
}

// Checked is what one of a patrol's checks saw.
type Checked struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Error   string `json:"error"` // why it is unknown
}

// LastPatrol returns the result of the last patrol, not counting dry runs.
func (v Reader) LastPatrol() (Patrol, error) {
	last, err := files.ReadJSON[Patrol](v.state.Home.Patrol().Last())
	if errors.Is(err, fs.ErrNotExist) {
		err = fleet.NotFound.Errorf("there has been no patrol yet").Try("`midwatch patrol` makes one")
	}
	return last, err
}
