package taskfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/shlex"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Lists are read by line, and not as CommonMark: a prompt must reach its agent
// as it was typed, and people indent less exactly than that standard demands.

var (
	itemStart   = text.Pattern(`^(?:[-*+•]|(\d{1,9})[.)])(?:[\s\x{a0}]+|$)(?:\[([ \x{a0}xX]?)\](?:[\s\x{a0}]+|$))?`)
	ruler       = text.Pattern(`^(?:[-*_]\s*){3,}$`)
	fenceStart  = text.Pattern("^(?:(`{3,})[^`]*$|(~{3,}))")
	flagsStart  = text.Pattern(`^(?:[-*+]\s+)?midwatch:\s+-`)
	frontMatter = text.Pattern(`^---\n\w+:(?s:.*?)\n---\n`)
)

// marker is the start of a list item.
type marker struct {
	number     string
	checkedOff bool
	rest       string
}

func parseMarker(line string) (marker, bool) {
	if strings.HasPrefix(line, "\x1b") { // Copied from a terminal, with its colours.
		line = text.Clean(line)
	}
	m := itemStart().FindStringSubmatch(line)
	if m == nil || ruler().MatchString(line) {
		return marker{}, false
	}
	return marker{number: m[1], checkedOff: strings.EqualFold(m[2], "x"), rest: line[len(m[0]):]}, true
}

// item is a task while its lines are gathered.
type item struct {
	row Row
	marker
	indent int
	body   []string
}

// list reads Markdown, a line at a time.
type list struct {
	file *File
	item *item // nil in prose

	fence     string // what closes the code that is open
	fenceLine int
	inComment bool
	noted     bool
}

func (f *File) readMarkdown(content string) error {
	l := list{file: f}
	preamble := frontMatter().FindString(content)
	number := strings.Count(preamble, "\n")
	for line := range strings.Lines(content[len(preamble):]) {
		number++
		if err := l.read(number, strings.TrimSuffix(line, "\n")); err != nil {
			return err
		}
	}
	if l.fence != "" {
		return f.blame(l.fenceLine, fleet.Invalid.Errorf("the fenced code is never closed").Try("end it with a line of %s", l.fence))
	}
	return l.endItem()
}

func (l *list) read(number int, line string) error {
	words, indent := strings.TrimSpace(line), indentOf(line)
	inItem := l.item != nil && indent > l.item.indent
	m, isItem := parseMarker(words)
	switch {
	case l.fence != "":
		if strings.HasPrefix(words, l.fence) && strings.Trim(words, l.fence[:1]) == "" {
			l.fence = ""
		}
	case l.inComment || !inItem && strings.HasPrefix(words, "<!--"):
		l.inComment = !strings.Contains(words, "-->")
		return nil
	case words == "" || l.opensFence(number, words):
	case flagsStart().MatchString(words) && (inItem || !isItem):
		return l.flags(number, words)
	case isItem && (l.item == nil || indent < l.item.indent+2):
		err := l.endItem()
		l.item = &item{row: Row{Line: number, number: m.number}, marker: m, indent: indent}
		l.opensFence(number, m.rest)
		return err
	case !inItem:
		l.noteUnindented(number, words)
		return l.endItem()
	case isItem:
		l.opensFence(number, m.rest)
	}
	if l.item != nil {
		l.item.body = append(l.item.body, line)
	}
	return nil
}

func (l *list) opensFence(number int, words string) bool {
	m := fenceStart().FindStringSubmatch(words)
	if m != nil {
		l.fence, l.fenceLine = m[1]+m[2], number
	}
	return m != nil
}

// noteUnindented points out prose that may have been meant to go on with an item.
func (l *list) noteUnindented(number int, words string) {
	if l.item == nil || l.item.checkedOff || l.noted || words[0] == '#' || ruler().MatchString(words) {
		return
	}
	if body := l.item.body; len(body) == 0 || filled(body[len(body)-1]) {
		l.noted = true
		l.file.note("%s is not indented, so it is no part of the item above it", l.file.Where(number))
	}
}

func (l *list) flags(number int, words string) error {
	if l.item == nil {
		return l.file.blame(number, errors.New("these flags belong to no item"))
	}
	_, flags, _ := strings.Cut(words, ":")
	if err := l.item.row.setFlags(flags); err != nil && !l.item.checkedOff {
		return l.file.blame(number, err)
	}
	return nil
}

func (r *Row) setFlags(line string) error {
	words, err := shlex.Split(line)
	if err != nil {
		return fmt.Errorf("the flags cannot be read: %w", err)
	}
	for len(words) > 0 {
		name, given, hasValue := strings.Cut(words[0], "=")
		if !strings.HasPrefix(name, "--") || name == "--" {
			return fleet.Invalid.Errorf("%q is not a flag", text.Line(words[0], 60)).
				Try(`put a value with spaces in quotes, as in --command "make test"`)
		}
		c, err := findColumn("flag", name)
		words = words[1:]
		switch {
		case err != nil:
			return err
		case c.name == "prompt":
			return errors.New("an item's text is its prompt, so it takes no --prompt")
		case hasValue:
		case c.shape == oneSwitch:
			given = "true"
		case len(words) == 0:
			return fmt.Errorf("%s needs a value", name)
		default:
			given, words = words[0], words[1:]
		}
		if err := r.set(c, word(given)); err != nil {
			return err
		}
	}
	return nil
}

func (l *list) endItem() error {
	it := l.item
	l.item = nil
	if it == nil {
		return nil
	}
	it.row.Task.Prompt = strings.TrimSpace(it.rest + "\n" + dedent(it.body))
	if it.row.PromptFile != "" && it.row.Task.Title == "" && it.row.Task.Prompt == it.rest { // The text can only be meant as a title.
		it.row.Task.Title, it.row.Task.Prompt = it.row.Task.Prompt, ""
	}
	switch {
	case it.checkedOff:
		l.file.checkedOff = append(l.file.checkedOff, it.row)
	case it.row.Task.Prompt != "" || len(it.row.given) > 0: // An empty bullet is only a place for the next thought.
		return l.file.add(it.row)
	}
	return nil
}

// indentOf counts a tab as four columns.
func indentOf(line string) int {
	margin := marginOf(line)
	return len(margin) + 3*strings.Count(margin, "\t")
}

func marginOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))] }

// dedent joins lines, without the margin that they share.
func dedent(lines []string) string {
	var shared string
	first := true
	for _, line := range lines {
		if filled(line) && (first || !strings.HasPrefix(line, shared)) {
			if margin := marginOf(line); first || strings.HasPrefix(shared, margin) {
				shared = margin
				first = false
			}
		}
	}
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, shared)
	}
	return strings.Join(lines, "\n")
}
