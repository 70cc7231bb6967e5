package store

import (
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

func titlesAreSearchedLiterally(f fixture) {
	titled := func(id fleet.TaskID, title string) fleet.Task {
		return task(id, fleet.TaskReady, func(t *fleet.Task) { t.Title = title })
	}
	f.put(titled(1, "Über 100% sure"), titled(2, "100 sure"), titled(3, "a_b!"), titled(4, "axb!"))
	for words, want := range map[string]ids{
		"üBER": {1}, "0% s": {1}, "a_b": {3}, "b!": {3, 4}, `'\`: nil, "sure über ": {1}, "sure axb": nil, "4": {4}, "#2 sure": {2},
		"2-3": {2, 3}, "1 3-9": {1, 3, 4}, "1,4": {1, 4}, "2-4 sure": {2}, "100": {1, 2}, "4-2": nil,
	} {
		f.equal("tasks with "+words, idsOf(read(f.store.Tasks(f.Context(), Filter{Words: words})).must(f)), want)
	}
	pause := func(t *fleet.Task) { t.Paused = true }
	f.put(task(5, fleet.TaskReady, pause), task(6, fleet.TaskBlocked, pause))
	f.equal("the paused", idsOf(read(f.store.Tasks(f.Context(), Filter{Pausable: true, Paused: true})).must(f)), ids{5})
	f.equal("their count", read(f.store.Queue().CountPaused(f.Context())).must(f), 1)
	f.equal("a page", idsOf(read(f.store.Tasks(f.Context(), Filter{Before: 4, Last: 2})).must(f)), ids{2, 3})
}

func waitersComeInTheirTurn(f fixture) {
	urgent := func(t *fleet.Task) { t.Spec.Priority = 5 }
	f.put(task(1, fleet.TaskPending), task(2, fleet.TaskReady), task(3, fleet.TaskDone), task(4, fleet.TaskCandidate),
		task(5, fleet.TaskReady, urgent))
	f.equal("all", idsOf(read(f.store.Queue().Waiting(f.Context(), 9)).must(f)), ids{5, 2, 4, 1})
	f.equal("the first", idsOf(read(f.store.Queue().Waiting(f.Context(), 2)).must(f)), ids{5, 2})
}

func runsAreSummedUp(f fixture) {
	ended := func(id fleet.TaskID, at time.Time, cost float64) fleet.Run {
		r := run(id, 1, fleet.RunFailed)
		r.Agent = "claude"
		r.StartedAt, r.EndedAt = at.Add(-time.Minute), at
		r.Verdict.Outcome = fleet.Hung
		r.Usage.CostUSD = &cost
		return r
	}
	going := run(3, 1, fleet.RunRunning)
	going.Agent = "claude"
	going.StartedAt = noon
	later := noon.Add(time.Hour)
	f.commit(fleet.Change{
		Tasks: []fleet.Task{task(1, fleet.TaskReady), task(2, fleet.TaskReady), task(3, fleet.TaskRunning, live)},
		Runs:  []fleet.Run{ended(1, noon, 1), ended(2, later, 0.5), going},
	})
	f.equal("worked on", read(f.store.History().WorkedOn(f.Context(), later)).must(f), []fleet.TaskID{3, 2})
	f.equal("the live stints", read(f.store.History().Stints(f.Context(), later.Add(1))).must(f), []Stint{{StartedAt: noon}})
	f.equal("the totals", read(f.store.History().Totals(f.Context())).must(f), []Total{
		{Agent: "claude", Runs: 1}, {Agent: "claude", Outcome: fleet.Hung, Runs: 2, CostUSD: 1.5},
	})
}

func samplesKeepTheWorstOfEachHost(f fixture) {
	sample := func(after time.Duration, used, free units.Size) Sample { return Sample{noon.Add(after), used, &free} }
	add := func(host string, s Sample) {
		if err := f.store.AddSample(f.Context(), host, s, time.Hour); err != nil {
			f.Fatal(err)
		}
	}
	add("a", sample(-2*time.Hour, 9, 9))
	add("a", sample(0, 3, 20))
	add("a", sample(time.Second, 1, 10))
	add("b", sample(2*time.Second, 4, 100))
	add("a", Sample{At: noon.Add(time.Minute), Used: 2})
	got := read(f.store.History().Samples(f.Context(), noon.Add(-3*time.Hour), time.Minute)).must(f)
	f.equal("samples", got, []Sample{sample(0, 7, 110), {At: noon.Add(time.Minute), Used: 2}})
}
