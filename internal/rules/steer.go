package rules

import (
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// A reply is a note of its task's, like any other. A live run is owed the notes up to Run.Owed, and has been told those
// up to Run.Told, which only its agent's own stream moves on. Whatever it is still owed at its end goes to the next run.

// Steer is Reply with no stop, if the task's agent is at work and can take a message in mid-turn.
func Steer(m Moment, dossier fleet.Dossier, words string) (fleet.Change, error) {
	if !listens(dossier) {
		return Reply(m, dossier, words)
	}
	d, reason := draftReply(m, dossier)
	t, run := dossier.Task, *dossier.Run
	startAtOnce(d, &t)
	d.forgive(dossier, &t, words, reason)
	run.Owed = len(t.Notes)
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Run: run.ID.Number, Reason: reason + " was sent to the agent as it worked"})
	d.putTask(t)
	d.putRun(run)
	return d.done()
}

// ReplyAdvice says what a person may not expect of the change that their reply makes, or nothing.
func ReplyAdvice(dossier fleet.Dossier, change fleet.Change, interrupt bool) string {
	const then = "it is stopped, and the next run begins with yours"
	i := slices.IndexFunc(change.Tasks, func(t fleet.Task) bool { return t.ID == dossier.Task.ID })
	switch run := dossier.Run; {
	case i >= 0 && change.Tasks[i].State == fleet.TaskBlocked:
		return fmt.Sprintf("task %d stays blocked, as %s; `midwatch gate list` has the options", dossier.Task.ID, change.Tasks[i].Reason)
	case run == nil || interrupt:
	case !listens(dossier):
		return fmt.Sprintf("run %s cannot take a reply just now, so %s", run.ID, then)
	case !run.Answered && dossier.Task.Spec.Agent.Adapter == fleet.ACP: // It listens only until its stream shows otherwise.
		return fmt.Sprintf("run %s is just starting; if its agent takes no reply as it works, %s", run.ID, then)
	}
	return ""
}

// listens reports whether a task's live run would hear a reply. One that has asked a question ends for it, whatever it is told.
func listens(dossier fleet.Dossier) bool {
	t, run := dossier.Task, dossier.Run
	return run != nil && run.Listens() && run.Epoch == t.Epoch && t.State == fleet.TaskRunning
}

// AgentIsTold begins the event that has a note from a prompt.
const AgentIsTold = "its agent is told: "

// logNews puts the notes that go into an agent's prompt into the transcript, since no stream repeats a prompt.
func logNews(j *Journal) {
	if j.run.ID.Lands() || j.run.Stop != nil {
		return
	}
	for _, note := range prompt.News(j.task, j.run) {
		j.Note(AgentIsTold + text.Line(note, 1000))
	}
}

// recordTold records which notes the agent's stream shows that it has been given.
func (j *Journal) recordTold(heard *watch.Transcript) {
	j.run.Steerable = steerable(j.run, heard)
	if told := toldBy(j.run, heard); told != j.run.Told {
		j.run.Told, j.run.Steered = told, true
	}
}

// steerable takes an agent with an open input to listen, until its stream shows otherwise. That stream is read seconds
// late, and a reply must not end a tool call that has begun meanwhile.
func steerable(run fleet.Run, heard *watch.Transcript) bool {
	return heard.Steerable || run.Steerable && !heard.Deaf()
}

// CannotHear returns why a run must be stopped for a reply that its agent has turned out not to take, or nil.
func CannotHear(run fleet.Run, heard *watch.Transcript) *fleet.Stop {
	if !heard.Deaf() || run.Owed <= toldBy(run, heard) {
		return nil
	}
	return &fleet.Stop{Outcome: fleet.Interrupted, Reason: "stopped for a reply, which its agent cannot take as it works"}
}

// toldBy believes no more of a stream than what was sent, since any of a step's processes can write to it.
func toldBy(run fleet.Run, heard *watch.Transcript) int {
	if heard.Untold > 0 && heard.Untold <= run.Owed {
		return heard.Untold - 1
	}
	return max(run.Told, min(heard.Told, run.Owed))
}

// unlessOwed returns v, or Interrupted for a run that has finished with no word of a reply. Its work is not what is wanted now.
func unlessOwed(run fleet.Run, v fleet.Verdict) fleet.Verdict {
	if v.Outcome != fleet.Success || run.Owed <= run.Told {
		return v
	}
	return fleet.Verdict{Outcome: fleet.Interrupted, Reason: v.Reason + ", just as a reply came", Result: v.Result}
}
