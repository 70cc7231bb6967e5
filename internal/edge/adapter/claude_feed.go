package adapter

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
)

// claudeNoteID begins the id of a message that tells a note, and the count of notes ends it.
const claudeNoteID = "6e6f7465-0000-4000-8000-"

// claudeFeed keeps the input open only for Claude Code itself. A script of the user's may read its prompt to the end.
func claudeFeed(l Launch) Feed {
	itself := slices.ContainsFunc(l.Agent.Command, func(word string) bool { return filepath.Base(word) == "claude" })
	if !itself || hasFlag(l.Agent, "claude", "--input-format") {
		return Feed{}
	}
	// It moves a long build to the background, and gives a result while it waits for that.
	const jobs = `"background_tasks_changed","tasks":[`
	return Feed{line: claudeMessage, End: step.Feed{ClosesAt: `"type":"result"`, HeldFrom: jobs + "{", HeldUntil: jobs + "]"}}
}

func claudeMessage(words string, notes int) string {
	id := uuid.NewString()
	if notes > 0 {
		id = fmt.Sprintf("%s%012d", claudeNoteID, notes)
	}
	return fmt.Sprintf(`{"type":"user","uuid":%q,"message":{"role":"user","content":%s}}`+"\n", id, literal(words))
}

// taken emits the item for a message of midwatch's that Claude Code has given to the model. It says so at once, and repeats
// the message when the model answers; an older version only repeats it.
func (d *claudeDecoder) taken(line []byte, emit func(fleet.Item)) {
	var e struct {
		State     string `json:"state"`
		CommandID string `json:"command_uuid"`
		ID        string `json:"uuid"`
		Message   struct {
			Content string `json:"content"`
		} `json:"message"`
	}
	unmarshal(line, &e)
	switch count, isNote := strings.CutPrefix(cmp.Or(e.CommandID, e.ID), claudeNoteID); {
	case e.CommandID != "" && e.State != "started":
	case isNote && e.CommandID != "":
		d.notes.started = number(count)
		emit(fleet.Item{Kind: fleet.ItemTold, Notes: number(count)})
	case isNote:
		emit(fleet.Item{Kind: fleet.ItemTold, Notes: number(count), Text: d.notes.ownWords(number(count), e.Message.Content)})
	case !d.ended: // It repeats the output of its own commands too, which is no new turn.
		emit(fleet.Item{Kind: fleet.ItemPrompted, Steerable: true})
	}
}

// claudeNotes takes apart the notes that have waited for a turn's end. Claude Code joins those into one message. It repeats
// each but the last before it starts on them, and then the whole message as the last.
type claudeNotes struct {
	started int    // the latest note that it has started on
	joined  string // those that it has repeated since
}

// ownWords returns a note as it was repeated, without the notes that were joined to it.
func (n *claudeNotes) ownWords(note int, repeated string) string {
	words := strings.TrimPrefix(repeated, n.joined)
	if note > n.started && len(n.joined) < maxJoinedNotes {
		n.joined += words + "\n"
	} else {
		n.joined = ""
	}
	return words
}

// maxJoinedNotes bounds what is remembered of a stream that never says what it has started on.
const maxJoinedNotes = 16 << 20
