package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

var (
	plain  = lipgloss.NewStyle()
	strong = plain.Bold(true)
	dim    = plain.Faint(true)
	good   = plain.Foreground(lipgloss.Green)
	warn   = plain.Foreground(lipgloss.Yellow)
	bad    = plain.Foreground(lipgloss.Red)
)

const (
	headHeight = 2
	divider    = " │ "
)

// sidebarWidth is 0 on a screen where the lists would leave a diff too little room.
func (m *model) sidebarWidth() int {
	if m.width < 110 {
		return 0
	}
	return min(m.width/4, 44)
}

func (m *model) pageWidth() int {
	if m.sidebarWidth() == 0 {
		return m.width
	}
	return m.width - m.sidebarWidth() - ansi.StringWidth(divider)
}

func (m *model) pageHeight() int { return max(m.height-headHeight-len(m.foot()), 1) }

func (m *model) View() tea.View {
	foot := m.foot()
	height := headHeight + m.pageHeight()
	lines := exactly(height, slices.Concat(m.head(), m.body()))
	if width := m.sidebarWidth(); width > 0 {
		for i, left := range exactly(height, m.sidebar(width, height)) {
			lines[i] = cell(left, width) + dim.Render(divider) + lines[i]
		}
	}
	lines = append(lines, foot...)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	view := tea.NewView(strings.Join(lines[max(len(lines)-m.height, 0):], "\n"))
	view.AltScreen = true
	return view
}

// head stays in sight: the task, and the file whose lines are below it.
func (m *model) head() []string {
	item := m.entry().Item
	place := fmt.Sprintf("  %d of %d", m.at+1, len(m.entries))
	title := strong.Render(cell(fmt.Sprintf("Task %d: %s", item.Task.ID, oneLine(item.Task.Title)), m.pageWidth()-len(place)))
	about := dim.Render(oneLine(item.Task.Standing() + " · " + item.Task.Agent + " · " + item.Task.Repo))
	if n := len(item.Doubts); n > 0 {
		about = warn.Render(text.Count(n, "doubt")) + dim.Render(" · ") + about
	}
	if p := m.page; p != nil && p.file() != nil && p.line > 0 {
		about = fileHeading(*p.file(), false, p.width)
	}
	return []string{title + dim.Render(place), about}
}

func (m *model) body() []string {
	switch {
	case m.helping:
		return strings.Split("\n"+help, "\n")
	case m.page == nil:
		return nil
	}
	lines, _ := m.page.visible()
	return lines
}

// sidebar lists the tasks, and below them the files of the one on screen.
func (m *model) sidebar(width, height int) []string {
	tasks := make([]string, len(m.entries))
	for i, e := range m.entries {
		tasks[i] = fmt.Sprintf("%s %3d %s", markOf(e), e.Item.Task.ID, oneLine(e.Item.Task.Title))
	}
	lines := append([]string{strong.Render("To review")}, around(tasks, m.at, width, max(height/2-1, 1))...)
	if m.page == nil || len(m.page.change.Files) == 0 {
		return lines
	}
	var files []string
	for _, f := range m.page.change.Files {
		room := width - ansi.StringWidth(counts(f)) - 1
		files = append(files, cell(tail(f.Path, room), room)+" "+counts(f))
	}
	lines = append(lines, "", strong.Render("Files"))
	return append(lines, around(files, m.page.section-1, width, max(height-len(lines), 1))...)
}

func markOf(e Entry) string {
	switch {
	case e.Decision == fleet.DecideReject:
		return bad.Render("✗")
	case e.Decision == fleet.DecideReply:
		return good.Render("↩")
	case e.Decision != "":
		return good.Render("✓")
	case len(e.Item.Doubts) > 0:
		return warn.Render("!")
	case e.skipped:
		return dim.Render("-")
	}
	return " "
}

// around returns at most height rows of a list, with the chosen one among them and marked. There may be none, at -1.
func around(rows []string, chosen, width, height int) []string {
	if chosen >= 0 {
		rows[chosen] = plain.Reverse(true).Render(cell(ansi.Strip(rows[chosen]), width))
	}
	rows = rows[min(max(chosen-height/2, 0), max(len(rows)-height, 0)):]
	return rows[:min(len(rows), height)]
}

// foot says what has just happened, and what the keys do.
func (m *model) foot() []string {
	if m.reply != nil {
		lead := strong.Render(fmt.Sprintf("Reply to task %d", m.entry().Item.Task.ID))
		lead += dim.Render("  enter sends  ctrl+j new line  esc keeps it for later")
		return append([]string{lead}, strings.Split(m.reply.View(), "\n")...)
	}
	lines := []string{dim.Render(strings.Repeat("─", m.width))}
	switch {
	case m.failure != nil:
		_, remedy := fleet.Explain(m.failure)
		lines = nil
		for _, line := range wrap(m.failure.Error()+"\n"+remedy, m.width) {
			lines = append(lines, bad.Render(line))
		}
	case m.message != "":
		lines = []string{good.Render(m.message)}
	}
	return append(lines, m.keyLine())
}

// keyLine names the keys that decide only while they work.
func (m *model) keyLine() string {
	if m.deciding || m.unsettled > 0 || m.page == nil && m.failure == nil {
		return ""
	}
	var keys []string
	offer := func(key, label string) { keys = append(keys, strong.Render(key)+" "+label) }
	for _, k := range decisionKeys {
		switch target := cmp.Or(m.how.Into, m.entry().Item.Target); {
		case !m.offers(k.decision):
		case k.decision == fleet.DecideLand && target != "":
			offer(k.key, "land on "+text.Line(target, 20))
		case k.decision == fleet.DecidePull && m.width < 100:
			offer(k.key, "PR")
		default:
			offer(k.key, k.label)
		}
	}
	offer("s", "skip")
	offer("?", "keys")
	offer("q", "quit")
	return strings.Join(keys, "  ")
}

// oneLine is how a line from an agent or a user gets onto the screen.
func oneLine(words string) string { return text.Line(words, 500) }

// cell fits words to a width exactly.
func cell(words string, width int) string {
	words = ansi.Truncate(words, width, "…")
	return words + strings.Repeat(" ", max(width-ansi.StringWidth(words), 0))
}

// tail fits a path to a width by cutting its beginning.
func tail(path string, width int) string {
	if over := ansi.StringWidth(path) - width; over > 0 {
		return ansi.TruncateLeft(path, over+1, "…")
	}
	return path
}

func exactly(height int, lines []string) []string {
	return append(lines, make([]string, height)...)[:height]
}
