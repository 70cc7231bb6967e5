package adapter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestEachNoteThatClaudeRepeatsIsShownOnce(t *testing.T) {
	started := func(note int) string {
		return fmt.Sprintf(`{"type":"command_lifecycle","command_uuid":"%s%012d","state":"started"}`, claudeNoteID, note)
	}
	repeated := func(note int, words string) string {
		return fmt.Sprintf(`{"type":"user","message":{"content":%q},"uuid":"%s%012d","isReplay":true}`, words, claudeNoteID, note)
	}
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"joined at a turn's end": {
			[]string{repeated(1, "a"), repeated(2, "b"), started(1), started(2), started(3), repeated(3, "a\nb\nc")}, "a|b|c",
		},
		"apart in mid-turn": {[]string{started(1), started(2), repeated(1, "a"), repeated(2, "a\nb")}, "a|a\nb"},
	} {
		var d claudeDecoder
		var shown []string
		for _, line := range c.lines {
			d.decode([]byte(line), func(item fleet.Item) {
				if item.Kind == fleet.ItemTold && item.Text != "" {
					shown = append(shown, item.Text)
				}
			})
		}
		expect.Equal(t, name, strings.Join(shown, "|"), c.want)
	}
}
