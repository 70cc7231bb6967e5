package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// Journal collects one change to a live run and its task. Its records are unexported, so that
// nothing outside the rules can edit them.
type Journal struct {
	task fleet.Task
	run  fleet.Run
	d    *draft

	edited      bool // the records have changed in a way that logs no event
	wasAnswered bool
	hadWindows  fleet.Windows
}

// NewJournal starts a change to a live run and its task.
func NewJournal(m Moment, t fleet.Task, run fleet.Run) *Journal {
	run.Steps = slices.Clone(run.Steps)
	run.Services = slices.Clone(run.Services)
	run.Trials = slices.Clone(run.Trials)
	run.Concerns = slices.Clone(run.Concerns)
	run.Warnings = slices.Clone(run.Warnings)
	j := &Journal{task: t, run: run, d: m.draft(), wasAnswered: run.Answered, hadWindows: run.Windows}
	if run.State.Ended() { // Another host has ended the run, so any write comes too late.
		j.d.refuse(fleet.Conflict.Errorf("run %s has already ended", run.ID))
	}
	return j
}

// Changed reports whether there is anything to commit.
func (j *Journal) Changed() bool { return j.edited || len(j.d.change.Events) > 0 }

// Change returns all that was recorded.
func (j *Journal) Change() (fleet.Change, error) {
	j.d.putTask(j.task)
	j.d.putRun(j.run)
	return j.d.done()
}

// Committed returns the task and the run as they are stored once the change is committed.
func (j *Journal) Committed() (fleet.Task, fleet.Run) {
	t := j.d.latestTask(j.task)
	run := j.run
	t.Rev++
	run.Rev++
	return t, run
}

// spec returns the settings that the run goes by.
func (j *Journal) spec() fleet.Spec { return j.task.SpecOf(j.run.ID) }

func (j *Journal) setWork(work fleet.Work) {
	j.task.Work = work
	j.edited = true
}

// Note logs something that was seen of the run, or done to it.
func (j *Journal) Note(reason string) { j.log(fleet.EventWatch, reason) }

func (j *Journal) log(kind fleet.EventKind, reason string) {
	j.d.log(fleet.Event{Kind: kind, Task: j.task.ID, Run: j.run.ID.Number, Reason: reason})
}

// Warn records each warning once.
func (j *Journal) Warn(warnings ...string) {
	for _, w := range warnings {
		if !slices.Contains(j.run.Warnings, w) && len(j.run.Warnings) < fleet.MaxWarnings {
			j.run.Warnings = append(j.run.Warnings, w)
			j.log(fleet.EventWarning, w)
		}
	}
}

// markInitialized moves a run whose working directory is set up on to its work.
func (j *Journal) markInitialized() {
	reason := "starting " + j.run.Agent
	switch run := j.run; {
	case run.ID.Lands():
		reason = fmt.Sprintf("validating %.12s", run.Merge.Commit)
	case run.ByHand != "":
		reason = "taking the work as a person has left it"
	case run.Resumed:
		reason = "resuming the conversation of " + run.Agent
	}
	if !j.run.ID.Lands() {
		j.task.Work.Tree = fleet.TreeSetUp
	}
	j.d.moveRun(&j.run, fleet.RunReady, "its working directory is set up")
	j.d.moveRun(&j.run, fleet.RunRunning, reason)
}

// beginStep records the intent to start a step.
func (j *Journal) beginStep(step fleet.Step) {
	j.run.Steps = append(j.run.Steps, step)
	j.run.Pulse = fleet.Pulse{}
	if step.Kind != fleet.StepAgent {
		j.run.Pulse.Activity = activityOf(step)
	}
	if step.Kind == fleet.StepAgent && j.task.State == fleet.TaskValidating && j.run.Stop == nil {
		j.d.moveTask(&j.task, fleet.TaskReviewing, j.run.Agent+" is reviewing it")
	}
	j.stepEvent(step, fleet.StepStarted, step.Command)
}

func activityOf(script fleet.Step) string { return fmt.Sprintf("%s: %s", script.Kind, script.Command) }

// endStep records how a step ended.
func (j *Journal) endStep(name string, exit fleet.Exit) {
	step := j.run.Step(name)
	step.Exit = &exit
	j.run.Pulse = fleet.Pulse{}
	j.stepEvent(*step, fleet.StepEnded, exit.String())
	if exit.Swept > 0 && exit.Stop == nil {
		j.Note(fmt.Sprintf("ended what the %s step left running (%d in all)", step.Kind, exit.Swept))
	}
}

func (j *Journal) stepEvent(step fleet.Step, to, detail string) {
	reason := fleet.ReasonAbout(step.Name, detail)
	j.d.log(fleet.Event{Kind: fleet.EventStep, Task: j.task.ID, Run: j.run.ID.Number, To: to, Reason: reason})
}

