package rules

import (
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// setSetback replaces what a task's next run is told of the run before. Every write of Task.Setback goes
// through this or tellHandover, which keeps Task.Handover true.
func setSetback(t *fleet.Task, words string) {
	t.Setback = words
	t.Handover = ""
}

// tellHandover makes the setback open with a change of hands, unless it opens with the same change already.
func tellHandover(t *fleet.Task, h fleet.Handover) {
	if t.Handover != h {
		t.Setback = text.Paragraphs(prompt.Handover(h), t.Setback)
		t.Handover = h
	}
}
