package adapter

import (
	sdk "github.com/coder/acp-go-sdk"

	"github.com/midwatch/midwatch/internal/edge/acp"
	"github.com/midwatch/midwatch/internal/fleet"
)

// acpNotes follows the messages that the client sends in mid-turn. One that is never told goes to the next run.
type acpNotes struct {
	asked []fleet.Item // the one for which the agent's answer is awaited, if any
	held  []fleet.Item // those that the agent keeps until its tool calls have ended

	prompting int // the number of the one that the client's next prompt carries, or 0
	// rejected is the number of one whose prompt has just been answered with the error why, while the turn went on.
	rejected int
	why      string
}

// settle takes back a rejected message, unless next is the turn's failure with the same error. The agent has then
// stored the message, and only failed to answer it.
func (n *acpNotes) settle(next *acpWire, emit func(fleet.Item)) {
	if n.rejected > 0 && (next.Error == nil || next.Error.Message != n.why) {
		emit(fleet.Item{Kind: fleet.ItemUntold, Notes: n.rejected})
	}
	n.rejected = 0
}

func (n *acpNotes) release(emit func(fleet.Item)) {
	for _, note := range n.held {
		emit(note)
	}
	n.held = nil
}

func (d *acpDecoder) offer(note fleet.Item, via string, emit func(fleet.Item)) {
	switch {
	case via == acp.MethodSteer:
		d.notes.asked = []fleet.Item{note}
	case via == sdk.AgentMethodSessionPrompt: // One that is too late for this turn begins another.
		d.notes.prompting = note.Notes
		emit(note)
	case d.prompts > 0:
		emit(note)
	}
}

func (d *acpDecoder) steered(m *acpWire) {
	var answer acp.Steered
	unmarshal(m.Result, &answer)
	if answer.Taken() && d.prompts > 0 {
		d.notes.held = append(d.notes.held, d.notes.asked...)
	}
	d.notes.asked = nil
}
