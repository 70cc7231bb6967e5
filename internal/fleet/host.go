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
	// Folder is a random id of the host's state folder. It tells apart two folders that want the same name.
	Folder   string `json:"folder"`
	Draining bool   `json:"draining,omitempty"` // by a person's order
	// Forgotten keeps the host out of lists. Its name stays taken, since tasks and runs may still name it.
	Forgotten bool `json:"forgotten,omitempty"`

	Presence

	// Term rises whenever the host's lease runs out. A run that began in an earlier term has been
	// stopped by its keeper, so any host may end that run.
	Term int64 `json:"-"`
	// These are by the database's clock, and zero while the host has no lease.
	SeenAt, DueAt, ExpiresAt time.Time `json:"-"`
}

// Presence is what a daemon says of its own host.
type Presence struct {
	Serving  bool     `json:"serving,omitempty"`
	Labels   []string `json:"labels,omitempty"`
	Agents   []string `json:"agents,omitempty"`   // that are installed
	Programs []string `json:"programs,omitempty"` // the agents' programs, and any that waiting tasks need
	Channels []string `json:"channels,omitempty"` // the notification channels that work here
	Hold     string   `json:"hold,omitempty"`     // why the host admits no task
	Trouble  string   `json:"trouble,omitempty"`

	Hours   string    `json:"hours,omitempty"`
	OpensAt time.Time `json:"opens_at,omitzero"` // zero within its hours
}

// Present reports whether the host's daemon is at work, and in touch with the store.
func (h Host) Present(now time.Time) bool { return h.Serving && now.Before(h.DueAt) }

// Offers lists all that a task may ask of the host: its name, its labels and its programs.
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

// ProgramOffer prefixes a program among a host's Offers. No label has a colon, so the two cannot collide.
const ProgramOffer = "program:"

// Fits reports whether a task may run on the host. The store's queue query must agree with it.
func (h Host) Fits(t Task) bool {
	label := t.Label()
	program := t.Program()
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

// Origin is the host on which the task's agents were found when the task was added, if they were.
// The PATH of the shell that added the task goes with it, and may differ from the daemon's.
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

// Tenure is how long an outage of the store a host's lease must survive. All the lease's times follow from it.
type Tenure time.Duration

// Interval is the time between renewals.
func (t Tenure) Interval() time.Duration { return min(time.Duration(t)/12, 5*time.Second) }

// Due is how long after a renewal the host counts as present.
func (t Tenure) Due() time.Duration { return 6 * t.Interval() }

// Hold is how long a host's runs may go on after the host has asked for a renewal. It exceeds the
// tenure, since an outage may begin just before one renewal and end just after another has failed.
func (t Tenure) Hold() time.Duration { return time.Duration(t) * 4 / 3 }

// Grace is the most time that runs get between the end of Hold and being killed.
func (t Tenure) Grace() time.Duration { return time.Duration(t) / 6 }

// Expiry is how long after a renewal other hosts may take the host's tasks. What lies beyond
// Hold and Grace allows for a slow kill, and for clocks that run at different rates.
func (t Tenure) Expiry() time.Duration { return time.Duration(t) * 5 / 3 }