// Sighting is what a runner has seen of a step so far.
type Sighting struct {
	Peak units.Size
	Disk units.Size // what its workspace took as it ended
	// Heard is nil unless the step is an agent with a stream.
	Heard *watch.Transcript
}

// Pulse records what a live step is doing, and whether its clocks show it as quiet.
func (j *Journal) Pulse(activity string, clocks *watch.Watch, seen Sighting) {
	j.edited = true
	j.run.Pulse.Activity = activity
	j.run.Peak = max(j.run.Peak, seen.Peak)
	if seen.Heard != nil {
		j.recordTranscript(seen.Heard)
	}
	switch {
	case !clocks.Quiet():
		j.run.Pulse.QuietSince = time.Time{}
	case j.run.Pulse.QuietSince.IsZero():
		j.run.Pulse.QuietSince = j.d.Now.Add(-clocks.SinceProgress).UTC()
		j.Note("quiet: no progress for " + units.About(clocks.SinceProgress))
	}
}

// recordTranscript records what the agent's stream has told so far.
func (j *Journal) recordTranscript(heard *watch.Transcript) {
	j.run.Session = heard.Session
	j.run.Model = cmp.Or(heard.Model, j.run.Model)
	j.run.Usage = heard.Usage()
	j.run.Turns = heard.Turns
	j.run.Answered = heard.Answered
	j.run.Windows = heard.Windows
	j.recordTold(heard)
	before := j.run.SubAgents
	j.run.SubAgents = slices.Clone(heard.SubAgents)
	for i := range j.run.SubAgents {
		sub := &j.run.SubAgents[i]
		sub.ActiveAt = j.d.Now
		unchanged := func(old fleet.SubAgent) bool { return old.ID == sub.ID && old.Steps == sub.Steps }
		if at := slices.IndexFunc(before, unchanged); at >= 0 {
			sub.ActiveAt = before[at].ActiveAt
		}
	}
	j.Warn(heard.Warnings...)
}

// TranscriptRecorded reports whether a run's record already has all that recordTranscript would add.
func TranscriptRecorded(run fleet.Run, heard *watch.Transcript) bool {
	same := func(a, b fleet.SubAgent) bool { return a.ID == b.ID && a.Steps == b.Steps }
	return run.Session == heard.Session && run.Usage.Equal(heard.Usage()) && run.Turns == heard.Turns && run.Answered == heard.Answered &&
		run.Model == cmp.Or(heard.Model, run.Model) && slices.EqualFunc(run.SubAgents, heard.SubAgents, same) &&
		run.Steerable == steerable(run, heard) && run.Told == toldBy(run, heard) &&
		slices.EqualFunc(run.Windows, heard.Windows, fleet.Window.Same)
}

// HasAccountNews reports whether the journal holds the run's first answer from a model, or new figures of its quota, and so
// calls for TellAccounts.
func (j *Journal) HasAccountNews() bool {
	return j.run.Answered && !j.wasAnswered || len(j.newWindows()) > 0
}

// newWindows leaves out the figures that were on record, which must not pass for fresh ones.
func (j *Journal) newWindows() fleet.Windows {
	return slices.DeleteFunc(slices.Clone(j.run.Windows), func(w fleet.Window) bool { return w.Same(j.hadWindows.Get(w.Name)) })
}

// TellAccounts gives the run's account its new figures. It releases that and the run's agent, if they were paused and the
// run, as their probe, has got an answer.
func (j *Journal) TellAccounts(records ...fleet.Account) {
	for _, a := range records {
		releases := j.run.Answered && a.Pause != nil && isProbe(j.run, *a.Pause)
		if releases {
			noteAnswer(j.d, &a, j.run)
		}
		measures := a.Name != "" && a.Name == j.run.Account && len(j.newWindows()) > 0
		if measures {
			noteWindows(&a, j.run, j.newWindows(), j.d.Now)
		}
		if releases || measures {
			j.d.change.Accounts = append(j.d.change.Accounts, a)
		}
	}
}

// recordVerdict moves a run whose agent has ended on to saving its work.
func (j *Journal) recordVerdict(v fleet.Verdict) {
	v = unlessOwed(j.run, unlessAsked(j.run, overruleByReports(j.run, v)))
	if v.Outcome == fleet.OverBudget {
		v.Remedy = cmp.Or(v.Remedy, extendRemedy)
	}
	j.run.Verdict = v
	j.d.freeze(&j.run, false, "its processes have ended")
	j.Warn(budgetWarnings(j.task, j.run)...)
	j.d.moveRun(&j.run, fleet.RunCompleting, v.Reason)
}
