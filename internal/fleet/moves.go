package fleet

import "slices"

// TaskState is where a task stands. Tasks do not fail: one that cannot go on
// is blocked.
type TaskState string

// The states of a task.
const (
	TaskPending    TaskState = "pending"
	TaskReady      TaskState = "ready"
	TaskRunning    TaskState = "running"
	TaskCandidate  TaskState = "candidate"
	TaskValidating TaskState = "validating"
	TaskReviewing  TaskState = "reviewing"
	TaskBlocked    TaskState = "blocked"
	TaskDone       TaskState = "done"
	TaskCancelled  TaskState = "cancelled"
)

// UnfinishedStates lists the states in which a task still has a future.
func UnfinishedStates() []TaskState {
	return []TaskState{TaskPending, TaskReady, TaskRunning, TaskCandidate, TaskValidating, TaskReviewing, TaskBlocked}
}

// LandingStates lists the states of finished work on its way to its target.
func LandingStates() []TaskState { return []TaskState{TaskCandidate, TaskValidating, TaskReviewing} }

// TaskStates lists all states of a task.
func TaskStates() []TaskState { return append(UnfinishedStates(), TaskDone, TaskCancelled) }

// The empty state is that of a record being made.
var taskMoves = map[TaskState][]TaskState{
	"":             {TaskPending},
	TaskPending:    {TaskReady, TaskCandidate, TaskBlocked, TaskCancelled},
	TaskReady:      {TaskPending, TaskRunning, TaskBlocked, TaskCancelled},
	TaskRunning:    {TaskDone, TaskCandidate, TaskPending, TaskReady, TaskBlocked, TaskCancelled},
	TaskCandidate:  {TaskValidating, TaskReady, TaskBlocked, TaskCancelled},
	TaskValidating: {TaskReviewing, TaskDone, TaskCandidate, TaskReady, TaskBlocked, TaskCancelled},
	TaskReviewing:  {TaskDone, TaskCandidate, TaskReady, TaskBlocked, TaskCancelled},
	TaskBlocked:    {TaskPending, TaskReady, TaskCandidate, TaskDone, TaskCancelled},
	TaskDone:       {TaskPending, TaskReady, TaskCandidate, TaskBlocked},
	TaskCancelled:  {TaskPending, TaskReady, TaskBlocked},
}

// CanMove reports whether a task may go from s to another state.
func (s TaskState) CanMove(to TaskState) bool { return slices.Contains(taskMoves[s], to) }

// Finished reports whether only a person could give the task more runs.
func (s TaskState) Finished() bool { return s == TaskDone || s == TaskCancelled }

// RunState is where a run stands.
type RunState string

// The states of a run.
const (
	RunCreated      RunState = "created"
	RunInitializing RunState = "initializing" // the worktree and its setup
	RunReady        RunState = "ready"
	RunRunning      RunState = "running"
	RunPaused       RunState = "paused"
	RunCompleting   RunState = "completing" // saving work, checks and the commit
	RunDone         RunState = "done"
	RunFailed       RunState = "failed"
)

var runMoves = map[RunState][]RunState{
	"":              {RunCreated},
	RunCreated:      {RunInitializing, RunFailed},
	RunInitializing: {RunReady, RunFailed},
	RunReady:        {RunRunning, RunFailed},
	RunRunning:      {RunPaused, RunCompleting, RunFailed},
	RunPaused:       {RunRunning, RunFailed},
	RunCompleting:   {RunDone, RunFailed},
}

// CanMove reports whether a run may go from s to another state.
func (s RunState) CanMove(to RunState) bool { return slices.Contains(runMoves[s], to) }

// Ended reports whether the run is over and its processes are gone.
func (s RunState) Ended() bool { return s == RunDone || s == RunFailed }
