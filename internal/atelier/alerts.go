package atelier

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/rules"
)

// Alert is an entry of open_alerts.
type Alert struct {
	origin
	ID        string `json:"id"`
	CreatedAt stamp  `json:"created_at"`
	Type      string `json:"type"`
	Item      string `json:"work_item_id"`
	Gate      string `json:"gate_id"`
	Budget    string `json:"budget"`
	Measure   string `json:"measure"` // ours; it tells alerts of one type apart
	Message   string `json:"message"`
	Action    string `json:"action_taken"`
}

// MarshalJSON keeps the fields that others have added.
func (a *Alert) MarshalJSON() ([]byte, error) { return marshal(a, a.origin) }

// UnmarshalJSON remembers them.
func (a *Alert) UnmarshalJSON(data []byte) error { return unmarshal(data, a, &a.origin) }

// The types of alert beside the rules' concerns, and environmentError.
const (
	staleLease       = "stale_lease"
	staleReview      = "stale_review"
	staleCandidate   = "stale_candidate"
	missingTimestamp = "missing_timestamp"
	unknownStatus    = "unknown_status"
)

// What was done about an alert.
const (
	requeued  = "requeued"
	escalated = "escalated"
	nothing   = "none"
)

const alertPrefix = "WDA-"

// alertKey is an alert's cause.
type alertKey struct{ kind, item, gate, measure string }

func (a *Alert) key() alertKey {
	if a.Gate != "" {
		return alertKey{kind: a.Type, gate: a.Gate}
	}
	return alertKey{kind: a.Type, item: a.Item, measure: a.Budget + a.Measure}
}

func alertOf(c rules.Concern) *Alert {
	a := &Alert{Type: c.Type, Item: c.Item, Gate: c.Gate, Measure: c.Measure, Message: c.Message, Action: nothing}
	if c.Type == rules.BudgetExceeded {
		a.Budget, a.Measure = c.Measure, ""
	}
	if c.Escalates() {
		a.Action = escalated
	}
	return a
}

// concerns returns those that only this format has.
func (s *state) concerns() (alerts []*Alert) {
	raise := func(a *Alert, action string) {
		a.Action = action
		alerts = append(alerts, a)
	}
	for _, it := range s.items.Items {
		switch _, known := taskStates[it.Status]; {
		case !known:
			raise(&Alert{Type: unknownStatus, Item: it.ID, Message: fmt.Sprintf("Task %s has the unknown status %.50q.", it.ID, it.Status)}, escalated)
		case it.Status == implementing && it.LeaseEnds.time().IsZero() && lastRenewed(it).IsZero(),
			it.Status == reviewing && s.reviewBegan(it).IsZero():
			raise(undatedItem(it), escalated)
		}
		if n := len(s.brokenRuns(it)); n >= environmentErrors && it.Status != done {
			message := fmt.Sprintf("Task %s has met %d environment errors in a row; mend the environment, not the code.", it.ID, n)
			raise(&Alert{Type: environmentError, Item: it.ID, Message: message}, escalated)
		}
	}
	if set := s.loop.Active; set != nil && s.activeSince(set).IsZero() {
		raise(undatedSet(set), nothing)
	}
	for _, g := range s.gates {
		if g.open && g.CreatedAt.time().IsZero() {
			raise(undatedGate(g), nothing)
		}
	}
	for _, id := range s.loop.OpenGates {
		if s.lacksGate(id) {
			raise(&Alert{Type: rules.MissingGate, Gate: id, Message: fmt.Sprintf("Gate %s is listed as open, but is missing.", id)}, nothing)
		}
	}
	return alerts
}

// lingers reports whether an alert stays open though this tick has not found its cause.
func (s *state) lingers(a *Alert) bool {
	unfinished := s.items.byID[a.Item] != nil && !s.items.is(a.Item, done)
	switch a.Type {
	case staleLease, staleReview, staleCandidate: // until someone takes the item up again
		return s.items.is(a.Item, ready) || s.items.is(a.Item, pending)
	case rules.LongOpenGate, rules.MissingGate, missingTimestamp:
		return a.Gate != "" && s.blindTo(gateFile(a.Gate))
	case rules.RepeatedFailure:
		return unfinished && s.blindTo(attemptsDir)
	case environmentError:
		return unfinished && s.blindTo(validationDir)
	case rules.BudgetExceeded, unknownStatus:
		return false
	}
	return true // What we never raise is not ours to close.
}

// reconcile makes the open alerts agree with the causes that hold. One about a
// recovery is news each time, and takes the place of the last.
func (s *state) reconcile(recoveries, concerns []*Alert) (opened, standing, closed []*Alert) {
	holds, open, recovered := map[alertKey]bool{}, map[alertKey]bool{}, map[string]bool{}
	for _, a := range concerns {
		holds[a.key()] = true
	}
	for _, a := range recoveries {
		recovered[a.Item] = true
	}
	last := s.jobs.LastAlert
	for _, a := range s.jobs.Alerts {
		if n, err := strconv.ParseInt(strings.TrimPrefix(a.ID, alertPrefix), 10, 32); err == nil {
			last = max(last, int(n))
		}
		outdated := recovered[a.Item] && slices.Contains([]string{staleLease, staleReview, staleCandidate}, a.Type)
		if holds[a.key()] || s.lingers(a) && !outdated {
			standing, open[a.key()] = append(standing, a), true
		} else {
			closed = append(closed, a)
		}
	}
	for _, a := range slices.Concat(recoveries, concerns) {
		if !open[a.key()] {
			last++
			a.ID, a.CreatedAt = fmt.Sprintf("%s%03d", alertPrefix, last), stampOf(s.now)
			opened, open[a.key()] = append(opened, a), true
		}
	}
	if len(opened)+len(closed) > 0 {
		s.jobs.Alerts, s.jobs.LastAlert = append(append([]*Alert{}, standing...), opened...), last
	}
	return opened, standing, closed
}
