package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// Work.Cargo is measured only while no gate holds its task. So at a gate it is what the person was shown.

// CargoStops reports whether a task's cargo keeps its work from its target, or from its pull request.
func CargoStops(t fleet.Task) bool { return cargoVerdict(t).Outcome != "" }

// cargoVerdict says why a task's cargo stops it. It is zero if the cargo does not.
func cargoVerdict(t fleet.Task) fleet.Verdict {
	cargo := t.Work.Cargo
	if shortfall := prompt.Shortfall(cargo); shortfall != "" {
		const remedy = "`midwatch reply %d \"Merge %s, and make the change in a new commit\"` has its agent mend that"
		return fleet.Verdict{Outcome: fleet.Blocked, Reason: shortfall, Remedy: fmt.Sprintf(remedy, t.ID, cargo.Into)}
	}
	cleared, remedy := t.Cleared, "approve takes that too"
	if rejected := cargo.Rejected(); rejected != 0 {
		cleared, remedy = nil, fmt.Sprintf("`midwatch review %d --accept` takes the rejection back", rejected)
	}
	objected := prompt.Riders(cargo.Objected(cleared))
	if len(objected) == 0 {
		return fleet.Verdict{}
	}
	rebase := text.Shell("git", "rebase", "--onto", cargo.Into, fmt.Sprintf("%.12s", t.Work.Start), t.Work.Branch)
	return fleet.Verdict{
		Outcome: fleet.Blocked,
		Reason:  fmt.Sprintf("with its own work, %s would get %s", cargo.Into, strings.Join(objected, ", and ")),
		Detail:  ridersDetail(cargo),
		Remedy:  fmt.Sprintf("%s; to leave out what it started from, `%s` and `midwatch retry %d`", remedy, rebase, t.ID),
	}
}

func ridersDetail(cargo *fleet.Cargo) string {
	riders := prompt.Riders(cargo)
	if len(riders) == 0 {
		return ""
	}
	return text.Head("It would also bring:\n- "+strings.Join(riders, "\n- "), fleet.MaxEvidence)
}

// blockForCargo holds a task that its cargo stops. No approval makes a merge carry more, or lets rejected work land.
// Those get a gate of the kind failed, which has no such option.
func blockForCargo(d *draft, t *fleet.Task, failed fleet.GateKind) {
	kind := fleet.GateReview
	if prompt.Shortfall(t.Work.Cargo) != "" || t.Work.Cargo.Rejected() != 0 {
		kind = failed
	}
	d.block(t, kind, cargoVerdict(*t))
}

// rejectedRider returns a task that a person has rejected since it was found among the riders of a dossier's task, or 0.
func rejectedRider(dossier fleet.Dossier) fleet.TaskID {
	if i := slices.IndexFunc(dossier.Riders, fleet.Task.Rejected); i >= 0 {
		return dossier.Riders[i].ID
	}
	return 0
}

// reviewVerdict asks a person for a review. Its reason names every rider that the approval will clear.
func reviewVerdict(t fleet.Task, remedy string) fleet.Verdict {
	v := fleet.Verdict{
		Reason: withConcerns("its work waits for your review", t),
		Detail: text.Paragraphs(ridersDetail(t.Work.Cargo), t.Result), Remedy: remedy,
	}
	if objected := prompt.Riders(t.Work.Cargo.Objected(nil)); len(objected) > 0 {
		v.Reason += "; it would bring " + strings.Join(objected, ", and ")
	} else if riders := prompt.Riders(t.Work.Cargo); len(riders) > 0 {
		v.Reason += "; it would bring " + text.Line(strings.Join(riders, ", and "), 300)
	}
	return v
}

// clearCargo records that a person has approved the riders that a task's gate named.
func clearCargo(t *fleet.Task) {
	for _, r := range t.Work.Cargo.Objected(t.Cleared).Riders {
		t.Cleared = append(slices.Clip(t.Cleared), r.Key())
	}
}

// rejudgeRiders brings a task's cargo up to date with what the change has done to other tasks.
func rejudgeRiders(d *draft, t *fleet.Task) {
	if t.Work.Cargo == nil {
		return
	}
	cargo := *t.Work.Cargo
	cargo.Riders = slices.Clone(cargo.Riders)
	for i, r := range cargo.Riders {
		if at, changed := d.tasks[r.Task]; changed {
			cargo.Riders[i].Objection = d.change.Tasks[at].Objection()
		}
	}
	t.Work.Cargo = &cargo
}

// PullStopped holds a task whose cargo keeps a commit from its pull request.
func PullStopped(m Moment, dossier fleet.Dossier, commit string, cargo *fleet.Cargo) (fleet.Change, error) {
	d := m.draft()
	t := dossier.Task
	t.Work.Cargo = cargo
	if t.PullDue() && t.Pull.Due == commit && CargoStops(t) {
		blockForCargo(d, &t, fleet.GatePull)
		d.putTask(t)
	}
	return d.done()
}

// PullMeasured records the cargo of the commit that is in a done task's pull request.
func PullMeasured(m Moment, dossier fleet.Dossier, commit string, cargo *fleet.Cargo) (fleet.Change, error) {
	d := m.draft()
	if t := dossier.Task; t.State == fleet.TaskDone && t.Pull.Pushed == commit && !alike(t.Work.Cargo, cargo) {
		t.Work.Cargo = cargo
		d.putTask(t)
	}
	return d.done()
}
