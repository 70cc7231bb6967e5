package rules

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// findsFault reports whether a run has judged its pipeline's work and found it
// wanting, as opposed to having gone wrong itself.
func findsFault(run fleet.Run, v fleet.Verdict) bool {
	exited := false // with a status that is the command's verdict on the work
	if command := run.AgentStep(); run.Adapter == fleet.Plain && !run.Reviews && command != nil && command.Exit != nil {
		exited = command.Exit.Code != nil && *command.Exit.Code != 0
	}
	if v.Outcome == fleet.Failed {
		return exited || run.Status.Keyword == fleet.StatusFailed
	}
	return v.Outcome == fleet.Rejected || v.Outcome == fleet.CheckFailed
}

// handleFindings applies a step's on_failure to what its run has found. OnFailure is anything but Retry here.
func (d *draft) handleFindings(dossier fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	t.Findings = text.Paragraphs(v.Reason+".", v.Detail)
	if t.Spec.Part.OnFailure != fleet.Continue {
		t.AwaitsFix = t.Spec.Part.OnFailure == fleet.Fix
		d.strike(dossier.Breaker, t, v, Fingerprint(v, t.Work.Dir))
		return
	}
	t.Proof = proofOf(*t, *dossier.Run, t.Work.Head)
	t.Proof.Waived = true
	if t.Work.Tree != fleet.TreeAbsent && !t.Spec.Place.InPlace {
		t.Work.Kept = "it failed, so its last edits are not committed"
	}
	warning := fmt.Sprintf("the step %s failed, and its pipeline goes on: %s", t.Spec.Part.Step, text.Line(t.Findings, 300))
	d.log(fleet.Event{Kind: fleet.EventWarning, Task: t.ID, Run: dossier.Run.ID.Number, Reason: warning})
	d.markDone(dossier, t, "it failed, and its pipeline goes on: "+v.Reason)
}

// Round is a pipeline in which some task waits for a fix.
type Round struct {
	Pipeline fleet.Pipeline
	Loop     []fleet.Dossier
	// NewTask gives a task its id and a place for its work.
	NewTask func(fleet.Task) fleet.Task
}

// Over reports whether no task of the loop is at work or held.
func (r Round) Over() bool {
	return !slices.ContainsFunc(r.Loop, func(dossier fleet.Dossier) bool {
		return dossier.Task.Live || dossier.Task.State != fleet.TaskPending && !dossier.Task.State.Finished()
	})
}

// AddFix adds one task to fix all that a round has found, once the round is over.
// The whole loop then runs again, afresh, on the fix's work.
func AddFix(m Moment, r Round) (fleet.Change, error) {
	p := r.Pipeline
	in := NewIntake(m, 1)
	fix := fleet.Task{Spec: p.FixSpec}
	words := p.FixPrompt
	var failed []string
	for _, dossier := range r.Loop {
		if t := dossier.Task; t.AwaitsFix && t.State == fleet.TaskPending {
			fix.Env = t.Env
			fix.Spec.After = append(fix.Spec.After, t.ID)
			failed = append(failed, t.Spec.Part.Step)
			words = text.Paragraphs(words, prompt.FindingsHeading(t), t.Findings, prompt.Said("A person adds:", t.Notes[t.Told:]))
		}
	}
	if len(failed) == 0 || !r.Over() {
		return fleet.Change{}, nil
	}
	fix.Title = text.Line(fmt.Sprintf("Fix what %s found in %s", text.List(failed), p.Service), 200)
	fix = r.NewTask(fix)
	in.Add(fix, words)
	p.Fixes = append(slices.Clone(p.Fixes), fix.ID)

	d := in.d
	d.change.Pipelines = append(d.change.Pipelines, p)
	again := slices.DeleteFunc(slices.Clone(r.Loop), func(dossier fleet.Dossier) bool {
		return dossier.Task.State == fleet.TaskCancelled
	})
	for _, dossier := range again {
		d.rerunAfterFix(dossier.Task, again, fix)
	}
	for _, dossier := range again {
		d.recallFollowers(dossier)
	}
	return d.done()
}

// rerunAfterFix makes a task of the loop wait for its predecessors within the loop or, if it has none there, for the fix.
func (d *draft) rerunAfterFix(t fleet.Task, loop []fleet.Dossier, fix fleet.Task) {
	within := slices.DeleteFunc(slices.Clone(t.Spec.After), func(id fleet.TaskID) bool {
		return !slices.ContainsFunc(loop, func(dossier fleet.Dossier) bool { return dossier.Task.ID == id })
	})
	if len(within) == 0 {
		within = []fleet.TaskID{fix.ID}
		t.Spec.After = append(slices.Clone(t.Spec.After), fix.ID)
		d.change.Follows = append(d.change.Follows, fleet.Follow{Task: t.ID, After: fix.ID})
	}
	t.Awaits = append(lacking(within, t.Awaits), within...)
	if !t.AwaitsFix {
		t.Findings = ""
	}
	t.AwaitsFix = false
	t.Approved = false
	if t.Runs > 0 {
		restart(&t, fleet.FromPredecessors)
	}
	reason := fmt.Sprintf("it runs again after the fix, task %d", fix.ID)
	if t.State == fleet.TaskDone {
		t.Env = fix.Env
		d.moveTask(&t, fleet.TaskPending, reason)
	} else if t.Runs > 0 {
		d.restate(&t, reason)
	}
	d.putTask(t)
}

