package rules

import (
	"slices"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestWhichDoneWorkIsUnreviewed(t *testing.T) {
	changed := fleet.Work{Start: "base", Head: "head", Changes: &fleet.Diffstat{Files: 1}}
	unchanged := fleet.Work{Start: "base", Head: "base", Changes: &fleet.Diffstat{}}
	step := fleet.Spec{Part: fleet.Part{Pipeline: 1}, Place: fleet.Place{Base: "before"}}
	for name, c := range map[string]struct {
		task      fleet.Task
		followers int
		want      bool
	}{
		"a command's change":            {fleet.Task{Work: changed}, 0, true},
		"a command that only ran":       {fleet.Task{Work: unchanged}, 0, false},
		"an agent's answer":             {fleet.Task{Work: unchanged, Prompted: true}, 0, true},
		"work that has a follower":      {fleet.Task{Work: changed}, 1, true},
		"work that has landed":          {fleet.Task{Work: changed, Proof: fleet.Proof{Merge: fleet.Merge{Into: "main"}}}, 0, false},
		"work in a pull request":        {fleet.Task{Work: changed, Pull: fleet.Pull{Number: 4}}, 0, false},
		"a child's":                     {fleet.Task{Work: changed, Parent: 1}, 0, false},
		"a child's, with a concern":     {fleet.Task{Work: changed, Parent: 1, Concerns: []fleet.Concern{{}}}, 0, true},
		"a pipeline's first step":       {fleet.Task{Work: changed, Spec: step}, 1, false},
		"its last, which edits nothing": {fleet.Task{Work: unchanged, Spec: step}, 0, true},
	} {
		appraiseDone(fleet.Dossier{Followers: make([]fleet.Task, c.followers)}, &c.task)
		c.task.State = fleet.TaskDone
		expect.Equal(t, name, c.task.Unreviewed(), c.want)
	}
	expect.Equal(t, "a task of the last release", fleet.Task{State: fleet.TaskDone, Work: changed, Prompted: true}.Unreviewed(), false)
}

func TestRejectedWorkNeverLandsUnasked(t *testing.T) {
	w := newWorld(t).add(lands(fleet.Landing{Into: "main", Human: true}))
	w.run(1, fleet.Success)
	expect.Equal(t, "it is unreviewed at its gate", w.tasks[1].Unreviewed(), true)
	w.commit(Rule(w.moment, w.dossier(1), fleet.RulingRejected, "No"))
	w.expect("done")
	expect.Equal(t, "what is left to decide", DecisionsOn(w.tasks[1]), []fleet.Decision{fleet.DecideAccept, fleet.DecideReply})
	expect.Equal(t, "why land --all leaves it", OmissionOf(w.tasks[1], nil), "was rejected")
	w.refuses(Land(w.moment, []LandRequest{{Dossier: w.dossier(1), Landing: fleet.Landing{Into: "main"}, Accept: true}}))
	w.refuses(Propose(w.moment, w.dossier(1), "head", w.tasks[1].Spec, ""))

	task := w.tasks[1]
	task.Spec.Landing.Human = false
	w.tasks[1] = task
	w.retry(1)
	w.run(1, fleet.Success)
	w.expect("blocked")
	w.commit(Approve(w.moment, w.dossier(1), "", false))
	w.expect("candidate")
	expect.Equal(t, "it is rejected still", w.tasks[1].Rejected(), false)
}

func TestNoApprovalCarriesRejectedWork(t *testing.T) {
	rider := fleet.Rider{Task: 1, Objection: fleet.RiderRejected, Count: 1}
	task := fleet.Task{ID: 2, State: fleet.TaskValidating, Cleared: []string{rider.Key()}}
	task.Work.Cargo = &fleet.Cargo{Into: "main", Riders: []fleet.Rider{rider}}
	expect.Equal(t, "it is stopped", CargoStops(task), true)
	d := Moment{}.draft()
	blockForCargo(d, &task, fleet.GateLanding)
	expect.Equal(t, "it can be approved", slices.Contains(d.change.Gates[0].Options, fleet.OptionApprove), false)
}

func TestWorkThatWasRejectedRidesWithNoOtherUntilItIsReviewed(t *testing.T) {
	task := fleet.Task{Parent: 7, Declined: true, Appraisal: fleet.Appraisal{Ruling: fleet.RulingRejected}}
	for range 2 {
		appraiseDone(fleet.Dossier{}, &task)
		task.State = fleet.TaskDone
		expect.Equal(t, "the objection", task.Objection(), fleet.RiderUnreviewed)
	}
	change, err := Rule(Moment{Actor: ada}, fleet.Dossier{Task: task}, fleet.RulingAccepted, "")
	expect.Equal(t, "the error", err, nil)
	expect.Equal(t, "the objection to accepted work", change.Tasks[0].Objection(), "")
}

func TestADecisionIsAboutTheCommitThatWasRead(t *testing.T) {
	done := fleet.Dossier{Task: fleet.Task{State: fleet.TaskDone, Work: fleet.Work{Head: "123456"}}}
	for read, allowed := range map[string]bool{"": true, "abcdef": true, "abc": true, "123456": false} {
		expect.Equal(t, "having read "+read, MayDecide(ada, done, read, "abcdef") == nil, allowed)
	}
	expect.Equal(t, "a run may", MayDecide(fleet.Actor{Kind: fleet.ByRun}, done, "", "") == nil, false)
}

func TestAPullRequestIsNotOpenedWithOtherWorkThanTheBranchHas(t *testing.T) {
	w := newWorld(t).add(spec())
	w.run(1, fleet.Success)
	w.refuses(Propose(w.moment, w.dossier(1), "by hand", w.tasks[1].Spec, ""))
	_, err := Propose(w.moment, w.dossier(1), "head", w.tasks[1].Spec, "")
	expect.Equal(t, "the error with the branch as it was checked", err, nil)
}

func TestABranchThatMovesWhileItWaitsToLandComesBackForReview(t *testing.T) {
	w := newWorld(t).add(spec())
	w.run(1, fleet.Success)
	w.commit(Land(w.moment, []LandRequest{{Dossier: w.dossier(1), Landing: fleet.Landing{Into: "main"}, Read: "head"}}))
	assembleAt := func(tip string) Action {
		w.expect("candidate")
		w.commit(w.tryStart(1))
		j := w.journal(1)
		next := j.Next(Result{Of: Action{Kind: DoAssemble}, Merge: fleet.Merge{Into: "main", Base: "base", Head: tip, Commit: "merge"}})
		w.commit(j.Change())
		return next
	}
	stopped := assembleAt("by hand").Verdict
	w.commit(w.tryFinish(w.tasks[1].LastRun(), stopped))
	expect.Equal(t, "it is unreviewed", w.tasks[1].Unreviewed(), true)
	expect.Mentions(t, "its gate", w.openGates(1)[0].Question, "from head, which you read, to by hand")

	w.commit(Approve(w.moment, w.dossier(1), "by hand", false))
	expect.Equal(t, "what becomes of the commit once it is read", assembleAt("by hand").Verdict.Outcome, fleet.Success)
}

func TestAGateTellsOfTheRulingThatClosedIt(t *testing.T) {
	for _, ruling := range []fleet.Ruling{fleet.RulingAccepted, fleet.RulingRejected} {
		w := newWorld(t).add(lands(fleet.Landing{Into: "main", Human: true}))
		w.run(1, fleet.Success)
		change, err := Rule(w.moment, w.dossier(1), ruling, "")
		w.commit(change, err)
		expect.Mentions(t, "what the phone is told", Epilogue(change.Gates[0], nil), `was answered "`+string(ruling)+`"`)
	}
}
