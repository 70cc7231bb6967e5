package fleet

import (
	"cmp"
	"fmt"
	"time"
)

// Task is a durable piece of work. Its prompt, which may be large, is stored
// beside it.
type Task struct {
	ID     TaskID    `json:"id"`
	Rev    Revision  `json:"-"`
	Title  string    `json:"title"`
	State  TaskState `json:"state"`
	Reason string    `json:"reason"` // why the task made its last move
	Spec   Spec      `json:"spec"`
	Tags   []string  `json:"tags,omitempty"`
	Parent TaskID    `json:"parent,omitzero"`
	// Root is the task's topmost ancestor, and Depth is how many levels below Root the task is.
	Root     TaskID    `json:"root,omitzero"`
	Depth    int       `json:"depth,omitempty"`
	Children int       `json:"children,omitempty"`
	AddedAt  time.Time `json:"added_at"`
	MovedAt  time.Time `json:"moved_at"`

	// At is the earliest start of its first run. AtOnce says that a person is waiting for it: see AtAnyHour.
	At     time.Time `json:"at,omitzero"`
	AtOnce bool      `json:"at_once,omitempty"`
	Cron   Cron      `json:"cron,omitzero"`
	// OccurrenceOf is the repeating task that has added this one.
	OccurrenceOf TaskID `json:"occurrence_of,omitzero"`

	// Prompted says that the task has a prompt, which makes even a plain command an agent.
	Prompted bool `json:"prompted,omitempty"`
	// AboutBranches says that its prompt speaks of branches, so that its workspace must show those of all tasks.
	AboutBranches bool `json:"about_branches,omitempty"`
	// Env names the file with the environment that its runs get.
	Env string `json:"env,omitempty"`

	// Awaits holds the tasks of Spec.After that are not done. Each removes itself when it finishes,
	// so two that finish at once conflict on this record and neither can miss the other. While they are
	// many, the store counts them off instead: see Dossier.FarFollowers.
	Awaits []TaskID `json:"awaits,omitempty"`
	// Stranded holds the tasks of Awaits that were cancelled.
	Stranded []TaskID `json:"stranded,omitempty"`

	// Epoch grows whenever the right to work on the task changes hands. A run
	// from an earlier epoch can no longer move the task.
	Epoch int64 `json:"epoch"`
	Runs  int   `json:"runs"`
	// Landings counts the runs that land the task's work, and Lands says that its last run is a landing.
	Landings int  `json:"landings,omitempty"`
	Lands    bool `json:"lands,omitempty"`
	// Live is true until the last run's processes are proven gone, which may
	// be after the task was cancelled. No run starts meanwhile.
	Live bool `json:"live"`

	Lease  Lease   `json:"lease,omitzero"`
	Claims []Claim `json:"claims,omitempty"` // the latest leases that have ended
	Tally  Tally   `json:"tally,omitzero"`

	Strikes       int  `json:"strikes,omitempty"`
	Interventions int  `json:"interventions,omitempty"`
	Losses        int  `json:"losses,omitempty"`      // lost runs in a row
	Outages       int  `json:"outages,omitempty"`     // runs in a row that the provider refused
	SingledOut    int  `json:"singled_out,omitempty"` // those of them that it refused while other tasks succeeded
	Rejections    int  `json:"rejections,omitempty"`  // by its reviewer, in a row
	Unanswered    int  `json:"unanswered,omitempty"`  // questions in a row that have timed out
	Wait          Wait `json:"wait,omitzero"`

	RefusedAt time.Time `json:"refused_at,omitzero"` // when the provider last refused a run
	Suspect   bool      `json:"suspect,omitempty"`   // that refusal was an error which the task itself may have caused
	// RepeatKey identifies a failed check together with the state of the files that it failed on.
	// RepeatCount is how many runs in a row have ended with that key.
	RepeatKey   string `json:"rut,omitempty"`
	RepeatCount int    `json:"rounds,omitempty"`

	Reported bool `json:"reported,omitempty"` // one of its runs has made a report

	Paused      bool      `json:"paused,omitempty"`      // by a person
	PausedUntil time.Time `json:"paused_until,omitzero"` // if that pause ends by itself

	Spent Usage `json:"spent,omitzero"` // by its runs that have ended
	// FamilyUsage is what the other tasks that share this task's budget have used. It is read when needed, and not stored.
	FamilyUsage Usage `json:"-"`

	Conversation Conversation `json:"conversation,omitzero"`
	// Setback is what went wrong, for the next run to be told.
	Setback string `json:"setback,omitempty"`
	// Handover says which change of hands Setback opens with, so that the same one is not told twice in a row.
	Handover Handover `json:"handover,omitempty"`
	// Notes are what people have said since the task was added. A new conversation gets them all. A
	// resumed conversation skips the first Told of them, which an earlier run has already acted on.
	Notes []string `json:"notes,omitempty"`
	Told  int      `json:"told,omitempty"`
	// ByHand, if set, has the next run take the work as a person has left it.
	ByHand ByHand `json:"by_hand,omitempty"`

	Restart Restart `json:"restart,omitempty"`

	// Findings is what the task last found wrong with its pipeline's work. AwaitsFix says that the
	// task waits for a fix of those findings to be added.
	Findings  string `json:"findings,omitempty"`
	AwaitsFix bool   `json:"mending,omitempty"`
	Approved  bool   `json:"approved,omitempty"` // at its step's gate; a later round asks again

	// Asked is a landing that was asked for after the task was added. It stands in for Spec.Landing, once.
	Asked     Landing   `json:"asked,omitzero"`
	Candidate Candidate `json:"candidate,omitzero"`
	Race      Race      `json:"race,omitzero"`
	Proof     Proof     `json:"proof,omitzero"`
	Concerns  []Concern `json:"concerns,omitempty"` // about the work of its last run that passed
	// Declined says that a person chose to keep the work on its branch. It holds until the work is offered again.
	Declined  bool      `json:"declined,omitempty"`
	Appraisal Appraisal `json:"appraisal,omitzero"`
	Undone    Undone    `json:"undone,omitzero"`
	// Cleared has the keys of the riders that a person has approved, until the task finishes.
	Cleared []string `json:"cleared,omitempty"`

	Base Base `json:"base,omitzero"`
	// ToldIgnored says that its agent has been told that all its work is in ignored files.
	ToldIgnored bool `json:"told_ignored,omitempty"`

	Pull     Pull     `json:"pull,omitzero"`
	Closings Closings `json:"closings,omitzero"`

	Turn      Turn      `json:"turn,omitzero"`      // that a pipeline's test needs, since its last run did not count
	Allotment Allotment `json:"allotment,omitzero"` // of its last run that was no landing

	Work   Work   `json:"work"`
	Result string `json:"result,omitempty"` // the agent's last message
	Plan   string `json:"plan,omitempty"`   // the last valid one, of a planner
}

