package rules

import (
	"testing"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

func TestATaskIsOfferedTheOrdersThatWouldDoSomething(t *testing.T) {
	pauseFleet := func(w *world) { w.commit(PauseFleet(w.moment, w.dossier(1).Fleet, fleet.PauseOrder{})) }
	pauseTask := func(w *world) { w.commit(Pause(w.moment, w.dossier(1), fleet.PauseOrder{})) }
	start := func(w *world) { w.start(1) }
	for name, c := range map[string]struct {
		steps []func(*world)
		want  string
	}{
		"ready":             {nil, "pause, cancel, reply, hand_over, edit"},
		"running":           {[]func(*world){start}, "pause, cancel, reply, rollback"},
		"paused":            {[]func(*world){start, pauseTask}, "resume, cancel, reply, rollback"},
		"in a paused fleet": {[]func(*world){start, pauseFleet}, "resume_fleet, cancel, reply, rollback"},
		"blocked": {
			[]func(*world){func(w *world) { w.run(1, fleet.Failed, fleet.Failed, fleet.Failed) }, pauseFleet},
			"cancel, reply, retry, rollback, hand_over, edit",
		},
		"done":      {[]func(*world){func(w *world) { w.run(1, fleet.Success) }}, "reply, retry, rollback, hand_over, edit"},
		"cancelled": {[]func(*world){func(w *world) { w.cancel(1) }}, "reply, retry, hand_over, edit"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).add(spec())
			for _, step := range c.steps {
				step(w)
			}
			dossier := w.dossier(1)
			dossier.Task.Prompted = true
			if got := text.List(OrdersFor(w.moment, dossier)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
