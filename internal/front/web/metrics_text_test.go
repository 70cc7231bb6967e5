package web

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The wanted text is what Prometheus's own client writes for these readings.
func TestMetricsAreInPrometheusTextFormat(t *testing.T) {
	var all readings
	all.add("tasks", "Tasks in each state.", 3, labels{"state": "running"})
	all.add("runs_total", "Runs that have ended.", 0.25, labels{"outcome": "done", "agent": "a\\b \"é\"\n\t"})
	all.add("tasks", "Tasks in each state.", 0, labels{"state": "done"})
	all.add("free_memory_bytes", "What the host has left.", 1<<34, nil)
	const want = `# HELP midwatch_free_memory_bytes What the host has left.
# TYPE midwatch_free_memory_bytes gauge
midwatch_free_memory_bytes 1.7179869184e+10
# HELP midwatch_runs_total Runs that have ended.
# TYPE midwatch_runs_total counter
midwatch_runs_total{agent="a\\b \"é\"\n` + "\t" + `",outcome="done"} 0.25
# HELP midwatch_tasks Tasks in each state.
# TYPE midwatch_tasks gauge
midwatch_tasks{state="done"} 0
midwatch_tasks{state="running"} 3
`
	if diff := cmp.Diff(want, all.String()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
