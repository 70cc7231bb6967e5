package adapter

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// builtin has nothing to install, and so is never the first CLI that is found.
var builtin = Adapter{
	Name:            fleet.Builtin,
	args:            builtinArgs,
	guideFlag:       "--instructions",
	reopenArgs:      []string{"--resume"},
	interactiveArgs: func(bool) []string { return []string{"--interactive"} },
	decoder:         func() decoder { return new(builtinDecoder).decode },
}

func builtinArgs(l Launch) []string {
	var args []string
	if l.MaxTurns > 0 {
		args = append(args, "--turns", strconv.Itoa(l.MaxTurns))
	}
	args = append(args, l.Agent.Args...)
	if l.Subject != "" {
		args = append(args, "--subject", l.Subject)
	}
	if l.Agent.Model != "" {
		args = append(args, "--model", l.Agent.Model)
	}
	if l.Resume != "" {
		args = append(args, "--resume", l.Resume)
	} else if l.Session != "" {
		args = append(args, "--session", l.Session)
	}
	return args
}

// BuiltinEvent is a line of the built-in agent's stream. A new daemon may read
// the stream of an old run, so the type only ever gains fields.
type BuiltinEvent struct {
	Type   BuiltinType `json:"type"`
	ID     string      `json:"id,omitempty"`     // of the session, or of a call
	Parent string      `json:"parent,omitempty"` // for a sub-agent's event, the call that started the sub-agent
	Tool   string      `json:"tool,omitempty"`
	Text   string      `json:"text,omitempty"` // for a call, the tool's input
	Failed bool        `json:"failed,omitempty"`

	// Tokens counts all of a response's tokens, and the other three are parts of that.
	Tokens     int64  `json:"tokens,omitempty"`
	Output     int64  `json:"output,omitempty"`
	CacheRead  int64  `json:"cache_read,omitempty"`
	CacheWrite int64  `json:"cache_write,omitempty"`
	Model      string `json:"model,omitempty"`

	Trouble  Trouble   `json:"trouble,omitempty"`
	Status   int       `json:"status,omitempty"` // the HTTP status with which the provider refused
	ResetsAt time.Time `json:"resets_at,omitzero"`
}

// BuiltinType says what a line is.
type BuiltinType string

// The types of line.
const (
	BuiltinSession   BuiltinType = "session"
	BuiltinStreaming BuiltinType = "streaming"
	BuiltinMessage   BuiltinType = "message"
	BuiltinCall      BuiltinType = "call"
	BuiltinReturn    BuiltinType = "return"
	BuiltinUsage     BuiltinType = "usage" // of one response
	BuiltinRetry     BuiltinType = "retry"
	BuiltinResult    BuiltinType = "result"
)

// Trouble is a failure that the built-in agent knows the class of.
type Trouble string

// The troubles.
const (
	NoKey       Trouble = "no_key"
	NoSession   Trouble = "no_session"
	Unreachable Trouble = "unreachable"
	Overflow    Trouble = "overflow"
	OutOfTurns  Trouble = "out_of_turns"
	OutOfTime   Trouble = "out_of_time"
)

var troubles = map[Trouble]fleet.Fault{
	NoKey:       auth,
	NoSession:   forgotten,
	Unreachable: offline,
	Overflow:    overflowed,
	OutOfTurns:  overBudget,
	OutOfTime:   {Outcome: fleet.Timeout},
}

type builtinDecoder struct{ responses int }

func (d *builtinDecoder) decode(line []byte, emit func(fleet.Item)) bool {
	var e BuiltinEvent
	if !unmarshal(line, &e) {
		return false
	}
	item := fleet.Item{ID: e.ID, Text: e.Text, Failed: e.Failed}
	switch e.Type {
	case BuiltinSession:
		item.Kind = fleet.ItemSession
	case BuiltinStreaming:
		item.Kind = fleet.ItemStreaming
	case BuiltinMessage:
		item.Kind = fleet.ItemMessage
	case BuiltinCall:
		item = toolOpened(e.ID, e.Tool, json.RawMessage(e.Text), e.Tool == "delegate")
	case BuiltinReturn:
		item.Kind = fleet.ItemToolClosed
	case BuiltinUsage:
		d.responses++
		item = fleet.Item{Kind: fleet.ItemMessageUsage, ID: strconv.Itoa(d.responses), Model: e.Model, Tokens: fleet.Tokens{
			Model: e.Model, Input: e.Tokens - e.Output - e.CacheRead - e.CacheWrite,
			Output: e.Output, CacheRead: e.CacheRead, CacheWrite: e.CacheWrite,
		}}
	case BuiltinRetry:
		item = notice(e.Text, e.fault())
	case BuiltinResult:
		item.Kind = fleet.ItemResult
		item.Fault = e.fault()
	default:
		return false
	}
	item.Agent = e.Parent
	emit(item)
	return true
}

// fault classifies the event. It reads the event's text only if that comes from the provider.
func (e BuiltinEvent) fault() fleet.Fault {
	if e.Trouble != "" || e.Status == 0 {
		return troubles[e.Trouble]
	}
	f := commonWording.refusal(e.Text, e.Status)
	if f.Outcome != "" {
		f.ResetsAt = e.ResetsAt
	}
	return f
}
