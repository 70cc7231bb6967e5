package patch

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// Hunk is a run of lines with changes among them.
type Hunk struct {
	Header string `json:"header" doc:"as git writes it, with the function that it is in"`
	Lines  []Line `json:"lines"`
}

// Line is one line of a hunk. An added line has only a new number, and a deleted one only an old.
type Line struct {
	Old   int    `json:"old,omitempty" doc:"its number in the old file, unless it was added"`
	New   int    `json:"new,omitempty" doc:"its number in the new file, unless it was deleted"`
	Spans []Span `json:"spans"`
}

// Span is a piece of a line that is drawn in one way. Its only control character is the tab.
type Span struct {
	Text    string `json:"text"`
	Class   Class  `json:"class,omitempty" doc:"keyword, type, name, string, number or comment; or mark, for what would be invisible"`
	Changed bool   `json:"changed,omitempty" doc:"it is where this line differs from the one that replaces it, or that it replaces"`
}

// Sign is what a patch puts before the line: +, - or a space.
func (l Line) Sign() string {
	switch {
	case l.Old == 0:
		return "+"
	case l.New == 0:
		return "-"
	}
	return " "
}

// Text is the line without its colours.
func (l Line) Text() string {
	var all strings.Builder
	for _, span := range l.Spans {
		all.WriteString(span.Text)
	}
	return all.String()
}

// draft is a line on its way to spans. Colours and marks only ever label its bytes, so no lexer can alter or drop any.
type draft struct {
	op       gitdiff.LineOp
	text     string
	ended    bool    // by a newline
	classes  []Class // one for each byte, unless the line is not coloured
	from, to int     // the bytes in which it differs from its counterpart
}

// Hunks parses and colours the file's lines.
func (f File) Hunks() ([]Hunk, error) {
	hunks := []Hunk{}
	if f.body == "" {
		return hunks, nil
	}
	// The names are known already, and are the only part of a patch that a parser may find ambiguous.
	parsed, _, err := gitdiff.Parse(strings.NewReader("diff --git a/f b/f\n--- a/f\n+++ b/f\n" + f.body))
	if err != nil {
		return nil, fmt.Errorf("read the change to %s: %w", f.Path, err)
	}
	paint, marksCR := f.painter(), f.marksCR()
	for _, fragment := range parsed[0].TextFragments {
		drafts := make([]draft, len(fragment.Lines))
		for i, line := range fragment.Lines {
			content, ended := strings.CutSuffix(line.Line, "\n")
			if ended && !marksCR {
				content = strings.TrimSuffix(content, "\r")
			}
			drafts[i] = draft{op: line.Op, text: content, ended: ended || f.link}
		}
		paint.hunk(drafts)
		compareNeighbours(drafts)
		lines := numbered(drafts, int(fragment.OldPosition), int(fragment.NewPosition))
		hunks = append(hunks, Hunk{Header: revealLine(strings.TrimSpace(fragment.Header())), Lines: lines})
	}
	return hunks, nil
}

func numbered(drafts []draft, inOld, inNew int) []Line {
	lines := make([]Line, len(drafts))
	for i, d := range drafts {
		lines[i].Spans = d.spans()
		if d.op != gitdiff.OpAdd {
			lines[i].Old = inOld
			inOld++
		}
		if d.op != gitdiff.OpDelete {
			lines[i].New = inNew
			inNew++
		}
	}
	return lines
}

func (d draft) spans() []Span {
	spans := []Span{}
	var open Span
	var words strings.Builder
	flush := func() {
		if words.Len() > 0 {
			open.Text = words.String()
			spans = append(spans, open)
			words.Reset()
		}
	}
	for c := range characters(d.text) {
		style := Span{Changed: d.from <= c.at && c.at < d.to}
		if c.marked {
			style.Class = Mark
		} else if d.classes != nil {
			style.Class = d.classes[c.at]
		}
		if style.Class != open.Class || style.Changed != open.Changed {
			flush()
			open = style
		}
		words.WriteString(c.shown)
	}
	flush()
	if !d.ended {
		spans = append(spans, Span{Text: "<no newline at the end>", Class: Mark})
	}
	return spans
}

// compareNeighbours pairs off the lines of a deletion with those of the addition after it, if they are as many.
func compareNeighbours(drafts []draft) {
	runOf := func(op gitdiff.LineOp, drafts []draft) int {
		if n := slices.IndexFunc(drafts, func(d draft) bool { return d.op != op }); n >= 0 {
			return n
		}
		return len(drafts)
	}
	for len(drafts) > 0 {
		deleted := runOf(gitdiff.OpDelete, drafts)
		added := runOf(gitdiff.OpAdd, drafts[deleted:])
		for i := 0; i < deleted && deleted == added; i++ {
			compare(&drafts[i], &drafts[deleted+i])
		}
		drafts = drafts[max(deleted+added, 1):]
	}
}

// compare sets off the words between what two lines begin and end with alike, unless that is nearly all of them.
func compare(before, after *draft) {
	a, b := before.text, after.text
	shorter := min(len(a), len(b))
	head := 0
	for head < shorter && a[head] == b[head] {
		head++
	}
	for withinWord(a, head) || withinWord(b, head) {
		head--
	}
	tail := 0
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	for tail > 0 && (withinWord(a, len(a)-tail) || withinWord(b, len(b)-tail)) {
		tail--
	}
	if alike := len(strings.TrimSpace(a[:head])) + tail; 4*alike >= min(len(strings.TrimSpace(a)), len(strings.TrimSpace(b))) {
		before.from, before.to = head, len(a)-tail
		after.from, after.to = head, len(b)-tail
	}
}

// withinWord reports whether cutting s at i would part a word or a character.
func withinWord(s string, i int) bool {
	inWord := func(b byte) bool {
		return b >= utf8.RuneSelf || b == '_' || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))
	}
	return i > 0 && i < len(s) && inWord(s[i-1]) && inWord(s[i])
}
