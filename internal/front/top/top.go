// Package top shows the live fleet in a terminal.
package top

import (
	"context"
	"errors"
	"slices"
	"time"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

const lookInterval = time.Second

// Run takes the terminal over until the user leaves. paint draws a line of a transcript.
func Run(ctx context.Context, s *service.Service, env proc.Env, paint func(view.Line) string) error {
	m := &model{ctx: ctx, service: s, paint: paint}
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithEnvironment(env)).Run()
	if errors.Is(err, tea.ErrInterrupted) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

type model struct {
	ctx     context.Context
	service *service.Service
	paint   func(view.Line) string

	width, height int
	overview      view.Overview
	rows          []row
	// chosen names the row under the cursor, which must not slip to another task as rows come and go.
	chosen key

	pager  *pager    // if set, is shown instead of the rows
	prompt *question // if set, gets the keys

	outcome outcome // of the last action
	trouble error   // of the last look
}

// row is a gate or a task.
type row struct {
	group string
	gate  *view.Gate
	task  *view.Task
}

type key struct {
	gate string
	task fleet.TaskID
}

func (r row) key() key {
	if r.gate != nil {
		return key{gate: r.gate.ID}
	}
	return key{task: r.task.ID}
}

// subject returns the task that a key acts on, or 0.
func (r row) subject() fleet.TaskID {
	switch {
	case r.task != nil:
		return r.task.ID
	case r.gate != nil && len(r.gate.Tasks) > 0:
		return r.gate.Tasks[0]
	}
	return 0
}

// question asks before an action. With no input, y says yes.
type question struct {
	words  string
	input  *textinput.Model
	action func(note string) tea.Cmd
}

// The messages that commands come back with.
type (
	look struct {
		overview view.Overview
		err      error
		periodic bool
	}
	passage struct {
		view.Passage
		to  *pager
		err error
	}
	outcome struct {
		words string
		err   error
	}
)

func (m *model) Init() tea.Cmd { return m.observe(true) }

func (m *model) observe(periodic bool) tea.Cmd {
	return func() tea.Msg {
		o, err := m.service.View.Overview(m.ctx)
		return look{o, err, periodic}
	}
}

func after(d time.Duration, cmd tea.Cmd) tea.Cmd {
	return tea.Tick(d, func(time.Time) tea.Msg { return cmd() })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width = msg.Width
		m.height = msg.Height
		m.fillPager()
	case look:
		m.trouble = msg.err
		if msg.err == nil && !msg.overview.At.Before(m.overview.At) {
			m.showOverview(msg.overview)
		}
		if msg.periodic {
			return m, after(lookInterval, m.observe(true))
		}
	case passage:
		return m, m.extend(msg)
	case outcome:
		m.outcome = msg
		return m, m.observe(false)
	case tea.KeyPressMsg:
		return m, m.press(msg)
	case tea.PasteMsg:
		return m, m.typed(msg)
	}
	return m, nil
}

func (m *model) showOverview(o view.Overview) {
	was := m.cursor()
	m.overview = o
	m.rows = nil
	for i := range o.Gates {
		m.rows = append(m.rows, row{group: "Needs you", gate: &o.Gates[i]})
	}
	for _, group := range []struct {
		title string
		tasks []view.Task
	}{{"Running", o.Running}, {"Waiting", o.Waiting}, {"Done lately", o.Finished}} {
		for i := range group.tasks {
			m.rows = append(m.rows, row{group: group.title, task: &group.tasks[i]})
		}
	}
	if m.cursor() < 0 {
		m.moveTo(was)
	}
}

// cursor returns the index of the chosen row, or -1.
func (m *model) cursor() int {
	return slices.IndexFunc(m.rows, func(r row) bool { return r.key() == m.chosen })
}

func (m *model) moveTo(i int) {
	if len(m.rows) > 0 {
		m.chosen = m.rows[min(max(i, 0), len(m.rows)-1)].key()
	}
}
