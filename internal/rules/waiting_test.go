package rules

import (
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestEveryTaskSaysWhatItWaitsFor(t *testing.T) {
	held := fleet.Task{State: fleet.TaskReady, Spec: service("api")}
	q := Queue{
		Capacity:     Capacity{Now: noon},
		OpenBreakers: map[fleet.BreakerKey]bool{held.BreakerKey(): true},
		HostHold:     "memory is short",
	}
	for _, c := range []struct {
		task   fleet.Task
		want   string
		person bool
	}{
		{fleet.Task{State: fleet.TaskPending, Awaits: ids{2, 3}}, "task 2, 3", false},
		{fleet.Task{State: fleet.TaskBlocked, Reason: "it asked"}, "it asked", true},
		{fleet.Task{State: fleet.TaskReady, ID: 4, Runs: 2, Live: true}, "processes of run 4.2", false},
		{held, "breaker api/claude", true},
		{fleet.Task{State: fleet.TaskReady, Wait: fleet.Wait{Since: noon, Until: noon.Add(time.Minute)}}, "retries in 1m", false},
		{fleet.Task{State: fleet.TaskReady}, "memory is short", false},
	} {
		reason, held := q.Reason(c.task)
		expect.Mentions(t, "reason", reason, c.want)
		expect.Equal(t, c.want+" is held", held, strings.HasPrefix(reason, "waits"))
		expect.Equal(t, c.want+" needs a person", q.NeedsPerson(c.task), c.person)
	}
}
