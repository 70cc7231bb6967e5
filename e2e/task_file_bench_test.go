//go:build linux

package e2e

import (
	"bufio"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// BenchmarkReadingATaskFile fails if a file at or past a limit takes over 200 MB. Each file that is within the limits
// ends with a row that is refused, so that nothing but the reading is measured.
func BenchmarkReadingATaskFile(b *testing.B) {
	huge := strings.Repeat("a", 10<<20-100)
	for _, c := range []struct {
		name, start, row string
		rows             int
		end, refusal     string
	}{
		{"blank-lines.md", "- a\n", strings.Repeat("\n", 1000), 120_000, "", "lines"},
		{"commas.csv", "command\n", strings.Repeat(",", 1000), 120_000, "", "a line or a row"},
		{"checks.jsonl", `{"command": "a", "check": [`, strings.Repeat(`"a",`, 1000), 25_000, "", "values"},
		{"many-tasks.md", "", "- " + huge[:680] + "\n", 99_999, "- a\n  midwatch: --after none", "after"},
		{"long-prompts.md", "", "- " + huge + "\n", 10, "- a\n  midwatch: --after none", "after"},
		{"long-descriptions.csv", "title,description,after\n", "t," + huge + "\n", 10, "a,,none", "after"},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := rig.WorldIn(b, b.TempDir())
			path := filepath.Join(w.Dir, c.name)
			writeRepeated(b, path, c.start, c.row, c.rows, c.end)
			var peak int64
			for b.Loop() {
				cmd := w.Command(b.Context(), "midwatch", "add", "--from", path)
				if said, _ := cmd.CombinedOutput(); !strings.Contains(string(said), c.refusal) {
					b.Fatalf("it said %q, want %q", said, c.refusal)
				}
				peak = max(peak, int64(peakOf(cmd)))
			}
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
			if peak > 200e6 {
				b.Errorf("it took %d MB", peak/1e6)
			}
		})
	}
}

func BenchmarkAddingATaskFile(b *testing.B) {
	for _, line := range []string{"add --from ../tasks.jsonl --dry-run", "add --from ../tasks.jsonl"} {
		b.Run(line, func(b *testing.B) {
			for b.Loop() {
				w := rig.WorldIn(b, b.TempDir())
				w.Env = w.Env.With("MIDWATCH_HOST_AUTOSTART=false")
				writeRepeated(b, filepath.Join(w.Dir, "tasks.jsonl"), "", `{"command": ["true"]}`+"\n", 100_000, "")
				cpu, peak := cost(w, strings.Fields(line)...)
				b.ReportMetric(cpu.Seconds(), "cpu-s")
				b.ReportMetric(float64(peak)/1e6, "peak-MB")
			}
		})
	}
}

// writeRepeated holds little of the file at once, since a child's peak memory starts from its parent's.
func writeRepeated(t testing.TB, path, start, row string, rows int, end string) {
	f, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	out := bufio.NewWriter(f) // It keeps its first error for Flush.
	_, _ = out.WriteString(start)
	for range rows {
		_, _ = out.WriteString(row)
	}
	_, _ = out.WriteString(end)
	if err := errors.Join(out.Flush(), f.Close()); err != nil {
		t.Fatal(err)
	}
}
