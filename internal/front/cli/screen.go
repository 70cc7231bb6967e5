package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/view"
)

// screen is an output stream that may be a terminal.
type screen struct {
	file     io.Writer
	terminal bool
	colour   bool
	width    func() int // of a terminal, or 0 for any other stream
	liveLine string     // the last line of a terminal, if it is one that is redrawn
}

func newScreen(f *os.File, env proc.Env) *screen {
	terminal := term.IsTerminal(int(f.Fd())) && env.Get("TERM") != "dumb"
	width := func() int {
		columns, _, _ := term.GetSize(int(f.Fd()))
		return columns
	}
	return &screen{file: f, terminal: terminal, colour: terminal && env.Get("NO_COLOR") == "", width: width}
}

// describe says what a clerk needs to draw for a screen.
func (s *screen) describe() step.Screen {
	return step.Screen{Terminal: s.terminal, Colour: s.colour, Width: s.width()}
}

// callersScreen returns a screen that a clerk's caller has described.
func callersScreen(w io.Writer, described step.Screen) *screen {
	return &screen{file: w, terminal: described.Terminal, colour: described.Colour, width: func() int { return max(described.Width, 0) }}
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

// paint gives words a tone, and cleans them. All text from agents and users reaches a screen this way.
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
	lines := strings.Split(words, "\n") // Rendered together, the lines would be padded into a block.
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return strings.Join(lines, "\n")
}

// say writes a line that is clean already.
func (s *screen) say(line string) {
	s.setLiveLine("")
	fmt.Fprintln(s.file, line)
}

// print cleans and writes a line.
func (s *screen) print(t tone, format string, args ...any) {
	s.say(s.paint(t, fmt.Sprintf(format, args...)))
}

// setLiveLine replaces the live last line of a terminal. Anywhere else it does nothing.
func (s *screen) setLiveLine(line string) {
	if !s.terminal || line == s.liveLine {
		return
	}
	s.liveLine = line
	fmt.Fprint(s.file, "\r\x1b[K"+s.paint(faint, s.fit(line, 0)))
}

// fit cuts a line to what a terminal has left after some columns.
func (s *screen) fit(line string, used int) string {
	switch left := s.width() - used - 1; {
	case s.width() == 0 || lipgloss.Width(line) <= left:
		return line
	case left < 2:
		return ""
	default:
		return lipgloss.NewStyle().MaxWidth(left-1).Render(line) + "…"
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
	for _, line := range s.aligned(indent, rows) {
		s.say(line)
	}
}

// aligned returns the lines of a table, which are clean.
func (s *screen) aligned(indent string, rows [][]cell) (lines []string) {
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
		var line strings.Builder
		line.WriteString(indent)
		used := len(indent)
		for i, c := range row[:len(row)-1] {
			line.WriteString(s.paint(c.tone, c.words) + strings.Repeat(" ", widths[i]-lipgloss.Width(c.words)+2))
			used += widths[i] + 2
		}
		last := row[len(row)-1]
		lines = append(lines, strings.TrimRight(line.String()+s.paint(last.tone, s.fit(last.words, used)), " "))
	}
	return lines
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

// printDocument is printJSON for what may be as long as the history.
func printDocument(ctx context.Context, s *screen, d view.Document) error {
	var style view.JSONStyle
	if s.terminal {
		style.Indent = "  "
	}
	return style.Write(ctx, s.file, d)
}

// printJSONLine writes one entry of a stream.
func printJSONLine[T any](s *screen, v T) error { return printJSON(&screen{file: s.file}, v) }

// printUnless prints a document, unless err is set, and then it returns err.
func printUnless[T any](err error, s *screen, v T) error {
	if err != nil {
		return err
	}
	return printJSON(s, v)
}
