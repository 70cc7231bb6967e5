package rules

import (
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestWhereAPipelineStands(t *testing.T) {
	type states = []fleet.TaskState
	for want, each := range map[string]states{
		"RUNNING: pipeline 3, ship, at a, b": {fleet.TaskRunning, fleet.TaskReady, fleet.TaskPending},
		"RUNNING: pipeline 3, ship":          {fleet.TaskDone, fleet.TaskPending},
		"BLOCKED: pipeline 3, ship, at b, c": {fleet.TaskDone, fleet.TaskBlocked, fleet.TaskRunning},
		"CANCELLED: pipeline 3, ship":        {fleet.TaskDone, fleet.TaskCancelled},
		"DONE: pipeline 3, ship":             {fleet.TaskDone, fleet.TaskDone},
	} {
		var tasks []fleet.Task
		for i, state := range each {
			tasks = append(tasks, fleet.Task{State: state, Spec: fleet.Spec{Part: fleet.Part{Step: string(rune('a' + i))}}})
		}
		stage := StageReport(fleet.Pipeline{ID: 3, Formula: "ship"}, tasks).Stage
		if got := stage.State + ": " + stage.Details; got != want {
			t.Errorf("%v: got %q, want %q", each, got, want)
		}
	}
}
