package watch

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	// How many messages, calls and results are remembered to know a repeat.
	recentItems  = 96
	maxOpenCalls = 256
	maxSubAgents = 50
	maxResult    = 64 << 10
)

// Transcript sums up an agent's stream, in bounded memory.
type Transcript struct {
	// Earlier is the conversation that the run resumes.
	Earlier fleet.Conversation
	Pricing Pricing

	Session  string
	Model    string // the main agent's latest
	Activity string
	Warnings []string
	Windows  fleet.Windows

	// Answered is true once the model has said or done something.
	Answered  bool
	Turns     int
	SubAgents []fleet.SubAgent
	// Refusal is the provider's latest refusal, unless the model has been heard since.
	Refusal *fleet.Item

	// Steerable says that the agent would take a reply now, and Told how many of its task's notes it has had that way.
	Steerable bool
	Told      int
	// Untold is the number of the first of those notes that the agent has rejected after all, or 0.
	Untold int

	// These only ever grow; a change is what matters. Streamed counts all that
	// the model does, repeats too, and NewResults the calls with a new result.
	Progress, Streamed, NewResults int

	prompted         bool
	reticent         bool
	inTurn           bool
	repeats          map[string]*repeats // by sub-agent
	message          string
	result           *fleet.Item // the CLI's last result, unless more work followed it
	background       int
	backgroundAgents int
	open             []call
	unstreamed       string // the title of an open call that only the CLI's ledger shows
	recent, results  recentDigests

	// What the stream and the CLI's ledger have said of the usage. Each counts the same tokens.
	streamed, ledger meter
}

type call struct {
	id, title string
	digest    uint64
	waits     bool
	pending   bool
}

// A session's id comes from the agent and goes onto a command line, where it
// must not pass for a flag.
var sessionID = text.Pattern(`^\w[\w.:-]{0,127}$`)

// Add takes in the stream's next item.
func (t *Transcript) Add(item fleet.Item) {
	t.noteModel(item)
	t.noteWindow(item)
	switch item.Kind {
	case fleet.ItemSession:
		t.result = nil
		if item.ID != t.Session && sessionID().MatchString(item.ID) {
			t.Session = item.ID
		}
	case fleet.ItemPrompted:
		t.result = nil
		t.prompted, t.Steerable, t.reticent = true, item.Steerable && t.Untold == 0, item.Reticent
	case fleet.ItemTold:
		t.result = nil
		t.Told = max(t.Told, item.Notes)
		t.repeats = nil // It has been given a reason to change course.
		t.Progress++
	case fleet.ItemUntold:
		t.Untold, t.Steerable = cmp.Or(t.Untold, max(item.Notes, 0)), false
	case fleet.ItemOutput:
		t.Progress++
	case fleet.ItemStreaming:
		t.Streamed++
		t.Refusal = nil
	case fleet.ItemMessage, fleet.ItemThought:
		t.addMessage(item)
	case fleet.ItemToolPending:
		t.noteActivity(item, "")
		t.hold(call{id: item.ID, title: text.Line(item.Name+": "+item.Text, 120), pending: true})
	case fleet.ItemToolOpened:
		t.openCall(item)
	case fleet.ItemToolClosed:
		t.closeCall(item)
	case fleet.ItemBackground:
		if item.Pending < t.background {
			t.Progress++ // A job has ended, and the model may have more to say.
		}
		t.background = item.Pending
		t.backgroundAgents = item.PendingAgents
	case fleet.ItemWarning:
		t.warn(text.Line(item.Text, 300))
	case fleet.ItemLimit:
		t.addRefusal(item)
	case fleet.ItemResult:
		t.addResult(item)
	case fleet.ItemMessageUsage, fleet.ItemTurnUsage, fleet.ItemSessionUsage, fleet.ItemSessionCost:
		t.addUsage(&t.streamed, item)
	}
}

var modelName = text.Pattern(`^\w[\w.:/@+\[\]-]{0,199}$`)

func (t *Transcript) noteModel(item fleet.Item) {
	if item.Model != "" && item.Model != t.Model && item.Agent == "" && modelName().MatchString(item.Model) {
		t.Model = item.Model
	}
}

func (t *Transcript) noteWindow(item fleet.Item) {
	if w := item.Window; w != nil && w.Outdates(t.Windows.Get(w.Name)) {
		t.Windows = t.Windows.With(*w)
	}
}

// Failure returns the CLI's last result, if that is a failure.
func (t *Transcript) Failure() (result fleet.Item, failed bool) {
	if t.result == nil || !t.result.Failed {
		return fleet.Item{}, false
	}
	return *t.result, true
}

func (t *Transcript) addResult(item fleet.Item) {
	t.Progress++
	item.Fault = t.refine(item.Fault)
	t.Refusal = nil
	item.Text = text.Head(item.Text, maxResult)
	t.result = &item
	t.Steerable = t.Steerable && t.background > 0
	t.open = nil
}

func (t *Transcript) addRefusal(item fleet.Item) {
	item.Fault = t.refine(item.Fault)
	item.Text = text.Line(item.Text, 300)
	t.Refusal = &item
}

// refine adds to a fault what an earlier notice of the same refusal knew.
func (t *Transcript) refine(f fleet.Fault) fleet.Fault {
	if t.Refusal != nil && t.Refusal.Fault.Outcome == f.Outcome {
		f.Cause = cmp.Or(f.Cause, t.Refusal.Fault.Cause)
		// The first notice has the time from a field, if any notice does. Later notices have it only in their wording.
		f.ResetsAt = cmp.Or(t.Refusal.Fault.ResetsAt, f.ResetsAt)
	}
	return f
}

