package atelier

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

// FuzzCommit checks that a refusal changes nothing, and that a commit stays in its folder and leaves the stores valid JSON.
func FuzzCommit(f *testing.F) {
	for _, input := range []string{
		txOf(writeOf(loopFile, "1", `{"revision":2}`), writeOf("human-gates/_index.md", "null", `"# Gates\n"`)),
		`{"request_id":"r","message":"m","deletes":[".agent-atelier/human-gates/open/HDR-1.json"],"writes":[` +
			writeOf("a/../b.json", "null", `{"z":"\ud83d\ude00\ud800"}`) + `]}`,
		txOf(writeOf(itemsFile, "1", `{"revision":2,"items":[{"id":"A","status":"ready"}]}`)),
		dated(heartbeatOf(`"based_on_revision":1,`)), `{"verb":"watchdog-tick-meta","fields":{"last_tick_at":"2026-05-08T12:00:00Z"}}`,
	} {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		w := newWorld(t, tree{gate1: `{}`, itemsFile: itemsOf(heldA)})
		before := w.files()
		if _, err := w.Commit(t.Context(), strings.NewReader(input), ""); err != nil {
			equal(t, "the files after a refusal", w.files(), before)
			return
		}
		beside, err := os.ReadDir(w.Root)
		w.check(err)
		equal(t, "entries of the repository", len(beside), 1)
		for _, store := range []name{loopFile, itemsFile, jobsFile} {
			if content, kept := w.files()[store]; kept && !json.Valid([]byte(content)) {
				t.Errorf("%s is no JSON: %q", store, content)
			}
		}
	})
}
