package patrol

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/view"
)

var (
	noon     = time.Date(2030, 1, 15, 12, 0, 0, 0, time.UTC)
	defaults = config.Defaults(nil).Patrol
)

const (
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * hour
	gb     = 1000 * units.MB
)

func ago(d time.Duration) time.Time { return noon.Add(-d) }

func TestRules(t *testing.T) {
	pull := func(state forge.State, age time.Duration, change func(*forge.Pull)) facts {
		p := forge.Pull{Head: "new", Author: "dev", CI: forge.CI{State: state, StartedAt: ago(age)}, PushedAt: ago(day)}
		p.Number = 7
		if state.Ended() {
			p.CI.EndedAt = ago(age)
		}
		if change != nil {
			change(&p)
		}
		return pullFacts{open: []forge.Pull{p}}
	}
	review := func(author, commit string) func(*forge.Pull) {
		return func(p *forge.Pull) { p.Reviews = []forge.Review{{Author: author, Commit: commit}} }
	}
	active := func(state forge.State, age time.Duration) facts {
		return ciFacts{active: []pipeline{{state: state, since: ago(age)}}}
	}
	results := func(states ...forge.State) facts {
		c := ciFacts{primary: "main"}
		for _, state := range states {
			c.ended = append(c.ended, pipeline{state: state})
		}
		return c
	}
	ready := func(age time.Duration, change func(*fleetFacts)) facts {
		work := workload{ready: 1, oldest: fleet.Task{ID: 1, MovedAt: ago(age)}, waits: "its account is paused"}
		f := fleetFacts{workload: work, daemon: view.Daemon{Running: true}}
		if change != nil {
			change(&f)
		}
		return f
	}
	escalation := func(age time.Duration, issue forge.Issue) facts {
		return phaseFacts{{note: note{written: ago(age)}, phase: phaseEscalate, issue: issue}}
	}
	needs := func(on forge.Issue) facts {
		return issueFacts{[]forge.Issue{{Number: 1}}, map[int][]forge.Issue{1: {on}}}
	}
	limits := defaults
	limits.Containers = []string{"web*"}

	for name, c := range map[string]struct {
		facts facts
		want  string // the priority and some of the message, or nothing
	}{
		"memory at the limit":      {memoryFacts{available: 500 * units.MB}, ""},
		"memory under it":          {memoryFacts{available: 499 * units.MB, largest: []proc.Process{{Name: "rustc"}}}, "P0 rustc"},
		"swap with little memory":  {memoryFacts{available: 1999 * units.MB, swapped: 3*gb + 1}, "P0 swap"},
		"swap with enough memory":  {memoryFacts{available: 2 * gb, swapped: 9 * gb}, ""},
		"little swap":              {memoryFacts{available: gb, swapped: 3 * gb}, ""},
		"disk full of bytes":       {diskFacts{{path: "/d", bytes: 81, free: 19 * gb}}, "P1 /d"},
		"no inodes, many bytes":    {diskFacts{{path: "/d", inodes: 99, free: 500 * gb}}, "P1 99% of its inodes"},
		"disk full of inodes":      {diskFacts{{path: "/d", inodes: 81, free: 19 * gb}}, "P1 81% of its inodes"},
		"large disk with room":     {diskFacts{{bytes: 99, free: 20 * gb}}, ""},
		"small disk with room":     {diskFacts{{bytes: 80, free: gb}}, ""},
		"running":                  {active(forge.Running, 20*minute), ""},
		"running too long":         {active(forge.Running, 21*minute), "P2 running for 21m"},
		"pending":                  {active(forge.Pending, 29*minute), ""},
		"pending too long":         {active(forge.Pending, 31*minute), "P2 pending"},
		"pending since unknown":    {ciFacts{active: []pipeline{{state: forge.Pending}}}, ""},
		"two failures":             {results(forge.Failure, forge.Failure, forge.Success), "P2 failing on main"},
		"one failure":              {results(forge.Failure, forge.Success, forge.Failure), ""},
		"a first failure":          {results(forge.Failure), ""},
		"mended":                   {results(forge.Success, forge.Failure, forge.Failure), ""},
		"no work and no daemon":    {fleetFacts{}, ""},
		"ready lately":             {ready(19*minute, nil), ""},
		"ready for long":           {ready(21*minute, nil), "P2 its account is paused"},
		"ready behind a run":       {ready(day, func(f *fleetFacts) { f.running = 1 }), ""},
		"ready between runs":       {ready(day, func(f *fleetFacts) { f.lastRun = ago(minute) }), ""},
		"dead daemon":              {ready(0, func(f *fleetFacts) { f.daemon.Running = false }), "P2 dead"},
		"dead patrolling daemon":   {fleetFacts{enabled: true}, "P2 dead"},
		"stopped daemon":           {ready(0, func(f *fleetFacts) { f.daemon = view.Daemon{Stopped: true} }), ""},
		"long stopped daemon":      {ready(hour, func(f *fleetFacts) { f.daemon = view.Daemon{Stopped: true} }), "P2 was stopped"},
		"stalled daemon":           {fleetFacts{daemon: view.Daemon{Running: true, Stalled: true}}, "P2 not ticking"},
		"right branch":             {checkoutFacts{branch: "main", primary: "main"}, ""},
		"wrong branch":             {checkoutFacts{branch: "wip", primary: "main"}, "P2 on wip, not on main"},
		"detached":                 {checkoutFacts{primary: "main"}, "P2 no branch"},
		"rebase":                   {checkoutFacts{primary: "main", operation: "rebase"}, "P2 rebase"},
		"unwatched container":      {containerFacts{{name: "web", state: running}, {name: "job", state: "exited"}}, ""},
		"restarting container":     {containerFacts{{name: "web-1", state: "restarting"}}, "P2 web-1 is restarting"},
		"absent container":         {containerFacts{}, "P2 no container web*"},
		"fresh escalation":         {escalation(23*hour, forge.Issue{Open: true}), ""},
		"old escalation":           {escalation(25*hour, forge.Issue{Open: true}), "P2 has escalated"},
		"escalation within grace":  {escalation(9*day, forge.Issue{ClosedAt: ago(23 * hour)}), ""},
		"escalation after grace":   {escalation(9*day, forge.Issue{ClosedAt: ago(25 * hour)}), "P4 was closed"},
		"unconfirmed escalation":   {escalation(9*day, forge.Issue{}), ""},
		"pull failed lately":       {pull(forge.Failure, 19*minute, nil), ""},
		"pull failed":              {pull(forge.Failure, 21*minute, nil), "P3 failed its CI"},
		"pull pushed since":        {pull(forge.Failure, hour, func(p *forge.Pull) { p.PushedAt = ago(minute) }), ""},
		"pull in draft":            {pull(forge.Failure, hour, func(p *forge.Pull) { p.Draft = true }), ""},
		"pull in conflict":         {pull(forge.Success, 0, func(p *forge.Pull) { p.Mergeable = new(false) }), "P3 cannot be merged"},
		"pull green lately":        {pull(forge.Success, 59*minute, nil), ""},
		"pull unreviewed":          {pull(forge.Success, 61*minute, nil), "P3 unreviewed"},
		"pull reviewed":            {pull(forge.Success, 2*hour, review("other", "new")), ""},
		"pull reviewed earlier":    {pull(forge.Success, 2*hour, review("other", "old")), "P3 unreviewed"},
		"pull reviewed by author":  {pull(forge.Success, 2*hour, review("dev", "new")), "P3 unreviewed"},
		"pull with stuck checks":   {pull(forge.Running, hour, nil), "P2 pull request #7"},
		"young dependency":         {needs(forge.Issue{Number: 2, Open: true, CreatedAt: ago(29 * day)}), ""},
		"old dependency":           {needs(forge.Issue{Number: 2, Open: true, CreatedAt: ago(31 * day)}), "P3 #1 → #2"},
		"closed dependency":        {needs(forge.Issue{Number: 2, CreatedAt: ago(31 * day)}), ""},
		"its number, elsewhere":    {needs(forge.Issue{Number: 1, Repo: "o/lib", Open: true, CreatedAt: noon}), ""},
		"worktree in use lately":   {worktreeFacts{{used: ago(2 * hour)}}, ""},
		"worktree unused":          {worktreeFacts{{used: ago(3 * hour)}}, "P4 unused"},
		"worktree of a crash":      {worktreeFacts{{used: ago(23 * hour), crashed: true}}, ""},
		"worktree of an old crash": {worktreeFacts{{used: ago(25 * hour), crashed: true}}, "P4 unused"},
		"live lock":                {lockFacts{{pid: 9, held: true}}, ""},
		"dead lock":                {lockFacts{{pid: 9}}, "P4 process 9"},
		"fresh empty lock":         {lockFacts{{note: note{written: ago(minute)}}}, ""},
		"old empty lock":           {lockFacts{{note: note{written: ago(day)}}}, "P4 empty"},
		"log at the limit":         {logFacts{{size: 10 * units.MB}}, ""},
		"log over it":              {logFacts{{size: 10*units.MB + 1}}, "P4 has grown"},
	} {
		found := c.facts.assess(noon, limits)
		priority, words, _ := strings.Cut(c.want, " ")
		wanted := func(f finding) bool { return f.priority.String() == priority && strings.Contains(f.message, words) }
		if len(found) != min(len(c.want), 1) || c.want != "" && !wanted(found[0]) {
			t.Errorf("%s: found %+v, want %q", name, found, c.want)
		}
	}
}

