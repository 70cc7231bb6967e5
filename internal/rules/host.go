package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/units"
)

// Joining is a state folder that wants to be a host.
type Joining struct {
	Folder, Name string
	// Insists means that no other name will do. It gets one whose host has no lease and no run.
	Insists bool
}

// Join returns a folder's host, and makes one if it has none. loads counts each host's live runs.
func Join(m Moment, j Joining, hosts []fleet.Host, loads map[string]int) (fleet.Host, fleet.Change, error) {
	d := m.draft()
	if i := slices.IndexFunc(hosts, func(h fleet.Host) bool { return h.Folder == j.Folder }); i >= 0 {
		return hosts[i], d.change, nil
	}
	host := fleet.Host{Name: j.Name}
	for n := 2; ; n++ {
		i := slices.IndexFunc(hosts, func(h fleet.Host) bool { return h.Name == host.Name })
		if i < 0 {
			break
		}
		if other := hosts[i]; j.Insists && (other.ExpiresAt.After(m.Now) || loads[other.Name] > 0) {
			return host, d.change, fleet.Conflict.Errorf("another state folder is the host %s", j.Name).Try("choose another host.name, or wait until that one's lease has run out")
		} else if j.Insists {
			host.Rev, host.Term = other.Rev, other.Term
			break
		}
		host.Name = fmt.Sprintf("%.58s-%d", j.Name, n)
	}
	host.Folder = j.Folder
	d.change.Hosts = []fleet.Host{host}
	return host, d.change, nil
}

// Announce records what a host's daemon says of it, if that is news.
func Announce(m Moment, h fleet.Host, p fleet.Presence) fleet.Change {
	d, was := m.draft(), h.Presence
	same := was.Serving == p.Serving && was.Hold == p.Hold && was.Trouble == p.Trouble && slices.Equal(was.Labels, p.Labels) &&
		slices.Equal(was.Agents, p.Agents) && slices.Equal(was.Programs, p.Programs) && slices.Equal(was.Channels, p.Channels)
	if h.Presence, h.Forgotten = p, false; !same {
		d.change.Hosts = []fleet.Host{h}
	}
	return d.change
}

// DrainHost keeps a host from taking tasks, or lets it again. Its live runs go on.
func DrainHost(m Moment, h fleet.Host, draining bool) (fleet.Change, error) {
	d := m.draft()
	if d.refuse(MayGovern(m.Actor, "drain or resume a host")); h.Draining == draining {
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
	if d.refuse(MayGovern(m.Actor, "forget a host")); h.Present(m.Now) || live > 0 {
		d.refuse(fleet.Conflict.Errorf("the host %s is serving, or has live runs", h.Name).Try("drain it, and then `midwatch stop` there; a lost host's runs end with its lease"))
	}
	h.Forgotten, h.Draining, h.Presence = true, false, fleet.Presence{}
	d.change.Hosts, d.change.Clear = []fleet.Host{h}, []string{hostLost + ":" + h.Name}
	d.log(fleet.Event{Kind: fleet.EventHost, To: "forgotten", Reason: h.Name + ": it is no longer listed"})
	return d.done()
}

const hostLost = "host_lost"

// HostPresentFinding is the finding of a host that is in touch with the store.
func HostPresentFinding() Finding { return Finding{Type: hostLost} }

// Expire ends the term of a host whose lease has run out. For one that was stopped that is no news.
func Expire(m Moment, h fleet.Host, live int) fleet.Change {
	d := m.draft()
	if d.change.Expire = []string{h.Name}; !h.Serving && live == 0 {
		return d.change
	}
	d.log(fleet.Event{Kind: fleet.EventHost, To: "lost", Reason: h.Name + ": its lease has run out"})
	d.change.Raise = []fleet.Alert{{
		Key: hostLost + ":" + h.Name, Type: hostLost, Priority: fleet.P2,
		Message: fmt.Sprintf("The host %s is lost, and its tasks go to others where they can. `midwatch serve` there brings it back, and `midwatch hosts forget %s` gives it up.", h.Name, h.Name),
	}}
	return d.change
}

// Abandon ends a run whose host's term has ended. Its keeper has stopped it by then.
func Abandon(m Moment, c fleet.Dossier, id fleet.RunID) (fleet.Change, error) {
	if c.Run == nil || c.Run.ID != id {
		return fleet.Change{}, nil
	}
	run := *c.Run
	v := fleet.Verdict{Outcome: fleet.Lost, Reason: fmt.Sprintf("the lease of its host %s ran out", run.Host)}
	j := NewJournal(m, c.Task, run)
	if last := run.LastStep(); last != nil && last.Exit == nil {
		j.endStep(last.Name, fleet.Exit{Stop: &fleet.Stop{Outcome: v.Outcome, Reason: v.Reason}})
	}
	j.run.Abandoned = true
	if j.task.Work.Lost == 0 && j.task.Spec.Place.Travels() && !id.Lands() {
		j.task.Work.Lost = run.Epoch
	}
	return j.Finish(c, v)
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
		what = "what the run left could not be saved, and stays in its worktree there: " + left.Failure.Error()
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
	d, step, way := m.draft(), now.Sub(was), "forward"
	if was.IsZero() || step.Abs() < adjustment {
		return d.change
	} else if step < 0 {
		way = "back"
	}
	d.log(fleet.Event{Kind: fleet.EventWarning, Reason: fmt.Sprintf(
		"the clock of %s was set %s by %s; no run's limits go by it, but a delay or a pause may end early", host, way, units.About(step.Abs()))})
	return d.change
}
