package rules

import (
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Retention says how much of finished tasks' output is kept. Zero turns a limit off.
type Retention struct {
	Age  time.Duration
	Size units.Size
}

// Output is what all of a task's runs have left in their folders.
type Output struct {
	Task       fleet.TaskID
	FinishedAt time.Time
	Size       units.Size
}

// MayPrune reports whether a task's output falls under retention at all.
func MayPrune(t fleet.Task) bool { return t.State.Finished() && !t.Live }

// Prune returns the outputs that must go, oldest first.
func (r Retention) Prune(now time.Time, outputs []Output) []Output {
	outputs = slices.SortedStableFunc(slices.Values(outputs), func(a, b Output) int { return a.FinishedAt.Compare(b.FinishedAt) })
	var total units.Size
	for _, o := range outputs {
		total += o.Size
	}
	for i, o := range outputs {
		tooOld := r.Age > 0 && now.Sub(o.FinishedAt) > r.Age
		tooMuch := r.Size > 0 && total > r.Size
		if !tooOld && !tooMuch {
			return outputs[:i]
		}
		total -= o.Size
	}
	return outputs
}
