package rules

import (
	"hash/fnv"
	"regexp"
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

const (
	// How many messages, calls and results are remembered to know a repeat.
	recentItems  = 96
	maxOpenCalls = 256
	maxResult    = 64 << 10
	// How many responses may still have their usage corrected. Those of
	// sub-agents that work side by side arrive interleaved.
	recentResponses = 64
)

// Transcript sums up an agent's stream, in bounded memory.
type Transcript struct {
	// Earlier is the conversation that the run resumes.
	Earlier fleet.Conversation

	Session  string
	Activity string
	Warnings []string

	// Progress and Streamed only ever grow; a change is what matters.
	Progress, Streamed int

	worked     bool // the model said or did something
	message    string
	result     *fleet.Item // the last, unless more work followed it
	limit      fleet.Fault
	background int
	open       []call
	recent     []uint64

	settled     fleet.Usage
	responses   []fleet.Item // the usage of the newest responses since settled
	provisional fleet.Usage  // and that of the older ones
}

type call struct {
	id, title string
	digest    uint64
}

// A session's id comes from the agent and goes onto a command line, where it
// must not pass for a flag.
var sessionID = regexp.MustCompile(`^\w[\w.:-]{0,127}$`)

var stashing = regexp.MustCompile(`\bgit\s+stash(\s*($|[;&|'"])|\s+(push|pop|save|apply|drop|clear|-))`)

// StashWarning is given when an agent uses the stash.
const StashWarning = "the agent used git stash, which all worktrees of a repository share, so another task may pop its entries"

// Add takes in the stream's next item.
func (t *Transcript) Add(item fleet.Item) {
	switch item.Kind {
	case fleet.ItemSession:
		t.result = nil
		if sessionID.MatchString(item.ID) {
			t.Session = item.ID
		}
	case fleet.ItemOutput:
		t.Progress++
	case fleet.ItemStreaming:
		t.Streamed++
	case fleet.ItemMessage, fleet.ItemThought:
		t.say(item)
	case fleet.ItemToolOpened:
		t.openCall(item)
	case fleet.ItemToolClosed:
		t.closeCall(item)
	case fleet.ItemBackground:
		if item.Pending < t.background {
			t.Progress++ // A job has ended, and the model may have more to say.
		}
		t.background = item.Pending
	case fleet.ItemWarning:
		t.warn(text.Line(item.Text, 300))
	case fleet.ItemLimit:
		t.limit = item.Fault
	case fleet.ItemResult:
		t.Progress++
		if item.Fault.Outcome == t.limit.Outcome && item.Fault.ResetsAt.IsZero() {
			item.Fault.ResetsAt = t.limit.ResetsAt
		}
		item.Text = text.Head(item.Text, maxResult)
		t.result, t.open = &item, nil
	case fleet.ItemMessageUsage, fleet.ItemTurnUsage, fleet.ItemSessionUsage:
		t.meter(item)
	}
}

func (t *Transcript) say(item fleet.Item) {
	t.worked = true
	t.countIfNew(digest(0, item.Text))
	if item.Kind == fleet.ItemMessage && item.Agent == "" {
		t.message, t.result = text.Head(item.Text, maxResult), nil
		t.Activity = text.Line(item.Text, 120)
	}
}

func (t *Transcript) openCall(item fleet.Item) {
	t.worked = true
	if item.Agent == "" {
		t.result = nil
	}
	c := call{item.ID, text.Line(item.Name+": "+item.Text, 120), digest(item.Digest, item.Name)}
	t.countIfNew(c.digest)
	t.open = append(t.open[max(len(t.open)+1-maxOpenCalls, 0):], c)
	t.Activity = c.title
	if stashing.MatchString(item.Text) {
		t.warn(StashWarning)
	}
}

func (t *Transcript) closeCall(item fleet.Item) {
	var of uint64
	if i := slices.IndexFunc(t.open, func(c call) bool { return c.id == item.ID }); i >= 0 {
		of = t.open[i].digest
		t.open = slices.Delete(t.open, i, i+1)
	} else if item.Text == "" {
		return
	}
	t.countIfNew(digest(of+1, item.Text))
}

func (t *Transcript) countIfNew(d uint64) {
	if !slices.Contains(t.recent, d) {
		t.Progress++
		t.recent = append(t.recent[max(len(t.recent)+1-recentItems, 0):], d)
	}
}

func digest(seed uint64, s string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(s)) // A hash never fails to write.
	return h.Sum64() ^ seed*0x9e3779b97f4a7c15
}

func (t *Transcript) warn(warning string) {
	if len(t.Warnings) < maxWarnings && !slices.Contains(t.Warnings, warning) {
		t.Warnings = append(t.Warnings, warning)
	}
}

func (t *Transcript) meter(item fleet.Item) {
	switch {
	case item.Kind == fleet.ItemMessageUsage:
		t.meterResponse(item)
		return
	case item.Kind == fleet.ItemTurnUsage:
		t.settled = t.settled.Plus(item.Usage)
	case t.Session == t.Earlier.ID:
		t.settled = item.Usage.Since(t.Earlier.Usage)
	default:
		t.settled = item.Usage
	}
	t.provisional, t.responses = fleet.Usage{}, nil
}

func (t *Transcript) meterResponse(item fleet.Item) {
	t.responses = slices.DeleteFunc(t.responses, func(r fleet.Item) bool { return r.ID == item.ID })
	if len(t.responses) == recentResponses {
		t.provisional, t.responses = t.provisional.Plus(t.responses[0].Usage), t.responses[1:]
	}
	t.responses = append(t.responses, item)
}

// Usage returns what this run is known to have used.
func (t *Transcript) Usage() fleet.Usage {
	total := t.settled.Plus(t.provisional)
	for _, response := range t.responses {
		total = total.Plus(response.Usage)
	}
	return total
}

// OpenTool describes a call or background job that is under way, if one is.
func (t *Transcript) OpenTool() string {
	switch {
	case len(t.open) > 0:
		return t.open[len(t.open)-1].title
	case t.background > 0:
		return text.Count(t.background, "background job")
	}
	return ""
}

// Finished reports whether the CLI has given a result and has nothing pending.
func (t *Transcript) Finished() bool { return t.result != nil && t.background == 0 }
