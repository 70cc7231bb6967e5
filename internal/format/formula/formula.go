// Package formula reads the recipes for pipelines, and fills in their templates.
package formula

import (
	"cmp"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// MaxSteps bounds a formula.
const MaxSteps = 500

// Formula is a recipe for a pipeline.
type Formula struct {
	Name, Description, Version, Model string
	Cron                              string
	Every                             time.Duration
	Context                           []string // files for every agent to read
	Vars                              []Var    // in order: a default may use earlier variables
	Steps                             []Step   // sorted, so that a step follows the steps that it needs
	Fix                               Step     // the step that mends a failure; only its agent and description count

	Path string // finds the formula again from any folder
	place
}

// Var is a variable that a formula declares.
type Var struct {
	Name, Description, Default string
	Required                   bool
	// File says that the value names a file. If the default names none that exists, the value is empty.
	File bool
	place
}

// Step is one stage of a formula.
type Step struct {
	ID, Title, Description string
	Needs                  []string

	Agent, Command string
	Settings       config.Flags // keys of [task]
	Pool, Into     string
	Gate           string // the question that a person approves before the step starts
	ForEach        string // the variable that names a file of tasks, or Projects
	When           []string
	OnFailure      fleet.OnFailure

	Review, ReadOnly, Merge bool
	place
}

// Projects is what a step fans out over to get each active repository.
const Projects = "projects"

// place remembers on which line a table of the file begins, and on which each of its keys is.
type place struct {
	at   config.Source
	keys map[string]config.Source
}

// At returns the line of a key, or else that of its table.
func (p place) At(key string) config.Source { return cmp.Or(p.keys[key], p.at) }

func (p *place) noteKey(key string, at config.Source) {
	if p.keys == nil {
		p.keys = map[string]config.Source{}
	}
	p.keys[key] = at
}

// HasNoOwnWork reports whether the step has no work of its own: it only gates, checks or lands that of others.
func (s Step) HasNoOwnWork() bool {
	hasWork := s.Agent != "" || s.Command != "" || s.Description != "" || s.Review || s.Merge
	return !hasWork && (s.Gate != "" || s.Into != "" || len(s.Settings["check"]) > 0)
}

// Loop returns the steps that run again after a fix: each step with on_failure = "fix",
// and every step that lies between two such steps.
func (f *Formula) Loop() map[string]bool {
	after := map[string]bool{} // The step calls for fixes, or follows one that does.
	for _, s := range f.Steps {
		after[s.ID] = s.OnFailure == fleet.Fix || slices.ContainsFunc(s.Needs, func(need string) bool { return after[need] })
	}
	before := map[string]bool{} // The step precedes one that calls for fixes.
	loop := map[string]bool{}
	for _, s := range slices.Backward(f.Steps) {
		if before[s.ID] || s.OnFailure == fleet.Fix {
			loop[s.ID] = after[s.ID]
			for _, need := range s.Needs {
				before[need] = true
			}
		}
	}
	return loop
}
