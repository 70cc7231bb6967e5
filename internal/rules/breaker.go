package rules

import (
	"fmt"
	"strings"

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

// strikeBreaker counts a strike, and opens the breaker if it was the task's last. With no service there are no other
// tasks to hold back, and the task's gate says all.
func strikeBreaker(d *draft, b fleet.Breaker, t fleet.Task, reason string, last bool) {
	if t.Spec.Service == "" {
		return
	}
	b = d.latestBreaker(b)
	b.Strikes++
	if !b.Open() {
		b.LastError = reason
		b.Task = t.ID
	}
	if last && !b.Open() {
		b.OpenedAt = d.Now
		d.log(breakerEvent(b, "closed", "open", reason))
		tellOfBreaker(d, b)
	}
	d.putBreaker(b)
}

// tellOfBreaker raises a breaker's alert, and adds that to the message of the gate that its task has just been blocked at.
func tellOfBreaker(d *draft, b fleet.Breaker) {
	const format = "The breaker holds back the other tasks of service %s for agent %s, since task %d is blocked. " +
		"`midwatch breaker reset %[1]s` lets them go on."
	alert := fleet.Alert{
		Key: breakerAlertKey(b), Type: BreakerAlert, Priority: fleet.P1, Task: b.Task, Quiet: true,
		Message: fmt.Sprintf(format, b.Service, b.Agent, b.Task),
	}
	d.change.Raise = append(d.change.Raise, alert)
	for i := range d.change.Messages {
		if m := &d.change.Messages[i]; m.Task == b.Task && m.Gate != 0 {
			m.Key, m.Type, m.Text = alert.Key, alert.Type, m.Text+"\n"+alert.Message
		}
	}
}

func breakerEvent(b fleet.Breaker, from, to, reason string) fleet.Event {
	return fleet.Event{Kind: fleet.EventBreaker, Task: b.Task, From: from, To: to, Reason: fmt.Sprintf("%s: %s", b.BreakerKey, reason)}
}

// BreakerAlert is the type of an open breaker's alert.
const BreakerAlert = "breaker_open"

// Echoes reports whether an alert says no more than its task's gate does. A store may still have breakers for tasks
// with no service, which hold nothing back.
func Echoes(a fleet.Alert) bool {
	if a.Type == BreakerAlert {
		return strings.HasPrefix(a.Key, "breaker:"+fleet.OwnService)
	}
	return a.Quiet
}

func breakerAlertKey(b fleet.Breaker) string { return "breaker:" + b.String() }
