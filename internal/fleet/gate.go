package fleet

import "time"

// Gate is a question for a person. It holds the tasks that it names: each goes
// on when the last gate that holds it is resolved.
type Gate struct {
	// ID is negative in a change that leaves the numbering of a new gate to the store.
	ID   GateID   `json:"-"`
	Rev  Revision `json:"-"`
	Kind GateKind `json:"kind"`

	Question    string   `json:"question"`
	Why         string   `json:"why,omitempty"`
	Remedy      string   `json:"remedy,omitempty"`
	Options     []string `json:"options"`
	Recommended string   `json:"recommended,omitempty"`
	Patient     bool     `json:"patient,omitempty"` // it never takes its recommendation by itself
	Tasks       []TaskID `json:"tasks"`
	Status      Status   `json:"status,omitzero"` // the report that opened it, if one did
	Finding     Filing   `json:"finding,omitzero"`

	OpenedAt time.Time `json:"opened_at"`
	OpenedBy string    `json:"opened_by"`

	ResolvedAt time.Time `json:"resolved_at,omitzero"`
	ResolvedBy string    `json:"resolved_by,omitempty"`
	Answer     string    `json:"answer,omitempty"`
	Note       string    `json:"note,omitempty"`
	// Timeout, if it is set, is how long nobody had answered when the gate took its recommendation.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Filing ties a gate to the patrol's finding that opened it.
type Filing struct {
	Key      string   `json:"key"`
	Priority Priority `json:"priority"`
	Unblocks string   `json:"unblocks"`
	Folder   string   `json:"folder"`         // holds the vault with the finding's item
	Host     string   `json:"host,omitempty"` // the host whose patrol made the finding, in a shared store
}

// Open reports whether the gate waits for its answer.
func (g Gate) Open() bool { return g.ResolvedAt.IsZero() }

// GateKind says what a gate's options mean.
type GateKind string

// The kinds of gate.
const (
	GateQuestion GateKind = "question" // from an agent or a person, with options of their own
	GateFailure  GateKind = "failure"
	GateStranded GateKind = "stranded" // the task follows a task that was cancelled
	GateBudget   GateKind = "budget"
	GateLanding  GateKind = "landing" // the landing fails for a cause that the task's agent cannot mend
	GatePull     GateKind = "pull_request"
	GateRounds   GateKind = "rounds" // the pull request has more feedback of a kind than its agent may have rounds for
	GateReview   GateKind = "review"
	GateTakeover GateKind = "takeover"
	GateConcern  GateKind = "concern"    // the work does not land until its concerns are accepted
	GateEmpty    GateKind = "no_changes" // the agent has changed nothing, and more was expected
	GateBase     GateKind = "base"       // several tasks fail just as their base does
	GateApproval GateKind = "approval"   // of a pipeline's step, before it starts
)

// The options that midwatch offers. Among the options of a GateQuestion, midwatch acts only on OptionCancel.
const (
	OptionRetry    = "retry"
	OptionCancel   = "cancel"
	OptionContinue = "continue"
	OptionExtend   = "extend"
	OptionKeep     = "keep" // done, on its own branch
	OptionStop     = "stop" // done, with its pull request no longer followed
	OptionApprove  = "approve"
	OptionReject   = "reject"
	OptionDone     = "done"
	OptionAccept   = "accept" // the work as it is: with its checks waived, or with its concerns
	OptionHandBack = "hand-back"
)
