package fleet

import (
	"slices"
	"strings"
	"time"
)

// Host is a state folder that takes part in the fleet, and the machine that it is on.
type Host struct {
	Name string   `json:"name"`
	Rev  Revision `json:"-"`
	// Folder is random, and tells its state folder from another that wants the name.
	Folder   string `json:"folder"`
	Draining bool   `json:"draining,omitempty"` // by a person's order
	// Forgotten keeps it out of lists. Its name stays taken, since tasks and runs may still name it.
	Forgotten bool `json:"forgotten,omitempty"`

	Presence

	// Term grows whenever its lease has run out. A run of an earlier term has
	// been stopped by its keeper, and any host may end it.
	Term int64 `json:"-"`
	// These are by the database's clock, and zero while it has no lease.
	SeenAt, DueAt, ExpiresAt time.Time `json:"-"`
}

// Presence is what a host's daemon says of it.
type Presence struct {
	Serving  bool     `json:"serving,omitempty"`
	Labels   []string `json:"labels,omitempty"`
	Agents   []string `json:"agents,omitempty"`   // that are installed
	Programs []string `json:"programs,omitempty"` // theirs, and those that waiting tasks need
	Channels []string `json:"channels,omitempty"` // that it can notify through
	Hold     string   `json:"hold,omitempty"`     // why it admits nothing
	Trouble  string   `json:"trouble,omitempty"`
}

// Present reports whether the host's daemon is at work, and in touch with the store.
func (h Host) Present(now time.Time) bool { return h.Serving && now.Before(h.DueAt) }

// Offers lists the needs of tasks that the host meets.
func (h Host) Offers() []string {
	offers := append([]string{h.Name}, h.Labels...)
	for _, label := range h.Labels {
		offers = append(offers, h.Name+"/"+label)
	}
	for _, program := range h.Programs {
		offers = append(offers, ProgramOffer+program)
	}
	return slices.Compact(slices.Sorted(slices.Values(offers)))
}

// ProgramOffer begins the offer of a program. No label has a colon.
const ProgramOffer = "program:"

// Fits reports whether a task may run on the host. The store's queue asks the same.
func (h Host) Fits(t Task) bool {
	label, program := t.Label(), t.Program()
	return (label == "" || slices.Contains(h.Offers(), label)) &&
		(program == "" || t.Origin() == h.Name || slices.Contains(h.Programs, program))
}

// Label is the name or label that a host must have to run the task, if any, or both as
// NAME/LABEL. Work that is not on a remote keeps the task where that work is.
func (t Task) Label() string {
	switch place := t.Spec.Place; {
	case t.Work.Unpushed, place.InPlace && t.Work.Host != "":
		return t.Work.Host
	case place.Host == "" || place.Travels() || place.InPlace && t.Spec.On != "":
		return t.Spec.On
	case t.Spec.On != "" && t.Spec.On != place.Host:
		return place.Host + "/" + t.Spec.On
	default:
		return place.Host
	}
}

// Origin is the host on which the task's agents were found when it was added, if
// they were. That shell's PATH goes with the task, and may differ from the daemon's.
func (t Task) Origin() string {
	if t.Spec.AgentElsewhere {
		return ""
	}
	return t.Spec.Place.Host
}

// Program is what must be installed for the task's next run, on any host but its
// Origin. A bare command may come with the repository or its setup, and needs nothing.
func (t Task) Program() string {
	agent := t.NextAgent()
	if t.Spec.Place.Host == "" || agent.Name == Plain || len(agent.Command) == 0 || agent.Command[0] == Self {
		return ""
	}
	if program := agent.Command[0]; strings.HasPrefix(program, "/") || !strings.Contains(program, "/") {
		return program
	}
	return ""
}

// Holder is the host that has the task's conversation or its worktree, if one does.
func (t Task) Holder() string {
	if t.Offered() || t.Conversation.ID == "" && t.Work.Tree == TreeAbsent {
		return ""
	}
	return t.Work.Host
}

// Tenure is the times of a host's lease, which all follow from how long an outage it must survive.
type Tenure time.Duration

// Interval is the time between renewals.
func (t Tenure) Interval() time.Duration { return min(time.Duration(t)/12, 5*time.Second) }

// Due is how long after a renewal the host counts as present.
func (t Tenure) Due() time.Duration { return 6 * t.Interval() }

// Hold is how long after it has asked for a renewal its runs may go on. An outage
// may begin just before one renewal, and end just after another has failed.
func (t Tenure) Hold() time.Duration { return time.Duration(t) * 4 / 3 }

// Grace is the most that its runs then get, before they are killed.
func (t Tenure) Grace() time.Duration { return time.Duration(t) / 6 }

// Expiry is how long after a renewal others may take its tasks. What lies beyond
// Hold and Grace allows for a slow kill, and for clocks that do not run alike.
func (t Tenure) Expiry() time.Duration { return time.Duration(t) * 5 / 3 }
