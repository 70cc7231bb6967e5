package fleet

import (
	"testing"
	"time"
)

func TestWaitLeft(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	minute := Wait{Since: noon, Until: noon.Add(time.Minute)}
	for _, c := range []struct {
		name string
		wait Wait
		now  time.Time
		want time.Duration
	}{
		{"no wait", Wait{}, noon, 0},
		{"at its start", minute, noon, time.Minute},
		{"just before its end", minute, minute.Until.Add(-1), 1},
		{"at its end", minute, minute.Until, 0},
		{"long after", minute, noon.AddDate(1, 0, 0), 0},
		{"the clock set back a year", minute, noon.AddDate(-1, 0, 0), 0},
	} {
		if got := c.wait.Left(c.now); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestATaskWithNoServiceHasItsOwnBreaker(t *testing.T) {
	for service, want := range map[string]string{"": "task:7/codex", "api": "api/codex"} {
		task := Task{ID: 7, Spec: Spec{Service: service, Agent: Agent{Name: "codex"}}}
		if got := task.BreakerKey().String(); got != want {
			t.Errorf("service %q: got %s, want %s", service, got, want)
		}
	}
}
