package store

import (
	"errors"
	"strconv"
	"sync"

	"github.com/midwatch/midwatch/internal/fleet"
)

func recordsComeBackWhole(f fixture) {
	t := task(1, fleet.TaskRunning, live, waiting(1))
	t.Spec.Checks = []fleet.Script{{Command: "go test ./..."}}
	r := run(1, 1, fleet.RunRunning)
	r.Usage.Tokens = new(int64(0)) // Known to be zero, while the cost is unknown.
	r.Steps = []fleet.Step{{Name: "setup", Exit: &fleet.Exit{Code: new(0)}}}
	f.commit(fleet.Change{Tasks: []fleet.Task{t}, Runs: []fleet.Run{r}})

	t.Rev, r.Rev = 1, 1
	f.equal("task", read(f.store.Task(f.Context(), 1)).must(f), t)
	f.equal("run", read(f.store.Run(f.Context(), r.ID)).must(f), r)

	_, noTask := f.store.TasksByID(f.Context(), ids{1, 2})
	_, noRun := f.store.Run(f.Context(), fleet.RunID{Task: 1, Number: 2})
	if !fleet.NotFound.Of(noTask) || !fleet.NotFound.Of(noRun) {
		f.Errorf("absent records gave %v and %v, want not found", noTask, noRun)
	}
}

func commitsAreAllOrNothing(f fixture) {
	ctx := f.Context()
	err := f.store.Commit(ctx, fleet.Change{
		Request:  &fleet.Request{ID: "r"},
		Tasks:    []fleet.Task{task(1, fleet.TaskRunning)},
		Prompts:  []fleet.Prompt{{Task: 1, Text: "fix it"}},
		Runs:     []fleet.Run{run(1, 1, fleet.RunRunning)},
		Gates:    []fleet.Gate{{Tasks: ids{1}}},
		Breakers: []fleet.Breaker{{Rev: 7}}, // Stale, and written after all of the above.
		Events:   []fleet.Event{{Task: 1}},
		Raise:    []fleet.Alert{{Key: "k"}},
	})
	if !errors.Is(err, ErrStale) {
		f.Fatalf("got %v, want ErrStale", err)
	}
	tables := []string{"requests", "tasks", "prompts", "runs", "gates", "gate_tasks", "breakers", "events", "alerts", "outbox"}
	for _, table := range tables {
		f.equal("rows in "+table, read(collect(ctx, f.store.Reader, scanValue[int], `SELECT COUNT(*) FROM `+table)).must(f), []int{0})
	}
}

func staleRevisionsAreRefused(f fixture) {
	f.put(task(1, fleet.TaskRunning))
	for kind, at := range map[string]func(fleet.Revision) fleet.Change{
		"task": func(rev fleet.Revision) fleet.Change {
			return fleet.Change{Tasks: []fleet.Task{{ID: 2, Rev: rev}}}
		},
		"run": func(rev fleet.Revision) fleet.Change {
			return fleet.Change{Runs: []fleet.Run{{ID: fleet.RunID{Task: 1, Number: 1}, Rev: rev}}}
		},
		"gate": func(rev fleet.Revision) fleet.Change {
			return fleet.Change{Gates: []fleet.Gate{{ID: 1, Rev: rev}}}
		},
		"breaker": func(rev fleet.Revision) fleet.Change {
			return fleet.Change{Breakers: []fleet.Breaker{{Rev: rev}}}
		},
	} {
		f.commit(at(0))
		f.commit(at(1))
		for _, rev := range []fleet.Revision{0, 1, 3} {
			if kind == "gate" && rev == 0 {
				continue // The store numbers gates, so this is simply another.
			}
			if err := f.store.Commit(f.Context(), at(rev)); !errors.Is(err, ErrStale) || !fleet.Conflict.Of(err) {
				f.Errorf("a %s at revision 2, written as %d: got %v, want a stale conflict", kind, rev, err)
			}
		}
		f.commit(at(2))
	}
}

