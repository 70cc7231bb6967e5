package view

import (
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestATasksBadgeSaysWhereItStands(t *testing.T) {
	landed := &Evidence{LandedOn: "main"}
	for _, c := range []struct {
		task Task
		want Badge
	}{
		{Task{State: fleet.TaskRunning}, Badge{"running", ToneLive}},
		{Task{State: fleet.TaskRunning, Paused: true}, Badge{"paused", ToneWarn}},
		{Task{State: fleet.TaskBlocked, Paused: true}, Badge{"blocked", ToneBad}},
		{Task{State: fleet.TaskBlocked, AwaitsApproval: true}, Badge{"waits for your approval", ToneWarn}},
		{Task{State: fleet.TaskPending, Cron: "@daily"}, Badge{"repeats", ToneIdle}},
		{Task{State: fleet.TaskDone, ReviewState: Unreviewed}, Badge{"unreviewed", ToneWarn}},
		{Task{State: fleet.TaskDone, ReviewState: "rejected"}, Badge{"rejected", ToneIdle}},
		{Task{State: fleet.TaskDone, ReviewState: Reviewed, Findings: "A leak."}, Badge{"failed", ToneBad}},
		{Task{State: fleet.TaskDone, ReviewState: Reviewed, Evidence: landed}, Badge{"landed on main", ToneGood}},
		{Task{State: fleet.TaskDone, ReviewState: Reviewed, PullRequest: "https://example.com/1"}, Badge{"done", ToneGood}},
	} {
		if got := c.task.badge(); got != c.want {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}

func TestAGroupsBadgeTellsWaitingFromFailing(t *testing.T) {
	done := Task{State: fleet.TaskDone, ReviewState: Reviewed}
	failed := Task{State: fleet.TaskDone, Findings: "A leak."}
	asks := Task{State: fleet.TaskBlocked, AwaitsApproval: true}
	for _, c := range []struct {
		state fleet.TaskState
		tasks []Task
		want  string
	}{
		{fleet.TaskDone, []Task{done, done}, "done"},
		{fleet.TaskDone, []Task{done, failed}, "failed"},
		{fleet.TaskBlocked, []Task{done, asks}, "waits for your approval"},
		{fleet.TaskBlocked, []Task{asks, {State: fleet.TaskBlocked}}, "blocked"},
		{fleet.TaskRunning, []Task{failed, {State: fleet.TaskRunning}}, "running"},
		{fleet.TaskRunning, []Task{done, {State: fleet.TaskReady}}, "waiting"},
		{"skipped", nil, "skipped"},
	} {
		for i := range c.tasks {
			c.tasks[i].word()
		}
		if got := groupBadge(c.state, c.tasks).Words; got != c.want {
			t.Errorf("a group that is %s is shown as %s, want %s", c.state, got, c.want)
		}
	}
}

func TestOnlySuccessLooksGood(t *testing.T) {
	for _, o := range fleet.Outcomes() {
		if tone := outcomeBadge(o).Tone; (tone == ToneGood) != (o == fleet.Success) || tone == ToneLive {
			t.Errorf("%s is shown as %s", o, tone)
		}
	}
}

func TestADrainingDaemonIsNotShownAsWatching(t *testing.T) {
	if got := (Standing{Daemon: Daemon{Running: true, Draining: true}}).badge(); got != (Badge{"Draining", ToneWarn}) {
		t.Errorf("got %v", got)
	}
}