func TestCycles(t *testing.T) {
	for want, waits := range map[string]map[int][]int{
		"[]":              {1: {2, 3}, 2: {4}, 3: {4}},
		"[[5]]":           {5: {5}},
		"[[2 3 4]]":       {1: {3}, 2: {3}, 3: {4}, 4: {2}},
		"[[1 2] [3 2]]":   {1: {2}, 2: {3, 1}, 3: {2}},
		"[[1 2] [7 8 9]]": {1: {2}, 2: {1, 7}, 7: {8}, 8: {9}, 9: {7}},
	} {
		if got := fmt.Sprint(cycles(waits)); got != want {
			t.Errorf("the cycles of %v are %s, want %s", waits, got, want)
		}
	}
}

// found is facts that have been assessed already.
type found []finding

func (found) summary() string                             { return "" }
func (f found) assess(time.Time, config.Patrol) []finding { return f }

func TestCountsInARow(t *testing.T) {
	var l ledger
	nag := observation{check: "pulls", facts: found{{subject: "#1", priority: fleet.P3, gatesInTime: true}}}
	failed, healthy := observation{check: "pulls", err: errors.New("down")}, observation{check: "pulls", facts: found{}}
	for i, step := range []struct {
		seen  observation
		asks  string // the finding that needs a person
		ended int
	}{
		{seen: nag}, {seen: nag}, {seen: nag}, {seen: healthy, ended: 1},
		{seen: nag}, {seen: nag}, {seen: failed}, {seen: nag}, {seen: nag, asks: "pulls #1"},
		{seen: failed}, {seen: failed}, {seen: failed}, {seen: failed, asks: "patrol pulls"},
		{seen: healthy, ended: 2},
	} {
		items, ended := l.assess([]observation{step.seen}, "", noon, defaults)
		var asks []string
		for _, it := range items {
			if it.needsPerson(defaults) {
				asks = append(asks, string(it.key))
			}
		}
		if strings.Join(asks, "") != step.asks || len(ended) != step.ended {
			t.Errorf("patrol %d asks about %q and ends %d, want %q and %d", i+1, asks, len(ended), step.asks, step.ended)
		}
	}
}

func TestCollectorsRunSideBySideUnderADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := make(chan struct{})
		defer close(never)
		deaf := func(context.Context, *scene) (facts, error) { <-never; return found{}, nil }
		began := time.Now()
		seen := collect(t.Context(), &scene{limits: defaults}, []check{
			{name: "hangs", collect: deaf}, {name: "hangs too", collect: deaf},
			{name: "panics", collect: func(context.Context, *scene) (facts, error) { panic("nil map") }},
			{name: "idle", collect: func(context.Context, *scene) (facts, error) { return nil, nil }},
			{name: "works", collect: func(context.Context, *scene) (facts, error) { return found{}, nil }},
		})
		var got []string
		for _, o := range seen {
			got = append(got, fmt.Sprint(o.check, ": ", o.err))
		}
		const late = "it did not finish within patrol.timeout, which is 2m"
		want := []string{"hangs: " + late, "hangs too: " + late, "panics: it crashed: nil map", "works: <nil>"}
		if !slices.Equal(got, want) || time.Since(began) != defaults.Timeout {
			t.Errorf("after %s: %q", time.Since(began), got)
		}
	})
}

func TestEveryCheckHasItsGuides(t *testing.T) {
	for _, c := range checks {
		for _, topic := range c.guides {
			if _, err := bundledGuides.ReadFile("knowledge/" + topic + ".md"); err != nil {
				t.Errorf("%s: %v", c.name, err)
			}
		}
	}
}

func TestRedaction(t *testing.T) {
	r := newRedactor(proc.Env{"MY_TOKEN=open-sesame", "USE_TOKEN=true", "HOME=/home/tester"}, config.Defaults(nil))
	for in, want := range map[string]string{
		"sent open-\x1b[0msesame":                   "sent [redacted]",
		"true of /home/tester":                      "true of /home/tester",
		"clone https://bot:pw@forge.test/a":         "clone https://[redacted]@forge.test/a",
		"Authorization: token abcdefgh12":           "Authorization: token [redacted]",
		`{"api_key": "a b"} PASSWORD=x&y=1`:         `{"api_key": [redacted]} PASSWORD=[redacted]&y=1`,
		"password: hunter2hunter2":                  "password: [redacted]",
		"with ghp_" + strings.Repeat("a", 36):       "with [redacted]",
		"refused the token in FORGE_TOKEN as wrong": "refused the token in FORGE_TOKEN as wrong",
	} {
		if got := r.redact(in); got != want {
			t.Errorf("%q became %q, want %q", in, got, want)
		}
	}
}
