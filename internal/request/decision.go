package request

import (
	"cmp"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Limits on what a gate may be given.
const (
	maxQuestion = 16 * units.KiB
	maxOption   = units.KiB
	maxOptions  = 50
	maxHeld     = 1000
)

// NewGate asks a person a question. A run that names no tasks holds its own.
type NewGate struct {
	Question       string         `json:"question"`
	Why            string         `json:"why,omitempty"`
	Options        []string       `json:"options,omitempty"`
	Recommendation string         `json:"recommendation,omitempty"`
	Tasks          []fleet.TaskID `json:"tasks,omitempty" doc:"to hold until it is answered"`
	RequestID      string         `json:"-"`
}

// Check refuses a question that could not be shown or answered.
func (n NewGate) Check() error {
	switch {
	case strings.TrimSpace(n.Question) == "":
		return fleet.Invalid.Errorf("the question is empty")
	case len(n.Options) > maxOptions:
		return fleet.Invalid.Errorf("a gate can have at most %d options", maxOptions)
	case len(n.Tasks) > maxHeld:
		return fleet.Invalid.Errorf("a gate can hold at most %d tasks", maxHeld)
	}
	for i, option := range n.Options {
		if err := CheckWords("an option", option, maxOption); err != nil {
			return err
		}
		// A person types the answer back as it is shown.
		if option == "" || option != text.Line(option, len(option)) {
			return fleet.Invalid.Errorf("the option %q is not one line of plain text", option)
		}
		if slices.Contains(n.Options[:i], option) {
			return fleet.Invalid.Errorf("the option %q is given twice", option)
		}
	}
	return cmp.Or(CheckWords("the question", n.Question, maxQuestion), CheckWords("the reason", n.Why, maxNote))
}

// Answer resolves a gate.
type Answer struct {
	Gate      string `json:"-"`
	Option    string `json:"option"`
	Note      string `json:"note,omitempty" doc:"for the agent to read"`
	RequestID string `json:"-"`
}

// Check refuses a note that could not be stored.
func (a Answer) Check() error { return CheckWords("the note", a.Note, maxNote) }

// BreakerReset closes a service's breakers.
type BreakerReset struct {
	Service   string `json:"service"`
	Agent     string `json:"agent,omitempty" doc:"only this one's"`
	RequestID string `json:"-"`
}
