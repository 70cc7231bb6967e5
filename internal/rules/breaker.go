package rules

import (
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// ResetBreakers lets the tasks that some breakers hold go on.
func ResetBreakers(m Moment, breakers ...fleet.Breaker) (fleet.Change, error) {
	if err := MayGovern(m.Actor, "reset a breaker"); err != nil {
		return fleet.Change{}, err
	}
	d := m.draft()
	for _, b := range breakers {
		resetBreaker(d, b, "reset by "+m.Actor.String())
	}
	return d.done()
}

func resetBreaker(d *draft, b fleet.Breaker, reason string) {
	b = d.latestBreaker(b)
	if b.Open() {
		d.log(breakerEvent(b, "open", "closed", reason))
		d.change.Clear = append(d.change.Clear, breakerAlertKey(b))
	}
	if b.Open() || b.Strikes > 0 {
		d.putBreaker(fleet.Breaker{BreakerKey: b.BreakerKey, Rev: b.Rev})
	}
}

// strikeBreaker counts a strike, and opens the breaker if it was the task's last.
func strikeBreaker(d *draft, b fleet.Breaker, t fleet.Task, reason string, last bool) {
	b = d.latestBreaker(b)
	b.Strikes++
	if !b.Open() {
		b.LastError = reason
		b.Task = t.ID
	}
	if last && !b.Open() {
		b.OpenedAt = d.Now
		d.log(breakerEvent(b, "closed", "open", reason))
		remedy := fmt.Sprintf("`midwatch retry %d` tries it again", t.ID)
		if t.Spec.Service != "" {
			remedy += fmt.Sprintf("; `midwatch breaker reset %s` releases the service's other tasks", b.Service)
		}
		d.change.Raise = append(d.change.Raise, fleet.Alert{
			Key: breakerAlertKey(b), Type: BreakerAlert, Priority: fleet.P1, Task: t.ID,
			Message: fmt.Sprintf("The breaker for service %s and agent %s is open after %s on task %d. Last error: %s. %s.",
				b.Service, b.Agent, text.Count(t.Strikes, "strike"), t.ID, reason, remedy),
		})
	}
	d.putBreaker(b)
}

func breakerEvent(b fleet.Breaker, from, to, reason string) fleet.Event {
	return fleet.Event{Kind: fleet.EventBreaker, Task: b.Task, From: from, To: to, Reason: fmt.Sprintf("%s: %s", b.BreakerKey, reason)}
}

// BreakerAlert is the type of an open breaker's alert.
const BreakerAlert = "breaker_open"

// GuardsOneTask reports whether an alert is about the breaker of a task with no service. Such a
// breaker holds no other task.
func GuardsOneTask(a fleet.Alert) bool { return strings.HasPrefix(a.Key, "breaker:"+fleet.OwnService) }

func breakerAlertKey(b fleet.Breaker) string { return "breaker:" + b.String() }
