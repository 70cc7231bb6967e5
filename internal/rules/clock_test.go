package rules

import (
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestAPauseEndsAtItsTime(t *testing.T) {
	w := newWorld(t).add(spec())
	w.start(1)
	for _, order := range []fleet.PauseOrder{{}, {Until: noon.Add(time.Hour)}} {
		w.commit(Pause(w.moment, w.dossier(1), order))
		w.commit(PauseFleet(w.moment, w.accounts.Get(fleet.FleetRecord), order))
		w.commit(PauseAccount(w.moment, w.accounts.Get("claude"), order))
	}
	reason, _ := Queue{Capacity: w.capacity()}.Reason(w.tasks[1])
	expect.Equal(t, "the reason", reason, "paused, until Sun 13:00, in 1h")
	for _, step := range []struct {
		at     time.Duration
		paused bool
	}{{time.Hour - time.Second, true}, {9 * time.Hour, false}} {
		w.moment.Now = noon.Add(step.at)
		w.commit(EndPauses(w.moment, w.accounts), nil)
		w.commit(EndPause(w.moment, w.dossier(1)))
		got := []bool{w.tasks[1].Paused, w.dossier(1).Run.State == fleet.RunPaused, w.capacity().Paused(), w.accounts["claude"].Hold != nil}
		expect.Equal(t, "what is paused", got, []bool{step.paused, step.paused, step.paused, step.paused})
	}
}

func TestOnlyAPersonEndsTheirPauseOfAnAccount(t *testing.T) {
	w := newWorld(t).add(spec(), spec(), spec())
	w.start(1)
	w.start(2)
	w.commit(PauseAccount(w.moment, w.accounts.Get("claude"), fleet.PauseOrder{}))
	w.finish(1, verdict(fleet.Success))
	w.finish(2, verdict(fleet.RateLimited))
	w.retry(2)
	w.moment.Now = noon.Add(24 * time.Hour)
	w.commit(EndPauses(w.moment, w.accounts), nil)
	expect.Mentions(t, "the hold", w.capacity().Hold(w.tasks[3]), "ada has paused the account claude, until `midwatch resume --account")
	expect.Equal(t, "what is full", w.capacity().Full().Records, []string{"claude"})
	w.commit(PauseAccount(w.moment, w.accounts.Get("claude"), fleet.PauseOrder{Resume: true}))
	expect.Equal(t, "the hold", w.capacity().Hold(w.tasks[3]), "")
}

func TestAReplyIgnoresTheHoursUntilItsTaskHasAnAnswer(t *testing.T) {
	w := newWorld(t).add(spec())
	anyHour := func(when string, want bool) { expect.Equal(t, when, w.tasks[1].AtAnyHour(), want) }
	reply := func() { w.commit(Reply(w.moment, w.dossier(1), "go on")) }
	w.run(1, fleet.Hung)
	anyHour("after a strike", false)
	reply()
	w.run(1, fleet.Hung)
	anyHour("after a reply and a strike", true)
	w.run(1, fleet.Hung, fleet.Hung)
	w.expect("blocked")
	w.retry(1)
	anyHour("after a retry", false)
	reply()
	w.run(1, fleet.Success)
	anyHour("when it is done", false)
}

func TestWhatATaskSaysOfTheClock(t *testing.T) {
	host := func(name string, opensIn time.Duration) fleet.Host {
		p := fleet.Presence{Serving: true, Hours: "night", OpensAt: noon.Add(opensIn)}
		return fleet.Host{Name: name, Presence: p, DueAt: noon.Add(time.Minute)}
	}
	desk, lab, open := host("desk", 10*time.Hour), host("lab", 6*time.Hour), host("rack", 0)
	busy := open
	busy.Hold = "memory is short"
	for _, c := range []struct {
		task  fleet.Task
		hosts []fleet.Host
		want  string
		until time.Duration
	}{
		{fleet.Task{At: noon.Add(time.Hour)}, []fleet.Host{open}, "waits until Sun 13:00, in 1h", time.Hour},
		{fleet.Task{}, []fleet.Host{desk, lab}, "waits until Sun 18:00, in 6h, for the hours of lab (night)", 6 * time.Hour},
		{fleet.Task{Spec: fleet.Spec{On: "desk"}}, []fleet.Host{desk, open}, "for the hours of desk", 10 * time.Hour},
		{fleet.Task{}, []fleet.Host{desk, open}, "waits for its turn", 0},
		{fleet.Task{}, []fleet.Host{desk, busy}, "desk is outside its hours; on rack memory is short", 0},
		{fleet.Task{AtOnce: true}, []fleet.Host{desk}, "waits for its turn", 0},
		{fleet.Task{Parent: 7}, []fleet.Host{desk}, "waits for its turn", 0},
		{fleet.Task{Parent: 8}, []fleet.Host{desk}, "for the hours of desk", 10 * time.Hour},
	} {
		c.task.State = fleet.TaskReady
		q := Queue{Capacity: Capacity{Now: noon}, Shared: true, Hosts: c.hosts, AtWork: map[fleet.TaskID]string{7: "desk"}}
		reason, _ := q.Reason(c.task)
		expect.Mentions(t, "the reason", reason, c.want)
		expect.Equal(t, reason+": until", max(q.WaitsUntil(c.task).Sub(noon), 0), c.until)
	}
}

func TestNoLandingWaitsForAMenderThatWaitsForTheHours(t *testing.T) {
	var awaited ids
	for _, mender := range AfterHours([]fleet.Task{
		{ID: 1, State: fleet.TaskRunning}, {ID: 2, State: fleet.TaskReady},
		{ID: 3, State: fleet.TaskReady, Asked: fleet.Landing{Into: "main"}},
	}) {
		awaited = append(awaited, mender.ID)
	}
	expect.Equal(t, "the menders", awaited, ids{1, 3})
}
