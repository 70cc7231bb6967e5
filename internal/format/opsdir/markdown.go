package opsdir

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// People write in these two files as well, so midwatch only adds to them, and replaces rows of its own table.
const (
	stateFile   = "pipeline/state.md"
	lessonsFile = "lessons-learned.md"
)

var stageColumns = []string{"Project", "Service", "State", "Details", "Agent", "Updated"}

// PutStages gives each project and service one row in the table of stages.
func (f *Folder) PutStages(stages []fleet.Report) error {
	return f.amend(stateFile, "# Pipeline state\n", stages, func(page string, r fleet.Report) string {
		row := literals([]string{r.Stage.Project, r.Service, r.Stage.State, r.Stage.Details, r.Agent})
		row = append(row, r.At.Format(time.RFC3339))
		lines := strings.SplitAfter(page, "\n")
		head := slices.IndexFunc(lines, func(line string) bool { return slices.Equal(cells(line), stageColumns) })
		if head < 0 {
			return page + "\n" + tableRow(stageColumns) + strings.Repeat("|---", len(stageColumns)) + "|\n" + tableRow(row)
		}
		i := head + 1
		for ; cells(lines[i]) != nil; i++ { // The page ends in a newline, so its last line is empty.
			if old := cells(lines[i]); len(old) >= 2 && slices.Equal(old[:2], row[:2]) {
				lines[i] = tableRow(row)
				return strings.Join(lines, "")
			}
		}
		return strings.Join(slices.Insert(lines, i, tableRow(row)), "")
	})
}

func tableRow(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// cells returns the cells of a table's row, however a formatter has padded them, or nil for any other line.
func cells(line string) (all []string) {
	row, isRow := strings.CutPrefix(strings.TrimSpace(line), "|")
	if !isRow {
		return nil
	}
	for cell := range strings.SplitSeq(strings.TrimSuffix(row, "|"), "|") {
		all = append(all, strings.TrimSpace(cell))
	}
	return all
}

// PutLessons appends the lessons that the file does not have.
func (f *Folder) PutLessons(lessons []fleet.Report) error {
	return f.amend(lessonsFile, "# Lessons learned\n", lessons, func(page string, r fleet.Report) string {
		mark := "<!-- midwatch lesson " + r.Topic + " -->"
		if strings.Contains(page, mark) {
			return page
		}
		l := r.Lesson
		return page + fmt.Sprintf("\n## %s, %s: %s\n%s\n\n- **Problem:** %s\n- **Root cause:** %s\n- **Fix:** %s\n- **Prevention:** %s\n",
			r.At.Format(time.DateOnly), literal(r.Name()), literal(text.Line(l.Problem, 80)), mark,
			literal(l.Problem), literal(l.RootCause), literal(l.Fix), literal(l.Prevention))
	})
}

// amend lets each report change a page. The page that add is given ends in a newline.
func (f *Folder) amend(name, title string, reports []fleet.Report, add func(page string, r fleet.Report) string) error {
	if len(reports) == 0 {
		return nil
	}
	return f.edit(name, func(old []byte) ([]byte, error) {
		if bytes.ContainsRune(old, 0) {
			return nil, fmt.Errorf("%s is not UTF-8 text", name)
		}
		page := cmp.Or(string(old), title)
		if !strings.HasSuffix(page, "\n") {
			page += "\n"
		}
		for _, r := range reports {
			page = add(page, r)
		}
		return []byte(page), nil
	})
}

var (
	markup = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "~", `\~`, "&", "&amp;", "<", "&lt;", "|", "&#124;")
	// Within a word, as in IN_PROGRESS, an underscore means nothing.
	emphasis = text.Pattern(`\b_+|_+\b`)
)

// literal makes an agent's words one line that Markdown shows as it is. The result is not safe at the start of a line.
func literal(s string) string {
	return emphasis().ReplaceAllStringFunc(markup.Replace(oneLine(s)), func(run string) string { return strings.Repeat(`\_`, len(run)) })
}
