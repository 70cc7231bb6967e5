package rules

import (
	"fmt"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestRetentionPrunesTheOldestFirst(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	outputs := []Output{{1, now.Add(-time.Hour), 50}, {2, now.Add(-3 * time.Hour), 10}, {3, now.Add(-2 * time.Hour), 40}}
	for limits, want := range map[Retention]string{
		{}:                             "[]",
		{Age: 150 * time.Minute}:       "[2]",
		{Size: 100}:                    "[]",
		{Size: 89}:                     "[2 3]",
		{Age: time.Minute, Size: 1000}: "[2 3 1]",
	} {
		var pruned []fleet.TaskID
		for _, o := range limits.Prune(now, outputs) {
			pruned = append(pruned, o.Task)
		}
		expect.Equal(t, fmt.Sprintf("pruned under %+v", limits), fmt.Sprint(pruned), want)
	}
}

func TestOnlyFinishedOutputMayBePruned(t *testing.T) {
	expect.Equal(t, "cancelled", MayPrune(fleet.Task{State: fleet.TaskCancelled}), true)
	expect.Equal(t, "cancelled, with its run still live", MayPrune(fleet.Task{State: fleet.TaskCancelled, Live: true}), false)
	expect.Equal(t, "blocked", MayPrune(fleet.Task{State: fleet.TaskBlocked}), false)
}
