package notify

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	// maxText is in bytes. Slack splits a message above 4,000 characters, and
	// ntfy makes an attachment of one above 4,096 bytes.
	maxText = 3800
	// maxLabel is in characters. A phone shows little more of a button.
	maxLabel = 24
)

// Notice is a message on its way from a host.
type Notice struct {
	Message fleet.Message
	Host    string

	// Gate is the one that the message tells of, as it stands now, with the tasks that it holds.
	Gate fleet.Gate
	Held []fleet.Task
	// TimesOutAt is when the gate takes its recommendation, or zero.
	TimesOutAt time.Time
}

// note is a notice as a webhook or a command gets it.
type note struct {
	ID       string        `json:"id"`
	Key      string        `json:"key"`
	Type     string        `json:"type"`
	Priority string        `json:"priority"`
	Message  string        `json:"message"`
	Task     *fleet.TaskID `json:"task"`
	Host     string        `json:"host"`
	At       time.Time     `json:"at"`
	Gate     *noteGate     `json:"gate,omitempty"`
}

// noteGate names its fields as `gate list --json` does.
type noteGate struct {
	ID             string         `json:"id"`
	Name           string         `json:"name"`
	Kind           fleet.GateKind `json:"kind"`
	Question       string         `json:"question"`
	Why            string         `json:"why"`
	Remedy         string         `json:"remedy"`
	Options        []string       `json:"options"`
	Recommendation string         `json:"recommendation"`
	Tasks          []fleet.TaskID `json:"tasks"`
	Titles         []string       `json:"titles"` // of Tasks
	Open           bool           `json:"open"`
	TimesOutAt     *time.Time     `json:"times_out_at"`
}

func (n Notice) note() note {
	m := n.Message
	out := note{
		ID: strconv.FormatInt(m.ID, 10), Key: m.Key, Type: m.Type, Priority: m.Priority.String(),
		Message: n.words(), Host: text.Line(n.Host, 64), At: m.At.UTC(),
	}
	if m.Task != 0 {
		out.Task = &m.Task
	}
	if n.Gate.ID != 0 {
		out.Gate = n.noteGate()
	}
	return out
}

func (n Notice) noteGate() *noteGate {
	g := n.Gate
	out := &noteGate{
		ID: g.ID.Number(), Name: g.ID.String(), Kind: g.Kind, Question: text.Clean(g.Question), Why: text.Clean(g.Why),
		Remedy: text.Clean(g.Remedy), Options: g.Options, Recommendation: g.Recommended, Open: g.Open(),
		Tasks: []fleet.TaskID{}, Titles: []string{},
	}
	for _, t := range n.Held {
		out.Tasks, out.Titles = append(out.Tasks, t.ID), append(out.Titles, t.Title)
	}
	if !n.TimesOutAt.IsZero() {
		out.TimesOutAt = new(n.TimesOutAt.UTC())
	}
	return out
}

// words ends an open gate's message with its reason and how to answer it, however much of the rest must be cut.
func (n Notice) words() string {
	var end string
	if n.Gate.ID != 0 && n.Gate.Open() {
		end = n.whyLine() + n.recommendationLine() + n.optionsLine()
	}
	return text.Head(text.Clean(n.Message.Text), maxText-len(end)) + end
}

func (n Notice) whyLine() string {
	const most = 900
	why := strings.TrimSpace(text.Clean(n.Gate.Why))
	switch {
	case why == "":
		return ""
	case n.Gate.Kind == fleet.GateFailure: // It is a step's output, which ends with the cause.
		return "\nWhy: " + text.Tail(why, most)
	}
	return "\nWhy: " + text.Head(why, most)
}

func (n Notice) recommendationLine() string {
	if n.Gate.Recommended == "" {
		return ""
	}
	line := "\nRecommended: " + text.Head(text.Line(n.Gate.Recommended, 200), 300)
	if !n.TimesOutAt.IsZero() {
		line += fmt.Sprintf(" (taken if nobody answers within %s)", units.Duration(n.TimesOutAt.Sub(n.Gate.OpenedAt)))
	}
	return line
}

func (n Notice) optionsLine() string {
	const room = 1400
	how := fmt.Sprintf("`midwatch gate resolve %s OPTION` answers.", n.Gate.ID)
	options := n.Gate.Options
	if !needNumbers(options) {
		return fmt.Sprintf("\nOptions: %s. %s", text.Head(strings.Join(options, ", "), room), how)
	}
	var lines strings.Builder
	for i, option := range options {
		fmt.Fprintf(&lines, "\n%d. %s", i+1, text.Head(text.Line(option, room), room/len(options)))
	}
	return "\nOptions:" + lines.String() + "\n" + how
}

// needNumbers reports whether some option is too long for its button, or could be taken for two in a list.
func needNumbers(options []string) bool {
	return slices.ContainsFunc(options, func(option string) bool {
		return text.Line(option, maxLabel) != option || strings.Contains(option, ",")
	})
}

// labels returns what the buttons for some options say. No two are alike, and each is found in the message's text.
func labels(options []string) []string {
	if !needNumbers(options) {
		return options
	}
	var numbered []string
	for i, option := range options {
		numbered = append(numbered, text.Line(fmt.Sprintf("%d. %s", i+1, option), maxLabel))
	}
	return numbered
}

func (n note) title() string { return "midwatch on " + n.Host }
