package rules

import (
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestRights(t *testing.T) {
	runOf := func(id fleet.TaskID) fleet.Actor {
		return fleet.Actor{Kind: fleet.ByRun, Run: fleet.RunID{Task: id, Number: 1}}
	}
	type rights struct{ Cancel, Retry, Reset bool }
	d := fleet.Dossier{Task: fleet.Task{ID: 2, Parent: 1, State: fleet.TaskBlocked}}
	for name, c := range map[string]struct {
		actor fleet.Actor
		want  rights
	}{
		"a person":         {ada, rights{true, true, true}},
		"its parent's run": {runOf(1), rights{Cancel: true, Retry: true}},
		"its own run":      {runOf(2), rights{Cancel: true}},
		"another run":      {runOf(3), rights{}},
	} {
		t.Run(name, func(t *testing.T) {
			m := Moment{Now: noon, Actor: c.actor}
			may := func(_ fleet.Change, err error) bool { return err == nil }
			expect.Equal(t, "rights", rights{may(Cancel(m, d)), may(plainRetry(m, d, "")), may(ResetBreakers(m, d.Breaker))}, c.want)
		})
	}
}

func TestCancellingWhatHasFinished(t *testing.T) {
	w := newWorld(t).add(spec(), spec(), spec())
	w.run(1, fleet.Success)
	w.cancel(2)
	w.refuses(Cancel(w.moment, w.dossier(1)))

	before := w.tasks[2]
	w.cancel(2)
	for _, id := range w.ids() {
		w.commit(CancelChild(w.moment, w.dossier(id)))
	}
	w.expect("done cancelled cancelled")
	expect.Equal(t, "a task cancelled again", w.tasks[2], before)
}

func TestRetryGivesAllAttemptsAgain(t *testing.T) {
	w := newWorld(t).add(spec())
	w.run(1, fleet.Failed, fleet.Failed, fleet.Failed)
	w.commit(plainRetry(w.moment, w.dossier(1), "use the v2 API"))
	expect.Equal(t, "answer", w.gates[0].Answer, fleet.OptionRetry)

	w.run(1, fleet.Failed, fleet.Failed)
	w.expect("ready")
	w.retry(1)
	expect.Equal(t, "delay", w.tasks[1].Wait.Left(w.moment.Now), 0)
	expect.Equal(t, "advice", w.tasks[1].Notes, []string{"use the v2 API"})

	w.run(1, fleet.Success)
	expect.Equal(t, "notes told, after success", w.tasks[1].Told, 1)
	expect.Equal(t, "setback after success", w.tasks[1].Setback, "")
}

func TestRetryRefusesATaskThatIsOnItsWay(t *testing.T) {
	w := newWorld(t).add(spec(), spec(1), spec())
	w.start(3)
	w.expect("ready pending running")
	for _, id := range w.ids() {
		w.refuses(plainRetry(w.moment, w.dossier(id), ""))
	}
}
