package store

import (
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

func queueLeavesOutWhatIsFull(f fixture) {
	of := func(agent, account, pool string) func(*fleet.Task) {
		return func(t *fleet.Task) {
			t.Spec.Agent = fleet.Agent{Name: agent, Account: account}
			t.Spec.Pool = pool
		}
	}
	f.commit(fleet.Change{Tasks: []fleet.Task{
		task(1, fleet.TaskReady, of("claude", "claude", "")), task(2, fleet.TaskReady, of("review", "claude", "")),
		task(3, fleet.TaskReady, of("codex", "codex", "gpu")), task(4, fleet.TaskReady, of("plain", "", "")),
		task(5, fleet.TaskReady, func(t *fleet.Task) { t.Paused = true }),
	}})
	for name, c := range map[string]struct {
		full fleet.Full
		want ids
	}{
		"nothing":             {fleet.Full{}, ids{1, 2, 3, 4}},
		"an account":          {fleet.Full{Records: []string{"claude"}}, ids{3, 4}},
		"an agent and a pool": {fleet.Full{Records: []string{"agent:claude"}, Pools: []string{"gpu"}}, ids{2, 4}},
		"the day's budget":    {fleet.Full{Models: true}, ids{4}},
	} {
		f.equal("without "+name, f.queue(noon, "here", c.full), c.want)
	}
}

func queueLeavesOutATaskOnlyIfAllItsAccountsAreFull(f fixture) {
	on := func(conversation string, accounts ...string) func(*fleet.Task) {
		return func(t *fleet.Task) {
			t.Spec.Agent = fleet.Agent{Name: "claude", Account: accounts[0], Accounts: accounts}
			t.Conversation.ID = conversation
		}
	}
	f.commit(fleet.Change{Tasks: []fleet.Task{
		task(1, fleet.TaskReady, on("", "a", "b")), task(2, fleet.TaskReady, on("", "b", "ab", "a")),
		task(3, fleet.TaskReady, on("x", "a", "b")), task(4, fleet.TaskReady, on("y", "b", "a")),
		task(5, fleet.TaskReady, on("z", "a", "b")),
	}})
	f.equal("without a", f.queue(noon, "here", fleet.Full{Records: []string{"a"}}), ids{1, 2, 4})
	f.equal("without a and b", f.queue(noon, "here", fleet.Full{Records: []string{"a", "b"}}), ids{2})

	alike := map[fleet.TaskID]int{}
	for _, kind := range read(f.store.Queue().FallbackKinds(f.Context())).must(f) {
		alike[kind.ID] = len(read(f.store.Queue().WaitingLike(f.Context(), kind, 10)).must(f))
	}
	f.equal("the tasks that could leave their accounts", alike, map[fleet.TaskID]int{3: 2, 4: 1})
}

func queueLeavesOutOccupiedFolders(f fixture) {
	in := func(folder, agent string, parent fleet.TaskID) func(*fleet.Task) {
		return func(t *fleet.Task) {
			t.Spec.Agent = fleet.Agent{Name: agent}
			t.Spec.Place = fleet.Place{Root: folder, InPlace: true}
			t.Parent, t.Root = parent, min(parent, 1)
		}
	}
	waiting := []fleet.Task{
		task(3, fleet.TaskReady, in("/é/b", "claude", 0)), task(4, fleet.TaskReady, in("/é/b/c", "claude", 0)),
		task(5, fleet.TaskReady, in("/", "claude", 0)), task(6, fleet.TaskReady, in("/é/bb", "claude", 0)),
		task(7, fleet.TaskReady, in("/é/b", fleet.Plain, 0)),
		task(8, fleet.TaskReady, in("/é/b", "claude", 1)), task(9, fleet.TaskReady, in("/é/b", "claude", 2)),
	}
	f.commit(fleet.Change{
		Tasks: append(waiting, task(1, fleet.TaskRunning, live), task(2, fleet.TaskRunning, live, in("/é/b", "claude", 1))),
		Runs:  []fleet.Run{run(1, 1, fleet.RunRunning), run(2, 1, fleet.RunRunning)},
	})
	occupants := read(f.store.Capacity().Occupants(f.Context())).must(f)
	f.equal("occupants", occupants, []fleet.Occupant{{Run: fleet.RunID{Task: 2, Number: 1}, Root: 1, Host: "here", Folder: "/é/b/"}})
	for lends, want := range map[bool]ids{false: {6, 7}, true: {6, 7, 9}} {
		occupants[0].Lends = lends
		f.equal("the queue", f.queue(noon, "here", fleet.Full{Folders: occupants}), want)
		for _, t := range waiting {
			f.equal("the rule on task "+t.ID.String(), occupants[0].Excludes(t), !slices.Contains(want, t.ID))
		}
	}
}

func spentSince(f fixture) {
	spent := func(number int, ended time.Time, usage fleet.Usage) fleet.Run {
		r := run(1, number, fleet.RunFailed)
		r.EndedAt = ended
		r.Usage = usage
		if ended.IsZero() {
			r.State = fleet.RunRunning
		}
		return r
	}
	f.commit(fleet.Change{Tasks: []fleet.Task{task(1, fleet.TaskRunning, live)}, Runs: []fleet.Run{
		spent(1, noon.Add(-1), fleet.Usage{Tokens: new(int64(1)), CostUSD: new(1.0)}),
		spent(2, noon, fleet.Usage{Tokens: new(int64(10)), CostUSD: new(0.5), SettledUSD: 0.25}),
		spent(3, time.Time{}, fleet.Usage{Tokens: new(int64(100)), EstimatedUSD: new(2.0)}),
	}})
	want := fleet.Usage{Tokens: new(int64(110)), CostUSD: new(0.5), EstimatedUSD: new(1.75)}
	f.equal("spent", read(f.store.History().SpentSince(f.Context(), noon)).must(f), want)
}
