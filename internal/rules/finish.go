package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/prompt"
)

// Finish returns the journal's change together with the end of its run, whose processes are gone, and
// with what becomes of its task. A run that was evicted ends without moving the task.
func (j *Journal) Finish(c fleet.Dossier, v fleet.Verdict) (fleet.Change, error) {
	d, t, run := j.d, j.task, j.run
	v = unlessAsked(run, v)
	if run.Stop != nil {
		v = fleet.Verdict{Outcome: run.Stop.Outcome, Reason: run.Stop.Reason, Result: v.Result, Flaw: v.Flaw}
	}
	run.Verdict = v
	run.EndedAt = d.Now
	run.Pulse = fleet.Pulse{}
	c.Task = t
	c.Run = &run
	if v.Outcome == fleet.Success {
		d.moveRun(&run, fleet.RunDone, v.Reason)
	} else {
		d.moveRun(&run, fleet.RunFailed, fmt.Sprintf("%s: %s", v.Outcome, strings.TrimPrefix(v.Reason, string(v.Outcome)+": ")))
	}
	d.putRun(run)

	t.Live = false
	t.Spent = t.Spent.Plus(run.Usage)
	if !run.ID.Lands() && t.Restart == "" {
		remember(&t, run)
	}
	d.credit(&c, t, run)
	if run.Epoch == t.Epoch {
		d.follow(&c, &t, v)
	}
	d.putTask(t)
	if run.Account != "" {
		d.change.Accounts = append(d.change.Accounts, c.Account)
	}
	if run.Agent != fleet.Plain {
		d.change.Accounts = append(d.change.Accounts, c.Agent)
	}
	return d.done()
}

// unlessAsked returns how a run has ended, unless it has asked a question. Then
// its work is unfinished, and however it left is no fault.
func unlessAsked(run fleet.Run, v fleet.Verdict) fleet.Verdict {
	if run.Asked == "" || v.Outcome.Refused() || v.Outcome == fleet.OverBudget {
		return v
	}
	return fleet.Verdict{Outcome: fleet.Blocked, Reason: "it asks: " + run.Asked, Result: v.Result, Flaw: v.Flaw}
}

// credit tells the records of a run's account and agent what it has proved of them.
func (d *draft) credit(c *fleet.Dossier, t fleet.Task, run fleet.Run) {
	succeeded := run.Verdict.Outcome == fleet.Success && run.AgentStep() != nil // A clean merge needs no agent.
	if !succeeded && !run.Answered {
		return
	}
	d.answered(&c.Account, run)
	d.answered(&c.Agent, run)
	if succeeded {
		c.Account.LastSuccess = d.Now
	}
	// A run that was stopped for its size would teach the wrong lesson.
	if t.Spec.Agent.Learns && !run.ID.Lands() && run.Peak > 0 && run.Verdict.Outcome != fleet.OutOfMemory {
		c.Agent.Peaks = appendLast(c.Agent.Peaks, run.Peak, keptPeaks)
	}
}

// remember keeps what the task's next run must know of this one.
func remember(t *fleet.Task, run fleet.Run) {
	v := run.Verdict
	switch {
	case v.Flaw != "":
		t.Conversation = fleet.Conversation{}
	case run.Session == t.Conversation.ID:
		t.Conversation.Usage = t.Conversation.Usage.Plus(run.Usage)
	case run.Session != "":
		t.Conversation = fleet.Conversation{ID: run.Session, Usage: run.Usage}
	}
	if v.Result != "" {
		t.Result = v.Result
	}
	if v.Outcome == fleet.Success && run.ByHand == "" {
		t.Told = run.Told
	}
	switch {
	case v.Outcome == fleet.Success:
		setSetback(t, "")
	case run.AgentStep() == nil && run.ByHand == "" || v.Flaw == fleet.Forgotten:
		// No agent has heard the earlier setback yet.
	case !run.Answered && (v.Outcome.Refused() || v.Outcome == fleet.Interrupted) && t.Setback != "":
	default:
		setSetback(t, prompt.Setback(v))
	}
}

// follow moves the task on from a run's verdict.
func (d *draft) follow(c *fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	if v.Outcome != fleet.Lost {
		t.Losses = 0
	}
	if c.Run.Answered || !v.Outcome.Refused() {
		t.Outages = 0
	}
	run := *c.Run
	then := v.Outcome.Traits().Then
	over := overspent(*t, fleet.Usage{})
	switch {
	case then == fleet.ThenPass && run.ID.Lands():
		d.validated(*c, t)
	case then == fleet.ThenPass:
		d.succeed(*c, t)
	case then == fleet.ThenBudgetGate:
		d.block(t, fleet.GateBudget, v)
	case run.ByHand != "" && then != fleet.ThenRerun && !t.Spec.External:
		t.ByHand, v.Remedy = "", cmp.Or(v.Remedy, "accept takes it as it is, without its checks; "+takeoverRemedy(*t))
		d.block(t, fleet.GateTakeover, v, fleet.OptionAccept)
	case v.Outcome == fleet.Blocked && run.Asked != "" && over == "":
		d.awaitAnswer(*c, t, v)
	case then == fleet.ThenGate && !run.ID.Lands() && run.Asked == "":
		d.block(t, fleet.GateFailure, v)
	case over != "" && !run.ID.Lands():
		d.block(t, fleet.GateBudget, fleet.Verdict{Reason: over + "; its last run: " + v.Reason, Detail: v.Detail, Remedy: extendRemedy})
	default:
		d.recover(c, t, v)
	}
}

