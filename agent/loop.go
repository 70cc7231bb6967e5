package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/midwatch/midwatch/watchdog"
)

// Event is something that happens in the loop, a sub-agent's included.
type Event struct {
	Kind EventKind
	// Message is whole if it was Recorded. Otherwise it has its Parent, and the
	// Text that was Streamed, which is empty for a piece of anything else.
	Message Message
	Err     error // the failure, if Kind is Retrying
}

// EventKind says what an event is.
type EventKind string

// The kinds of event.
const (
	Streamed EventKind = "streamed" // a piece of a response has come
	Retrying EventKind = "retrying" // a response failed, and its pieces are void
	Recorded EventKind = "recorded" // a message is in the transcript, durably
)

// worker is one conversation: the agent's own, or a sub-agent's.
type worker struct {
	*resources
	agent    *Agent
	parent   string // the call that it works on, if it is a sub-agent
	depth    int
	tools    []tool
	messages []Message
	elided   int // the results among this many first messages are left out of requests
}

func (a *Agent) newWorker(parent string, depth int) *worker {
	return &worker{resources: a.held, agent: a, parent: parent, depth: depth, tools: granted(a.config, depth)}
}

// recover takes up the session's conversation. A call with no result may have had
// its effect, so it is not made again: the model is told, and decides.
func (w *worker) recover(ctx context.Context) error {
	for _, m := range w.journal.transcript() {
		if m.Parent == "" {
			w.messages = append(w.messages, m)
		}
	}
	for _, call := range unanswered(w.messages) {
		const lost = "The agent was stopped before this call returned. " +
			"It may have had all, some or none of its effect; check before you repeat it."
		if err := w.record(ctx, Message{Role: FromTool, CallID: call.ID, Text: lost, Failed: true}); err != nil {
			return err
		}
	}
	return nil
}

// solve is the loop. What the tools return is what its next pass observes.
func (w *worker) solve(ctx context.Context, input string) (string, error) {
	observed, err := w.orient(ctx, input)
	if err != nil {
		return "", err
	}
	if err := w.record(ctx, observed); err != nil {
		return "", err
	}
	var (
		used   []tool
		answer strings.Builder
	)
	for n := 0; within(n, w.agent.config.Iterations); n++ {
		decision, err := w.decide(ctx)
		if err != nil {
			return "", err
		}
		answer.WriteString(decision.Text)
		switch {
		case len(decision.Calls) > 0:
			answer.Reset()
			var worked []tool
			worked, err = w.act(ctx, decision)
			used = append(used, worked...)
		case decision.Cut:
			const goOn = "Your response was cut off at its length limit. Go on from exactly where it ended."
			err = w.record(ctx, Message{Role: FromUser, Text: goOn})
		case w.parent != "": // A sub-agent's parent has the last word on what was done.
			return answer.String(), nil
		default:
			return answer.String(), w.learn(ctx, observed, answer.String(), used)
		}
		if err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("%w: no answer after %d", ErrIterations, w.agent.config.Iterations)
}

// decide takes a turn.
func (w *worker) decide(ctx context.Context) (Message, error) {
	taken := int(w.agent.turns.Add(1) - 1)
	if limit := w.agent.config.Turns; !within(taken, limit) {
		return Message{}, fmt.Errorf("%w: all %d are taken", ErrTurns, limit)
	}
	m, err := w.respond(ctx)
	if err != nil {
		return m, err
	}
	m.Role = FromModel
	for i := range m.Calls {
		if m.Calls[i].ID == "" { // Some local servers give none.
			m.Calls[i].ID = "call_" + rand.Text()
		}
	}
	return m, w.record(ctx, m)
}

// act makes a decision's calls in order, and returns the tools of the calls that worked.
func (w *worker) act(ctx context.Context, decision Message) (worked []tool, err error) {
	for i, call := range decision.Calls {
		if err := w.agent.proceed(ctx); err != nil {
			return nil, err
		}
		result := Message{Role: FromTool, CallID: call.ID}
		t, err := w.find(call.Name)
		switch {
		case decision.Cut && i == len(decision.Calls)-1:
			err = errors.New("this call was cut off at the response's length limit, and was not made; do it in smaller pieces")
		case err == nil:
			result.Text, err = t.run(ctx, w, call)
		}
		if f, ok := errors.AsType[fatal](err); ok {
			return nil, f.error
		}
		if err != nil {
			result.Text = err.Error()
			result.Failed = true
		} else {
			worked = append(worked, t)
		}
		if err := w.record(ctx, result); err != nil {
			return nil, err
		}
	}
	return worked, nil
}

// record refuses once ctx has ended, which keeps an abandoned sub-agent out of the transcript.
func (w *worker) record(ctx context.Context, m Message) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	m.At = time.Now().UTC()
	m.Parent = w.parent
	m.Text = strings.ToValidUTF8(m.Text, "\uFFFD")
	if err := w.journal.append(entry{Message: &m}); err != nil {
		return err
	}
	w.messages = append(w.messages, m)
	w.emit(ctx, Event{Kind: Recorded, Message: m})
	return nil
}

func (w *worker) emit(ctx context.Context, e Event) {
	activity := watchdog.Progress
	if e.Kind == Retrying {
		activity = watchdog.KeepAlive
	}
	watchdog.Report(ctx, activity, string(e.Kind))
	if hook := w.agent.config.OnEvent; hook != nil && ctx.Err() == nil {
		e.Message.Parent = w.parent
		hook(e)
	}
}