func oneLiveRunATask(f fixture) {
	ctx := f.Context()
	older, newer, elsewhere := run(1, 1, fleet.RunRunning), run(1, 2, fleet.RunCreated), run(2, 1, fleet.RunRunning)
	elsewhere.Host = "there"
	f.commit(fleet.Change{
		Tasks: []fleet.Task{task(1, fleet.TaskRunning), task(2, fleet.TaskRunning)},
		Runs:  []fleet.Run{older, elsewhere},
	})
	if err := f.store.Commit(ctx, fleet.Change{Runs: []fleet.Run{newer}}); !fleet.Conflict.Of(err) {
		f.Fatalf("a second live run: got %v, want a conflict", err)
	}

	older.Rev = 1
	older.State = fleet.RunFailed
	f.commit(fleet.Change{Runs: []fleet.Run{older, newer}})
	older.Rev, newer.Rev, elsewhere.Rev = 2, 1, 1
	f.equal("the task's runs", read(f.store.Runs(ctx, 1)).must(f), []fleet.Run{older, newer})
	f.equal("live there", read(f.store.LiveRuns(ctx, "there")).must(f), []fleet.Run{elsewhere})
	f.equal("live here", read(f.store.LiveRunHeads(ctx, "here")).must(f), []RunHead{{newer.ID, 1}})
}

func racingAddersGetDistinctIDs(f fixture) {
	const adders = 12
	var got [adders]fleet.TaskID
	var wg sync.WaitGroup
	for i := range adders {
		wg.Go(func() {
			err := f.store.Update(f.Context(), func(r Reader) (c fleet.Change, err error) {
				got[i], err = r.NextTaskID(f.Context())
				return fleet.Change{Tasks: []fleet.Task{{ID: got[i], Title: strconv.Itoa(i)}}}, err
			})
			if err != nil {
				f.Error(err)
			}
		})
	}
	wg.Wait()
	for i, id := range got {
		f.equal("the adder of task "+id.String(), read(f.store.Task(f.Context(), id)).must(f).Title, strconv.Itoa(i))
	}
	f.equal("next id", read(f.store.NextTaskID(f.Context())).must(f), fleet.TaskID(adders+1))
}

func updateDecidesAgain(f fixture) {
	f.put(task(1, fleet.TaskReady))
	err := f.store.Update(f.Context(), func(r Reader) (fleet.Change, error) {
		t, err := r.Task(f.Context(), 1)
		if t.Rev == 1 {
			rival := t
			rival.Title = "came first"
			f.put(rival)
		}
		t.Strikes++
		return fleet.Change{Tasks: []fleet.Task{t}}, err
	})
	t := read(f.store.Task(f.Context(), 1)).must(f)
	if err != nil || t.Title != "came first" || t.Strikes != 1 {
		f.Errorf("got title %q, %d strikes and %v; want both changes, once each", t.Title, t.Strikes, err)
	}
}

func viewsStandStill(f fixture) {
	err := f.store.View(f.Context(), func(r Reader) error {
		before := read(r.NextTaskID(f.Context())).must(f)
		f.put(task(before, fleet.TaskReady))
		f.equal("next id", read(r.NextTaskID(f.Context())).must(f), before)
		return nil
	})
	if err != nil {
		f.Error(err)
	}
}

func requestsAreRememberedOnce(f fixture) {
	want := fleet.Request{ID: "r", Digest: "add", Result: "1"}
	f.commit(fleet.Change{Request: &want})
	if err := f.store.Commit(f.Context(), fleet.Change{Request: &fleet.Request{ID: "r", Result: "2"}}); !errors.Is(err, ErrStale) {
		f.Errorf("a repeat: got %v, want ErrStale", err)
	}
	if got, found, err := f.store.Request(f.Context(), "r"); got != want || !found || err != nil {
		f.Errorf("got %v, %t, %v; want %v", got, found, err, want)
	}
	if _, found, err := f.store.Request(f.Context(), "other"); found || err != nil {
		f.Errorf("an unknown id: got %t, %v", found, err)
	}
}

func textStaysText(f fixture) {
	ctx := f.Context()
	for i, s := range []string{`'); DROP TABLE tasks; --`, `' OR '1'='1`, `$1 ? :name`, `%`, `\"`, "007", "日本語\n\t🙂"} {
		t := task(fleet.TaskID(i+1), fleet.TaskReady)
		t.Title, t.Env, t.Spec.Service, t.Spec.Place.Root = s, s, s, s
		f.commit(fleet.Change{
			Tasks:   []fleet.Task{t},
			Prompts: []fleet.Prompt{{Task: t.ID, Text: s}},
			Events:  []fleet.Event{{Task: t.ID, Reason: s}},
		})
		t.Rev = 1
		f.equal("tasks in "+s, read(f.store.Tasks(ctx, Filter{Root: s})).must(f), []fleet.Task{t})
		f.equal("prompt", read(f.store.Prompt(ctx, t.ID)).must(f), s)
		f.equal("reason", read(f.store.Events().After(ctx, t.ID, 0, 1)).must(f)[0].Reason, s)
	}
}
