package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Queue is what holds tasks back from outside their own records. Reasons are
// derived from it on reading, so that a long queue is never rewritten.
type Queue struct {
	Capacity
	OpenBreakers map[fleet.BreakerKey]bool
	Slots        map[string]fleet.TaskID       // the task that holds each slot
	Batched      map[fleet.TaskID]fleet.TaskID // the leader of each task that is in a batch
	Menders      []fleet.Task
	// HostHold is why the only host admits nothing, or empty if it admits tasks.
	HostHold string
	Hosts    []fleet.Host
	// AtWork has the host of each task with a live run. It is read only if a host is outside its hours.
	AtWork map[fleet.TaskID]string
	Shared bool // the store may have many hosts
}

// Reason says why a task is where it is, and what it waits for.
// Held means that something else must happen before the task can go on, other than the end of a pause or of
// the delay before a retry.
func (q Queue) Reason(t fleet.Task) (reason string, held bool) {
	switch {
	case t.Paused && t.State != fleet.TaskBlocked:
		return "paused, " + Until(t.PausedUntil, q.Now, "resume "+t.ID.String()), false
	case t.State == fleet.TaskRunning && t.Live && q.Paused():
		return "paused with the fleet, " + q.fleetUntil(), false
	case t.State == fleet.TaskPending && t.Repeats():
		return cronReason(t.Cron, q.Now), false
	case t.State == fleet.TaskPending && t.AwaitsFix:
		return "waits for the rest of its round, and then for a fix, after " + t.Reason, true
	case t.State == fleet.TaskPending:
		return "waits for task " + text.List(t.Awaits), true
	case t.State != fleet.TaskReady && t.State != fleet.TaskCandidate:
		return t.Reason, t.PullDue() && t.Pull.Failures > 0
	case t.Live:
		return fmt.Sprintf("waits for the processes of run %s to end", t.LastRun()), true
	case t.InSetOfAnother():
		return fmt.Sprintf("lands together with task %d", t.Candidate.Set[0]), false
	case q.Batched[t.ID] != 0 && t.Offered():
		return fmt.Sprintf("is checked in one batch with task %d, to land on %s", q.Batched[t.ID], t.Landing().Into), false
	case AwaitedMender(t, q.Menders) != 0:
		const format = "waits to land on %s until task %d, which changes the same files, has resolved its conflict"
		return fmt.Sprintf(format, t.Landing().Into, AwaitedMender(t, q.Menders)), true
	case q.Slots[t.Slot()] != 0:
		return fmt.Sprintf("waits to land on %s, where task %d has its turn", t.Landing().Into, q.Slots[t.Slot()]), true
	case q.heldByBreaker(t):
		return fmt.Sprintf("waits for the open breaker %s to be reset", t.BreakerKey()), true
	case t.At.After(q.Now):
		return "waits until " + clock.Say(t.At, q.Now), true
	case t.StartedByOthers() && !q.Paused():
		return "waits for an outside worker to claim it" + claimAgainSuffix(t), true
	case q.Hold(t) != "":
		return "waits, as " + q.Hold(t), true
	case q.hoursHold(t) != "":
		return q.hoursHold(t), true
	case t.Wait.Left(q.Now) > 0:
		return fmt.Sprintf("retries in %s, after %s", units.About(t.Wait.Left(q.Now)), t.Reason), false
	case q.hostHold(t) != "":
		return "waits, as " + q.hostHold(t), true
	}
	if t.Slot() != "" {
		return "waits for its turn to land on " + t.Landing().Into, true
	}
	return "waits for its turn", true
}

// hostHold says why no host takes a task, if none does.
func (q Queue) hostHold(t fleet.Task) string {
	hosts := slices.DeleteFunc(slices.Clone(q.Hosts), func(h fleet.Host) bool { return !h.Fits(t) })
	switch {
	case !q.Shared && (q.HostHold != "" || len(q.Hosts) == 0):
		return q.HostHold
	case len(hosts) == 0:
		return WhyNoHost(t)
	}
	holdsWork := func(h fleet.Host) bool { return h.Name == t.Holder() && h.Present(q.Now) && !h.Draining }
	if i := slices.IndexFunc(hosts, holdsWork); i >= 0 {
		hosts = hosts[i : i+1]
	}
	var holds []string
	for _, h := range hosts {
		switch {
		case !h.Present(q.Now):
			holds = append(holds, h.Name+" is not serving")
		case h.Draining:
			holds = append(holds, h.Name+" is draining")
		case !h.Takes(t, q.AtWork[t.Parent], q.Now):
			holds = append(holds, h.Name+" is outside its hours")
		case h.Hold != "":
			holds = append(holds, "on "+h.Name+" "+h.Hold)
		default:
			return ""
		}
	}
	if len(holds) > 3 {
		return fmt.Sprintf("none of the %d hosts that could run it is serving and has room", len(holds))
	}
	return strings.Join(holds, "; ")
}

// WhyNoHost says what a task needs that no host has.
func WhyNoHost(t fleet.Task) string {
	switch label, program := t.Label(), t.Program(); {
	case strings.Contains(label, "/"):
		return "its repository is on the host " + strings.Replace(label, "/", ", which is not labelled ", 1)
	case label != "" && program != "":
		return fmt.Sprintf("no host is both named or labelled %s and has %s installed", label, program)
	case label != "":
		return "no host is named or labelled " + label
	case program != "":
		return "no host has " + program + " installed"
	}
	return "no host has joined"
}

// claimAgainSuffix ends the reason of a task that waits for a worker, if a worker has had the task before.
func claimAgainSuffix(t fleet.Task) string {
	if !t.Started() {
		return ""
	}
	return " again; " + t.Reason
}

// heldByBreaker reports whether an open breaker keeps the task's agent from starting on it.
func (q Queue) heldByBreaker(t fleet.Task) bool {
	return q.OpenBreakers[t.BreakerKey()] && !t.Offered() && t.NextAgent().Name == t.Spec.Agent.Name
}

// NeedsPerson reports whether a task can go no further by itself, leaving
// aside the tasks that it follows.
func (q Queue) NeedsPerson(t fleet.Task) bool {
	if t.State != fleet.TaskReady && t.State != fleet.TaskCandidate || q.heldByBreaker(t) {
		return t.State == fleet.TaskBlocked || t.State == fleet.TaskReady
	}
	accountWorks := slices.ContainsFunc(t.NextAccounts(), func(name string) bool { return !q.needsRepair(name) })
	stuck := q.needsRepair(fleet.AgentRecord(t.NextAgent().Name)) || len(t.NextAccounts()) > 0 && !accountWorks
	return stuck && !q.ShouldFallBack(t)
}

// needsRepair reports whether an account or an agent is paused for good. Probes go on, but no probe logs anybody in, or
// repairs a CLI that stays broken.
func (q Queue) needsRepair(record string) bool {
	pause := q.Accounts[record].Pause
	if pause == nil || pause.Prompted {
		return false
	}
	return pause.Outcome == fleet.Auth || pause.Outcome == fleet.Failed && pause.Probes >= failuresToBlameAgent
}
