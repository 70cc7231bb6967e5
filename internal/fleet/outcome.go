package fleet

import (
	"maps"
	"slices"
)

// Outcome is how a run ended. All that follows from an outcome is in one table, outcomes.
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

// Traits is one row of the table of outcomes.
type Traits struct {
	Blame Blame
	Then  Consequence
	Told  Telling
	// Forced means that midwatch ended the run against its will, or had to clear up after it.
	Forced bool
	// Orderly means that the run ended as someone intended, so its worktree holds no clue to a fault.
	Orderly bool
}

// Blame says whose doing an outcome is.
type Blame int

// Who can be to blame.
const (
	BlameNobody   Blame = iota
	BlameTask           // its agent, its work or its own commands
	BlameProvider       // of the model
	BlameOutside        // a person or the host cut the run short
)

// Consequence is what an outcome does to the run's task, unless the task's own history says otherwise.
type Consequence int

// The consequences. The zero value asks a person, so an outcome that the table lacks costs no strike.
const (
	ThenGate       Consequence = iota // the task is blocked
	ThenBudgetGate                    // likewise, with the option to extend its budget
	ThenPass                          // its work is done, or goes on to land
	ThenStrike                        // it runs again, while it has attempts left
	ThenPause                         // its account is paused, and it runs again afterwards
	ThenRerun                         // it runs again at once, with no strike
)

// Telling is how the task's next agent is told of an outcome.
type Telling int

// The ways to tell it.
const (
	ToldFailed Telling = iota
	ToldToFix
	ToldToChangeCourse
	ToldStopped
	ToldInterrupted
)

var outcomes = map[Outcome]Traits{
	Success: {Blame: BlameNobody, Then: ThenPass, Orderly: true},

	Failed:      {Blame: BlameTask, Then: ThenStrike, Told: ToldFailed},
	CheckFailed: {Blame: BlameTask, Then: ThenStrike, Told: ToldToFix},
	Conflicted:  {Blame: BlameTask, Then: ThenStrike, Told: ToldFailed},
	Rejected:    {Blame: BlameTask, Then: ThenStrike, Told: ToldFailed},
	Hung:        {Blame: BlameTask, Then: ThenStrike, Told: ToldStopped, Forced: true},
	Looping:     {Blame: BlameTask, Then: ThenStrike, Told: ToldToChangeCourse, Forced: true},
	Timeout:     {Blame: BlameTask, Then: ThenStrike, Told: ToldFailed, Forced: true},
	OutOfMemory: {Blame: BlameTask, Then: ThenStrike, Told: ToldFailed, Forced: true},
	OutputLimit: {Blame: BlameTask, Then: ThenStrike, Told: ToldFailed, Forced: true},

	RateLimited: {Blame: BlameProvider, Then: ThenPause, Told: ToldInterrupted},
	Unavailable: {Blame: BlameProvider, Then: ThenPause, Told: ToldInterrupted},
	Auth:        {Blame: BlameProvider, Then: ThenPause, Told: ToldInterrupted},
	Lost:        {Blame: BlameOutside, Then: ThenRerun, Told: ToldInterrupted, Forced: true},

	SetupFailed: {Blame: BlameTask, Then: ThenGate, Told: ToldFailed},
	OverBudget:  {Blame: BlameNobody, Then: ThenBudgetGate, Told: ToldStopped, Forced: true},
	Blocked:     {Blame: BlameNobody, Then: ThenGate, Told: ToldStopped, Orderly: true},
	Cancelled:   {Blame: BlameOutside, Then: ThenGate, Told: ToldInterrupted, Orderly: true},
	Interrupted: {Blame: BlameOutside, Then: ThenGate, Told: ToldInterrupted, Orderly: true},
}

// Outcomes lists every outcome, in alphabetical order.
func Outcomes() []Outcome { return slices.Sorted(maps.Keys(outcomes)) }

// Traits returns the outcome's row of the table. That of a live run, which has no outcome yet, is zero.
func (o Outcome) Traits() Traits { return outcomes[o] }

// Refused reports whether the provider turned the run away.
func (o Outcome) Refused() bool { return o.Traits().Blame == BlameProvider }

// AtFault tells a run that has failed from one that was only cut short.
func (o Outcome) AtFault() bool { return o.Traits().Blame == BlameTask }

// Retried reports whether the run went wrong in a way that midwatch answers with another run.
func (o Outcome) Retried() bool {
	then := o.Traits().Then
	return then == ThenStrike || then == ThenRerun
}
