package rules

import (
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// report has a task's run report some statuses, and returns the priority of each message that they send.
func (w *world) report(id fleet.TaskID, statuses ...fleet.Status) (sent []fleet.Priority) {
	w.t.Helper()
	for _, s := range statuses {
		m := w.moment
		m.Actor = fleet.Actor{Kind: fleet.ByRun, Run: w.tasks[id].LastRun()}
		report := fleet.Report{Kind: fleet.ReportStatus, Run: m.Actor.Run, Status: s}
		change, err := Receive(m, w.dossier(id), report, fleet.GateID(len(w.gates)+1))
		w.commit(change, err)
		for _, message := range change.Messages {
			sent = append(sent, message.Priority)
		}
	}
	return sent
}

func keyword(k fleet.Keyword) fleet.Status { return fleet.Status{Keyword: k} }

func blocker(thing string) fleet.Status {
	return fleet.Status{Keyword: fleet.StatusBlockedExternal, Category: "credentials", Missing: thing, Action: "add it"}
}

func TestWhatAStatusDoesToItsRun(t *testing.T) {
	type statuses = []fleet.Status
	type sent = []fleet.Priority
	done := keyword(fleet.StatusDone)
	failed := keyword(fleet.StatusFailed)
	running := keyword(fleet.StatusRunning)
	blocked := keyword(fleet.StatusBlocked)
	for name, c := range map[string]struct {
		said           statuses
		state          fleet.TaskState
		strikes, gates int
		sent           sent
	}{
		"done":                   {statuses{running, done}, fleet.TaskDone, 0, 0, nil},
		"failed":                 {statuses{done, failed}, fleet.TaskReady, 1, 0, nil},
		"mended":                 {statuses{failed, done}, fleet.TaskDone, 0, 0, nil},
		"a heartbeat mends none": {statuses{failed, running}, fleet.TaskReady, 1, 0, nil},
		"blocked, twice":         {statuses{blocked, blocked, done}, fleet.TaskBlocked, 0, 1, sent{fleet.P2}},
		"the same thing, twice": {
			statuses{blocker("a key"), blocker("A key"), blocked, failed}, fleet.TaskBlocked, 0, 1, sent{fleet.P1},
		},
		"blocked, and on what":     {statuses{blocked, blocker("a key")}, fleet.TaskBlocked, 0, 1, sent{fleet.P2, fleet.P1}},
		"two things that it lacks": {statuses{blocker("a key"), blocker("a login")}, fleet.TaskBlocked, 0, 2, sent{fleet.P1, fleet.P1}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).add(spec())
			w.start(1)
			expect.Equal(t, "messages", w.report(1, c.said...), c.sent)
			w.finish(1, overruleByReports(*w.dossier(1).Run, verdict(fleet.Success)))
			expect.Equal(t, "state", w.tasks[1].State, c.state)
			expect.Equal(t, "strikes", w.tasks[1].Strikes, c.strikes)
			expect.Equal(t, "gates", len(w.gates), c.gates)
		})
	}
}

func TestAnEvictedRunAsksNobody(t *testing.T) {
	w := newWorld(t).add(spec())
	w.start(1)
	w.cancel(1)
	expect.Equal(t, "messages", w.report(1, blocker("a key")), nil)
	expect.Equal(t, "gates", len(w.gates), 0)
}

func TestPastItsLimitARunCanStillFail(t *testing.T) {
	w := newWorld(t).add(spec())
	w.start(1)
	c := w.dossier(1)
	c.Run.Reports = maxReports
	for k, kept := range map[fleet.Keyword]int{fleet.StatusRunning: 0, fleet.StatusFailed: 1} {
		change, err := Receive(w.moment, c, fleet.Report{Kind: fleet.ReportStatus, Run: c.Run.ID, Status: keyword(k)}, 1)
		expect.Equal(t, "error", err, nil)
		expect.Equal(t, "reports of "+string(k), len(change.Reports), kept)
	}
}

func TestStandingOf(t *testing.T) {
	// Each word is a task's state, with its last run's outcome. The tasks moved in the order of the words.
	for story, want := range map[string]fleet.Keyword{
		"":                         "",
		"done done":                fleet.StatusDone,
		"done:rejected":            fleet.StatusFailed,
		"pending done":             fleet.StatusRunning,
		"candidate:success":        fleet.StatusRunning,
		"ready:rate_limited":       fleet.StatusRunning,
		"ready:check_failed ready": fleet.StatusFailed,
		"running ready:failed":     fleet.StatusRunning,
		"blocked running done":     fleet.StatusBlocked,
		"breaker done":             fleet.StatusBlocked,
		"blocked:external blocked": fleet.StatusBlockedExternal,
		"running:external":         fleet.StatusBlockedExternal,
		"done cancelled":           fleet.StatusFailed,
		"cancelled done":           fleet.StatusDone,
		"running outside:DONE":     fleet.StatusRunning,
		"done outside:FAILED":      fleet.StatusFailed,
		"outside:BLOCKED done":     fleet.StatusDone,
	} {
		p := fleet.Portfolio{LastRuns: map[fleet.TaskID]fleet.Run{}}
		for i, word := range strings.Fields(story) {
			id := fleet.TaskID(i + 1)
			at := noon.Add(time.Duration(i) * time.Minute)
			switch state, detail, _ := strings.Cut(word, ":"); {
			case state == "breaker":
				p.Breakers = append(p.Breakers, fleet.Breaker{OpenedAt: at})
			case state == "outside":
				p.Outside = fleet.Report{Kind: fleet.ReportStatus, At: at, Status: keyword(fleet.Keyword(detail))}
			case detail == "external":
				p.Gates = append(p.Gates, fleet.Gate{Tasks: ids{id}, Status: blocker("a key")})
				fallthrough
			default:
				p.Tasks = append(p.Tasks, fleet.Task{ID: id, State: fleet.TaskState(state), MovedAt: at})
				p.LastRuns[id] = fleet.Run{Verdict: fleet.Verdict{Outcome: fleet.Outcome(detail)}}
			}
		}
		got, known := StandingOf(p)
		expect.Equal(t, story, got.Keyword, want)
		expect.Equal(t, "known of "+story, known, want != "")
	}
}
