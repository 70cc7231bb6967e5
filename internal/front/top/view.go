package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/view"
)

var (
	plain  = lipgloss.NewStyle()
	strong = plain.Bold(true)
	dim    = plain.Faint(true)
	good   = plain.Foreground(lipgloss.Green)
	warn   = plain.Foreground(lipgloss.Yellow)
	bad    = plain.Foreground(lipgloss.Red)
)

const mostNotices = 4

func (m *model) View() tea.View {
	var lines []string
	if m.pager != nil {
		lines = append([]string{strong.Render(m.pager.title)}, strings.Split(m.pager.view.View(), "\n")...)
		lines = append(lines, cmp.Or(m.message(), dim.Render("↑↓ scroll  g top  G end  q back")))
	} else {
		head, foot := m.head(), m.foot()
		lines = slices.Concat(head, m.body(max(m.height-len(head)-len(foot), 1)), foot)
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	view := tea.NewView(strings.Join(lines[max(len(lines)-m.height, 0):], "\n"))
	view.AltScreen = true
	return view
}

// oneLine is how words from agents and users get onto the screen.
func oneLine(words string) string { return text.Line(words, 500) }

func (m *model) head() []string {
	o := m.overview
	n := func(states ...fleet.TaskState) (sum int) {
		for _, state := range states {
			sum += o.Counts[state]
		}
		return sum
	}
	use := "memory " + o.Memory.About()
	if o.FreeMemory != nil {
		use += ", " + o.FreeMemory.About() + " free"
	}
	if dollars := view.ShortDollars(o.CostUSD, o.EstimatedUSD); dollars != "" {
		use += " · " + dollars + " in 24h"
	}
	notices := noticesOf(o)
	if len(notices) > mostNotices {
		more := fmt.Sprintf("and %d more; `midwatch status` lists them", len(notices)-mostNotices+1)
		notices = append(notices[:mostNotices-1], dim.Render(more))
	}
	running := n(fleet.TaskRunning, fleet.TaskValidating, fleet.TaskReviewing)
	waiting := n(fleet.TaskPending, fleet.TaskReady, fleet.TaskCandidate)
	counts := fmt.Sprintf("  %d running · %d waiting · %d blocked · %d done", running, waiting, n(fleet.TaskBlocked), n(fleet.TaskDone))
	return append([]string{strong.Render("midwatch") + counts, dim.Render(use)}, notices...)
}

func noticesOf(o view.Overview) (notices []string) {
	say := func(style lipgloss.Style, format string, args ...any) {
		notices = append(notices, style.Render(oneLine(fmt.Sprintf(format, args...))))
	}
	switch d := o.Daemon; {
	case d.Stalled:
		say(bad, "The daemon has stalled.")
	case d.Trouble != "":
		say(bad, "The daemon is in trouble: %s", d.Trouble)
	case !d.Running && d.Others == 0 && len(o.Running)+len(o.Waiting) > 0:
		say(bad, "The daemon is not running; `midwatch serve` starts it.")
	}
	if o.Paused {
		say(warn, "The fleet is paused; P resumes it.")
	}
	for _, a := range view.Paused(o.Accounts) {
		say(warn, "%s", a.Line())
	}
	for _, b := range o.Breakers {
		say(bad, "The breaker %s/%s is open: %s", b.Service, b.Agent, b.LastError)
	}
	for _, a := range o.Alerts {
		say(warn, "%s %s", a.Priority, a.Message)
	}
	for _, line := range o.RemarkLines(2) {
		say(warn, "%s", line)
	}
	return notices
}

// body returns exactly height lines, with the chosen row among them.
func (m *model) body(height int) []string {
	var lines []string
	var chosen int
	for i, r := range m.rows {
		if i == 0 || r.group != m.rows[i-1].group {
			lines = append(lines, "", strong.Render(r.group))
		}
		line := "  " + m.describe(r)
		if r.key() == m.chosen {
			chosen = len(lines)
			line = plain.Reverse(true).Render(cell("▸ "+ansi.Strip(line[2:]), m.width))
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 && !m.overview.At.IsZero() {
		lines = []string{"", dim.Render("Nothing runs or waits. `midwatch add \"…\"` queues a task.")}
	}
	lines = lines[min(max(chosen-height/2, 0), max(len(lines)-height, 0)):]
	return append(lines, make([]string, height)...)[:height]
}

// cell fits words to a width exactly.
func cell(words string, width int) string {
	words = ansi.Truncate(words, width, "…")
	return words + strings.Repeat(" ", max(width-ansi.StringWidth(words), 0))
}

func (m *model) describe(r row) string {
	if r.gate != nil {
		return warn.Render(cell("gate "+r.gate.Name, 9)) + " " + oneLine(r.gate.Question)
	}
	t := r.task
	state := string(t.State)
	style := plain
	doing := cmp.Or(t.Progress, t.Reason)
	var memory, age string
	if run := t.LiveRun(); run != nil {
		doing = cmp.Or(run.Activity, doing)
		age = m.since(run.StartedAt)
		if run.Memory != nil {
			memory = run.Memory.About()
		}
		if run.QuietSince != nil {
			state = "quiet"
			style = warn
			doing = "for " + m.since(*run.QuietSince) + ": " + doing
		}
	}
	if t.Paused {
		state = "paused"
		style = warn
	} else if t.State == fleet.TaskDone {
		style = good
		doing = cmp.Or(t.Branch, doing)
	}
	id := cell(t.ID.String(), max(len(t.ID.String()), 4))
	title := cell(oneLine(t.Title), min(m.width/4, 44))
	line := id + " " + style.Render(cell(state, 10)) + " " + title + " "
	if m.width >= 110 {
		line += cell(t.Agent, 9) + " "
	}
	if m.width >= 80 {
		line += fmt.Sprintf("%6s %6s %6s  ", age, memory, spend(*t))
	}
	return line + dim.Render(oneLine(doing))
}

func (m *model) since(t time.Time) string {
	return units.About(max(m.overview.At.Sub(t), 0).Round(time.Second))
}

func spend(t view.Task) string {
	switch {
	case t.CostUSD != nil || t.EstimatedUSD != nil:
		return view.ShortDollars(t.CostUSD, t.EstimatedUSD)
	case t.Tokens != nil:
		return fmt.Sprintf("%dk tk", (*t.Tokens+500)/1000)
	}
	return ""
}

// options numbers a gate's options, as far as there are keys for them.
func options(g view.Gate) []string {
	numbered := make([]string, len(g.Options))
	for i, option := range g.Options {
		numbered[i] = oneLine(option)
		if i < 9 {
			numbered[i] = fmt.Sprintf("[%d] %s", i+1, numbered[i])
		}
		if option == g.Recommendation {
			numbered[i] += " (recommended)"
		}
	}
	return numbered
}

func (m *model) message() string {
	if err := cmp.Or(m.outcome.err, m.trouble); err != nil {
		return bad.Render(oneLine(err.Error()))
	}
	if m.outcome.words != "" {
		return good.Render(m.outcome.words)
	}
	return ""
}

// foot tells more of the chosen row, and what the keys do.
func (m *model) foot() []string {
	rule := dim.Render(strings.Repeat("─", m.width))
	if q := m.prompt; q != nil && q.input != nil {
		return []string{rule, strong.Render(oneLine(q.words)), q.input.View()}
	} else if q != nil {
		return []string{rule, "", strong.Render(q.words)}
	}
	var about string
	keys := "P pause all  q quit"
	if at := m.cursor(); at >= 0 && m.rows[at].gate != nil {
		about = strings.Join(options(*m.rows[at].gate), "  ")
		keys = "↑↓ move  1-9 answer  enter read  l logs  r retry  c cancel  " + keys
	} else if at >= 0 {
		about = oneLine(m.rows[at].task.Title + ": " + m.rows[at].task.Reason)
		keys = "↑↓ move  enter logs  p pause  r retry  c cancel  " + keys
	}
	return []string{cmp.Or(m.message(), rule), about, dim.Render(keys)}
}
