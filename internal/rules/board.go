package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Board is what a tick has observed, in terms that fit another tool's files as well as our store.
type Board struct {
	Now    time.Time
	Limits fleet.Thresholds
	Items  []Item
	Sets   []Set // only the active sets
	Gates  []OpenGate
}

// Item is a task on the board.
type Item struct {
	ID    string
	State fleet.TaskState
	// Spared means that a tick must not recover the item: something is known to be at work on it, or
	// it waits for what no retry would hasten, such as a dirty checkout.
	Spared bool
	// LeaseEnds, of a running item, and ReviewBegan, of one in review, are zero if unknown.
	LeaseEnds, ReviewBegan time.Time
	MissingGate            string // the gate that the item waits for, if no such gate is open

	Fingerprints                      []string // of its attempts' findings
	Age                               time.Duration
	Handoffs, Interventions, Attempts int
}

// Set is candidates that hold a slot together.
type Set struct {
	ID       string
	Items    []string
	ActiveAt time.Time // zero if unknown
}

// OpenGate is a gate on the board.
type OpenGate struct {
	ID       string
	Name     string // that people see, if it is not ID
	Item     string // the item that the gate holds, if it holds just one
	OpenedAt time.Time
}

// Assessment is what a tick makes of a board.
type Assessment struct {
	Recoveries []Recovery
	Demoted    []string // the sets that have lost their slots
	// Concerns lists all that is still wrong after the recoveries. An alert is opened for each
	// concern that has none, and any other alert of these types is closed.
	Concerns []Concern
	Healthy  []string // the unfinished items with neither a recovery nor a concern
}

// Recovery sends an item back to ready, and counts an intervention.
type Recovery struct {
	Item   string
	Cause  Staleness
	Reason string
}

// Staleness says what has run out.
type Staleness string

// What can run out.
const (
	StaleLease     Staleness = "lease expired"
	StaleReview    Staleness = "review timeout"
	StaleCandidate Staleness = "candidate timeout"
)

// Concern is something for a person to know. Its type, item, gate and measure identify it.
type Concern struct {
	Type       string
	Item, Gate string
	Measure    string // of a budget or an escalation
	Message    string
}

// The types of concern.
const (
	LongOpenGate    = "long_open_gate"
	MissingGate     = "missing_gate"
	RepeatedFailure = "repeated_failure"
	BudgetExceeded  = "budget_exceeded"
)

// Escalates reports whether the item will not come right without a person.
func (c Concern) Escalates() bool { return c.Type == RepeatedFailure || c.Type == MissingGate }

// Assess judges the board. What is unknown is left alone.
func (b Board) Assess() Assessment {
	var found Assessment
	recovered := b.findStale(&found)
	for _, gate := range b.Gates {
		if b.outlasts(gate.OpenedAt, b.Limits.Gate) {
			message := fmt.Sprintf("Gate %s has been open for over %s.", cmp.Or(gate.Name, gate.ID), units.Duration(b.Limits.Gate))
			found.Concerns = append(found.Concerns, Concern{Type: LongOpenGate, Item: gate.Item, Gate: gate.ID, Message: message})
		}
	}
	for _, item := range b.Items {
		if item.State.Finished() {
			continue
		}
		if recovered[item.ID] {
			item.Interventions++
		}
		concerns := slices.Concat(b.escalations(item), b.overruns(item))
		found.Concerns = append(found.Concerns, concerns...)
		if len(concerns) == 0 && !recovered[item.ID] {
			found.Healthy = append(found.Healthy, item.ID)
		}
	}
	return found
}

func (b Board) outlasts(since time.Time, limit time.Duration) bool {
	return limit > 0 && !since.IsZero() && b.Now.Sub(since) > limit
}

