package top

import (
	"fmt"
	"strings"
	"time"

	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/view"
)

const (
	mostLines    = 2000
	readInterval = 300 * time.Millisecond
)

// pager shows a transcript, or a gate's whole question.
type pager struct {
	title string
	view  viewport.Model
	text  string

	tail  *view.Tail
	story view.Passage
}

func (m *model) showGate(g view.Gate) {
	m.pager = &pager{title: "Gate " + g.Name, view: viewport.New()}
	m.pager.text = text.Clean(strings.Join([]string{g.Question, g.Why, g.Remedy, strings.Join(options(g), "\n")}, "\n\n"))
	m.fillPager()
	m.pager.view.GotoTop()
}

func (m *model) showLog(id fleet.TaskID) tea.Cmd {
	tail, err := m.service.View.Tail(m.ctx, fleet.RunID{Task: id}, mostLines)
	if err != nil {
		m.outcome.err = err
		return nil
	}
	m.pager = &pager{title: "Task " + id.String(), view: viewport.New(), tail: tail, text: dim.Render("Nothing yet.")}
	m.fillPager()
	return m.read(m.pager)
}

func (m *model) read(p *pager) tea.Cmd {
	return func() tea.Msg {
		next, err := p.tail.Next(m.ctx)
		return passage{next, p, err}
	}
}

func (m *model) extend(next passage) tea.Cmd {
	p := m.pager
	if next.to != p { // The pager that asked has been closed.
		return nil
	}
	m.outcome.err = next.err
	if len(next.Lines) > 0 {
		p.story.Append(next.Passage, mostLines)
		var lines []string
		if p.story.Omitted > 0 {
			omitted := text.Count(p.story.Omitted, "earlier line")
			lines = append(lines, dim.Render(fmt.Sprintf("… %s; `midwatch logs` has them all", omitted)))
		}
		for _, line := range p.story.Lines {
			lines = append(lines, m.paint(line))
		}
		p.text = strings.Join(lines, "\n")
		m.fillPager()
	}
	return after(readInterval, m.read(p))
}

// fillPager keeps to the end, unless the reader has scrolled away.
func (m *model) fillPager() {
	if m.pager == nil {
		return
	}
	view := &m.pager.view
	following := view.AtBottom()
	view.SetWidth(m.width)
	view.SetHeight(max(m.height-2, 1))
	view.SetContent(ansi.Wrap(strings.ReplaceAll(m.pager.text, "\t", "    "), m.width, ""))
	if following {
		view.GotoBottom()
	}
}

func (m *model) page(msg tea.KeyPressMsg) {
	switch msg.String() {
	case "q", "esc", "enter":
		m.pager = nil
	case "home", "g":
		m.pager.view.GotoTop()
	case "end", "G":
		m.pager.view.GotoBottom()
	default:
		m.pager.view, _ = m.pager.view.Update(msg) // A viewport has no commands.
	}
}
