package rules

import "github.com/midwatch/midwatch/internal/fleet"

func isStall(run fleet.Run, v fleet.Verdict) bool {
	return v.Outcome == fleet.Hung && v.Cause == fleet.Stalled && run.Account != ""
}

// unlessOutage takes a stall for an outage if it is not the first on its account. Some agents wait out a refusal in
// silence, so one stall cannot be told from a hang, but several alike can.
//
// A run that was answered before it stalled counts only if the other stall fell within it, and only a run with no answer
// acquits the first. So an agent that always hangs halfway uses up its attempts, even beside others that do the same.
func unlessOutage(d *draft, dossier *fleet.Dossier, t *fleet.Task, run fleet.Run, v fleet.Verdict) fleet.Verdict {
	if !isStall(run, v) {
		return v
	}
	account := &dossier.Account
	other := account.LastStall
	account.LastStall = d.Now
	if other.IsZero() || account.LastSuccess.After(other) || run.Answered && other.Before(run.StartedAt) {
		return v
	}
	if !run.Answered {
		acquit(d, *dossier, t, account.StallCharge, "its model was silent in run "+run.ID.String()+" too, so its stall was an outage")
		account.StallCharge = fleet.Charge{}
	}
	v.Outcome = fleet.Unavailable
	v.Reason = "its model is silent, as it was in an earlier run, so the provider may be refusing; " + v.Reason
	return v
}
