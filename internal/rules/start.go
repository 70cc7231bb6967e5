package rules

import (
	"fmt"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Launch is what a new run needs from outside the rules.
type Launch struct {
	Task   fleet.Task
	Marker string
	Parent fleet.RunID
	// The records of its account and its agent.
	Account, Agent fleet.Account
}

// Start gives each admitted task a run on a host.
func Start(m Moment, at Site, launches []Launch) (fleet.Change, error) {
	d := m.draft()
	for _, l := range launches {
		t := l.Task
		if t.Live {
			return fleet.Change{}, fleet.Conflict.Errorf("run %s is still live", t.LastRun())
		}
		agent, state := t.NextAgent(), fleet.TaskRunning
		if t.Lands = t.Offered(); t.Lands {
			t.Landings, t.Candidate.ActiveAt, state = t.Landings+1, m.Now, fleet.TaskValidating
		} else {
			t.Runs, t.Work.Cleaned = t.Runs+1, false
			d.bring(&t, at)
		}
		t.Epoch++
		t.Live, t.Wait = true, fleet.Wait{}
		run := fleet.Run{
			ID: t.LastRun(), Host: at.Host, Term: at.Term, Epoch: t.Epoch, Parent: l.Parent, Marker: l.Marker, StartedAt: m.Now,
			Agent: agent.Name, Adapter: agent.Adapter, Account: agent.Account, Reserve: agent.Reserve, Pool: t.Spec.Pool,
			Resumed: t.Conversation.ID != "" && !t.Lands && t.ByHand == "", Told: len(t.Notes), Reviews: t.Lands || t.Spec.Part.Review && t.ByHand == "", ByHand: t.ByHand,
		}
		d.moveTask(&t, state, fmt.Sprintf("run %s was admitted", run.ID))
		d.moveRun(&run, fleet.RunCreated, "admitted on "+at.Host)
		d.moveRun(&run, fleet.RunInitializing, "preparing "+at.Dir(t, run.ID))
		d.space(l.Account)
		d.space(l.Agent)
		d.putTask(t)
		d.putRun(run)
	}
	return d.done()
}
