package store

import (
	"encoding/json"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

func aVeiledStoreHasNoWordsOfHiddenTasks(f fixture) {
	ctx := f.Context()
	for id, words := range map[fleet.TaskID]string{1: "in sight", 2: "out of sight"} {
		run := fleet.RunID{Task: id, Number: 1}
		said := func(t *fleet.Task) { t.Title, t.Result, t.Setback = "Title", words, words }
		f.commit(fleet.Change{
			Tasks:    []fleet.Task{task(id, fleet.TaskBlocked, said)},
			Runs:     []fleet.Run{{ID: run, Verdict: fleet.Verdict{Detail: words}}},
			Gates:    []fleet.Gate{{ID: fleet.GateID(id), Tasks: ids{id}, Why: words}},
			Reports:  []fleet.Report{{Run: run, Status: fleet.Status{Details: words}}},
			Events:   []fleet.Event{{Task: id, Reason: words}},
			Breakers: []fleet.Breaker{{BreakerKey: fleet.BreakerKey{Service: id.String()}, Strikes: 1, Task: id, LastError: words}},
			Raise:    []fleet.Alert{{Key: id.String(), Task: id, Message: words}},
		})
	}
	veiled := f.store.Veiled(func(t fleet.Task) bool { return t.ID == 1 })
	err := veiled.View(ctx, func(r Reader) error {
		reports := func(id fleet.TaskID) []fleet.Report { return read(r.Reports().OfTask(ctx, id, 9)).must(f) }
		for what, records := range map[string]any{
			"tasks": read(r.TasksByID(ctx, ids{1, 2})).must(f), "runs": read(r.LiveRuns(ctx, "")).must(f),
			"gates": read(r.Gates().Open(ctx)).must(f), "reports": append(reports(1), reports(2)...),
			"events": read(r.Events().After(ctx, 0, 0, 9)).must(f), "breakers": read(r.Breakers(ctx)).must(f),
			"alerts": read(r.OpenAlerts(ctx)).must(f),
		} {
			shown := string(read(json.Marshal(records)).must(f))
			if strings.Contains(shown, "out of sight") || !strings.Contains(shown, "in sight") || !strings.Contains(shown, mask.Veiled) {
				f.Errorf("the %s are %s", what, shown)
			}
		}
		return nil
	})
	f.equal("the view's error", err, nil)
	hidden := read(veiled.Task(ctx, 2)).must(f)
	f.equal("its title", hidden.Title, "Title")
	f.equal("it can be written back", veiled.Commit(ctx, fleet.Change{Tasks: []fleet.Task{hidden}}) == nil, false)
}

func onlySealedValuesThatAreNeededStay(f fixture) {
	sealed := home.Sealed{Dir: home.Dir(f.TempDir())}
	var env proc.Env
	value := func(of string) string { return "tok-7Qx2-" + of }
	for _, of := range []string{"cleaned", "check", "prompt", "shared", "fix", "oldfix"} {
		env = env.With(of + "_TOKEN=" + value(of))
	}
	f.store.Secrets = mask.NewFilter(sealed.Dir, env, false)
	checks := func(command string) func(*fleet.Task) {
		return func(t *fleet.Task) { t.Spec.Checks = []fleet.Script{{Command: command}} }
	}
	f.commit(fleet.Change{
		Tasks: []fleet.Task{
			task(1, fleet.TaskDone, checks(value("cleaned")+" "+value("shared")), func(t *fleet.Task) {
				t.Work.Cleaned, t.Spec.Part.Pipeline = true, 1
			}),
			task(2, fleet.TaskDone, checks(value("check")+" "+value("shared"))),
			task(3, fleet.TaskReady),
			task(4, fleet.TaskReady, func(t *fleet.Task) { t.Spec.Part.Pipeline = 2 }),
		},
		Prompts:   []fleet.Prompt{{Task: 1, Text: value("cleaned")}, {Task: 3, Text: value("prompt")}},
		Pipelines: []fleet.Pipeline{{ID: 1, FixPrompt: value("oldfix")}, {ID: 2, FixPrompt: value("fix")}},
	})
	f.equal("what is sealed", len(sealed.Tags()), len(env))
	f.equal("the error", f.store.ForgetSealed(f.Context()), nil)
	left := map[string]bool{}
	for _, tag := range sealed.Tags() {
		left[read(sealed.Get(tag)).must(f)] = true
	}
	f.equal("what is left", left, map[string]bool{value("check"): true, value("prompt"): true, value("shared"): true, value("fix"): true})
}