// noteActivity takes note of anything that the model says or does.
func (t *Transcript) noteActivity(item fleet.Item, activity string) {
	t.Answered = true
	t.Refusal = nil
	t.Streamed++
	if item.Agent == "" && !t.inTurn {
		t.inTurn = true
		t.Turns++
	}
	if i := slices.IndexFunc(t.SubAgents, func(s fleet.SubAgent) bool { return s.ID == item.Agent }); i >= 0 && activity != "" {
		t.SubAgents[i].Activity = activity
		t.SubAgents[i].Steps++
	}
}

func (t *Transcript) addMessage(item fleet.Item) {
	t.noteActivity(item, text.Line(item.Text, 120))
	t.countIfNew(digest(0, item.Text))
	if item.Kind == fleet.ItemMessage && item.Agent == "" {
		t.message = text.Head(item.Text, maxResult)
		t.result = nil
		t.Activity = text.Line(item.Text, 120)
	}
}

func (t *Transcript) openCall(item fleet.Item) {
	if item.Agent == "" {
		t.result = nil
	}
	c := call{
		id:     item.ID,
		title:  text.Line(item.Name+": "+item.Text, 120),
		digest: digest(item.Digest, item.Name),
		waits:  waitsOnPurpose(item),
	}
	t.noteActivity(item, c.title)
	if item.Spawns {
		sub := fleet.SubAgent{ID: text.Line(item.ID, 100), Title: text.Line(item.Text, 120)}
		t.SubAgents = append(t.SubAgents[max(len(t.SubAgents)+1-maxSubAgents, 0):], sub)
	}
	t.countIfNew(c.digest)
	t.hold(c)
}

// noteUnstreamedCall takes in the start of a call that the stream will tell of only when it is over.
func (t *Transcript) noteUnstreamedCall(item fleet.Item) {
	t.unstreamed = text.Line(item.Name+": "+item.Text, 120)
	t.Activity = t.unstreamed
	t.noteActivity(item, t.unstreamed)
	t.countIfNew(digest(item.Digest, item.Name))
}

// hold keeps a call as open, in the place of what was known of it while it was pending.
func (t *Transcript) hold(c call) {
	t.open = slices.DeleteFunc(t.open, func(old call) bool { return old.pending && old.id == c.id })
	t.open = append(t.open[max(len(t.open)+1-maxOpenCalls, 0):], c)
	t.Activity = c.title
}

func (t *Transcript) closeCall(item fleet.Item) {
	var c call
	if i := slices.IndexFunc(t.open, func(c call) bool { return c.id == item.ID }); i >= 0 {
		c = t.open[i]
		t.open = slices.Delete(t.open, i, i+1)
	} else if item.Text == "" {
		return
	}
	if item.Agent == "" {
		t.inTurn = false
	}
	// A new timing is still progress: it shows that the run is not hung.
	t.countIfNew(digest(c.digest+1, item.Text))
	pair := digest(c.digest+1, withoutTimings(item.Text))
	if t.results.learn(pair) {
		t.NewResults++
	}

	if item.ID != "" {
		delete(t.repeats, item.ID) // If that call was a sub-agent, it is over.
	}
	if t.repeats[item.Agent] == nil {
		if t.repeats == nil || len(t.repeats) > maxSubAgents {
			t.repeats = map[string]*repeats{}
		}
		t.repeats[item.Agent] = &repeats{}
	}
	t.repeats[item.Agent].add(pair, c)
}

// Repetition returns the longest-running repetition of the agent or any of its sub-agents.
func (t *Transcript) Repetition() (longest Repetition) {
	for _, agent := range slices.Sorted(maps.Keys(t.repeats)) {
		if repetition := t.repeats[agent].repetition; repetition.Times > longest.Times {
			longest = repetition
		}
	}
	return longest
}

// Waits reports whether the agent has a background command to wait for.
func (t *Transcript) Waits() bool { return t.background > t.backgroundAgents }

func (t *Transcript) countIfNew(d uint64) {
	if t.recent.learn(d) {
		t.Progress++
	}
}

// recentDigests holds the latest digests that were new.
type recentDigests []uint64

// learn reports whether d is new.
func (m *recentDigests) learn(d uint64) bool {
	if slices.Contains(*m, d) {
		return false
	}
	*m = append((*m)[max(len(*m)+1-recentItems, 0):], d)
	return true
}

func digest(seed uint64, s string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(s)) // A hash never fails to write.
	return h.Sum64() ^ seed*0x9e3779b97f4a7c15
}

func (t *Transcript) warn(warning string) {
	if len(t.Warnings) < fleet.MaxWarnings && !slices.Contains(t.Warnings, warning) {
		t.Warnings = append(t.Warnings, warning)
	}
}

// OpenTool describes a call or background job that is under way, if one is.
func (t *Transcript) OpenTool() string {
	switch {
	case len(t.open) > 0:
		return t.open[len(t.open)-1].title
	case t.unstreamed != "" && t.result == nil:
		return t.unstreamed
	case t.background > 0:
		return text.Count(t.background, "background job")
	}
	return ""
}

// Finished reports whether the CLI has given a result and has nothing pending.
func (t *Transcript) Finished() bool { return t.result != nil && t.background == 0 }

// Deaf reports whether the agent has shown that it would take no reply now. One that is still starting has not.
func (t *Transcript) Deaf() bool {
	return !t.Steerable && (t.prompted || t.Answered || t.result != nil)
}

// OnlyJobs reports whether the CLI has given a good result, and waits for nothing but commands in the background.
func (t *Transcript) OnlyJobs() bool {
	return t.result != nil && !t.result.Failed && t.Waits() && t.backgroundAgents == 0
}
