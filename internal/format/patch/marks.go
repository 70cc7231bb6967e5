package patch

import (
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Reveal replaces each character that a reader would miss, or a terminal obey, with a mark such as <ESC> or <U+202E>.
// Tabs and newlines stay.
func Reveal(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = revealLine(line)
	}
	return strings.Join(lines, "\n")
}

// revealLine marks newlines too.
func revealLine(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' }) {
		return s
	}
	var all strings.Builder
	for c := range characters(s) {
		all.WriteString(c.shown)
	}
	return all.String()
}

// character is a character of a line, or a byte that is none.
type character struct {
	at     int
	shown  string
	marked bool
}

func characters(line string) iter.Seq[character] {
	return func(yield func(character) bool) {
		var previous rune
		for at := 0; at < len(line); {
			r, size := utf8.DecodeRuneInString(line[at:])
			c := character{at: at, shown: line[at : at+size]}
			if r == utf8.RuneError && size == 1 {
				c.shown, c.marked = fmt.Sprintf("<0x%02X>", line[at]), true
			} else if invisible(r) && !shapesEmoji(previous, r, line[at+size:]) {
				c.shown, c.marked = markOf(r), true
			}
			if !yield(c) {
				return
			}
			previous = r
			at += size
		}
	}
}

func invisible(r rune) bool {
	const blankBraille = '\u2800'
	if r < utf8.RuneSelf {
		return r != '\t' && unicode.IsControl(r)
	}
	return r == blankBraille ||
		unicode.In(r, unicode.Cc, unicode.Cf, unicode.Z, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// shapesEmoji reports whether r is a selector or a joiner where an emoji has one. There its effect can be seen.
func shapesEmoji(previous, r rune, rest string) bool {
	const selector, joiner = '\uFE0F', '\u200D'
	pictorial := func(r rune) bool { return r > 0xFF && unicode.In(r, unicode.So, unicode.Sk) }
	next, _ := utf8.DecodeRuneInString(rest)
	if r == joiner {
		return (pictorial(previous) || previous == selector) && rest != "" && pictorial(next)
	}
	return r == selector && pictorial(previous)
}

func markOf(r rune) string {
	switch r {
	case 0:
		return "<NUL>"
	case '\n':
		return "<LF>"
	case '\r':
		return "<CR>"
	case '\x1b':
		return "<ESC>"
	}
	return fmt.Sprintf("<U+%04X>", r)
}
