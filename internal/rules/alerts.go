package rules

import "github.com/midwatch/midwatch/internal/fleet"

// Finding is the state of one possible alert: present if it has a message.
type Finding struct {
	Type     string
	Priority fleet.Priority
	Message  string
}

// Alerts opens and closes a host's alerts to match its findings. The change
// is empty when they match already.
func Alerts(m Moment, host string, findings []Finding, open []fleet.Alert) fleet.Change {
	isOpen := make(map[string]bool, len(open))
	for _, alert := range open {
		isOpen[alert.Key] = true
	}
	change := m.draft().change
	for _, f := range findings {
		switch key := f.Type + ":" + host; {
		case f.Message != "" && !isOpen[key]:
			change.Raise = append(change.Raise, fleet.Alert{Key: key, Type: f.Type, Priority: f.Priority, Message: f.Message})
		case f.Message == "" && isOpen[key]:
			change.Clear = append(change.Clear, key)
		}
	}
	return change
}

// Ack acknowledges an alert. Closing it instead would let it open again at once.
func Ack(m Moment, a fleet.Alert) (fleet.Change, error) {
	d := m.draft()
	if d.err = MayGovern(m.Actor, "acknowledge an alert"); !a.Acked {
		d.change.Ack = []int64{a.ID}
		d.log(fleet.Event{Kind: fleet.EventAlert, Task: a.Task, To: "acknowledged", Reason: a.Key + ": acknowledged by " + m.Actor.String()})
	}
	return d.done()
}
