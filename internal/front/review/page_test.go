package review

import (
	"fmt"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/midwatch/midwatch/internal/format/patch"
	"github.com/midwatch/midwatch/internal/testkit/expect"
	"github.com/midwatch/midwatch/internal/view"
)

// pageOf shows new files, each with as many lines as it is given.
func pageOf(names []string, lines int) *page {
	var written patch.Collector
	for _, name := range names {
		fmt.Fprintf(&written, "diff --git a/%s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1,%d @@\n", name, lines)
		for i := range lines {
			fmt.Fprintf(&written, "+%s:%d\n", name, i+1)
		}
	}
	p := newPage(view.ReviewAtCommit{}, view.Change{Files: written.Files(nil)}, nil)
	p.layOut(60, 10, palette{})
	return p
}

func (p *page) text() string {
	lines, _ := p.visible()
	return ansi.Strip(strings.Join(lines, "\n"))
}

func TestScrollingPassesEveryLineButThoseOfAFoldedFile(t *testing.T) {
	p := pageOf([]string{"a.txt", "go.sum", "b.txt"}, 25)
	var seen strings.Builder
	for range 20 {
		seen.WriteString(p.text())
		p.scroll(8)
	}
	for i := range 25 {
		expect.Mentions(t, "what was on screen", seen.String(), fmt.Sprintf("a.txt:%d ", i+1))
		expect.Mentions(t, "what was on screen", seen.String(), fmt.Sprintf("b.txt:%d ", i+1))
	}
	expect.Mentions(t, "what was on screen", seen.String(), "▸ go.sum  +25 -0  lock file")
	expect.Equal(t, "the lock file's lines were", strings.Contains(seen.String(), "go.sum:1"), false)

	atEnd := p.text()
	p.jumpTo(2)
	p.toggleFold()
	expect.Mentions(t, "once it is unfolded", p.text(), "go.sum:1 ")
	p.jumpToEnd()
	expect.Equal(t, "the end", p.text(), atEnd)
	p.scroll(-1000)
	expect.Mentions(t, "the top", p.text(), "3 files")
}

func TestOnlyWhatIsInSightIsDrawn(t *testing.T) {
	p := pageOf([]string{"a", "b", "c"}, 25)
	p.visible()
	expect.Equal(t, "the last file is drawn", p.drawn[3] != nil, false)
}

func TestALineIsWrappedWholeAtAnyWidth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.StringOf(rapid.SampledFrom([]rune("ab漢é\u0301👍")))).Draw(t, "spans")
		width := rapid.IntRange(12, 40).Draw(t, "width")
		line := patch.Line{New: 7, Spans: view.Each(words, func(s string) patch.Span { return patch.Span{Text: s} })}
		var shown strings.Builder
		for _, row := range drawLine(line, 3, width, paletteFor(true)) {
			expect.Equal(t, "the row fits", ansi.StringWidth(row) <= width, true)
			shown.WriteString(strings.TrimRight(ansi.Strip(row)[len("      7 + "):], " "))
		}
		expect.Equal(t, "what is shown", shown.String(), strings.Join(words, ""))
	})
}