// recover deals with a run that went wrong in a way that another run may not.
func (d *draft) recover(c *fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	run := *c.Run
	if v.Outcome.Refused() && !d.refused(&c.Account, *c, t, v) {
		v.Reason += " (while other tasks on its account succeed)"
	} else if v.Outcome.Refused() {
		d.holdIfAsked(*c, t)
		return
	}
	switch {
	case v.Outcome.Traits().Then == fleet.ThenRerun:
		d.lose(t, v)
	case run.ID.Lands():
		d.invalidated(*c, t, v)
	case v.Flaw == fleet.Forgotten && run.Resumed: // The agent never got its turn.
		d.again(t, "its conversation is gone, so it starts a new one")
	case cmp.Or(t.Spec.Part.OnFailure, fleet.Retry) != fleet.Retry && findsFault(run, v):
		d.fault(*c, t, v)
	case !d.broken(&c.Agent, run, t, v):
		if t.Spec.Part.OnFailure == fleet.Block { // A person has seen those, and they would block it again.
			t.Findings = ""
		}
		d.strike(c.Breaker, t, v, Fingerprint(v, t.Work.Dir))
	}
	d.holdIfAsked(*c, t)
}

// holdIfAsked keeps a task from its next run while its last one's question is open.
func (d *draft) holdIfAsked(c fleet.Dossier, t *fleet.Task) {
	if gates := d.holding(c.Gates, t.ID); t.State == fleet.TaskReady && len(gates) > 0 {
		d.halt(t, heldBy(gates[0]))
	}
}

func (d *draft) awaitAnswer(c fleet.Dossier, t *fleet.Task, v fleet.Verdict) {
	if len(d.holding(c.Gates, t.ID)) > 0 {
		d.halt(t, v.Reason)
	} else {
		d.again(t, "its question has been answered")
	}
}

// succeed finishes a task whose run has passed, or offers its work.
func (d *draft) succeed(c fleet.Dossier, t *fleet.Task) {
	landed := t.Proof.Merge
	if t.Proof, t.ByHand = proof(*t, *c.Run, t.Work.Head), ""; !t.Proof.Waived {
		t.Findings = ""
	}
	if landed.Head == t.Work.Head { // Nothing has been added since.
		t.Proof.Merge = landed
	}
	if t.Landing().Asked() {
		t.Candidate = fleet.Candidate{Since: d.Now}
		d.offer(t, doneReason(*t))
	} else {
		d.deliver(c, t, doneReason(*t))
	}
}

func proof(t fleet.Task, run fleet.Run, commit string) fleet.Proof {
	var worker string
	if run.ID.Lands() || t.Spec.External {
		worker = t.Proof.Worker
	}
	checks := slices.DeleteFunc(slices.Clone(run.Steps), func(s fleet.Step) bool { return s.Kind != fleet.StepCheck })
	return fleet.Proof{Run: run.ID, Commit: commit, Checks: checks, Waived: run.ByHand == fleet.Unchecked, Worker: worker, Merge: run.Merge}
}

// conclude is the only way into the done state, so every done task has its evidence.
func (d *draft) conclude(c fleet.Dossier, t *fleet.Task, reason string) {
	if !t.Proof.Exists() {
		d.refuse(fleet.Conflict.Errorf("task %d has never passed its checks, so it cannot be done", t.ID))
	}
	for _, mate := range d.mates(c, *t) {
		o := mate.Task
		o.Proof, o.Candidate = t.Proof, fleet.Candidate{}
		d.moveTask(&o, fleet.TaskValidating, fmt.Sprintf("its set, led by task %d, has had its turn", t.ID))
		d.conclude(mate, &o, reason)
		d.putTask(o)
	}
	d.rewind(t)
	setSetback(t, "")
	t.Candidate, t.Asked, t.Paused, t.Rejections = fleet.Candidate{}, fleet.Landing{}, false, 0
	t.Approved, t.Pull.Due = false, ""
	d.moveTask(t, fleet.TaskDone, reason)
	d.resetBreaker(c.Breaker, fmt.Sprintf("task %d succeeded", t.ID))
	d.releaseFollowers(c)
}

func doneReason(t fleet.Task) string {
	switch changes := t.Work.Changes; {
	case t.Proof.Waived && t.Findings != "":
		return "it failed, and a person has overruled that"
	case t.Spec.Part.ReadOnly && !t.Proof.Waived:
		return "passed"
	case changes == nil:
		return "finished"
	case changes.Files == 0 && t.Work.Kept != "" && !t.Spec.Keep:
		return "finished with no changes on its branch; its worktree stays, as " + t.Work.Kept
	case changes.Files == 0:
		return "finished with no changes"
	default:
		return "finished: " + changes.String()
	}
}
