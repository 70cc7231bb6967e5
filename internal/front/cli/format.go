package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/view"
)

func stateTone(state fleet.TaskState) tone {
	switch state {
	case fleet.TaskDone:
		return good
	case fleet.TaskBlocked:
		return bad
	case fleet.TaskCancelled:
		return faint
	default:
		return normal
	}
}

func stateCell(state fleet.TaskState) cell { return cell{stateTone(state), string(state)} }

func ago(t time.Time) string { return units.About(time.Since(t).Round(time.Second)) + " ago" }

func indented(by, words string) string { return by + strings.ReplaceAll(words, "\n", "\n"+by) }

// firstLines keeps n lines, and counts the rest.
func firstLines(words string, n int) string {
	lines := strings.SplitN(strings.TrimRight(words, "\n"), "\n", n+1)
	var more string
	if len(lines) > n {
		more = "\n… " + text.Count(strings.Count(lines[n], "\n")+1, "more line")
		lines = lines[:n]
	}
	for i, line := range lines {
		lines[i] = text.Head(line, 500)
	}
	return strings.Join(lines, "\n") + more
}

// excerpt is firstLines for a failure's output, and keeps both of its ends. Most programs give the cause last, but some,
// such as npm, give it first and go on with their whole usage.
func excerpt(output string) string {
	const head, tail = 6, 12
	lines := strings.Split(strings.TrimRight(output, "\n"), "\n")
	if between := len(lines) - head - tail; between > head {
		lines = slices.Replace(lines, head, head+between, fmt.Sprintf("… %d more lines, which --json has", between))
	}
	return firstLines(strings.Join(lines, "\n"), len(lines))
}

// doing says what a task is up to, or else why it is where it is.
func doing(t view.Task) string {
	if t.Owner != "" {
		return strings.TrimSuffix(fmt.Sprintf("%s · heartbeat %s · %s", t.Owner, ago(*t.HeartbeatAt), t.Progress), " · ")
	}
	// A cancelled task's run is live until its processes are gone.
	underWay := t.State == fleet.TaskRunning || t.State == fleet.TaskValidating || t.State == fleet.TaskReviewing
	run := t.LiveRun()
	if run == nil || !underWay || t.Paused {
		return t.Reason
	}
	parts := []string{units.About(run.Duration().Round(time.Second))}
	if run.QuietSince != nil {
		parts = append(parts, "quiet for "+units.About(time.Since(*run.QuietSince).Round(time.Second)))
	}
	if run.Activity != "" {
		parts = append(parts, run.Activity)
	} else if run.State != fleet.RunRunning {
		parts = append(parts, string(run.State))
	}
	return strings.Join(parts, " · ")
}

// taskRows makes a row of each task, for a screen of some width.
func taskRows(tasks []view.Task, width int) [][]cell { return titledRows(tasks, titleWidthOn(width)) }

// titleWidthOn cuts titles first on a narrow terminal, to leave space for what the task is doing. A width of 0 means
// that the output is no terminal.
func titleWidthOn(width int) int {
	if width > 0 {
		return min(shortTitle, max(width/4, 12))
	}
	return shortTitle
}

// shortTitle is the greatest width of a title in aligned columns.
const shortTitle = 40

func titledRows(tasks []view.Task, titleWidth int) [][]cell {
	return view.Each(tasks, func(t view.Task) []cell { return taskRow(t, titleWidth) })
}

func taskRow(t view.Task, titleWidth int) []cell {
	return []cell{plain(t.ID), stateCell(t.State), plain(t.Agent), plain(text.Line(t.Title, titleWidth)), {faint, doing(t)}}
}

// fields writes labelled values, leaving out those that are empty.
func (s *screen) fields(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		if value := pairs[i+1]; value != "" {
			const width = 10
			label := fmt.Sprintf("  %-*s", width, pairs[i])
			margin := strings.Repeat(" ", width+2)
			s.say(s.paint(faint, label) + s.paint(normal, strings.ReplaceAll(value, "\n", "\n"+margin)))
		}
	}
}
