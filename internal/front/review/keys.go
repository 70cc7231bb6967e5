package review

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/view"
)

// decisionKeys are the dashboard's too.
var decisionKeys = []struct {
	key, label string
	decision   fleet.Decision
}{
	{"l", "land", fleet.DecideLand},
	{"p", "pull request", fleet.DecidePull},
	{"a", "accept", fleet.DecideAccept},
	{"r", "reply", fleet.DecideReply},
	{"x", "reject", fleet.DecideReject},
}

const help = `Deciding
  l        land it, checked again first; this accepts its concerns
  p        push its branch, and open a pull request
  a        accept it, and leave it on its branch
  r        reply to its agent
  x        reject it: it keeps its branch, and never lands
  s        skip it for now

Reading
  j k      the next task, the one before
  ↓ ↑      scroll; space and b by the page, g and G to the ends
  n N      the next file, the one before
  o        fold or unfold this file
  d        only what has changed since your last review, or all

  q        leave`

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	name := msg.String()
	switch {
	case name == "ctrl+c" || name == "q" && m.reply == nil && !m.helping:
		if m.deciding {
			m.leaving = true
			return nil
		}
		return tea.Quit
	case m.deciding:
		return nil
	case m.reply != nil:
		return m.pressInReply(msg)
	case m.helping || name == "?":
		m.helping = !m.helping
		return nil
	}
	m.message, m.failure = "", nil
	for _, k := range decisionKeys {
		if k.key == name {
			return m.pressDecision(k.decision, k.label)
		}
	}
	switch name {
	case "s":
		m.entry().skipped = true
		return m.advance()
	case "j", "right", "tab":
		return m.show((m.at+1)%len(m.entries), view.Reading{})
	case "k", "left", "shift+tab":
		return m.show((m.at+len(m.entries)-1)%len(m.entries), view.Reading{})
	}
	if m.page == nil {
		return nil
	}
	return m.pressOnPage(name)
}

func (m *model) pressDecision(d fleet.Decision, label string) tea.Cmd {
	switch {
	case m.page == nil || m.unsettled > 0:
		return m.settle()
	case !m.offers(d):
		m.failure = fmt.Errorf("task %d is %s, and offers no %s", m.page.item.Task.ID, m.page.item.Task.Standing(), label)
		return nil
	case d == fleet.DecideReply:
		m.openReply()
		return nil
	}
	return m.decide(d, "")
}

func (m *model) pressOnPage(name string) tea.Cmd {
	p := m.page
	switch name {
	case "down", "enter":
		p.scroll(1)
	case "up":
		p.scroll(-1)
	case "space", "pgdown", "ctrl+d":
		p.scroll(max(p.height-2, 1))
	case "b", "pgup", "ctrl+u":
		p.scroll(-max(p.height-2, 1))
	case "g", "home":
		p.jumpTo(0)
	case "G", "end":
		p.jumpToEnd()
	case "n":
		p.jumpTo(p.section + 1)
	case "N":
		p.jumpTo(p.section - 1)
	case "o":
		p.toggleFold()
	case "d":
		if p.item.LastReview == "" {
			m.message = "You have not reviewed this task before, or it has no new commit since."
			return nil
		}
		return m.show(m.at, view.Reading{SinceReview: !p.change.SinceReview})
	}
	return nil
}

const replyHeight = 4

func (m *model) openReply() {
	box := textarea.New()
	box.SetStyles(textarea.Styles{Cursor: textarea.CursorStyle{Shape: tea.CursorBlock}})
	box.ShowLineNumbers, box.MaxHeight = false, 0
	box.KeyMap.InsertNewline.SetKeys("ctrl+j", "alt+enter", "shift+enter")
	box.SetWidth(m.width)
	box.SetHeight(replyHeight)
	box.SetValue(m.entry().Unsent)
	box.Focus()
	m.reply = &box
}

// closeReply keeps what was typed.
func (m *model) closeReply() {
	if m.reply != nil {
		m.entry().Unsent = strings.TrimSpace(m.reply.Value())
		m.reply = nil
	}
}

func (m *model) pressInReply(msg tea.KeyPressMsg) tea.Cmd {
	switch msg.String() {
	case "esc":
		m.closeReply()
	case "enter":
		m.closeReply()
		if words := m.entry().Unsent; words != "" {
			return m.decide(fleet.DecideReply, words)
		}
	case "pgdown", "pgup":
		return m.pressOnPage(msg.String())
	default:
		m.typed(msg)
	}
	return nil
}

func (m *model) typed(msg tea.Msg) {
	if m.reply != nil {
		*m.reply, _ = m.reply.Update(msg) // The dropped commands would blink, and read the clipboard.
	}
}
