package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/watch"
)

const scratch = "-landing"

// Journal records what happens within a live run. Edits to Task and Run are
// written with its entries.
type Journal struct {
	Task fleet.Task
	Run  fleet.Run
	d    *draft
}

// NewJournal starts a change to a live run and its task.
func NewJournal(m Moment, t fleet.Task, run fleet.Run) *Journal {
	run.Steps, run.Warnings = slices.Clone(run.Steps), slices.Clone(run.Warnings)
	j := &Journal{Task: t, Run: run, d: m.draft()}
	if run.State.Ended() { // Another host has ended it, and this write comes late.
		j.d.refuse(fleet.Conflict.Errorf("run %s has already ended", run.ID))
	}
	return j
}

// Change returns all that was recorded.
func (j *Journal) Change() (fleet.Change, error) {
	j.d.putTask(j.Task)
	j.d.putRun(j.Run)
	return j.d.done()
}

// Committed returns the task and the run as the store has them once it has taken the change.
func (j *Journal) Committed() (fleet.Task, fleet.Run) {
	t, run := j.d.task(j.Task), j.Run
	t.Rev++
	run.Rev++
	return t, run
}

// Note logs an event of the run.
func (j *Journal) Note(kind fleet.EventKind, reason string) {
	j.d.log(fleet.Event{Kind: kind, Task: j.Task.ID, Run: j.Run.ID.Number, Reason: reason})
}

// Warn records each warning once.
func (j *Journal) Warn(warnings ...string) {
	for _, w := range warnings {
		if !slices.Contains(j.Run.Warnings, w) && len(j.Run.Warnings) < fleet.MaxWarnings {
			j.Run.Warnings = append(j.Run.Warnings, w)
			j.Note(fleet.EventWarning, w)
		}
	}
}

// Initialized moves a run whose working directory is set up on to its work.
func (j *Journal) Initialized() {
	reason := "starting " + j.Run.Agent
	switch run := j.Run; {
	case run.ID.Lands():
		reason = fmt.Sprintf("validating %.12s", run.Merge.Commit)
	case run.ByHand != "":
		reason = "taking the work as a person has left it"
	case run.Resumed:
		reason = "resuming the conversation of " + run.Agent
	}
	if !j.Run.ID.Lands() {
		j.Task.Work.Tree = fleet.TreeSetUp
	}
	j.d.moveRun(&j.Run, fleet.RunReady, "its working directory is set up")
	j.d.moveRun(&j.Run, fleet.RunRunning, reason)
}

// BeginStep records the intent to start a step.
func (j *Journal) BeginStep(step fleet.Step) {
	j.Run.Steps = append(j.Run.Steps, step)
	j.Run.Pulse = fleet.Pulse{}
	if step.Kind != fleet.StepAgent {
		j.Run.Pulse.Activity = fmt.Sprintf("%s: %s", step.Kind, step.Command)
	}
	if step.Kind == fleet.StepAgent && j.Task.State == fleet.TaskValidating && j.Run.Stop == nil {
		j.d.moveTask(&j.Task, fleet.TaskReviewing, j.Run.Agent+" is reviewing it")
	}
	j.stepEvent(step, fleet.StepStarted, step.Command)
}

// EndStep records how a step ended.
func (j *Journal) EndStep(name string, exit fleet.Exit) {
	step := j.Run.Step(name)
	step.Exit = &exit
	j.Run.Pulse = fleet.Pulse{}
	j.stepEvent(*step, fleet.StepEnded, exit.String())
	if exit.Swept > 0 && exit.Stop == nil {
		j.Note(fleet.EventWatch, fmt.Sprintf("ended what the %s step left running (%d in all)", step.Kind, exit.Swept))
	}
}

func (j *Journal) stepEvent(step fleet.Step, to, detail string) {
	j.d.log(fleet.Event{Kind: fleet.EventStep, Task: j.Task.ID, Run: j.Run.ID.Number, To: to, Reason: fleet.ReasonAbout(step.Name, detail)})
}

// Hear records what the agent's stream has told so far.
func (j *Journal) Hear(t *watch.Transcript) {
	j.Run.Session, j.Run.Usage, j.Run.Turns, j.Run.Answered = t.Session, t.Usage(), t.Turns, t.Answered
	before := j.Run.SubAgents
	j.Run.SubAgents = slices.Clone(t.SubAgents)
	for i := range j.Run.SubAgents {
		sub := &j.Run.SubAgents[i]
		sub.ActiveAt = j.d.Now
		if k := slices.IndexFunc(before, func(b fleet.SubAgent) bool { return b.ID == sub.ID && b.Steps == sub.Steps }); k >= 0 {
			sub.ActiveAt = before[k].ActiveAt
		}
	}
	j.Warn(t.Warnings...)
}

// Heard reports whether a run's record has all that Hear would add.
func Heard(run fleet.Run, t *watch.Transcript) bool {
	same := func(a, b fleet.SubAgent) bool { return a.ID == b.ID && a.Steps == b.Steps }
	return run.Session == t.Session && run.Usage.Equal(t.Usage()) && run.Turns == t.Turns && run.Answered == t.Answered &&
		slices.EqualFunc(run.SubAgents, t.SubAgents, same)
}

// Probed releases those of the run's account and agent that were paused until
// it got its answer.
func (j *Journal) Probed(records ...fleet.Account) {
	for _, a := range records {
		if j.Run.Answered && a.Pause != nil && probes(j.Run, *a.Pause) {
			j.d.answered(&a, j.Run)
			j.d.change.Accounts = append(j.d.change.Accounts, a)
		}
	}
}

// Judged moves a run whose agent has ended on to saving its work.
func (j *Journal) Judged(v fleet.Verdict) {
	v = unlessAsked(j.Run, byReports(j.Run, v))
	if v.Outcome == fleet.OverBudget {
		v.Remedy = cmp.Or(v.Remedy, extendRemedy)
	}
	j.Run.Verdict = v
	j.d.freeze(&j.Run, false, "its processes have ended")
	if j.Task.Spec.Limits.Budget.CostUSD > 0 && j.Run.Answered && j.Run.Usage.CostUSD == nil {
		j.Warn("this run's cost is unknown, so max_cost_usd does not count it")
	}
	j.d.moveRun(&j.Run, fleet.RunCompleting, v.Reason)
}
