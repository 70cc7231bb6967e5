package rules

import (
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestTheNameThatAFolderJoinsUnder(t *testing.T) {
	hosts := []fleet.Host{
		{Name: "box", Folder: "one", ExpiresAt: noon.Add(time.Minute)}, {Name: "box-2", Folder: "two"}, {Name: "busy", Folder: "three"},
	}
	for _, c := range []struct {
		joining Joining
		want    string // or nothing, for a refusal
	}{
		{Joining{Folder: "two", Name: "other", Insists: true}, "box-2"},
		{Joining{Folder: "new", Name: "box"}, "box-3"},
		{Joining{Folder: "new", Name: "box-2", Insists: true}, "box-2"},
		{Joining{Folder: "new", Name: "box", Insists: true}, ""},
		{Joining{Folder: "new", Name: "busy", Insists: true}, ""},
	} {
		host, _, err := Join(Moment{Now: noon}, c.joining, hosts, map[string]int{"busy": 1})
		if (err != nil) != (c.want == "") || err == nil && (host.Name != c.want || host.Folder != c.joining.Folder) {
			t.Errorf("%+v got %+v and %v, want %q", c.joining, host, err, c.want)
		}
	}
}

func TestAnAbandonedRunCanWriteNoMore(t *testing.T) {
	m := Moment{Now: noon}
	task := fleet.Task{ID: 1, State: fleet.TaskRunning, Live: true, Runs: 1, Epoch: 4}
	task.Spec.Place = fleet.Place{Host: "a", Remote: "/r"}
	run := fleet.Run{ID: task.LastRun(), State: fleet.RunRunning, Host: "a", Epoch: 4}
	change, err := Abandon(m, fleet.Dossier{Task: task, Run: &run}, run.ID)
	if err != nil {
		t.Fatal(err)
	}
	task, run = change.Tasks[0], change.Runs[0]
	if task.State != fleet.TaskReady || task.Strikes != 0 || task.Work.Lost != 4 || !run.Abandoned {
		t.Errorf("it left %+v and %+v", task, run)
	}
	if _, err := NewJournal(m, task, run).Change(); !fleet.Conflict.Of(err) {
		t.Errorf("a late write got %v", err)
	}
}

func TestOnlyAStepOfTheClockIsWarnedOf(t *testing.T) {
	for step, want := range map[time.Duration]string{
		0: "", 5 * time.Second: "", -5 * time.Second: "",
		time.Hour: "forward by 1h", -time.Hour: "back by 1h",
	} {
		events := ClockSet(Moment{}, "box", noon, noon.Add(step)).Events
		if (len(events) == 0) != (want == "") || want != "" && !strings.Contains(events[0].Reason, want) {
			t.Errorf("a step of %s gave %+v, want %q", step, events, want)
		}
	}
	if !ClockSet(Moment{}, "box", time.Time{}, noon).Empty() {
		t.Error("a first reading is a step")
	}
}
