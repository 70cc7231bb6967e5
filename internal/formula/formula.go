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
	Every                             time.Duration
	Context                           []string // files for every agent to read
	Vars                              []Var    // in order: a default may use those before it
	Steps                             []Step   // each after all that it needs
	Fix                               Step     // what mends a failure; only its agent and description count

	Path string // that finds it again from anywhere
	place
}

// Var is a variable that a formula declares.
type Var struct {
	Name, Description, Default string
	Required                   bool
	// File says that it names one. A default that does not exist leaves it empty.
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
	Gate           string // the question that a person approves before it starts
	ForEach        string // the variable that names a file of tasks, or Projects
	When           []string
	OnFailure      fleet.OnFailure

	Review, ReadOnly, Merge bool
	place
}

// Projects is what a step fans out over to get each active repository.
const Projects = "projects"

// place remembers where a table begins, and where each of its keys is.
type place struct {
	at   config.Source
	keys map[string]config.Source
}

// At returns the line of a key, or else that of its table.
func (p place) At(key string) config.Source { return cmp.Or(p.keys[key], p.at) }

func (p *place) note(key string, at config.Source) {
	if p.keys == nil {
		p.keys = map[string]config.Source{}
	}
	p.keys[key] = at
}

// Idle reports whether the step has no work of its own: it only gates, checks or lands that of others.
func (s Step) Idle() bool {
	return s.Agent+s.Command+s.Description == "" && !s.Review && !s.Merge && (s.Gate+s.Into != "" || len(s.Settings["check"]) > 0)
}

// Loop returns the steps that run again after a fix: those whose failure calls
// for one, and all that lie between two of those.
func (f *Formula) Loop() map[string]bool {
	after, loop := map[string]bool{}, map[string]bool{}
	for _, s := range f.Steps {
		after[s.ID] = s.OnFailure == fleet.Fix || slices.ContainsFunc(s.Needs, func(need string) bool { return after[need] })
	}
	before := map[string]bool{}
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
