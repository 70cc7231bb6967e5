package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// Intake puts new tasks in the queue, as one change.
type Intake struct{ d *draft }

// NewIntake begins a change that will add about n tasks.
func NewIntake(m Moment, n int) *Intake {
	d := m.draft()
	d.change.Tasks, d.change.Events = make([]fleet.Task, 0, n), make([]fleet.Event, 0, 2*n)
	return &Intake{d}
}

// Follow makes a task that is yet to be added wait for one that is stored.
func (in *Intake) Follow(t *fleet.Task, p fleet.Task) error {
	if p.State == fleet.TaskCancelled {
		return fleet.Conflict.Errorf("task %d was cancelled, so nothing can follow it", p.ID).
			Try("`midwatch retry %d` brings it back", p.ID)
	}
	if p.Work.Cleaned && p.Work.Head == "" && p.Proof.Commit != "" {
		return fleet.Conflict.Errorf("the work of task %d was given up by `midwatch clean --force`, so nothing can start from it", p.ID)
	}
	if p.State != fleet.TaskDone {
		t.Awaits = append(t.Awaits, p.ID)
	}
	// Writing it unchanged makes a decision that read its followers
	// without this one stale.
	in.d.putTask(in.d.task(p))
	return nil
}

// MakeChild makes a task that is yet to be added the child of a stored one.
func (in *Intake) MakeChild(t *fleet.Task, parent fleet.Task, limits fleet.HostLimits) error {
	const remedy = "do this part yourself"
	switch parent = in.d.task(parent); {
	case limits.MaxDepth > 0 && parent.Depth >= limits.MaxDepth:
		return fleet.Conflict.Errorf("task %d is %d levels below a person's task, which is host.max_depth", parent.ID, parent.Depth).Try(remedy)
	case limits.MaxChildren > 0 && parent.Children >= limits.MaxChildren:
		return fleet.Conflict.Errorf("task %d would have more than %d children, which is host.max_children", parent.ID, limits.MaxChildren).Try(remedy)
	}
	t.Parent, t.Root, t.Depth = parent.ID, cmp.Or(parent.Root, parent.ID), parent.Depth+1
	parent.Children++
	in.d.putTask(parent)
	return nil
}

// Add queues a task. Any new task that it awaits must have been added before it.
func (in *Intake) Add(t fleet.Task, prompt string) {
	d := in.d
	t.AddedAt = d.Now
	d.moveTask(&t, fleet.TaskPending, "added by "+d.Actor.String())
	if len(t.Awaits) == 0 {
		d.requeue(&t, "it waits for no other task")
	}
	d.putTask(t)
	if prompt != "" {
		d.change.Prompts = append(d.change.Prompts, fleet.Prompt{Task: t.ID, Text: prompt})
	}
}

// Change returns all that has been added.
func (in *Intake) Change() (fleet.Change, error) { return in.d.done() }

// requeue sends a task on to wait for its predecessors, its fix, its step's gate, or else its turn.
func (d *draft) requeue(t *fleet.Task, reason string) {
	switch question := t.Spec.Part.Gate; {
	case len(t.Awaits) > 0 || t.AwaitsFix:
		d.moveTask(t, fleet.TaskPending, reason)
	case question != "" && !t.Approved:
		d.block(t, fleet.GateApproval, fleet.Verdict{Reason: question})
		d.announce(t.ID, fmt.Sprintf("Pipeline %d waits for you, at task %d: %s `midwatch gate list` has the options.", t.Spec.Part.Pipeline, t.ID, question))
	default:
		d.moveTask(t, fleet.TaskReady, reason)
	}
}

// dropStranded has a task no longer follow those that were cancelled.
func (d *draft) dropStranded(t *fleet.Task) {
	for _, id := range t.Stranded {
		t.Awaits, t.Spec.After = without(t.Awaits, id), without(t.Spec.After, id)
	}
	if len(t.Stranded) > 0 && len(t.Spec.After) == 0 && t.Spec.Part.Pipeline != 0 {
		d.refuse(fleet.Conflict.Errorf("without task %s, task %d would have none of its pipeline's work", text.List(t.Stranded), t.ID).Try("%s", resumeRemedy(*t)))
	}
	t.Stranded = nil
}

// releaseFollowers tells a task's followers that it is done.
func (d *draft) releaseFollowers(c fleet.Dossier) {
	for _, f := range c.Followers {
		if f = d.task(f); !slices.Contains(f.Awaits, c.Task.ID) {
			continue
		}
		f.Awaits = without(f.Awaits, c.Task.ID)
		if len(f.Awaits) == 0 && f.State == fleet.TaskPending {
			d.requeue(&f, "the tasks that it follows are done")
		}
		d.putTask(f)
	}
}

// blockFollowers stops those that wait for a task which was cancelled.
func (d *draft) blockFollowers(c fleet.Dossier) {
	for _, f := range c.Followers {
		if f = d.task(f); slices.Contains(f.Awaits, c.Task.ID) {
			f.Stranded = append(slices.Clone(f.Stranded), c.Task.ID)
			d.strand(c.Gates, &f)
		}
	}
}

// recallFollowers makes those that have not become ready wait again for a task
// that is no longer finished.
func (d *draft) recallFollowers(c fleet.Dossier) {
	id := c.Task.ID
	for _, f := range c.Followers {
		if f = d.task(f); len(f.Awaits) == 0 || !slices.Contains(f.Spec.After, id) {
			continue
		}
		f.Awaits = append(without(f.Awaits, id), id)
		if slices.Contains(f.Stranded, id) {
			f.Stranded = without(f.Stranded, id)
			d.strand(c.Gates, &f)
		}
		d.putTask(f)
	}
}

// strand gives a task the one gate that its cancelled predecessors call for, or none.
func (d *draft) strand(read []fleet.Gate, t *fleet.Task) {
	gates := d.holding(read, t.ID)
	i := slices.IndexFunc(gates, func(g fleet.Gate) bool { return g.Kind == fleet.GateStranded })
	switch {
	case t.State == fleet.TaskCancelled:
	case i < 0:
		d.block(t, fleet.GateStranded, stranded(*t))
	case len(t.Stranded) > 0:
		t.Reason = stranded(*t).Reason
		d.pose(gates[i], stranded(*t))
	default:
		d.close(gates[i], fleet.OptionContinue, "")
		d.release(read, t, "the task that it follows is no longer cancelled")
	}
	d.putTask(*t)
}

func stranded(t fleet.Task) fleet.Verdict {
	return fleet.Verdict{
		Reason: fmt.Sprintf("it follows task %s, which was cancelled", text.List(t.Stranded)),
		Remedy: fmt.Sprintf("`midwatch retry %d` brings both back", t.Stranded[0]),
	}
}

func without(ids []fleet.TaskID, id fleet.TaskID) []fleet.TaskID {
	return slices.DeleteFunc(slices.Clone(ids), func(other fleet.TaskID) bool { return other == id })
}
