package rules

import (
	"github.com/midwatch/midwatch/internal/fleet"
)

// Order is something that a person can have done to a task.
type Order string

// The orders.
const (
	OrderPause       Order = "pause"
	OrderResume      Order = "resume"
	OrderResumeFleet Order = "resume_fleet" // whose pause holds the task
	OrderCancel      Order = "cancel"
	OrderReply       Order = "reply"
	OrderRetry       Order = "retry"
	OrderRollback    Order = "rollback"
	OrderHandOver    Order = "hand_over" // a retry with another agent
	OrderEdit        Order = "edit"
	OrderUndo        Order = "undo"
	OrderClean       Order = "clean"
)

// OrdersFor lists the orders that would do something to a task now. Where an order has a rule, it tries that and drops
// the change, so the list cannot disagree with the commands. Git may yet refuse an undo or a cleaning.
func OrdersFor(m Moment, dossier fleet.Dossier) (orders []Order) {
	t := dossier.Task
	offer := func(order Order, applies bool) {
		if applies {
			orders = append(orders, order)
		}
	}
	changes := func(change fleet.Change, err error) bool { return err == nil && !change.Empty() }
	frozen := dossier.Fleet.Pause != nil && !t.State.Finished() && t.State != fleet.TaskBlocked
	same := Amendment{Spec: t.Spec, Env: t.Env}
	other := same
	other.Spec.Agent.Name += "'s successor"

	offer(OrderPause, !t.Paused && !frozen && changes(Pause(m, dossier, fleet.PauseOrder{})))
	offer(OrderResume, changes(Pause(m, dossier, fleet.PauseOrder{Resume: true})))
	offer(OrderResumeFleet, frozen)
	offer(OrderCancel, changes(Cancel(m, dossier)))
	offer(OrderReply, changes(Steer(m, dossier, "a reply")))
	offer(OrderRetry, changes(Retry(m, dossier, Retrial{Amendment: same})))
	offer(OrderRollback, changes(Retry(m, dossier, Retrial{Amendment: same, Rollback: true})))
	offer(OrderHandOver, t.Prompted && !t.Spec.External && changes(Retry(m, dossier, Retrial{Amendment: other})))
	offer(OrderEdit, MayEdit(m.Actor, dossier) == nil)
	offer(OrderUndo, MayUndo(t, fleet.Task{}) == nil)
	offer(OrderClean, t.State.Finished() && !t.Live && !t.Work.Cleaned && t.Proof.Merge.Into != "")
	return orders
}
