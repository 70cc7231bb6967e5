package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/view"
)

// A terminal that is narrower than this has a task's result beneath its row.
const roomForResult = 130

// summaryFinished has a row for each task that was done. Columns is the terminal's width, or 0 if there is no limit.
// A terminal gets no branch, which says no more than the title does.
func summaryFinished(ctx context.Context, r view.Summary, titleWidth, columns int) (summaryPart, error) {
	finished := summaryPart{title: cell{strong, "Finished"}}
	finished.columns = []string{"Task", "Title", "Branch", "Changes", "Cost", "Now", "Result"}
	for t, err := range r.Finished.All(ctx) {
		if err != nil {
			return finished, err
		}
		row := finishedRow(t, titleWidth)
		if columns > 0 {
			row = shortFinishedRow(t, min(titleWidth, columns/3))
		}
		if columns > 0 && columns < roomForResult {
			finished.below = append(finished.below, t.Gist())
		} else {
			row = append(row, cell{faint, t.Gist()})
		}
		finished.rows = append(finished.rows, row)
	}
	if len(finished.rows) == 0 {
		finished.lines = []string{"Nothing."}
	}
	if ids := r.Cancelled.IDs(); len(ids) > 0 {
		finished.lines = append(finished.lines, "Cancelled: task "+text.List(ids)+".")
	}
	return finished, nil
}

func finishedRow(t view.Task, titleWidth int) []cell {
	branch, changes := cmp.Or(t.Branch, "in place"), ""
	if t.Planner {
		branch = "-"
	} else if t.Changes != nil {
		changes = t.Changes.String()
	}
	return []cell{plain(t.ID), plain(text.Line(t.Title, titleWidth)), {good, branch}, plain(changes), plain(t.Cost()), standingCell(t)}
}

func shortFinishedRow(t view.Task, titleWidth int) []cell {
	var changes string
	if c := t.Changes; c != nil && c.Files > 0 {
		changes = fmt.Sprintf("+%d -%d", c.Insertions, c.Deletions)
	}
	return []cell{plain(t.ID), plain(text.Line(t.Title, titleWidth)), plain(changes), plain(t.Cost()), standingCell(t)}
}

func standingCell(t view.Task) cell {
	switch open := slices.DeleteFunc(slices.Clone(t.Concerns), func(c view.Concern) bool { return c.Accepted }); {
	case t.Failed():
		return cell{bad, t.Standing()}
	case len(open) > 0:
		return cell{warn, text.Count(len(open), "concern") + ", " + t.Standing()}
	case t.ReviewState == view.Unreviewed:
		return plain(t.Standing())
	}
	return cell{good, t.Standing()}
}
