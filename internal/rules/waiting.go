package rules

import (
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

// Queue is what holds tasks back from outside their own records. Reasons are
// derived from it on reading, so that a long queue is never rewritten.
type Queue struct {
	Now          time.Time
	OpenBreakers map[fleet.BreakerKey]bool
	// Hold is why the host admits nothing, if it does not.
	Hold string
}

// Reason says why a task is where it is, and what it waits for.
func (q Queue) Reason(t fleet.Task) string {
	switch {
	case t.State == fleet.TaskPending:
		return "waits for task " + text.List(t.Awaits)
	case t.State != fleet.TaskReady:
		return t.Reason
	case t.Live:
		return fmt.Sprintf("waits for the processes of run %s to end", t.LastRun())
	case q.OpenBreakers[t.BreakerKey()]:
		return fmt.Sprintf("waits for the open breaker %s to be reset", t.BreakerKey())
	case t.Wait.Left(q.Now) > 0:
		return fmt.Sprintf("retries in %s, after %s", units.About(t.Wait.Left(q.Now)), t.Reason)
	case q.Hold != "":
		return "waits, as " + q.Hold
	}
	return "waits for its turn"
}

// NeedsPerson reports whether a task can go no further by itself, leaving
// aside the tasks that it follows.
func (q Queue) NeedsPerson(t fleet.Task) bool {
	return t.State == fleet.TaskBlocked || t.State == fleet.TaskReady && q.OpenBreakers[t.BreakerKey()]
}
