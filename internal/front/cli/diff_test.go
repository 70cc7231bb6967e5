package cli

import (
	"cmp"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestAPatchIsPaintedByWhatEachLineIs(t *testing.T) {
	var written, got, want strings.Builder
	s := &screen{file: &got, colour: true}
	for _, line := range []struct {
		tone         tone
		words, shown string
	}{
		{strong, "diff --git a/a.sql b/a.sql", ""},
		{strong, "--- a/a.sql", ""},
		{faint, "@@ -1,2 +1,3 @@", ""},
		{bad, "--- a comment", ""},
		{good, "+++ i;", ""},
		{good, "+a\u202e\x1b]0;b\r", "+a<U+202E><ESC>]0;b<CR>"},
		{normal, " diff a b", ""},
		{strong, "diff --git a/b b/b", ""},
		{strong, "+++ b/b", ""},
	} {
		written.WriteString(line.words + "\n")
		want.WriteString(s.paint(line.tone, cmp.Or(line.shown, line.words)) + "\n")
	}
	s.printPatch(strings.NewReader(written.String()))
	expect.Equal(t, "the patch", got.String(), want.String())
}
