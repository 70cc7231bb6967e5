//go:build linux

package rig

import (
	"strings"
)

// Pipeline is what `pipeline show --json` prints.
type Pipeline struct {
	State string
	Steps []struct {
		ID, State string
		Tasks     []Task
	}
	Fixes []Task
}

// Pipeline runs `pipeline show --json`.
func (w *World) Pipeline(id string) Pipeline {
	return Decode[Pipeline](w, w.Midwatch("pipeline", "show", id, "--json"))
}

// States lists each step as ID:STATE.
func (p Pipeline) States() string {
	var all []string
	for _, step := range p.Steps {
		all = append(all, step.ID+":"+step.State)
	}
	return strings.Join(all, " ")
}

// Task returns the first task of a pipeline's step, or the zero Task.
func (p Pipeline) Task(step string) Task {
	for _, s := range p.Steps {
		if s.ID == step {
			return s.Tasks[0]
		}
	}
	return Task{}
}
