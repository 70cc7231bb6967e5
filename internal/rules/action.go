package rules

import (
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// ActionKind names something that a runner can do for a run.
type ActionKind string

// The actions, in the order of a run. Each may be repeated after a crash.
const (
	DoSetAside     ActionKind = "set aside"     // save all the task's work, before it starts afresh
	DoRewind       ActionKind = "rewind"        // remove the worktree and the branch that were set aside
	DoPrepare      ActionKind = "prepare"       // make or complete the worktree
	DoAssemble     ActionKind = "assemble"      // merge a landing's work with its target, in a scratch worktree
	DoBrief        ActionKind = "brief"         // compose what the agent or the reviewer is told; this changes nothing
	DoStep         ActionKind = "step"          // see a step to its end, or read how it has ended
	DoSave         ActionKind = "save"          // snapshot what the agent has left, before a check can harm it
	DoRestage      ActionKind = "restage"       // add to the index what the checks have changed
	DoStopServices ActionKind = "stop services" // end the run's services
	DoSeal         ActionKind = "seal"          // snapshot what checks and hooks have left, and measure the branch
	DoExamine      ActionKind = "examine"       // find what the change does to its tests and checks
	DoRecallBase   ActionKind = "recall base"   // look up how a check goes on the base commit
	DoCheckOut     ActionKind = "check out"     // make a trial's scratch workspace
	DoEndTrial     ActionKind = "end trial"     // remove it, and remember what it has shown of the base
	DoPush         ActionKind = "push"          // put the branch on the remote that hosts share
	DoRelease      ActionKind = "release"       // remove a worktree whose work is all saved

	DoDismantle ActionKind = "dismantle" // remove a landing's scratch worktree
	DoFinish    ActionKind = "finish"    // end the run, through Journal.Finish
	DoRetry     ActionKind = "retry"     // wait out a fault of the host, and start again from the records
	DoClearUp   ActionKind = "clear up"  // after a run that another host has ended
	DoNothing   ActionKind = "nothing"   // the run is over
)

// Action is what a runner is to do next, once it has committed the journal.
type Action struct {
	Kind ActionKind

	// Step, of DoStep, is in the journal already.
	Step fleet.Step
	// Dir is where a script runs, below the run's working directory.
	Dir string
	// Service is what a step of readiness tests. It is in the journal too, and is started first.
	Service fleet.Step
	// Turn is what a check waits for.
	Turn fleet.Turn
	// Fresh means that the step was recorded just now, so no daemon can have started it before.
	Fresh bool
	// Sign lets a commit step sign its commit, if the repository's settings ask for that.
	Sign bool

	// CatchUp has DoPrepare merge the target that the task's last landing saw.
	CatchUp bool
	// From, of DoSetAside and DoRewind, is where the task starts afresh. A takeover may clear Task.Restart
	// between the two, so the action carries it.
	From fleet.Restart
	// SetAsideAs, of DoRewind, is the ref that holds the work which is given up.
	SetAsideAs string
	// Stage has DoSave put the work in the index, and CheckMerge has it look for what a merge step left undone.
	Stage, CheckMerge bool
	// ReadPlan has DoSave read and judge a planner's file.
	ReadPlan bool
	// Snapshot has DoSeal save the files again, and Measure has it find out whether the worktree may go.
	Snapshot, Measure bool

	// Commit is what DoCheckOut checks out.
	Commit string
	// Base, of DoRecallBase, has the key that is asked for, and the time that a result must be later than. Of
	// DoEndTrial, it is the result to remember, if there is one.
	Base fleet.BaseResult

	// Verdict, of DoSeal, DoDismantle and DoFinish, is the run's verdict so far.
	Verdict fleet.Verdict
	// Err is the fault that DoRetry waits out.
	Err error
}

// Result is what came of an action. The zero Result is that of a runner which has just started, or started again.
type Result struct {
	Of Action

	// Work is where an action on the worktree has left the task's work.
	Work    fleet.Work
	Failure *GitFailure

	// Vanished says that DoPrepare did nothing, as the worktree on record is gone.
	Vanished bool
	// SavedAs is the ref under which DoSetAside put the work, or DoPrepare the edits of an earlier worktree.
	SavedAs string
	Merge   fleet.Merge    // from DoAssemble
	Merged  []fleet.Member // those of its batch that a landing has merged too
	Clash   fleet.Clash
	// Unsigned says that the action has made a merge or a squash, and could not sign it.
	Unsigned bool

	// Command, from DoBrief, is the agent's command line.
	Command string
	// OpenInput, of DoBrief, says that the agent can be sent messages while it works.
	OpenInput bool
	// Unmerged, from DoBrief and DoSave, is the work of predecessors that a merge step's worktree lacks.
	Unmerged []string

	Step StepResult
	// Services, from DoStep and DoStopServices, are those that have ended, with their exits.
	Services []fleet.Step

	// Strays, from DoSave and DoSeal, are the refs under which the run's other branches, tags and stashes were saved.
	Strays []string
	// Undelivered, from the same, is why the user's repository did not get the task's branch. If it is of the kind
	// Conflict, the agent can mend that.
	Undelivered error

	// These are from DoSave.
	Problem string   // what only the agent can mend before a commit
	Marked  []string // files with conflict markers
	Plan    Plan

	// Uncommitted, from DoRestage, says that the index has something to commit.
	Uncommitted bool
	Sealing     fleet.Sealing     // from DoSeal
	Examination fleet.Examination // from DoExamine
	Base        fleet.BaseResult  // from DoRecallBase; it has no key if none is known
}

// StepResult is all that was seen of a step that has ended.
type StepResult struct {
	Ending  watch.Ending
	Seen    Sighting
	Company watch.Company // of a check
	// Warning comes from the executor, such as for a limit that it could not enforce.
	Warning string
	// SigningFailed means that a commit's output blames its signature.
	SigningFailed bool
	// Unsigned means that a commit was made in a sandbox, and could not be signed afterwards.
	Unsigned bool
}

// GitFailure is why an action on a worktree failed.
type GitFailure struct {
	Err error
	// Transient means that the next try may work: a lock was held, git timed out, or a remote was away.
	Transient bool
	// DiskUnwritable means that the state folder could not be written either.
	DiskUnwritable bool
	// Refused means that the task's remote turned this host away.
	Refused bool
	// Conflicts lists the files in which a merge conflicts.
	Conflicts string
}

// isStep reports whether the result is the end of the named step.
func (r Result) isStep(name string) bool { return r.Of.Kind == DoStep && r.Of.Step.Name == name }