// SharesBudget reports whether what other tasks use counts against the task.
func (t Task) SharesBudget() bool {
	return (t.Parent != 0 || t.Children > 0) && t.Spec.Limits.Budget != Budget{}
}

// Used is what counts against the task's budget, but for its live run.
func (t Task) Used() Usage { return t.Spent.Plus(t.FamilyUsage) }

// LastRun names the task's latest run.
func (t Task) LastRun() RunID {
	if t.Lands {
		return RunID{t.ID, -t.Landings}
	}
	return RunID{t.ID, t.Runs}
}

// Handover is a way in which a task's work changes hands between two runs.
type Handover string

// The handovers.
const (
	FromOtherHost Handover = "host"
	FromPerson    Handover = "person"
)

// ByHand says how work that a person has finished is taken.
type ByHand string

// The ways to take a person's work: after the task's checks, or without them.
const (
	Checked   ByHand = "checked"
	Unchecked ByHand = "unchecked"
)

// OwnService prefixes the name of the service that stands in for a task which has none. No user's
// service can have a colon.
const OwnService = "task:"

// BreakerKey names the breaker that guards the task.
func (t Task) BreakerKey() BreakerKey {
	key := BreakerKey{Service: t.Spec.Service, Agent: t.Spec.Agent.Name}
	if key.Agent == Plain { // A pipeline's commands have nothing in common.
		key.Agent = cmp.Or(t.Spec.Part.Name, Plain)
	}
	if key.Service == "" {
		key.Service = OwnService + t.ID.String()
	}
	return key
}

// Wait is a pause before a task's next run.
type Wait struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// Left returns how much of the wait remains. A clock set back to before its
// start ends it, so it never lasts longer than it was meant to.
func (w Wait) Left(now time.Time) time.Duration {
	if now.Before(w.Since) || !now.Before(w.Until) {
		return 0
	}
	return w.Until.Sub(now)
}

