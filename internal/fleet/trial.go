package fleet

import "time"

// Trial is a second round of a run's setup and checks, on some commit in a scratch workspace.
type Trial struct {
	Kind   TrialKind `json:"kind"`
	Commit string    `json:"commit"`
	Why    string    `json:"why"` // it is held
	// Files and Digest, of TrialBaseTests, are those of the concern that its failure raises.
	Files  []string `json:"files,omitempty"`
	Digest string   `json:"digest,omitempty"`
	// Check, of TrialBase, is the number of the check that is asked about, from 1.
	Check int `json:"check,omitempty"`

	Stage   TrialStage `json:"stage,omitempty"`
	Verdict Verdict    `json:"verdict,omitzero"`
}

// TrialKind says what a trial asks. It also begins the names of its steps.
type TrialKind string

// The kinds of trial.
const (
	TrialFresh     TrialKind = "fresh"      // does the commit pass by itself?
	TrialBaseTests TrialKind = "base-tests" // does it pass with the tests as they were?
	TrialBase      TrialKind = "base"       // does the base fail too?
)

// TrialStage says how far a trial has come.
type TrialStage string

// The stages of a trial, in order.
const (
	TrialPlanned   TrialStage = ""
	TrialChecking  TrialStage = "checking"
	TrialWindingUp TrialStage = "winding_up"
	TrialEnded     TrialStage = "ended"
)

// Trial returns the trial that is under way, or nil.
func (r *Run) Trial() *Trial {
	for i := range r.Trials {
		if r.Stage == StageTrying && r.Trials[i].Stage != TrialEnded {
			return &r.Trials[i]
		}
	}
	return nil
}

// BaseResult is how one check has ended on the commit that a task began from.
type BaseResult struct {
	Key    string    `json:"key"` // stands for the commit, the check, and all that comes before it
	At     time.Time `json:"at"`
	Failed bool      `json:"failed,omitempty"`
	// Fingerprint tells one failure from another.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Base is what a task knows of its base's health.
type Base struct {
	Result BaseResult `json:"result,omitzero"`
	// Alike says that the task's last failed check failed just as the base does.
	Alike bool `json:"alike,omitempty"`
	// Excused says that a person has let the task go on although its base fails.
	Excused bool `json:"excused,omitempty"`
	// Since is when a person last acted on the task. They may have mended the cause, so older results do not count.
	Since time.Time `json:"since,omitzero"`
}

// Peers is the unfinished tasks of one repository, with the open gates that hold them for a failing base.
type Peers struct {
	Tasks []Task
	Gates []Gate
}

// KeptFolder is the name of the folder, among the workspaces, that holds the Ignored files of those that are gone.
const KeptFolder = "kept"

// Ignored is the files that an agent has made and that no commit holds, since git ignores them or cannot hold them.
type Ignored struct {
	Count  int      `json:"count"`
	Files  []string `json:"files"`   // the first few
	KeptIn string   `json:"kept_in"` // the folder that has them once the workspace is gone
}

// Sealing is how a workspace compares with its commit, once its run has passed.
type Sealing struct {
	// Unsaved is what the workspace holds that a snapshot cannot, and so why it must stay.
	Unsaved string
	// LeftOut is Unsaved, if that is a part of the work itself.
	LeftOut string
	// Differs is why the commit could fail the checks that the workspace has passed.
	Differs string
	// Abandoned are the commits that the agent has left behind, as by a reset, and whose work only the snapshot's history has.
	Abandoned []string
}
