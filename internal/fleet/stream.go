package fleet

import "time"

// Item is one event of an agent's stream, in terms common to all CLIs.
type Item struct {
	Kind ItemKind
	// ID is the session's id, or pairs a tool's opening with its closing.
	ID string
	// Name is a tool's name.
	Name string
	// Text is a message, a tool's input in brief, or its output.
	Text string
	// Digest covers all of a call's input, so it tells apart calls that have the same Text.
	Digest uint64
	// Agent is set on a sub-agent's items. It is the id of the call that started the sub-agent.
	Agent string
	// Model, on an item of any kind, names the model that the agent works with by then.
	Model  string
	Failed bool
	// Spawns marks a call that starts a sub-agent.
	Spawns bool

	// Of an ItemPrompted: the agent takes messages in mid-turn; it may wait out a refusal in silence.
	Steerable, Reticent bool
	// Notes, of an ItemTold or an ItemUntold, is the number of the reply among its task's notes, from 1.
	Notes int

	Pending       int   // of an ItemBackground: how many background jobs there are
	PendingAgents int   // how many of the Pending jobs are sub-agents
	Fault         Fault // of an ItemLimit or a failed ItemResult

	Window *Window // of an ItemWindow

	Tokens  Tokens   // of the usage items
	CostUSD *float64 // of those tokens, if the CLI says
	// TotalCostUSD, of an ItemTurnUsage or an ItemSessionCost, is the whole conversation's, or 0.
	TotalCostUSD float64
}

// ItemKind says what an item is.
type ItemKind string

// The kinds of item.
const (
	ItemSession     ItemKind = "session"
	ItemPrompted    ItemKind = "prompted"     // the agent has its prompt
	ItemTold        ItemKind = "told"         // a person's reply has reached it in mid-turn
	ItemUntold      ItemKind = "untold"       // the agent has rejected that reply after all
	ItemMessage     ItemKind = "message"      // from the model
	ItemThought     ItemKind = "thought"      // the model's reasoning
	ItemStreaming   ItemKind = "streaming"    // the model is in the middle of something
	ItemOutput      ItemKind = "output"       // from a plain command
	ItemToolPending ItemKind = "tool_pending" // a call that may be under way, and whose input may yet change
	ItemToolOpened  ItemKind = "tool_opened"
	ItemToolClosed  ItemKind = "tool_closed"
	ItemBackground  ItemKind = "background" // the number of background jobs changed
	ItemNotice      ItemKind = "notice"     // from the CLI itself, such as a retry
	ItemWarning     ItemKind = "warning"    // a notice that a person should see
	ItemLimit       ItemKind = "limit"      // a notice that the provider refuses, while the CLI lives on
	ItemWindow      ItemKind = "window"     // how much of a quota is used
	ItemResult      ItemKind = "result"
	ItemUnknown     ItemKind = "unknown" // a line that was not understood

	// ItemMessageUsage is the usage of one response. It stands until the usage of a turn or of the
	// session replaces it, and a later item with the same ID corrects it.
	ItemMessageUsage ItemKind = "message_usage"
	ItemTurnUsage    ItemKind = "turn_usage"    // since the last ItemTurnUsage
	ItemSessionUsage ItemKind = "session_usage" // of the whole conversation, earlier runs too
	ItemSessionCost  ItemKind = "session_cost"  // likewise, unless the agent has lost count and begun again
)

// Fault is the class of an error on the CLI's own error channel.
type Fault struct {
	Outcome  Outcome // empty for an ordinary failure
	Flaw     Flaw
	Cause    Cause
	ResetsAt time.Time
}

// Cause refines RateLimited, Unavailable, Failed and Hung.
type Cause string

// The causes that change what is done. With none, RateLimited is throttling and
// Unavailable is a server's error.
const (
	Quota      Cause = "quota"      // a usage limit, which only time lifts
	Offline    Cause = "offline"    // no response has come from the provider
	Overloaded Cause = "overloaded" // the provider has no capacity
	Contention Cause = "contention" // copies of the CLI have collided on a lock of their own

	BadRequest Cause = "bad_request" // the provider has rejected the request itself
	NoModel    Cause = "no_model"    // the model does not exist, or not for this account
	NoReply    Cause = "no_reply"    // the CLI has ended well, but with no word from the model after a tool call
	Stalled    Cause = "stalled"     // a reticent agent has hung while it waited for its model
)
