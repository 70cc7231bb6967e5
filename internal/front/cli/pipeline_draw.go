package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/view"
)

func (s *screen) printPipelines(pipelines []view.Pipeline) {
	if len(pipelines) == 0 {
		s.say("No pipeline has been started.")
		return
	}
	rows := [][]cell{heading("ID", "STATE", "FORMULA", "SERVICE", "STARTED", "AT")}
	for _, p := range pipelines {
		var at []string
		for _, step := range p.Steps {
			if step.State == fleet.TaskRunning || step.State == fleet.TaskBlocked {
				at = append(at, step.ID)
			}
		}
		if n := len(p.Fixes); n > 0 && !p.Fixes[n-1].State.Finished() {
			at = append(at, fmt.Sprint("fix ", n))
		}
		state := stateCell(p.State)
		if p.State == fleet.TaskDone && len(p.Faulted()) > 0 {
			state = cell{bad, p.Mark.Words}
		}
		rows = append(rows, []cell{
			plain(p.ID), state, plain(p.Formula), plain(p.Service), plain(ago(p.StartedAt)), plain(strings.Join(at, ", ")),
		})
	}
	s.table("", rows)
}

// printPipeline draws a row for each task, from top to bottom in the order of the
// work. A bracket joins the tasks that can run side by side.
func (a *app) printPipeline(p view.Pipeline) error {
	if a.json {
		return printJSON(a.out, p)
	}
	planned := p.ID == ""
	title := fmt.Sprintf("%s: %s, for %s: ", strings.TrimSpace("Pipeline "+p.ID), p.Formula, p.Service)
	a.out.say(a.out.paint(strong, title) + a.out.paint(stateTone(p.State), string(p.State)))
	var rows, level [][]cell
	for i, step := range p.Steps {
		if step.Skipped != "" {
			level = append(level, []cell{{faint, "-"}, {faint, step.ID}, {}, {}, {}, {faint, "skipped (" + step.Skipped + ")"}})
		}
		for _, t := range step.Tasks {
			level = append(level, stepRow(step, t, planned))
		}
		if i == len(p.Steps)-1 || p.Steps[i+1].Depth != step.Depth {
			rows = append(rows, bracket(level)...)
			level = nil
		}
	}
	for n, t := range p.Fixes {
		rows = append(rows, append([]cell{plain("↺")}, stepRow(view.PipelineStep{ID: fmt.Sprint("fix ", n+1)}, t, false)...))
	}
	a.out.table("", rows)
	for _, t := range p.Faulted() {
		a.out.print(warn, "\nFound by %s, task %d:", t.Step, t.ID)
		a.out.print(normal, "%s", indented("  ", firstLines(t.Findings, 20)))
	}
	switch {
	case p.State == fleet.TaskBlocked:
		a.out.print(faint, "\n`midwatch gate list` says what it needs.")
	case p.State == fleet.TaskCancelled:
		a.out.print(faint, "\n`midwatch pipeline resume %s` brings it back.", p.ID)
	case len(p.Lacks) > 0:
		a.out.print(warn, "\n%s", p.Conclusion)
	case p.Conclusion != "":
		a.out.print(faint, "\n%s", p.Conclusion)
	}
	return nil
}

var stateMarks = map[fleet.TaskState]string{
	fleet.TaskDone: "✓", fleet.TaskBlocked: "✗", fleet.TaskCancelled: "×", fleet.TaskPending: "·",
}

func stepRow(step view.PipelineStep, t view.Task, planned bool) []cell {
	mark := cmp.Or(stateMarks[t.State], "▶")
	if t.Failed() {
		mark = "!"
	} else if t.State == fleet.TaskBlocked && len(t.Runs) == 0 {
		mark = "?"
	}
	id := "task " + t.ID.String()
	now := doing(t)
	if planned {
		mark = "·"
		id = ""
		if len(step.Needs) > 0 {
			now = strings.TrimSuffix("after "+strings.Join(step.Needs, ", ")+"; "+now, "; ")
		}
	}
	return []cell{{stateTone(t.State), mark}, plain(step.ID), plain(id), plain(t.Agent), plain(text.Line(t.Title, 32)), {faint, now}}
}

func bracket(rows [][]cell) [][]cell {
	for i, row := range rows {
		edge := "├"
		switch {
		case len(rows) == 1:
			edge = "│"
		case i == 0:
			edge = "┌"
		case i == len(rows)-1:
			edge = "└"
		}
		rows[i] = append([]cell{{faint, edge}}, row...)
	}
	return rows
}