// Conversation is the agent's session that the next run resumes.
type Conversation struct {
	ID    string `json:"id"`
	Usage Usage  `json:"usage"` // so far; some CLIs report only running totals
	// Failed says that its agent has failed in it, and has not worked to the end of a run since.
	Failed bool `json:"failed,omitempty"`
	// Told counts its task's notes up to the last that has reached it in mid-turn, or in a prompt that it has answered.
	Told int `json:"told,omitempty"`
}

// Work is where a task's edits are.
type Work struct {
	Tree     TreeState `json:"tree,omitempty"`
	Dir      string    `json:"dir"` // the worktree's root, or the folder of a task in place
	Branch   string    `json:"branch,omitempty"`
	Start    string    `json:"start,omitempty"`    // the commit that the branch began at
	Head     string    `json:"head,omitempty"`     // the branch's commit after the last run
	Snapshot string    `json:"snapshot,omitempty"` // the ref of the last snapshot, or its id if it was refused
	Changes  *Diffstat `json:"changes,omitempty"`  // from Start, after the last run
	Touched  []string  `json:"touched,omitempty"`  // the files of Changes, unless there are over MaxTouched
	// Vanished means that the worktree was deleted by others or by the patrol, and is yet to be restored.
	Vanished bool   `json:"vanished,omitempty"`
	Files    string `json:"files,omitempty"` // git's id for the files in the last snapshot
	Kept     string `json:"kept,omitempty"`  // why a done task still has its worktree
	// Ignored is what the agent has made besides, as of the last snapshot.
	Ignored *Ignored `json:"ignored,omitempty"`
	// Submitted is an outside worker's own name for Head. While it is set, the task has no branch of its own.
	Submitted string `json:"submitted,omitempty"`
	// Target is a branch that the task's own must catch up with before it can land.
	Target  string `json:"target,omitempty"`
	Cleaned bool   `json:"cleaned,omitempty"` // its branch, snapshots and output were removed
	// Leftovers says that cleaning has left refs or folders, as the only copy of something.
	Leftovers bool `json:"leftovers,omitempty"`
	// GivenUp is what Start and Head were before cleaning gave the work up. A follower may still have those commits.
	GivenUp Commits `json:"given_up,omitzero"`

	Landed string `json:"landed,omitempty"` // the branch's commit when it was last merged into a target
	Cargo  *Cargo `json:"cargo,omitempty"`  // as it was last measured, for a review, a landing or a pull request

	// These are set only in a store that hosts share.
	Host     string `json:"host,omitempty"`     // the host that has Dir, and the task's conversation
	Pushed   string `json:"pushed,omitempty"`   // where the remote's branch was last put
	Unpushed bool   `json:"unpushed,omitempty"` // the remote lacks the last snapshot
	// Lost is the epoch of a run whose host was lost. The snapshots of that epoch and of later epochs
	// may be on the remote though no record names them.
	Lost int64 `json:"lost,omitempty"`
}

// Commits are those that Head has and Start lacks.
type Commits struct {
	Start string `json:"start"`
	Head  string `json:"head"`
}

// Gone returns the work with its worktree given up as deleted, for a later run to restore.
func (w Work) Gone() Work {
	w.Tree = TreeAbsent
	w.Vanished = true
	return w
}

// OnOtherHost returns the work as any host but its own finds it: saved, and with no worktree.
func (w Work) OnOtherHost() Work {
	w.Vanished = w.Vanished || w.Tree != TreeAbsent
	w.Tree = TreeAbsent
	return w
}

// TreeState says how far a task's worktree has come.
type TreeState string

// The states of a worktree.
const (
	// TreeAbsent: whatever lies at its path is unfinished or already saved.
	TreeAbsent  TreeState = ""
	TreeCreated TreeState = "created"
	TreeSetUp   TreeState = "set_up"
)

// Diffstat is the size of a change.
type Diffstat struct {
	Files      int `json:"files"`
	Insertions int `json:"insertions"`
	Deletions  int `json:"deletions"`
}

func (d Diffstat) String() string {
	switch d.Files {
	case 0:
		return "no changes"
	case 1:
		return fmt.Sprintf("1 file changed, +%d -%d", d.Insertions, d.Deletions)
	}
	return fmt.Sprintf("%d files changed, +%d -%d", d.Files, d.Insertions, d.Deletions)
}

// Suspicion puts a task behind all tasks with less suspicion in the queue. Otherwise two tasks that
// always break the provider would take its probes in turn, and starve the rest.
func (t Task) Suspicion() int {
	if !t.Suspect {
		return 0
	}
	return max(t.Outages-1, 0)
}
