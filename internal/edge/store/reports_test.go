package store

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func lastWords(f fixture) {
	said := func(kind fleet.ReportKind, topic, details string) fleet.Report {
		return fleet.Report{Kind: kind, Topic: topic, Status: fleet.Status{Details: details}}
	}
	all := []fleet.Report{
		said("status", "old", ""), said("status", "a", "1"), said("status", "b", "2"), said("stage", "a", "3"), said("status", "a", "4"),
	}
	f.commit(fleet.Change{Reports: all})
	f.equal("the last words", read(f.store.Reports().LatestByTopic(f.Context(), "status", 1)).must(f), []fleet.Report{all[2], all[4]})
}

func aTaskStaysUnderItsFormerName(f fixture) {
	f.put(task(1, fleet.TaskReady, func(t *fleet.Task) { t.Spec.Service = "billing" }), task(2, fleet.TaskReady))
	t := read(f.store.Task(f.Context(), 1)).must(f)
	former := t.Reporter()
	t.Spec.Agent.Name = "codex"
	t.State = fleet.TaskDone
	f.commit(fleet.Change{Tasks: []fleet.Task{t}, Events: []fleet.Event{{Task: 1}, {Task: 2}}})

	f.equal("who was stirred", read(f.store.Reports().ChangedReporters(f.Context(), 0)).must(f), []fleet.Reporter{former, t.Reporter()})
	f.equal("who was stirred later", len(read(f.store.Reports().ChangedReporters(f.Context(), 1)).must(f)), 0)
	f.equal("its tasks", idsOf(read(f.store.Reports().Portfolio(f.Context(), former)).must(f).Tasks), ids{1})
}

func aBreakerStirsAllThatItMayHold(f fixture) {
	step := func(service, name string) func(*fleet.Task) {
		return func(t *fleet.Task) { t.Spec.Service, t.Spec.Part.Name = service, name }
	}
	f.put(task(1, fleet.TaskBlocked, step("billing", "test")), task(2, fleet.TaskPending, step("billing", "deploy")),
		task(3, fleet.TaskDone, step("billing", "dev")), task(4, fleet.TaskReady, step("cart", "test")))
	f.commit(fleet.Change{Events: []fleet.Event{{Kind: fleet.EventBreaker, Task: 1}}})
	want := []fleet.Reporter{{Service: "billing", Agent: "test"}, {Service: "billing", Agent: "deploy"}}
	f.equal("who was stirred", read(f.store.Reports().ChangedReporters(f.Context(), 0)).must(f), want)
}

func TestAMirrorReadsNoHistory(t *testing.T) {
	f := fixture{t, openAt(t, tempPath(t))}
	p := &planner{store: f.store}
	r := f.store.through(p)
	ctx := t.Context()
	read(r.Reports().Portfolio(ctx, fleet.Reporter{})).must(t)
	read(r.Reports().ChangedReporters(ctx, 1)).must(t)
	read(r.Reports().Received(ctx, "1.1 a")).must(t)
	read(r.Reports().OfTask(ctx, 1, 100)).must(t)
	sorted := strings.Join(p.steps, "\n")
	read(r.Reports().LatestByTopic(ctx, fleet.ReportReview, 1)).must(t)
	plan := strings.Join(p.steps, "\n")
	if strings.Contains(plan, "SCAN") || strings.Contains(sorted, "TEMP B-TREE") ||
		!strings.Contains(plan, "(kind=? AND id>?)") || !strings.Contains(plan, "reports_outside") {
		t.Errorf("want plans that neither scan nor sort the past, got:\n%s", plan)
	}
}
