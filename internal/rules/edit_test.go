package rules

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func asItIs(t fleet.Task) Amendment { return Amendment{Spec: t.Spec, Env: t.Env} }

func plainRetry(m Moment, d fleet.Dossier, note string) (fleet.Change, error) {
	return Retry(m, d, Retrial{Amendment: asItIs(d.Task), Note: note})
}

func plainRollback(m Moment, d fleet.Dossier, note string) (fleet.Change, error) {
	return Retry(m, d, Retrial{Amendment: asItIs(d.Task), Note: note, Rollback: true})
}

func (w *world) tryEdit(id fleet.TaskID, change func(*Edit)) (fleet.Change, error) {
	t := w.tasks[id]
	e := Edit{Amendment: asItIs(t), Title: t.Title, Tags: t.Tags, Work: t.Work, Timing: TimingOf(t)}
	change(&e)
	c, _, err := EditTask(w.moment, w.dossier(id), e)
	return c, err
}

// tryAfter has task 1 follow others.
func (w *world) tryAfter(after ...fleet.TaskID) (fleet.Change, error) {
	return w.tryEdit(1, func(e *Edit) {
		e.Spec.After = after
		for _, p := range after {
			e.Predecessors = append(e.Predecessors, w.tasks[p])
		}
	})
}

func TestAnEditChangesWhatATaskWaitsFor(t *testing.T) {
	w := newWorld(t).add(spec(), spec(), spec())
	w.commit(w.tryAfter(2, 3))
	w.expect("pending ready ready")

	w.cancel(2)
	w.expect("blocked cancelled ready")
	w.commit(w.tryAfter(2))
	w.expect("blocked cancelled ready")
	w.commit(w.tryAfter(3))
	w.expect("pending cancelled ready")
	w.refuses(w.tryAfter(2))

	w.commit(w.tryAfter())
	w.expect("ready cancelled ready")
	w.commit(w.tryAfter(3))
	w.run(3, fleet.Success)
	w.expect("ready cancelled done")
}

func TestATaskWithWorkKeepsItsPredecessors(t *testing.T) {
	w := newWorld(t).add(spec(), spec())
	w.run(1, fleet.SetupFailed)
	task := w.tasks[1]
	task.Work.Start, task.Work.Changes = "base", &fleet.Diffstat{Files: 1}
	w.tasks[1] = task
	w.refuses(w.tryAfter(2))

	task.Work.Changes.Files = 0
	w.commit(w.tryAfter(2))
	expect.Equal(t, "where it starts from", w.tasks[1].Restart, fleet.FromPredecessors)
	w.retry(1)
	w.expect("pending ready")
}

func TestOnlyAPersonEditsAndOnlyWhatIsNotRunning(t *testing.T) {
	w := newWorld(t).add(spec(), spec())
	raise := func(e *Edit) { e.Spec.Priority = 5 }
	w.start(1)
	w.refuses(w.tryEdit(1, raise))
	w.cancel(1)
	w.refuses(w.tryEdit(1, raise)) // Its processes are not yet gone.

	w.moment.Actor = fleet.Actor{Kind: fleet.ByRun, Run: fleet.RunID{Task: 2, Number: 1}}
	w.refuses(w.tryEdit(2, raise))
}

func TestNewWordsOrANewAgentBeginANewConversation(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(*Edit)
		resumes bool
		told    string
	}{
		"a prompt": {func(e *Edit) { e.Prompt = "Do it otherwise" }, false, "wording has changed"},
		"an agent": {func(e *Edit) { e.Spec.Agent.Name = "codex" }, false, "taking over from another agent (claude)"},
		"a model":  {func(e *Edit) { e.Spec.Agent.Model = "large" }, true, ""},
		"a limit":  {func(e *Edit) { e.Spec.Limits.Attempts = 9 }, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).add(spec())
			w.run(1, fleet.SetupFailed)
			task := w.tasks[1]
			task.Conversation.ID = "old"
			w.tasks[1] = task
			w.commit(w.tryEdit(1, c.edit))
			w.expect("blocked")
			expect.Equal(t, "why it is blocked", w.tasks[1].Reason, task.Reason)
			expect.Equal(t, "it resumes", w.tasks[1].Conversation.ID == "old", c.resumes)
			expect.Equal(t, "it is told "+c.told, strings.Contains(w.tasks[1].Setback, c.told), true)
		})
	}
}

func TestAnEditThatChangesNothingWritesNothing(t *testing.T) {
	change, err := newWorld(t).add(spec()).tryEdit(1, func(e *Edit) { e.Spec.Checks = append([]fleet.Script{}, e.Spec.Checks...) })
	expect.Equal(t, "it is empty", change.Empty() && err == nil, true)
}

func TestAFlagThatRepeatsAFilesValueIsStillRecorded(t *testing.T) {
	w := newWorld(t).add(spec())
	w.commit(w.tryEdit(1, func(e *Edit) { e.Spec.Given = map[string][]string{"attempts": {"3"}} }))
	expect.Equal(t, "the flag", w.tasks[1].Spec.Given["attempts"], []string{"3"})
}

func TestPredecessorsFirst(t *testing.T) {
	after := map[fleet.TaskID]ids{1: {4, 9}, 4: {3}, 2: {1}}
	expect.Equal(t, "the order", PredecessorsFirst(ids{5, 2, 1, 3, 4}, after), ids{5, 3, 4, 1, 2})
}