// restart has a task's next run begin with a new worktree and a new conversation.
func restart(t *fleet.Task, from fleet.Restart) {
	t.Conversation = fleet.Conversation{}
	t.Proof = fleet.Proof{}
	t.Plan = ""
	t.ByHand = ""
	setSetback(t, "")
	if !t.Spec.Place.InPlace {
		t.Restart = from
	}
}

// CancelPipeline ends the tasks of a pipeline that are unfinished.
func CancelPipeline(m Moment, p fleet.Pipeline, tasks []fleet.Dossier) (fleet.Change, error) {
	d := m.draft()
	d.refuse(MayGovern(m.Actor, "cancel a pipeline"))
	// Tasks that wait for others are cancelled first, latest first, so that none is stranded on the way.
	tasks = slices.Clone(tasks)
	slices.SortStableFunc(tasks, func(a, b fleet.Dossier) int { return min(len(a.Task.Awaits), 1) - min(len(b.Task.Awaits), 1) })
	for _, dossier := range slices.Backward(tasks) {
		dossier.Task = d.latestTask(dossier.Task)
		if !dossier.Task.State.Finished() {
			d.cancel(dossier, fmt.Sprintf("cancelled with pipeline %d, by %s", p.ID, m.Actor))
		}
	}
	return d.done()
}

// ResumePipeline brings back the tasks of a pipeline that were cancelled, in their order.
func ResumePipeline(m Moment, p fleet.Pipeline, tasks []fleet.Dossier) (fleet.Change, error) {
	d := m.draft()
	reason := fmt.Sprintf("resumed with pipeline %d, by %s", p.ID, m.Actor)
	d.refuse(MayGovern(m.Actor, "resume a pipeline"))
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(dossier fleet.Dossier) bool { return dossier.Task.State != fleet.TaskCancelled })
	if len(tasks) == 0 {
		d.refuse(fleet.Conflict.Errorf("no task of pipeline %d is cancelled", p.ID).
			Try("`midwatch pipeline show %d` draws where it stands", p.ID))
	}
	for _, dossier := range tasks {
		t := dossier.Task
		t.Stranded = nil // The task still awaits its cancelled predecessors, which all come back too.
		d.refuse(d.mayRestart(dossier, "resume"))
		d.forgive(dossier, &t, "", reason)
		d.requeue(&t, reason)
		d.putTask(t)
	}
	for _, dossier := range tasks {
		d.recallFollowers(dossier)
	}
	return d.done()
}

func resumeRemedy(t fleet.Task) string {
	return fmt.Sprintf("`midwatch pipeline resume %d` brings back all that was cancelled", t.Spec.Part.Pipeline)
}

// awaitsApproval reports whether a step's gate holds a task. Only that gate's answer lets the task start.
func awaitsApproval(dossier fleet.Dossier) bool {
	return slices.ContainsFunc(dossier.Gates, func(g fleet.Gate) bool {
		return g.Kind == fleet.GateApproval && slices.Contains(g.Tasks, dossier.Task.ID)
	})
}

// StageReport says where a pipeline stands, as its row in the ops folder.
func StageReport(p fleet.Pipeline, tasks []fleet.Task) fleet.Report {
	r := fleet.Report{Kind: fleet.ReportStage, Reporter: fleet.Reporter{Service: p.Service, Agent: "midwatch"}}
	state := CombinedState(tasks)
	if state == fleet.TaskPending {
		state = fleet.TaskRunning
	}
	var at []string
	for _, t := range tasks {
		if t.MovedAt.After(r.At) {
			r.At = t.MovedAt
		}
		if step := t.Spec.Part.Step; !t.State.Finished() && t.State != fleet.TaskPending && !slices.Contains(at, step) {
			at = append(at, step)
		}
	}
	r.Stage = fleet.ServiceStage{
		Project: path.Base(p.Root),
		State:   strings.ToUpper(string(state)),
		Details: fmt.Sprintf("pipeline %d, %s", p.ID, p.Formula),
	}
	if len(at) > 0 {
		r.Stage.Details += ", at " + text.List(at)
	}
	return r
}

// CombinedState is the state of some tasks together: one of blocked, running, pending, cancelled and done.
func CombinedState(tasks []fleet.Task) fleet.TaskState {
	some := func(is func(fleet.Task) bool) bool { return slices.ContainsFunc(tasks, is) }
	switch {
	case some(func(t fleet.Task) bool { return t.State == fleet.TaskBlocked }):
		return fleet.TaskBlocked
	case some(func(t fleet.Task) bool { return !t.State.Finished() && t.State != fleet.TaskPending }):
		return fleet.TaskRunning
	case some(func(t fleet.Task) bool { return t.State == fleet.TaskPending }):
		return fleet.TaskPending
	case some(func(t fleet.Task) bool { return t.State == fleet.TaskCancelled }):
		return fleet.TaskCancelled
	}
	return fleet.TaskDone
}
