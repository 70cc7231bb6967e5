package postgres

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/testkit/pgtest"
	"github.com/midwatch/midwatch/memory"
)

// A reader's own context may have no end, and a network that drops packets reports nothing.
func TestEveryReadEndsWithItsTransactionsDeadline(t *testing.T) {
	ctx := t.Context()
	terms := []string{"port"}
	b, err := connect(ctx, pgtest.Start(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	for name, read := range map[string]func(memory.Index) error{
		"Count": func(in memory.Index) error { _, _, err := in.Count(ctx, terms); return err },
		"Find":  func(in memory.Index) error { _, err := in.Find(ctx, terms, 1); return err },
		"Load":  func(in memory.Index) error { _, err := in.Load(ctx, []int64{1}); return err },
	} {
		err := b.View(ctx, memory.Project("shop"), func(in memory.Index) error {
			if err := read(in); err != nil {
				t.Errorf("%s, in time: %v", name, err)
			}
			p, ok := in.(*partition)
			if !ok {
				return fmt.Errorf("the index is a %T", in)
			}
			p.deadline = time.Now()
			return read(in)
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s, too late: got %v, want DeadlineExceeded", name, err)
		}
	}
}
