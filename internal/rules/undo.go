package rules

import (
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// MayUndo refuses a task with no landing to revert. Earlier is the last undo that was asked for of it, if any.
func MayUndo(t, earlier fleet.Task) error {
	landing := t.Proof.Merge
	switch {
	case t.Spec.Undoes != 0:
		return fleet.Conflict.Errorf("task %d is the undo of task %d", t.ID, t.Spec.Undoes).
			Try("`midwatch land %d` lands that work again", t.Spec.Undoes)
	case t.Undone.Happened():
		return fleet.Conflict.Errorf("the landing of task %d was undone already, by task %d", t.ID, t.Undone.By)
	case earlier.ID != 0 && !earlier.State.Finished():
		return fleet.Conflict.Errorf("task %d is undoing task %d already, and is %s", earlier.ID, t.ID, earlier.State).
			Try("`midwatch show %d` says where that stands", earlier.ID)
	case t.State != fleet.TaskDone:
		return fleet.Conflict.Errorf("task %d is %s, and only a done task's landing can be undone", t.ID, t.State)
	case t.Pull.Number != 0 && landing.Into == "":
		return fleet.Conflict.Errorf("task %d has not landed here, and is in %s", t.ID, t.Pull.URL).Try("revert that on the forge")
	case landing.Into == "":
		return fleet.Conflict.Errorf("midwatch has not landed the work that task %d has now, so there is nothing to undo", t.ID).
			Try("`git revert` undoes a merge of your own, or an earlier landing")
	case landing.Commit == landing.Base:
		return fleet.Conflict.Errorf("the landing of task %d changed nothing, since %s had its work already", t.ID, landing.Into).
			Try("undo the task that brought it")
	}
	return nil
}

// UndoOf returns the task, as yet with no id or work, that undoes another's landing. It has the other's checks, and its
// agent for a conflict.
func UndoOf(t fleet.Task, landing fleet.Landing) fleet.Task {
	spec := t.Spec
	spec.Undoes, spec.Landing = t.ID, landing
	spec.Landing.Squash = true
	spec.Place.Base, spec.Place.Branch, spec.Place.Pinned = t.Proof.Merge.Commit, landing.Into, true
	spec.After, spec.Part, spec.Issue, spec.Proposal = nil, fleet.Part{}, fleet.Issue{}, fleet.Proposal{}
	spec.Presentation, spec.Following = fleet.Presentation{}, fleet.Following{}
	spec.External, spec.Keep, spec.Service = false, false, ""
	prompted := t.Prompted && !t.Spec.External
	if !prompted { // The task's command would only do its work again.
		spec.Agent = fleet.Agent{Name: fleet.Plain, Adapter: fleet.Plain, Command: []string{"true"}, Reserve: spec.Agent.Reserve}
		spec.Fallbacks = nil
	}
	return fleet.Task{Title: text.Line("Undo: "+t.Title, 100), Spec: spec, Prompted: prompted}
}

// UndoRequest is a new task that has its work, with the task whose landing it reverts.
type UndoRequest struct{ Undo, Of fleet.Task }

// Undo queues undos for their targets, in the order given.
func Undo(m Moment, requests []UndoRequest) (fleet.Change, error) {
	d := m.draft()
	d.refuse(MayGovern(m.Actor, "undo a landing"))
	for i, request := range requests {
		t, of := request.Undo, request.Of
		t.AddedAt = m.Now
		t.Proof = fleet.Proof{Worker: "midwatch", Commit: t.Work.Head}
		t.Candidate = fleet.Candidate{Since: m.Now.Add(time.Duration(i))}
		d.moveTask(&t, fleet.TaskPending, "added by "+m.Actor.String())
		d.offer(&t, fmt.Sprintf("%s asked to undo the landing of task %d on %s", m.Actor, of.ID, t.Landing().Into))
		d.putTask(t)
		if t.Prompted {
			d.change.Prompts = append(d.change.Prompts, fleet.Prompt{Task: t.ID, Text: prompt.ForUndo(of)})
		}
		of.Undone = fleet.Undone{By: t.ID, Landing: of.Proof.Merge}
		d.putTask(of)
	}
	return d.done()
}

// noteLanded keeps the records of undos true once a task has landed: its own work is back, or that of another is gone.
func noteLanded(d *draft, dossier fleet.Dossier, t *fleet.Task) {
	merge := t.Proof.Merge
	if t.Undone.Revert.Into == merge.Into {
		t.Undone = fleet.Undone{}
	}
	if dossier.Undoing == nil || merge.Commit == merge.Base {
		return
	}
	of := d.latestTask(*dossier.Undoing)
	if of.Undone.Landing.Into != merge.Into {
		return
	}
	of.Undone.By, of.Undone.Revert = t.ID, merge
	reason := fmt.Sprintf("its landing on %s was undone by task %d, in %.12s", merge.Into, t.ID, merge.Commit)
	if of.State == fleet.TaskDone {
		of.Reason = reason
	}
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: of.ID, Reason: reason})
	d.putTask(of)
}

// holdUndo gives an undo whose landing has failed to a person, and reports whether it did. An agent gets only a
// conflict, since it would mend a failed check by bringing the work back.
func holdUndo(d *draft, t *fleet.Task, v fleet.Verdict) bool {
	conflicted := v.Outcome == fleet.Conflicted
	if t.Spec.Undoes == 0 || conflicted && t.Prompted {
		return false
	}
	t.Work.Target = t.Landing().Into
	setSetback(t, prompt.LandingSetback(v, t.Work.Target))
	if conflicted {
		v.Remedy = fmt.Sprintf("undo the later landing first and retry; or `midwatch takeover %d`, and merge %s", t.ID, t.Work.Target)
	} else {
		v.Reason = fmt.Sprintf("without the work of task %d, %s", t.Spec.Undoes, v.Reason)
		v.Remedy = fmt.Sprintf("if that check is for the undone work, `midwatch retry %d --check COMMAND` gives it another; "+
			"if later work needs it, undo that first and retry", t.ID)
	}
	d.block(t, fleet.GateLanding, v)
	return true
}
