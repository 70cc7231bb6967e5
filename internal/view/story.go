package view

import (
	"context"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// Line is a line of a task's story, as it is told to a person.
type Line struct {
	Kind LineKind   `json:"kind"`
	Text string     `json:"text"`
	At   *time.Time `json:"at,omitempty"`   // of an event; output has no times
	Step string     `json:"step,omitempty"` // that wrote it
	Tool string     `json:"tool,omitempty"`

	Failed   bool `json:"failed,omitempty"`
	SubAgent bool `json:"sub_agent,omitempty"`
	Reply    bool `json:"reply,omitempty" doc:"it has a person's words for the agent"`
}

// LineKind says what a line is.
type LineKind string

// The kinds of line that events give.
const (
	LineRun     LineKind = "run" // its text is the id of a run that begins
	LineNote    LineKind = "note"
	LineWatch   LineKind = "watch"
	LineWarning LineKind = "warning"
	LineFailure LineKind = "failure"
	LineSuccess LineKind = "success"
)

// The kinds of line that steps write.
const (
	LineMessage LineKind = "message"
	LineThought LineKind = "thought"
	LineCall    LineKind = "call"
	LineAnswer  LineKind = "answer" // to a call
	LineNotice  LineKind = "notice" // from the CLI itself
	LineOutput  LineKind = "output" // of a plain command, a setup command or a check
	LineAside   LineKind = "aside"  // standard error, or what was not understood
)

// Narrator is a Listener that tells what a person would care to read.
type Narrator struct {
	Tell func(Line)
	said string // the agent's last message
}

// Event implements Listener.
func (n *Narrator) Event(e Event) {
	if kind, words := narrate(e); kind != "" {
		n.Tell(Line{Kind: kind, Text: words, At: &e.At, Reply: kind == LineWatch && strings.HasPrefix(words, rules.AgentIsTold)})
	}
}

func narrate(e Event) (LineKind, string) {
	switch e.Kind {
	case fleet.EventRun:
		switch fleet.RunState(e.To) {
		case fleet.RunCreated:
			return LineRun, e.Run.String()
		case fleet.RunRunning:
			return LineNote, e.Reason
		case fleet.RunFailed:
			return LineFailure, e.Reason
		case fleet.RunDone:
			return LineSuccess, e.Reason
		}
	case fleet.EventStep:
		if kind := fleet.KindOfStep(e.Subject); e.To == fleet.StepStarted && kind != fleet.StepAgent {
			return LineNote, string(kind) + ": " + e.Detail
		}
	case fleet.EventWatch:
		return LineWatch, e.Reason
	case fleet.EventWarning:
		return LineWarning, e.Reason
	case fleet.EventTask:
		return narrateMove(e)
	case fleet.EventGate:
		if e.To != "" {
			return LineWatch, "gate " + e.To + ": " + e.Reason
		}
	}
	return "", ""
}

// narrateMove tells the moves of a task that the events of its runs do not tell.
func narrateMove(e Event) (LineKind, string) {
	from, to := fleet.TaskState(e.From), fleet.TaskState(e.To)
	validated := from == fleet.TaskValidating || from == fleet.TaskReviewing
	switch {
	case to == fleet.TaskReady && (validated || from == fleet.TaskRunning):
		return LineWatch, "it will be retried (" + e.Subject + ")" // The detail was told when the run ended.
	case to == fleet.TaskDone && validated:
		return LineSuccess, e.Reason
	case to == "" || to == fleet.TaskCandidate && validated:
		return LineNote, e.Reason
	}
	return "", ""
}

// Item implements Listener.
func (n *Narrator) Item(from Origin, item fleet.Item) {
	tell := func(kind LineKind, words string) {
		n.Tell(Line{
			Kind: kind, Text: words, Step: from.Step, Tool: item.Name,
			Failed: item.Failed, SubAgent: item.Agent != "", Reply: item.Kind == fleet.ItemTold,
		})
	}
	words := strings.TrimSpace(item.Text)
	switch item.Kind {
	case fleet.ItemOutput:
		// A progress bar redraws itself after a carriage return; its last state is enough.
		line := strings.TrimRight(item.Text, "\r")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		if !from.Stderr {
			tell(LineOutput, line)
		} else if !strings.HasPrefix(line, "Reading prompt from stdin") {
			tell(LineAside, line)
		}
	case fleet.ItemMessage:
		n.said = item.Text
		tell(LineMessage, words)
	case fleet.ItemTold:
		if words != "" {
			tell(LineNote, words)
		}
	case fleet.ItemUntold:
		tell(LineAside, "the agent rejected that reply, so its next run begins with it")
	case fleet.ItemThought:
		if words != "" {
			tell(LineThought, words)
		}
	case fleet.ItemToolOpened:
		tell(LineCall, text.Line(words, 200))
	case fleet.ItemToolClosed:
		if words != "" || item.Failed {
			tell(LineAnswer, words)
		}
	case fleet.ItemNotice, fleet.ItemLimit:
		tell(LineNotice, text.Line(words, 300))
	case fleet.ItemResult:
		if !item.Failed && item.Text != "" && item.Text != n.said {
			tell(LineMessage, words)
		}
	case fleet.ItemUnknown:
		tell(LineAside, text.Line(words, 300))
	}
}

// longestLine bounds a line of a Tail, which with the number of lines bounds the Tail's memory.
const longestLine = 8 << 10

// Tail reads the end of a story, in bounded memory however much was written.
type Tail struct {
	log  *Log
	most int
	next Passage
}

// Passage is some lines of a story, and how many were left out just before them.
type Passage struct {
	Omitted int    `json:"omitted"`
	Lines   []Line `json:"lines"`
}

// Tail follows a task's story, or one run's, at most so many lines at a time.
func (v Reader) Tail(ctx context.Context, run fleet.RunID, most int) (t *Tail, err error) {
	t = &Tail{most: most}
	t.log, err = v.Log(ctx, run, &Narrator{Tell: func(line Line) {
		line.Text = strings.Clone(text.Clean(text.Head(line.Text, longestLine)))
		line.Tool = text.Line(line.Tool, 100)
		t.next.Append(Passage{Lines: []Line{line}}, t.most)
	}})
	return t, err
}

// Next returns the last lines of what has been written since the last call.
func (t *Tail) Next(ctx context.Context) (Passage, error) {
	t.next = Passage{Lines: []Line{}}
	err := t.log.Read(ctx)
	return t.next, err
}

// Append adds a later passage, and keeps the last so many lines.
func (p *Passage) Append(later Passage, most int) {
	if later.Omitted > 0 {
		p.Omitted += len(p.Lines) + later.Omitted
		p.Lines = nil
	}
	p.Lines = append(p.Lines, later.Lines...)
	over := max(len(p.Lines)-most, 0)
	p.Omitted += over
	p.Lines = p.Lines[over:]
}
