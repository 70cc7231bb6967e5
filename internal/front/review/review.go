// Package review steps through finished work in a terminal.
package review

import (
	"context"
	"errors"
	"slices"
	"time"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

// settleTime is how long the keys that decide must rest after a decision, so that one which is held or bounces does not
// decide the next task unread.
const settleTime = 300 * time.Millisecond

// Entry is a task of the review, with what has become of it.
type Entry struct {
	Item     view.ReviewItem
	Decision fleet.Decision // empty if there was none
	Advice   []string
	Unsent   string // a reply that was typed, and not sent

	skipped bool
}

// Run takes the terminal over until each task is decided on or skipped, or the user leaves. A landing takes its target
// from how. The entries are right even with an error.
func Run(ctx context.Context, s *service.Service, env proc.Env, items []view.ReviewItem, how request.Review) ([]Entry, error) {
	m := &model{ctx: ctx, service: s, how: how}
	for _, item := range items {
		m.entries = append(m.entries, Entry{Item: item})
	}
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithEnvironment(env)).Run()
	m.closeReply()
	if errors.Is(err, tea.ErrInterrupted) || errors.Is(err, context.Canceled) {
		err = nil
	}
	return m.entries, err
}

type model struct {
	ctx     context.Context
	service *service.Service
	how     request.Review

	width, height int
	palette       palette

	entries []Entry
	at      int
	page    *page // of the entry at; nil while that is read
	reading int   // counts the reads, of which only the last is shown

	reply   *textarea.Model // if set, gets the keys
	helping bool

	deciding  bool // a decision is being carried out
	leaving   bool // once that is through
	unsettled int  // how many rests of settleTime are yet to end
	message   string
	failure   error
}

// The messages that commands come back with.
type (
	read struct {
		number int
		page   *page
		err    error
	}
	decided struct {
		decision fleet.Decision
		advice   []string
		err      error
	}
	settled struct{}
)

func (m *model) entry() *Entry { return &m.entries[m.at] }

func (m *model) Init() tea.Cmd {
	return tea.Batch(tea.RequestBackgroundColor, m.show(0, view.Reading{}))
}

// show reads an entry afresh, since the queue may be old by now.
func (m *model) show(at int, how view.Reading) tea.Cmd {
	m.at, m.page = at, nil
	m.reading++
	number, id := m.reading, m.entry().Item.Task.ID
	return func() tea.Msg {
		// The commit is read first. If new work comes before the change is read, a decision is refused.
		item, err := m.service.View.Review(m.ctx, id)
		if err != nil {
			return read{number: number, err: err}
		}
		change, err := m.service.View.Change(m.ctx, id, how)
		if cargo, err := m.service.View.Cargo(m.ctx, id); err == nil { // The diff leaves out what else would land.
			item.Task.Cargo = cargo
		}
		return read{number: number, page: newPage(item, change, err)}
	}
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.BackgroundColorMsg:
		m.palette = paletteFor(msg.IsDark())
	case read:
		m.takeRead(msg)
	case decided:
		cmd = m.takeDecision(msg)
	case settled:
		m.unsettled--
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.typed(msg)
	}
	if m.page != nil {
		m.page.layOut(m.pageWidth(), m.pageHeight(), m.palette)
	}
	return m, cmd
}

func (m *model) takeRead(r read) {
	switch {
	case r.number != m.reading:
	case r.err != nil:
		m.failure = r.err
	default:
		m.page, m.entry().Item = r.page, r.page.item.ReviewItem
	}
}

// decide carries a decision out, off the program's loop.
func (m *model) decide(decision fleet.Decision, words string) tea.Cmd {
	asked := request.Review{Of: request.Only(m.page.item.Task.ID), Decision: decision, Commit: m.page.item.Commit, Text: words}
	if decision == fleet.DecideLand {
		asked.Into, asked.Squash, asked.Accept = m.how.Into, m.how.Squash, true // The page begins with the concerns.
	}
	m.deciding = true
	return func() tea.Msg {
		ctx := context.WithoutCancel(m.ctx)
		if err := m.service.State.CheckVersion(ctx); err != nil {
			return decided{err: err}
		}
		done, err := m.service.Review(ctx, asked)
		if err != nil {
			return decided{err: err}
		}
		if err := m.service.State.ReviveDaemon(ctx); err != nil { // The decision stands.
			done.Advice = append(done.Advice, err.Error())
		}
		return decided{decision, done.Advice, nil}
	}
}

func (m *model) takeDecision(d decided) tea.Cmd {
	m.deciding = false
	if d.err != nil {
		m.failure, m.leaving = d.err, false
		return tea.Batch(m.show(m.at, view.Reading{}), m.settle())
	}
	e := m.entry()
	e.Decision, e.Advice = d.decision, d.advice
	if d.decision == fleet.DecideReply {
		e.Unsent = ""
	}
	m.message = "Task " + e.Item.Task.ID.String() + " is " + view.Decided(d.decision) + "."
	if m.leaving {
		return tea.Quit
	}
	return tea.Batch(m.advance(), m.settle())
}

func (m *model) settle() tea.Cmd {
	m.unsettled++
	return tea.Tick(settleTime, func(time.Time) tea.Msg { return settled{} })
}

// advance shows the next entry that is still open, or ends the review.
func (m *model) advance() tea.Cmd {
	for step := 1; step < len(m.entries); step++ {
		at := (m.at + step) % len(m.entries)
		if e := m.entries[at]; e.Decision == "" && !e.skipped {
			return m.show(at, view.Reading{})
		}
	}
	return tea.Quit
}

// offers reports whether a decision can be made about the task on screen.
func (m *model) offers(d fleet.Decision) bool {
	return m.page != nil && slices.Contains(m.page.item.Decisions, d)
}
