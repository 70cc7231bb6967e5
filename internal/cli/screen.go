package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"

	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/text"
)

// screen is an output stream that may be a terminal.
type screen struct {
	file     *os.File
	terminal bool
	colour   bool
	ticker   string // the live last line, if one is shown
}

func newScreen(f *os.File, env proc.Env) *screen {
	terminal := term.IsTerminal(int(f.Fd())) && env.Get("TERM") != "dumb"
	return &screen{file: f, terminal: terminal, colour: terminal && env.Get("NO_COLOR") == ""}
}

// tone is how a piece of text stands out.
type tone int

const (
	normal tone = iota
	strong
	faint
	good
	warn
	bad
)

// paint is the way that text from agents and users reaches a screen: it cleans it.
func (s *screen) paint(t tone, words string) string {
	words = text.Clean(words)
	if !s.colour || t == normal {
		return words
	}
	style := lipgloss.NewStyle().TabWidth(lipgloss.NoTabConversion)
	switch t {
	case strong:
		style = style.Bold(true)
	case faint:
		style = style.Faint(true)
	case good:
		style = style.Foreground(lipgloss.Green)
	case warn:
		style = style.Foreground(lipgloss.Yellow)
	case bad:
		style = style.Foreground(lipgloss.Red)
	}
	lines := strings.Split(words, "\n") // Or it would pad them into a block.
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return strings.Join(lines, "\n")
}

// say writes a line that is clean already.
func (s *screen) say(line string) {
	s.tick("")
	fmt.Fprintln(s.file, line)
}

// print cleans and writes a line.
func (s *screen) print(t tone, format string, args ...any) {
	s.say(s.paint(t, fmt.Sprintf(format, args...)))
}

// tick replaces the live last line of a terminal. Anywhere else it does nothing.
func (s *screen) tick(line string) {
	if !s.terminal || line == s.ticker {
		return
	}
	s.ticker = line
	fmt.Fprint(s.file, "\r\x1b[K"+s.paint(faint, s.fit(line, 0)))
}

// width is a terminal's, or 0.
func (s *screen) width() int {
	width, _, _ := term.GetSize(int(s.file.Fd()))
	return width
}

// fit cuts a line to what a terminal has left after some columns.
func (s *screen) fit(line string, used int) string {
	switch room := s.width() - used - 1; {
	case s.width() == 0 || lipgloss.Width(line) <= room:
		return line
	case room < 2:
		return ""
	default:
		return lipgloss.NewStyle().MaxWidth(room-1).Render(line) + "…"
	}
}

// cell is an entry of a table.
type cell struct {
	tone  tone
	words string
}

func plain(v any) cell { return cell{normal, fmt.Sprint(v)} }

// table writes rows in aligned columns, each row on one line.
func (s *screen) table(indent string, rows [][]cell) {
	var widths []int
	for _, row := range rows {
		for i := range row {
			row[i].words = text.Line(row[i].words, 1000)
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], lipgloss.Width(row[i].words))
		}
	}
	for _, row := range rows {
		line, used := indent, len(indent)
		for i, c := range row[:len(row)-1] {
			line += s.paint(c.tone, c.words) + strings.Repeat(" ", widths[i]-lipgloss.Width(c.words)+2)
			used += widths[i] + 2
		}
		last := row[len(row)-1]
		s.say(strings.TrimRight(line+s.paint(last.tone, s.fit(last.words, used)), " "))
	}
}

func heading(names ...string) []cell {
	row := make([]cell, len(names))
	for i, name := range names {
		row[i] = cell{faint, name}
	}
	return row
}

// printJSON writes a document, indented on a terminal.
func printJSON[T any](s *screen, v T) error {
	encoder := json.NewEncoder(s.file)
	encoder.SetEscapeHTML(false)
	if s.terminal {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(v)
}

// printJSONLine writes one entry of a stream.
func printJSONLine[T any](s *screen, v T) error { return printJSON(&screen{file: s.file}, v) }

// printUnless prints a document, or else returns the error that there is.
func printUnless[T any](err error, s *screen, v T) error {
	if err != nil {
		return err
	}
	return printJSON(s, v)
}
