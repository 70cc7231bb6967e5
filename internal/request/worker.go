package request

import (
	"cmp"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	// maxSet is how many tasks can be submitted together.
	maxSet = 100
	// progressWidth is how much is kept of a heartbeat's progress.
	progressWidth = 300
)

// ErrNoToken refuses a worker that has not shown its lease.
var ErrNoToken error = fleet.Invalid.Errorf("no token was given").Try("pass the one from `midwatch claim` with --token")

// Claim asks for the lease of a task.
type Claim struct {
	Owner     string       `json:"owner" doc:"the worker's name"`
	Task      fleet.TaskID `json:"task,omitempty" doc:"by default, the first that was added as external"`
	Lease     *Duration    `json:"lease,omitempty" doc:"how long it lasts after each heartbeat"`
	RequestID string       `json:"-"`
}

// Check refuses an owner's name that could not be shown.
func (c Claim) Check() error { return checkName("the owner", c.Owner) }

// Heartbeat says that a worker or a run is still at work. A run has no token, and may leave out its task.
type Heartbeat struct {
	Task      fleet.TaskID `json:"-"`
	Token     string       `json:"token" doc:"the lease's, from the claim"`
	Progress  *string      `json:"progress,omitempty"` // Set if there has been progress; the words may be empty.
	Lease     *Duration    `json:"lease,omitempty"`
	RequestID string       `json:"-"`
}

// Check refuses progress that could not be stored.
func (h Heartbeat) Check() error {
	if h.Progress == nil {
		return nil
	}
	return CheckWords("the progress", *h.Progress, maxNote)
}

// ProgressLine returns what is kept of the progress.
func (h Heartbeat) ProgressLine() string {
	if h.Progress == nil {
		return ""
	}
	return text.Line(*h.Progress, progressWidth)
}

// Requeue gives a task back. With Force it needs no token, but a Reason.
type Requeue struct {
	Task        fleet.TaskID `json:"-"`
	Token       string       `json:"token,omitempty" doc:"the lease's, from the claim"`
	Reason      string       `json:"reason,omitempty" doc:"what went wrong, for the next worker"`
	Fingerprint string       `json:"fingerprint,omitempty" doc:"a name for the finding; the same one three times is escalated"`
	Force       bool         `json:"force,omitempty" doc:"evict an owner that is gone; not with a worker's token"`
	Owner       string       `json:"owner,omitempty" doc:"with force, only this one"`
	RequestID   string       `json:"-"`
}

// Check refuses what is wrong whoever holds the task.
func (r Requeue) Check() error {
	switch {
	case r.Force && strings.TrimSpace(r.Reason) == "":
		return fleet.Invalid.Errorf("--force needs a --reason").Try("say how you know that its owner is gone")
	case !r.Force && r.Token == "":
		return ErrNoToken
	}
	return cmp.Or(CheckWords("the error", r.Reason, maxResult), checkName("the fingerprint", r.Fingerprint))
}

// Setback returns what the next worker is told: the end of the reason, where a log has its error.
func (r Requeue) Setback() string { return text.Clean(text.Tail(r.Reason, int(maxNote))) }

// Submission is a worker's result for one task, or for several as one set. With neither a branch nor a commit,
// the result is all that the worker has.
type Submission struct {
	Task      fleet.TaskID `json:"-"`
	Token     string       `json:"token" doc:"the lease's, from the claim"`
	Result    string       `json:"result,omitempty"`
	Branch    string       `json:"branch,omitempty" doc:"with the work, in the task's repository"`
	Commit    string       `json:"commit,omitempty"`
	With      []Held       `json:"with,omitempty" doc:"further tasks, that land with it as one set"`
	RequestID string       `json:"-"`
}

// Held is a task with a lease's token. In a set, the tokens may come in any order.
type Held struct {
	Task  fleet.TaskID `json:"task"`
	Token string       `json:"token"`
}

// SetHeld names the tasks, of which there must be at least one, and the tokens. The two may differ in number.
func (s *Submission) SetHeld(tasks []fleet.TaskID, tokens []string) {
	held := make([]Held, max(len(tasks), len(tokens)))
	for i := range held {
		held[i].Task = tasks[min(i, len(tasks)-1)] // A task that is named twice counts once.
		if i < len(tokens) {
			held[i].Token = tokens[i]
		}
	}
	s.Task, s.Token = held[0].Task, held[0].Token
	s.With = held[1:]
}

func (s Submission) held() []Held { return append([]Held{{s.Task, s.Token}}, s.With...) }

// Tasks returns each task of the set once.
func (s Submission) Tasks() []fleet.TaskID {
	var tasks []fleet.TaskID
	for _, h := range s.held() {
		tasks = append(tasks, h.Task)
	}
	return Distinct(tasks)
}

// Tokens returns the tokens that were given.
func (s Submission) Tokens() (tokens []string) {
	for _, h := range s.held() {
		if h.Token != "" {
			tokens = append(tokens, h.Token)
		}
	}
	return tokens
}

// Check refuses what is wrong whoever holds the tasks.
func (s Submission) Check() error {
	switch {
	case len(s.Tokens()) == 0:
		return ErrNoToken
	case len(s.Tasks()) > maxSet:
		return fleet.Invalid.Errorf("a set can have at most %d tasks", maxSet)
	}
	return cmp.Or(CheckWords("the result", s.Result, maxResult), CheckText("the branch or commit", s.Branch, s.Commit))
}