// findStale adds to an assessment the items and sets whose time has run out, and returns the ids of those items.
func (b Board) findStale(found *Assessment) map[string]bool {
	recovered := map[string]bool{}
	items := map[string]Item{}
	requeue := func(item Item, cause Staleness, detail string) {
		recovered[item.ID] = true
		found.Recoveries = append(found.Recoveries, Recovery{item.ID, cause, fmt.Sprintf("%s: %s", cause, detail)})
	}
	for _, item := range b.Items {
		items[item.ID] = item
		switch {
		case item.Spared:
		case item.State == fleet.TaskRunning && !item.LeaseEnds.IsZero() && !b.Now.Before(item.LeaseEnds):
			requeue(item, StaleLease, "it ended at "+item.LeaseEnds.UTC().Format(time.RFC3339))
		case item.State == fleet.TaskReviewing && b.outlasts(item.ReviewBegan, b.Limits.Review):
			requeue(item, StaleReview, "it was in review for over "+units.Duration(b.Limits.Review))
		}
	}
	for _, set := range b.Sets {
		// A review has a limit of its own. While a review is within that limit, its set must keep the slot.
		busy := func(id string) bool {
			item := items[id]
			return item.Spared || item.State == fleet.TaskReviewing && !recovered[id] && !item.ReviewBegan.IsZero()
		}
		abandoned := slices.ContainsFunc(set.Items, func(id string) bool {
			return recovered[id] && items[id].State == fleet.TaskReviewing
		})
		if slices.ContainsFunc(set.Items, busy) || !abandoned && !b.outlasts(set.ActiveAt, b.Limits.Candidate) {
			continue
		}
		found.Demoted = append(found.Demoted, set.ID)
		detail := "its candidate was active for over " + units.Duration(b.Limits.Candidate)
		if abandoned {
			detail = "the review of its candidate was given up"
		}
		for _, id := range set.Items {
			if item := items[id]; !recovered[id] && slices.Contains(fleet.LandingStates(), item.State) {
				requeue(item, StaleCandidate, detail)
			}
		}
	}
	return recovered
}

func (b Board) escalations(item Item) (concerns []Concern) {
	raise := func(kind, measure, what string) {
		message := fmt.Sprintf("Task %s %s.", item.ID, what)
		concerns = append(concerns, Concern{Type: kind, Item: item.ID, Measure: measure, Message: message})
	}
	if item.MissingGate != "" {
		raise(MissingGate, "", fmt.Sprintf("waits for %s, which is missing", item.MissingGate))
	}
	if fingerprint, n := commonest(item.Fingerprints); b.Limits.Repeats > 0 && n >= b.Limits.Repeats {
		raise(RepeatedFailure, "fingerprint", fmt.Sprintf("has failed %d times with the same finding: %s", n, text.Line(fingerprint, 200)))
	}
	if b.Limits.Interventions > 0 && item.Interventions >= b.Limits.Interventions {
		raise(RepeatedFailure, "interventions", "has needed "+text.Count(item.Interventions, "intervention"))
	}
	return concerns
}

func commonest(fingerprints []string) (commonest string, most int) {
	counts := map[string]int{}
	for _, f := range fingerprints {
		counts[f]++
		if f != "" && counts[f] > most {
			commonest = f
			most = counts[f]
		}
	}
	return commonest, most
}

func (b Board) overruns(item Item) (concerns []Concern) {
	raise := func(measure, used, budget string) {
		message := fmt.Sprintf("Task %s has taken %s, and its budget is %s.", item.ID, used, budget)
		concerns = append(concerns, Concern{Type: BudgetExceeded, Item: item.ID, Measure: measure, Message: message})
	}
	if b.Limits.MaxAge > 0 && item.Age > b.Limits.MaxAge {
		raise("wall_clock", units.About(item.Age)+" since its first claim", units.Duration(b.Limits.MaxAge))
	}
	for _, budget := range []struct {
		measure, noun string
		used, most    int
	}{
		{"handoffs", "handoff", item.Handoffs, b.Limits.MaxHandoffs},
		{"watchdog_interventions", "intervention", item.Interventions, b.Limits.MaxInterventions},
		{"attempts", "attempt", item.Attempts, b.Limits.MaxAttempts},
	} {
		if budget.most > 0 && budget.used > budget.most {
			raise(budget.measure, text.Count(budget.used, budget.noun), fmt.Sprint(budget.most))
		}
	}
	return concerns
}
