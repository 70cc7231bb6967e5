package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// maxUnanswered is how many of a task's questions may time out in a row. A run that ends in a question is no strike, so an
// agent that only ever asks would otherwise run all night.
const maxUnanswered = 3

func countUnanswered(t *fleet.Task, answered fleet.Gate) {
	t.Unanswered++
	if answered.Timeout == 0 {
		t.Unanswered = 0
	}
}

// TimesOutAt returns when a gate takes its recommendation, or zero if it never does. Only a question can: the options of
// every other kind, and of a patrol's gate, are for a person alone.
func TimesOutAt(gate fleet.Gate, timeout time.Duration) time.Time {
	needsPerson := gate.Kind != fleet.GateQuestion || gate.Finding.Key != "" || gate.Patient
	if timeout <= 0 || !gate.Open() || needsPerson || gate.Recommended == "" {
		return time.Time{}
	}
	return gate.OpenedAt.Add(timeout)
}

// Overdue reports whether a gate's time to take its recommendation has come.
func Overdue(gate fleet.Gate, timeout time.Duration, now time.Time) bool {
	due := TimesOutAt(gate, timeout)
	return !due.IsZero() && !now.Before(due)
}

// TimeoutActor is the name under which the daemon answers a gate that has timed out.
const TimeoutActor = "gate_timeout"

// TimeOut answers an overdue gate with its recommendation, and tells the agent that no person has chosen that.
//
// It waits while a person has one of the tasks open, or is asked about one at another kind of gate: an answer to a
// question can withdraw a review.
func TimeOut(m Moment, gate fleet.Gate, held []fleet.Dossier, timeout time.Duration) (fleet.Change, error) {
	withPerson := func(dossier fleet.Dossier) bool {
		return dossier.Attended || slices.ContainsFunc(dossier.Gates, func(other fleet.Gate) bool {
			return other.Kind != fleet.GateQuestion && slices.Contains(other.Tasks, dossier.Task.ID)
		})
	}
	if !Overdue(gate, timeout, m.Now) || slices.ContainsFunc(held, withPerson) {
		return fleet.Change{}, nil
	}
	m.Actor = fleet.Actor{Kind: fleet.ByDaemon, Name: TimeoutActor}
	gate.Timeout = timeout
	note := fmt.Sprintf("Nobody answered within %s, so the recommendation was taken. No person has approved it.", units.Duration(timeout))
	return answerGate(m, gate, held, gate.Recommended, note)
}
