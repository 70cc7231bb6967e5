package top

import (
	"fmt"
	"strconv"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/midwatch/midwatch/internal/request"
)

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	name := msg.String()
	m.outcome = outcome{}
	switch {
	case name == "ctrl+c":
		return tea.Quit
	case m.prompt != nil:
		return m.answer(msg)
	case m.pager != nil:
		m.page(msg)
		return nil
	}
	at := m.cursor()
	switch name {
	case "q":
		return tea.Quit
	case "up", "k":
		m.moveTo(at - 1)
	case "down", "j":
		m.moveTo(at + 1)
	case "pgup":
		m.moveTo(at - m.height/2)
	case "pgdown":
		m.moveTo(at + m.height/2)
	case "home", "g":
		m.moveTo(0)
	case "end", "G":
		m.moveTo(len(m.rows))
	case "P":
		pause := !m.overview.Paused
		return m.act("The fleet is "+pausedOrResumed(pause), func() error {
			return m.service.PauseFleet(m.ctx, request.Pause{Resume: !pause})
		})
	default:
		if at >= 0 {
			return m.pressOn(m.rows[at], name)
		}
	}
	return nil
}

func pausedOrResumed(pause bool) string {
	if pause {
		return "paused."
	}
	return "resumed."
}

func (m *model) pressOn(r row, name string) tea.Cmd {
	if r.gate != nil {
		if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(r.gate.Options) {
			m.askNote(fmt.Sprintf("Answer gate %s with %q.", r.gate.Name, r.gate.Options[n-1]), func(note string) tea.Cmd {
				return m.act("Gate "+r.gate.Name+" is resolved.", func() error {
					_, err := m.service.ResolveGate(m.ctx, request.Answer{Gate: r.gate.Name, Option: r.gate.Options[n-1], Note: note})
					return err
				})
			})
		}
		if name == "enter" {
			m.showGate(*r.gate)
			return nil
		}
	}
	id := r.subject()
	if id == 0 {
		return nil
	}
	subject := "Task " + id.String() + " is "
	switch name {
	case "enter", "l":
		return m.showLog(id)
	case "p":
		pause := r.task == nil || !r.task.Paused
		return m.act(subject+pausedOrResumed(pause), func() error {
			_, err := m.service.Pause(m.ctx, request.Only(id), request.Pause{Resume: !pause})
			return err
		})
	case "c":
		m.prompt = &question{words: fmt.Sprintf("Cancel task %d? Its work is kept. (y/n)", id), action: func(string) tea.Cmd {
			return m.act(subject+"cancelled.", func() error {
				_, err := m.service.Cancel(m.ctx, request.Only(id), "")
				return err
			})
		}}
	case "r":
		m.askNote(fmt.Sprintf("Retry task %d.", id), func(note string) tea.Cmd {
			return m.act(subject+"queued again.", func() error {
				_, err := m.service.Retry(m.ctx, request.Retry{Of: request.Only(id), Note: note})
				return err
			})
		})
	}
	return nil
}

// act does something off the program's loop, and sees that a daemon takes the next step.
func (m *model) act(done string, do func() error) tea.Cmd {
	return func() tea.Msg {
		err := m.service.State.CheckVersion(m.ctx)
		if err == nil {
			err = do()
		}
		if err == nil {
			err = m.service.State.ReviveDaemon(m.ctx)
		}
		return outcome{done, err}
	}
}

func (m *model) askNote(words string, action func(note string) tea.Cmd) {
	input := textinput.New()
	input.Prompt = "Note: "
	input.Placeholder = "optional; Enter sends, Esc goes back"
	input.SetWidth(max(m.width-len(input.Prompt)-1, 1))
	input.Focus()
	m.prompt = &question{words, &input, action}
}

func (m *model) answer(msg tea.KeyPressMsg) tea.Cmd {
	q := m.prompt
	switch name := msg.String(); {
	case q.input == nil && strings.EqualFold(name, "y"):
		m.prompt = nil
		return q.action("")
	case q.input == nil, name == "esc":
		m.prompt = nil
		return nil
	case name == "enter":
		m.prompt = nil
		return q.action(q.input.Value())
	}
	return m.typed(msg)
}

func (m *model) typed(msg tea.Msg) tea.Cmd {
	if m.prompt != nil && m.prompt.input != nil {
		*m.prompt.input, _ = m.prompt.input.Update(msg) // The dropped commands would blink, and read the clipboard.
	}
	return nil
}
