package store

import (
	"context"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestAMessageLeavesOnceAllChannelsHaveSettled(t *testing.T) {
	f, ctx := fixture{t, openAt(t, tempPath(t))}, t.Context()
	f.commit(fleet.Change{Messages: []fleet.Message{{Text: "first"}, {Text: "second"}}})
	settle := func(channel string, events ...fleet.Event) {
		if err := f.store.Settle(ctx, 1, []string{channel}, []string{"a", "b"}, fleet.Change{At: noon, Events: events}); err != nil {
			t.Fatal(err)
		}
	}
	second := fleet.Message{ID: 2, Text: "second", At: noon}

	settle("b")
	settle("b")
	f.equal("unsent", read(f.store.Unsent(ctx, 9)).must(t), []fleet.Message{{ID: 1, Text: "first", At: noon, Settled: []string{"b"}}, second})
	next, _, err := f.store.UnsentAfter(ctx, 1)
	f.equal("after the first", read(next, err).must(t), second)

	settle("a", fleet.Event{Kind: fleet.EventWarning})
	f.equal("unsent", read(f.store.Unsent(ctx, 9)).must(t), []fleet.Message{second})
	f.equal("events", len(read(f.store.Events(ctx, 0, 0, 9)).must(t)), 1)
}

// Unsent returns the oldest messages in the outbox.
func (r Reader) Unsent(ctx context.Context, limit int) ([]fleet.Message, error) {
	return collect(ctx, r, scanMessage, `SELECT body, id FROM outbox WHERE sent_at = 0 ORDER BY id LIMIT $1`, limit)
}
