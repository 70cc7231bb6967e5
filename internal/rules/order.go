package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Intake puts new tasks in the queue, as one change.
type Intake struct{ d *draft }

// NewIntake begins a change that will add about n tasks.
func NewIntake(m Moment, n int) *Intake {
	d := m.draft()
	d.change.Tasks = make([]fleet.Task, 0, n)
	d.change.Events = make([]fleet.Event, 0, 2*n)
	return &Intake{d}
}

// Follow makes a task that is yet to be added wait for a stored task.
func (in *Intake) Follow(t *fleet.Task, predecessor fleet.Task) error {
	return follow(in.d, t, predecessor)
}

func follow(d *draft, t *fleet.Task, predecessor fleet.Task) error {
	id := predecessor.ID
	if err := NeverRuns(predecessor, "nothing can follow it"); err != nil {
		return err
	}
	if predecessor.State == fleet.TaskCancelled {
		return fleet.Conflict.Errorf("task %d was cancelled, so nothing can follow it", id).
			Try("`midwatch retry %d` brings it back", id)
	}
	if predecessor.Work.Cleaned && predecessor.Work.Head == "" && predecessor.Proof.Commit != "" {
		return fleet.Conflict.Errorf("the work of task %d was given up by `midwatch clean --force`, so nothing can start from it", id)
	}
	if predecessor.State != fleet.TaskDone {
		t.Awaits = append(t.Awaits, id)
	}
	// The predecessor is written unchanged. That makes stale any decision which read its followers
	// without the new task.
	d.putTask(d.latestTask(predecessor))
	return nil
}

// MakeChild makes a task that is yet to be added the child of a stored task.
func (in *Intake) MakeChild(t *fleet.Task, parent fleet.Task, limits fleet.HostLimits) error {
	const remedy = "do this part yourself"
	parent = in.d.latestTask(parent)
	switch {
	case parent.Spec.Planning.On:
		return fleet.Conflict.Errorf("task %d writes a plan, and so may queue nothing", parent.ID).
			Try("put the task in %s", parent.PlanFile())
	case limits.MaxDepth > 0 && parent.Depth >= limits.MaxDepth:
		const format = "task %d is %d levels below a person's task, which is host.max_depth"
		return fleet.Conflict.Errorf(format, parent.ID, parent.Depth).Try(remedy)
	case limits.MaxChildren > 0 && parent.Children >= limits.MaxChildren:
		const format = "task %d would have more than %d children, which is host.max_children"
		return fleet.Conflict.Errorf(format, parent.ID, limits.MaxChildren).Try(remedy)
	}
	t.Parent = parent.ID
	t.Root = cmp.Or(parent.Root, parent.ID)
	t.Depth = parent.Depth + 1
	parent.Children++
	in.d.putTask(parent)
	return nil
}

// Add queues a task. Any new task that it awaits must have been added before it.
func (in *Intake) Add(t fleet.Task, prompt string) {
	d := in.d
	t.AddedAt = d.Now
	t.Prompted = prompt != ""
	t.AboutBranches = fleet.SpeaksOfBranches(prompt)
	reason := "added by " + d.Actor.String()
	if t.OccurrenceOf != 0 {
		reason = "added as an occurrence of task " + t.OccurrenceOf.String()
	}
	d.moveTask(&t, fleet.TaskPending, reason)
	if len(t.Awaits) == 0 && !t.Repeats() {
		d.requeue(&t, "it waits for no other task")
	}
	d.putTask(t)
	if prompt != "" {
		d.change.Prompts = append(d.change.Prompts, fleet.Prompt{Task: t.ID, Text: prompt})
	}
}

// Change returns all that has been added.
func (in *Intake) Change() (fleet.Change, error) { return in.d.done() }

// requeue sends a task on to wait for its predecessors, its fix, its next time, its step's gate, or else its turn.
func (d *draft) requeue(t *fleet.Task, reason string) {
	switch question := t.Spec.Part.Gate; {
	case len(t.Awaits) > 0 || t.AwaitsFix || t.Repeats():
		d.moveTask(t, fleet.TaskPending, reason)
	case question != "" && !t.Approved:
		d.block(t, fleet.GateApproval, fleet.Verdict{Reason: question})
	default:
		d.moveTask(t, fleet.TaskReady, reason)
	}
}

