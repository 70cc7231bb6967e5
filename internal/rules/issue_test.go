package rules

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

var anIssue = fleet.Issue{Forge: fleet.Forge{Kind: fleet.Gitea, API: "https://forge.test/api/v1", Repo: "o/app"}, Number: 7}

func TestIssuesAreTakenBehindWhatTheyDependOn(t *testing.T) {
	taken, waiting := Backlog{
		1: {{Number: 2}}, 2: {{Number: 3}}, 3: nil,
		4: {{Number: 5}}, 5: {{Number: 4}}, 6: {{Number: 6}}, 7: {{Number: 3}, {Number: 4}},
		8:  {{Number: 20, Task: fleet.Task{ID: 1, State: fleet.TaskRunning}}},
		9:  {{Number: 21, Task: fleet.Task{ID: 2, State: fleet.TaskCancelled}}},
		10: {{Number: 22}},
		11: {{Number: 3, Repo: "o/lib"}},
	}.Order()
	expect.Equal(t, "taken", taken, []int{3, 8, 2, 1})
	expect.Equal(t, "waiting", slices.Sorted(maps.Keys(waiting)), []int{4, 5, 6, 7, 9, 10, 11})
	expect.Mentions(t, "the reason", waiting[11], "o/lib#3")
}

func TestNoLineOfAnIssueLeavesItsQuotation(t *testing.T) {
	prompt := prompt.ForIssue(anIssue, "EVIL\nEVIL", "EVIL\r\nEVIL\rEVIL\u2028EVIL\x00\x1b[2J\n\nEVIL\xff", "Be brief.")
	for line := range strings.Lines(prompt) {
		if strings.Contains(line, "EVIL") != strings.HasPrefix(line, "> E") || strings.ContainsAny(line, "\r\u2028\x00\x1b") {
			t.Errorf("bad line %q", line)
		}
	}
	expect.Mentions(t, "the prompt", prompt, "adds:\n\nBe brief.")
}

func TestOnlyAPersonGivesAnIssueASecondTask(t *testing.T) {
	daemon := fleet.Actor{Kind: fleet.ByDaemon}
	done := fleet.Task{ID: 1, State: fleet.TaskDone}
	running := fleet.Task{ID: 1, State: fleet.TaskRunning}
	expect.Equal(t, "allowed", []bool{
		MayTakeIssue(daemon, anIssue, fleet.Task{}) == nil, MayTakeIssue(daemon, anIssue, done) == nil,
		MayTakeIssue(ada, anIssue, done) == nil, MayTakeIssue(ada, anIssue, running) == nil,
	}, []bool{true, false, true, false})
}

func TestARetryOverrulesAClosingButNotTheNext(t *testing.T) {
	s := spec()
	s.Issue = anIssue
	w := newWorld(t).add(s)
	closedAt := func(at time.Time) fleet.TaskState {
		w.commit(IssueClosed(w.moment, w.dossier(1), at))
		return w.tasks[1].State
	}
	expect.Equal(t, "after the closing", closedAt(noon), fleet.TaskCancelled)
	w.retry(1)
	expect.Equal(t, "after the same closing", closedAt(noon), fleet.TaskReady)
	expect.Equal(t, "after an older one", closedAt(noon.Add(-time.Hour)), fleet.TaskReady)
	expect.Equal(t, "after the next", closedAt(noon.Add(time.Hour)), fleet.TaskCancelled)
}
