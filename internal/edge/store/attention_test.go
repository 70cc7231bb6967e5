package store

import "github.com/midwatch/midwatch/internal/fleet"

func eventsArePagedInOrder(f fixture) {
	ctx := f.Context()
	var log []fleet.Event
	for i, id := range (ids{1, 2, 1, 1, 2}) {
		log = append(log, fleet.Event{
			ID: int64(i + 1), At: noon, Actor: "ada", Kind: fleet.EventRun, Task: id, Run: i, From: "ready", To: "running", Reason: "why",
		})
	}
	ada := fleet.Actor{Kind: fleet.ByPerson, Name: "ada"}
	f.commit(fleet.Change{Actor: ada, Events: log[:3]})
	f.commit(fleet.Change{Actor: ada, Events: log[3:]})

	f.equal("first page", read(f.store.Events().After(ctx, 0, 0, 2)).must(f), log[:2])
	f.equal("the rest", read(f.store.Events().After(ctx, 0, 2, 99)).must(f), log[2:])
	f.equal("a page of one task", read(f.store.Events().After(ctx, 1, 1, 2)).must(f), log[2:4])
	f.equal("last id", read(f.store.Events().LastID(ctx)).must(f), int64(5))
}

func alertsOpenOnce(f fixture) {
	ctx := f.Context()
	raise := fleet.Change{Raise: []fleet.Alert{{Key: "disk", Message: "full"}}}
	dismiss := fleet.Change{Clear: []string{"disk"}}
	for _, step := range []struct {
		name                   string
		change                 fleet.Change
		open, messages, events int
	}{
		{"raised", raise, 1, 1, 1},
		{"raised again", raise, 1, 1, 1},
		{"cleared", dismiss, 0, 1, 2},
		{"cleared again", dismiss, 0, 1, 2},
		{"a new incident", raise, 1, 2, 3},
	} {
		f.commit(step.change)
		f.equal(step.name+": open alerts, messages and events", []int{
			len(read(f.store.OpenAlerts(ctx)).must(f)),
			len(f.unsent(99)),
			len(read(f.store.Events().After(ctx, 0, 0, 99)).must(f)),
		}, []int{step.open, step.messages, step.events})
	}
}

func outbox(f fixture) {
	ctx := f.Context()
	f.commit(fleet.Change{Raise: []fleet.Alert{{Key: "z", Priority: fleet.P2, Message: "older"}, {Key: "a", Message: "newer"}}})
	messages := []fleet.Message{{ID: 1, Key: "z", Priority: fleet.P2, Text: "older", At: noon}, {ID: 2, Key: "a", Text: "newer", At: noon}}
	f.equal("oldest", f.unsent(1), messages[:1])

	if err := f.store.Settle(ctx, 1, nil, nil, fleet.Change{At: noon}); err != nil {
		f.Fatal(err)
	}
	f.equal("unsent", f.unsent(99), messages[1:])
	f.equal("alerts, which sending leaves open", read(f.store.OpenAlerts(ctx)).must(f), []fleet.Alert{
		{ID: 1, Key: "z", Priority: fleet.P2, Message: "older", OpenedAt: noon},
		{ID: 2, Key: "a", Message: "newer", OpenedAt: noon},
	})
}
