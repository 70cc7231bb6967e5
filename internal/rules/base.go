package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// A check that fails on the base commit too may be no fault of the task's.

// maxAlike is how many tasks of one repository may fail just as their base does before a person is asked.
const maxAlike = 3

// failedCheck returns the number of the run's own check that has failed by its exit status, or 0.
func failedCheck(run fleet.Run) int {
	for _, step := range run.Steps {
		if step.Kind == fleet.StepCheck && step.Trial == "" && step.Doubt == nil && step.Exit != nil && !step.Exit.OK() {
			number, _, _ := strings.Cut(strings.TrimPrefix(step.Name, string(fleet.StepCheck)+"-"), ".")
			n, _ := strconv.Atoi(number) // round.name has written it.
			return n
		}
	}
	return 0
}

// baseKey is the same for all tasks whose nth check would go alike on their base.
func baseKey(t fleet.Task, n int) string {
	s := t.Spec
	all := fmt.Sprintf("%q %q %q %+v %+v %+v %+v %+v %q", s.Place.Repository(), t.Work.Start, s.Copy, s.Setup, s.Services,
		s.Variables, s.Sandbox, s.Checks[:min(n, len(s.Checks))], s.Env)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(all)))[:32]
}

// baseResult returns what a trial has found out about the base, or nothing if it did not get as far as its check.
func baseResult(j *Journal, trial fleet.Trial) fleet.BaseResult {
	v := trial.Verdict
	if trial.Kind != fleet.TrialBase || v.Outcome != fleet.Success && v.Outcome != fleet.CheckFailed {
		return fleet.BaseResult{}
	}
	return fleet.BaseResult{
		Key: baseKey(j.task, trial.Check), At: j.d.Now, Failed: v.Outcome != fleet.Success, Fingerprint: Fingerprint(v, j.task.Work.Dir),
	}
}

// compareWithBase adds to the verdict of a failed check what the base does.
func compareWithBase(j *Journal, base fleet.BaseResult) {
	v := &j.run.Verdict
	alike := base.Failed && base.Fingerprint == Fingerprint(*v, j.task.Work.Dir)
	j.edited = true
	j.task.Base.Result, j.task.Base.Alike = base, alike
	j.run.AsBase = alike
	start := j.task.Work.Start
	switch {
	case alike:
		v.Reason += fmt.Sprintf("; it fails in the same way on the base commit %.12s, so making it pass may be the task", start)
	case base.Failed:
		v.Reason += fmt.Sprintf("; it fails on the base commit %.12s too, though with other output", start)
	}
}

// FailsAsBase reports whether the run's end calls for the Peers of its task.
func (j *Journal) FailsAsBase() bool { return j.run.AsBase && !j.task.Base.Excused }

// holdForBase holds a task that has failed just as its base does, if enough others have, and reports whether it did.
// The gate also holds the repository's tasks that wait to start from the same commits.
func holdForBase(d *draft, peers fleet.Peers, t *fleet.Task, v fleet.Verdict) bool {
	holdsPeer := func(g fleet.Gate) bool {
		return slices.ContainsFunc(peers.Tasks, func(peer fleet.Task) bool { return slices.Contains(g.Tasks, peer.ID) })
	}
	if i := slices.IndexFunc(peers.Gates, holdsPeer); i >= 0 {
		gate := peers.Gates[i]
		gate.Tasks = append(slices.Clone(gate.Tasks), t.ID)
		d.putGate(gate)
		d.markBlocked(t, heldBy(gate))
		return true
	}
	alike, bases := []fleet.TaskID{t.ID}, []string{t.Spec.Place.Base}
	for _, peer := range peers.Tasks {
		if peer.ID != t.ID && peer.Base.Alike && !peer.Base.Excused {
			alike, bases = append(alike, peer.ID), append(bases, peer.Spec.Place.Base)
		}
	}
	if len(alike) < maxAlike {
		return false
	}
	slices.Sort(alike)
	gate := fleet.Gate{
		ID: d.newGateID(), Kind: fleet.GateBase, OpenedAt: d.Now, OpenedBy: d.Actor.String(),
		Options: []string{fleet.OptionRetry, fleet.OptionContinue, fleet.OptionCancel}, Tasks: []fleet.TaskID{t.ID},
		Question: fmt.Sprintf("The base of %s fails its checks, and tasks %s fail just as it does. Retry once you have mended it, "+
			"continue as it is, or cancel the tasks that wait?", t.Spec.Place.Root, text.List(alike)),
		Why:    text.Paragraphs(v.Reason, v.Detail),
		Remedy: "retry brings each task up to date with the branch that it was added on; continue is for tasks that are to mend it",
	}
	for _, peer := range peers.Tasks {
		waits := !peer.Live && (peer.State == fleet.TaskReady || peer.State == fleet.TaskPending) && !peer.Spec.External && !peer.Repeats()
		if peer.ID == t.ID {
			continue
		}
		if waits && slices.Contains(bases, peer.Spec.Place.Base) && !peer.Base.Excused {
			gate.Tasks = append(gate.Tasks, peer.ID)
			d.markBlocked(&peer, heldBy(gate))
			d.putTask(peer)
		} else if peer.Base.Alike { // Writing it makes stale any other decision to open such a gate.
			d.putTask(peer)
		}
	}
	slices.Sort(gate.Tasks)
	d.markBlocked(t, heldBy(gate))
	d.putGate(gate)
	d.gateEvent(gate, "", "open", gate.Question)
	d.announce(gate, t.ID, gate.Question)
	return true
}

// catchUpWithBase has a blocked task whose base fails merge the branch that it was added on, where whoever retries it may have
// mended that. It spares a pull request, which would publish the branch's unpushed commits, and a pipeline's step, which must
// have the same work as the other steps.
func catchUpWithBase(t *fleet.Task) {
	failingBase := t.State == fleet.TaskBlocked && t.Base.Result.Failed && !t.Base.Excused
	if failingBase && !t.Spec.Proposal.Asked() && t.Spec.Part.Pipeline == 0 {
		t.Work.Target = cmp.Or(t.Work.Target, t.Spec.Place.Branch)
	}
}

// answerForBase lets a task go on that was held for its failing base.
func answerForBase(d *draft, t *fleet.Task, option string) {
	t.Base = fleet.Base{Since: d.Now, Excused: option == fleet.OptionContinue}
	if option != fleet.OptionRetry {
		return
	}
	t.Work.Target = cmp.Or(t.Work.Target, t.Spec.Place.Branch)
	if t.Work.Target != "" && t.Setback != "" {
		setSetback(t, text.Paragraphs(t.Setback, prompt.BaseMended(t.Work.Target)))
	}
}
