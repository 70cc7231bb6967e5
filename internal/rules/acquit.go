package rules

import (
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// It takes several failures to show that a CLI is broken, or that a provider is silent. The first of them are charged
// to their tasks, and those tasks are acquitted once the cause is known.

// charged returns charges with one more failed run, which has cost its task some strikes.
func charged(charges []fleet.Charge, run fleet.RunID, strikes int) []fleet.Charge {
	ofTask := func(c fleet.Charge) bool { return c.Run.Task == run.Task }
	if i := slices.IndexFunc(charges, ofTask); i >= 0 {
		strikes += charges[i].Strikes
	}
	return put(slices.Clone(charges), fleet.Charge{Run: run, Strikes: strikes}, ofTask)
}

// acquit takes back a charge against own, whose run is ending, or against one of the dossier's Charged.
func acquit(d *draft, dossier fleet.Dossier, own *fleet.Task, c fleet.Charge, why string) {
	if c.Run.Task == own.ID {
		if own.Runs == c.Run.Number+1 {
			returnStrikes(d, own, c, why)
		}
		return
	}
	i := slices.IndexFunc(dossier.Charged, func(other fleet.Dossier) bool { return other.Task.ID == c.Run.Task })
	if i < 0 {
		return
	}
	other := dossier.Charged[i]
	t := d.latestTask(other.Task)
	// Once a later run has ended, the task's strikes and its gate may be for that run.
	if lastEnded := t.LastRun() == c.Run || t.Live && t.Runs == c.Run.Number+1; !lastEnded || t.State.Finished() {
		return
	}
	returnStrikes(d, &t, c, why)
	for _, gate := range d.gatesHolding(other.Gates, t.ID) {
		if gate.Kind == fleet.GateFailure {
			d.closeGate(gate, withdrawn, "")
			d.unblock(other.Gates, &t, why)
		}
	}
	if other.Breaker.Task == t.ID {
		resetBreaker(d, other.Breaker, why)
	}
	d.putTask(t)
}

func returnStrikes(d *draft, t *fleet.Task, c fleet.Charge, why string) {
	strikes := min(c.Strikes, t.Strikes) // A person may have retried the task since.
	if strikes == 0 {
		return
	}
	t.Strikes -= strikes
	t.Tally.Attempts = max(t.Tally.Attempts-strikes, 0)
	d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: "it gets " + text.Count(strikes, "strike") + " back: " + why})
}
