package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Joining is a state folder that wants to be a host.
type Joining struct {
	Folder, Name string
	// Insists means that no other name will do. The folder then takes Name over from a host with no lease and no run.
	Insists bool
}

// Join returns a folder's host, and makes one if it has none. loads counts each host's live runs.
func Join(m Moment, joining Joining, hosts []fleet.Host, loads map[string]int) (fleet.Host, fleet.Change, error) {
	d := m.draft()
	if i := slices.IndexFunc(hosts, func(h fleet.Host) bool { return h.Folder == joining.Folder }); i >= 0 {
		return hosts[i], d.change, nil
	}
	host := fleet.Host{Name: joining.Name}
	for n := 2; ; n++ {
		i := slices.IndexFunc(hosts, func(h fleet.Host) bool { return h.Name == host.Name })
		if i < 0 {
			break
		}
		if joining.Insists {
			other := hosts[i]
			if other.ExpiresAt.After(m.Now) || loads[other.Name] > 0 {
				return host, d.change, fleet.Conflict.Errorf("another state folder is the host %s", joining.Name).
					Try("choose another host.name, or wait until that one's lease has run out")
			}
			host.Rev = other.Rev
			host.Term = other.Term
			break
		}
		host.Name = fmt.Sprintf("%.58s-%d", joining.Name, n)
	}
	host.Folder = joining.Folder
	d.change.Hosts = []fleet.Host{host}
	return host, d.change, nil
}

// Announce records what a daemon says of its host, if anything has changed.
func Announce(m Moment, h fleet.Host, p fleet.Presence) fleet.Change {
	d := m.draft()
	was := h.Presence
	same := was.Serving == p.Serving && was.Hold == p.Hold && was.Trouble == p.Trouble &&
		was.Hours == p.Hours && was.OpensAt.Equal(p.OpensAt) &&
		slices.Equal(was.Labels, p.Labels) && slices.Equal(was.Agents, p.Agents) &&
		slices.Equal(was.Programs, p.Programs) && slices.Equal(was.Channels, p.Channels)
	if !same {
		h.Presence = p
		h.Forgotten = false
		d.change.Hosts = []fleet.Host{h}
	}
	return d.change
}

// DrainHost keeps a host from taking tasks, or lets it take them again. Its live runs go on.
func DrainHost(m Moment, h fleet.Host, draining bool) (fleet.Change, error) {
	d := m.draft()
	d.refuse(MayGovern(m.Actor, "drain or resume a host"))
	if h.Draining == draining {
		return d.done()
	}
	h.Draining = draining
	d.change.Hosts = []fleet.Host{h}
	if draining {
		d.log(fleet.Event{Kind: fleet.EventHost, To: "draining", Reason: h.Name + ": it takes no more tasks"})
	} else {
		d.log(fleet.Event{Kind: fleet.EventHost, To: "resumed", Reason: h.Name + ": it takes tasks again"})
	}
	return d.done()
}

// ForgetHost gives up a host that has left.
func ForgetHost(m Moment, h fleet.Host, live int) (fleet.Change, error) {
	d := m.draft()
	d.refuse(MayGovern(m.Actor, "forget a host"))
	if h.Present(m.Now) || live > 0 {
		d.refuse(fleet.Conflict.Errorf("the host %s is serving, or has live runs", h.Name).
			Try("drain it, and then `midwatch stop` there; a lost host's runs end with its lease"))
	}
	h.Forgotten = true
	h.Draining = false
	h.Presence = fleet.Presence{}
	d.change.Hosts = []fleet.Host{h}
	d.change.Clear = []string{hostLost + ":" + h.Name}
	d.log(fleet.Event{Kind: fleet.EventHost, To: "forgotten", Reason: h.Name + ": it is no longer listed"})
	return d.done()
}

const hostLost = "host_lost"

// HostPresentFinding closes the alert for a lost host, once the host is in touch with the store again.
func HostPresentFinding() Finding { return Finding{Type: hostLost} }

// Expire ends the term of a host whose lease has run out. A host that was stopped with no live run raises no alert.
func Expire(m Moment, h fleet.Host, live int) fleet.Change {
	d := m.draft()
	d.change.Expire = []string{h.Name}
	if !h.Serving && live == 0 {
		return d.change
	}
	d.log(fleet.Event{Kind: fleet.EventHost, To: "lost", Reason: h.Name + ": its lease has run out"})
	d.change.Raise = []fleet.Alert{{
		Key: hostLost + ":" + h.Name, Type: hostLost, Priority: fleet.P2,
		Message: fmt.Sprintf("The host %s is lost, and its tasks go to others where they can. "+
			"`midwatch serve` there brings it back, and `midwatch hosts forget %s` gives it up.", h.Name, h.Name),
	}}
	return d.change
}

// Abandon ends a run whose host's term has ended. The run's keeper has stopped its processes by then.
func Abandon(m Moment, dossier fleet.Dossier, id fleet.RunID) (fleet.Change, error) {
	if dossier.Run == nil || dossier.Run.ID != id {
		return fleet.Change{}, nil
	}
	run := *dossier.Run
	v := fleet.Verdict{Outcome: fleet.Lost, Reason: fmt.Sprintf("the lease of its host %s ran out", run.Host)}
	j := NewJournal(m, dossier.Task, run)
	for _, step := range run.LiveSteps() {
		j.endStep(step.Name, fleet.Exit{Stop: &fleet.Stop{Outcome: v.Outcome, Reason: v.Reason}})
	}
	j.run.Abandoned = true
	if j.task.Work.Lost == 0 && j.task.Spec.Place.Travels() && !id.Lands() {
		j.task.Work.Lost = run.Epoch
	}
	return j.Finish(dossier, v)
}

// Leftovers is what became of the files in an abandoned run's worktree. It is zero if there were none.
type Leftovers struct {
	SavedAs string
	Failure error
}

// Cleared records that a host has cleared up after an abandoned run.
func Cleared(m Moment, run fleet.Run, left Leftovers) fleet.Change {
	what := "the run's processes are gone"
	switch {
	case left.Failure != nil:
		what = "what the run left could not be saved, and stays in its workspace there: " + left.Failure.Error()
	case left.SavedAs != "":
		what += ", and what they left is saved as " + left.SavedAs
	}
	d := m.draft()
	run.Abandoned = false
	d.putRun(run)
	reason := fmt.Sprintf("the host %s is back: %s", run.Host, what)
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: run.ID.Task, Run: run.ID.Number, Reason: reason})
	return d.change
}

// ClockSet warns if the time at which a host seems to have started has jumped.
func ClockSet(m Moment, host string, was, now time.Time) fleet.Change {
	const adjustment = 30 * time.Second // Less may be a time service at work.
	d := m.draft()
	jump := now.Sub(was)
	if was.IsZero() || jump.Abs() < adjustment {
		return d.change
	}
	direction := "forward"
	if jump < 0 {
		direction = "back"
	}
	const format = "the clock of %s was set %s by %s; no run's limits go by it, but a delay or a pause may end early"
	d.log(fleet.Event{Kind: fleet.EventWarning, Reason: fmt.Sprintf(format, host, direction, units.About(jump.Abs()))})
	return d.change
}
