package rules

import (
	"github.com/midwatch/midwatch/internal/fleet"
)

// initialize gives the run a working directory that is set up, or ends the run before any token is spent.
func (j *Journal) initialize(last Result) Action {
	justStarted := last.Of.Kind == "" && len(j.run.Steps) == 0
	if justStarted && !j.task.Spec.Place.InPlace && j.run.Stop == nil {
		if j.task.Restart != "" {
			return Action{Kind: DoSetAside, From: j.task.Restart}
		}
		return j.prepare()
	}
	if j.task.Work.Tree != fleet.TreeSetUp {
		v, pending := j.round().runSetup(last)
		if pending != nil {
			return *pending
		}
		if v.Outcome != fleet.Success {
			return j.windUp(v)
		}
	}
	if last.Of.Kind != DoBrief { // The brief is asked for only once the services have had their try.
		v, pending := j.round().startServices(last)
		if pending != nil {
			return *pending
		}
		if v.Outcome != fleet.Success && !j.leaveToAgent(v) {
			return j.windUp(v)
		}
	}
	if j.run.Stop != nil {
		return j.windUp(fleet.Verdict{})
	}
	// The brief comes first, so that one commit holds both the move to running and the agent's step.
	if j.run.ByHand == "" && last.Of.Kind != DoBrief {
		return Action{Kind: DoBrief}
	}
	j.markInitialized()
	return j.work(last)
}

func (j *Journal) prepare() Action { return Action{Kind: DoPrepare, CatchUp: j.run.ByHand == ""} }

// afterSetAside records that the worktree is given up, before it is removed.
func (j *Journal) afterSetAside(last Result) Action {
	if last.Failure != nil {
		return j.cannotRestart(last.Failure)
	}
	work := last.Work
	work.Tree = fleet.TreeAbsent
	work.Vanished = false
	j.setWork(work)
	return Action{Kind: DoRewind, From: last.Of.From, SetAsideAs: last.SavedAs}
}

func (j *Journal) afterRewind(last Result) Action {
	if last.Failure != nil {
		return j.cannotRestart(last.Failure)
	}
	if ref := last.Of.SetAsideAs; ref != "" && last.Of.From == fleet.FromBase {
		j.Warn("the work that was rolled back is saved as " + ref)
	}
	if last.SavedAs != "" {
		j.Warn("the ignored files that were rolled back are kept in " + last.SavedAs)
	}
	j.setWork(last.Work)
	j.task.Restart = ""
	return j.prepare()
}

func (j *Journal) cannotRestart(f *GitFailure) Action {
	if j.shouldRetry(f) {
		return retry(f)
	}
	return finish(unpreparedVerdict("it could not start afresh", f))
}

func (j *Journal) afterPrepare(last Result) Action {
	if last.Vanished { // This is recorded first, or a worktree that is only half restored would pass for whole.
		j.setWork(j.task.Work.Gone())
		return j.prepare()
	}
	if last.SavedAs != "" {
		j.d.salvaged(j.task.ID, j.run.Host, last.SavedAs)
	}
	if j.shouldRetry(last.Failure) {
		return retry(last.Failure)
	}
	j.setWork(last.Work)
	if last.Failure != nil {
		return finish(unpreparedVerdict("its workspace could not be prepared", last.Failure))
	}
	return j.initialize(last)
}
