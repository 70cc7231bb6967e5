package store

import (
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestAMessageLeavesOnceAllChannelsHaveSettled(t *testing.T) {
	f := fixture{t, openAt(t, tempPath(t))}
	ctx := t.Context()
	f.commit(fleet.Change{Messages: []fleet.Message{{Text: "first"}, {Text: "second"}}})
	settle := func(channel string, events ...fleet.Event) {
		if err := f.store.Settle(ctx, 1, []string{channel}, []string{"a", "b"}, fleet.Change{At: noon, Events: events}); err != nil {
			t.Fatal(err)
		}
	}
	second := fleet.Message{ID: 2, Text: "second", At: noon}

	settle("b")
	settle("b")
	half := fleet.Message{ID: 1, Text: "first", At: noon, Settled: []string{"b"}}
	f.equal("unsent", f.unsent(9), []fleet.Message{half, second})
	next, _, err := f.store.UnsentAfter(ctx, 1)
	f.equal("after the first", read(next, err).must(t), second)

	settle("a", fleet.Event{Kind: fleet.EventWarning})
	f.equal("unsent", f.unsent(9), []fleet.Message{second})
	f.equal("events", len(read(f.store.Events().After(ctx, 0, 0, 9)).must(t)), 1)
}

// unsent returns the oldest messages in the outbox.
func (f fixture) unsent(limit int) []fleet.Message {
	f.Helper()
	const query = `SELECT body, id FROM outbox WHERE sent_at = 0 ORDER BY id LIMIT $1`
	return read(collect(f.Context(), f.store.Reader, scanMessage, query, limit)).must(f)
}