// dropStranded makes a task stop following its cancelled predecessors.
func (d *draft) dropStranded(t *fleet.Task) {
	for _, id := range t.Stranded {
		t.Awaits = without(t.Awaits, id)
		t.Spec.After = without(t.Spec.After, id)
	}
	if len(t.Stranded) > 0 && len(t.Spec.After) == 0 && t.Spec.Part.Pipeline != 0 {
		const format = "without task %s, task %d would have none of its pipeline's work"
		d.refuse(fleet.Conflict.Errorf(format, text.List(t.Stranded), t.ID).Try("%s", resumeRemedy(*t)))
	}
	t.Stranded = nil
}

// releaseFollowers tells a task's followers that it is done.
func (d *draft) releaseFollowers(dossier fleet.Dossier) {
	for _, id := range dossier.FarFollowers {
		d.change.CountOff = append(d.change.CountOff, fleet.Follow{Task: id, After: dossier.Task.ID})
	}
	for _, follower := range dossier.Followers {
		follower = d.latestTask(follower)
		if !slices.Contains(follower.Awaits, dossier.Task.ID) {
			continue
		}
		follower.Awaits = without(follower.Awaits, dossier.Task.ID)
		if len(follower.Awaits) == 0 && follower.State == fleet.TaskPending {
			d.requeue(&follower, "the tasks that it follows are done")
		}
		d.putTask(follower)
	}
}

// blockFollowers blocks the followers that wait for a task which was cancelled.
func (d *draft) blockFollowers(dossier fleet.Dossier) {
	for _, follower := range dossier.Followers {
		follower = d.latestTask(follower)
		if slices.Contains(follower.Awaits, dossier.Task.ID) {
			follower.Stranded = append(slices.Clone(follower.Stranded), dossier.Task.ID)
			d.updateStrandedGate(dossier.Gates, &follower)
		}
	}
}

// recallFollowers makes followers wait again for a task that is no longer finished. A follower that
// has already become ready is left alone.
func (d *draft) recallFollowers(dossier fleet.Dossier) {
	id := dossier.Task.ID
	for _, follower := range dossier.Followers {
		follower = d.latestTask(follower)
		if len(follower.Awaits) == 0 || !slices.Contains(follower.Spec.After, id) {
			continue
		}
		follower.Awaits = append(without(follower.Awaits, id), id)
		if slices.Contains(follower.Stranded, id) {
			follower.Stranded = without(follower.Stranded, id)
			d.updateStrandedGate(dossier.Gates, &follower)
		}
		d.putTask(follower)
	}
}

// updateStrandedGate opens, rewords or closes a task's GateStranded, to match its cancelled predecessors.
func (d *draft) updateStrandedGate(read []fleet.Gate, t *fleet.Task) {
	gates := d.gatesHolding(read, t.ID)
	i := slices.IndexFunc(gates, func(g fleet.Gate) bool { return g.Kind == fleet.GateStranded })
	switch {
	case t.State == fleet.TaskCancelled:
	case i < 0:
		d.block(t, fleet.GateStranded, strandedVerdict(*t))
	case len(t.Stranded) > 0:
		t.Reason = strandedVerdict(*t).Reason
		d.putOwnGate(gates[i], strandedVerdict(*t))
	default:
		d.closeGate(gates[i], fleet.OptionContinue, "")
		d.unblock(read, t, "the task that it follows is no longer cancelled")
	}
	d.putTask(*t)
}

func strandedVerdict(t fleet.Task) fleet.Verdict {
	return fleet.Verdict{
		Reason: fmt.Sprintf("it follows task %s, which was cancelled", text.List(t.Stranded)),
		Remedy: fmt.Sprintf("`midwatch retry %d` brings both back", t.Stranded[0]),
	}
}

func without(ids []fleet.TaskID, id fleet.TaskID) []fleet.TaskID {
	return slices.DeleteFunc(slices.Clone(ids), func(other fleet.TaskID) bool { return other == id })
}
