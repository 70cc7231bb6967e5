package fleet

import "time"

// Outcome is how a run ended.
type Outcome string

// The outcomes of a run.
const (
	Success Outcome = "success"

	Failed      Outcome = "failed"
	CheckFailed Outcome = "check_failed"
	Conflicted  Outcome = "conflict"
	Rejected    Outcome = "rejected"
	Hung        Outcome = "hung"
	Looping     Outcome = "looping"
	Timeout     Outcome = "timeout"
	OutOfMemory Outcome = "out_of_memory"
	OutputLimit Outcome = "output_limit"

	RateLimited Outcome = "rate_limited"
	Unavailable Outcome = "unavailable"
	Auth        Outcome = "auth"
	Lost        Outcome = "lost"

	SetupFailed Outcome = "setup_failed"
	OverBudget  Outcome = "over_budget"
	Blocked     Outcome = "blocked"
	Cancelled   Outcome = "cancelled"
	Interrupted Outcome = "interrupted" // by a reply, a gate or a takeover
)

// Refused reports whether the provider turned the run away, which is no fault of its task's.
func (o Outcome) Refused() bool { return o == RateLimited || o == Unavailable || o == Auth }

// Verdict is an outcome with its grounds.
type Verdict struct {
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason"`           // one line
	Detail  string  `json:"detail,omitempty"` // the evidence, such as a check's output
	Remedy  string  `json:"remedy,omitempty"` // what a person could do
	Result  string  `json:"result,omitempty"` // the agent's last message

	Flaw     Flaw      `json:"flaw,omitempty"`
	Cause    Cause     `json:"cause,omitempty"`
	ResetsAt time.Time `json:"resets_at,omitzero"` // when a provider's limit ends
}

// Flaw says why a conversation must not be resumed.
type Flaw string

// The flaws of a conversation.
const (
	Spoiled   Flaw = "spoiled"   // it overflowed, loops, or yields nothing
	Forgotten Flaw = "forgotten" // the CLI does not know its id
)
