package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Retries ride out a hiccup. A longer wait is for the caller, or a supervisor, to plan.
const (
	retries      = 2
	firstBackoff = 500 * time.Millisecond
	longestWait  = time.Minute
)

// respond gets the model's next message.
func (w *worker) respond(ctx context.Context) (Message, error) {
	stream := func(text string) { w.emit(ctx, Event{Kind: Streamed, Message: Message{Role: FromModel, Text: text}}) }
	for failures := 0; ; {
		if err := w.agent.proceed(ctx); err != nil {
			return Message{}, err
		}
		m, err := w.model.Respond(ctx, w.request(), stream)
		refusal, ok := errors.AsType[*ModelError](err)
		var wait time.Duration
		switch {
		case !ok:
			return m, err
		case refusal.Overflow && w.elide():
		case refusal.Overflow || !refusal.temporary() || failures == retries || refusal.RetryAfter > longestWait:
			return m, err
		default:
			wait = max(refusal.RetryAfter, firstBackoff<<failures)
			failures++
		}
		w.emit(ctx, Event{Kind: Retrying, Err: err})
		if err := sleep(ctx, wait); err != nil {
			return m, err
		}
	}
}

const elision = "(This result is left out to make room. Repeat the call if you need it.)"

func elidable(m Message) bool { return m.Role == FromTool && len(m.Text) > len(elision) }

// elide gives up the older half of the tools' results that the model still gets,
// and reports whether there were any. The transcript keeps them.
func (w *worker) elide() bool {
	var results []int
	for i := w.elided; i < len(w.messages); i++ {
		if elidable(w.messages[i]) {
			results = append(results, i)
		}
	}
	if len(results) == 0 {
		return false
	}
	w.elided = results[(len(results)-1)/2] + 1
	return true
}

func (w *worker) request() Request {
	r := Request{System: w.system(), Messages: slices.Clone(w.messages)}
	for i, m := range r.Messages {
		switch {
		case m.Role == FromUser:
			r.Messages[i].Text = oriented(m)
		case i < w.elided && elidable(m):
			r.Messages[i].Text = elision
		}
	}
	for _, t := range w.tools {
		r.Tools = append(r.Tools, t.Tool)
	}
	return r
}

func (w *worker) system() string {
	c := w.agent.config
	role := fmt.Sprintf("You are %s, an agent that works in the directory %s. Use your tools until the work is done, and check it. "+
		"A response with no tool call is your final answer. Remember facts that will matter later, and never secrets.", c.Name, w.place.Dir)
	if w.parent != "" {
		role += " Another agent has given you this task, and sees only your final answer."
	}
	return strings.TrimSpace(role + "\n\n" + c.Instructions)
}
