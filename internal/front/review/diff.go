package review

import (
	"fmt"
	"image/color"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/midwatch/midwatch/internal/format/patch"
)

const tab = "    "

// palette has the backgrounds of changed lines. The zero value has none, for a terminal whose own is not known.
type palette struct{ added, deleted tint }

type tint struct{ line, changed color.Color }

func paletteFor(dark bool) palette {
	hex := lipgloss.Color
	if dark {
		return palette{tint{hex("#0b3318"), hex("#1a7f37")}, tint{hex("#4a1015"), hex("#821f27")}}
	}
	return palette{tint{hex("#dafbe1"), hex("#aceebb")}, tint{hex("#ffe2e0"), hex("#ffc1bd")}}
}

var classStyles = map[patch.Class]lipgloss.Style{
	patch.Keyword: plain.Foreground(lipgloss.Magenta),
	patch.Type:    plain.Foreground(lipgloss.Cyan),
	patch.Name:    plain.Bold(true),
	patch.String:  plain.Foreground(lipgloss.Yellow),
	patch.Number:  plain.Foreground(lipgloss.Cyan),
	patch.Comment: plain.Faint(true),
	patch.Mark:    plain.Foreground(lipgloss.Yellow).Reverse(true),
}

func drawFile(f patch.File, folded bool, width int, colours palette) []string {
	lines := []string{fileHeading(f, folded, width)}
	if folded {
		return lines
	}
	hunks, err := f.Hunks()
	if err != nil {
		return append(lines, bad.Render(oneLine(err.Error())))
	}
	digits := 3
	for _, h := range hunks {
		for _, line := range h.Lines {
			digits = max(digits, len(strconv.Itoa(max(line.Old, line.New))))
		}
	}
	for _, h := range hunks {
		lines = append(lines, dim.Render(oneLine(h.Header)))
		for _, line := range h.Lines {
			lines = append(lines, drawLine(line, digits, width, colours)...)
		}
	}
	return append(lines, "")
}

// fileHeading cuts the path, if it must cut anything, since the notes say what the lines do not.
func fileHeading(f patch.File, folded bool, width int) string {
	arrow, name, notes := "▾ ", f.Path, f.Notes
	if f.OldPath != "" {
		name = f.OldPath + " → " + name
	}
	if f.Status == patch.Added || f.Status == patch.Deleted {
		notes = append([]string{string(f.Status)}, notes...)
	}
	if folded {
		arrow = "▸ "
		notes = append([]string{strings.TrimSpace(string(f.Fold) + " (o unfolds)")}, notes...)
	}
	after := "  " + counts(f) + "  " + dim.Render(strings.Join(notes, ", "))
	if f.Invisible {
		after += " " + warn.Render("has invisible characters")
	}
	return strong.Render(arrow+tail(name, max(width-ansi.StringWidth(arrow+after), width/3))) + after
}

func counts(f patch.File) string {
	return good.Render("+"+strconv.Itoa(f.Added)) + " " + bad.Render("-"+strconv.Itoa(f.Deleted))
}

// drawLine wraps a line, so that nothing can hide beyond the screen's edge.
func drawLine(line patch.Line, digits, width int, colours palette) (rows []string) {
	gutterStyle, background := dim, tint{}
	switch line.Sign() {
	case "+":
		gutterStyle, background = good, colours.added
	case "-":
		gutterStyle, background = bad, colours.deleted
	}
	on := func(style lipgloss.Style, c color.Color) lipgloss.Style {
		if c == nil {
			return style
		}
		return style.Background(c)
	}
	gutter := fmt.Sprintf("%*s %*s %s ", digits, number(line.Old), digits, number(line.New), line.Sign())
	room := max(width-len(gutter), 2)
	var row strings.Builder
	used := 0
	endRow := func() {
		padding := on(plain, background.line).Render(strings.Repeat(" ", max(room-used, 0)))
		rows = append(rows, on(gutterStyle, background.line).Render(gutter)+row.String()+padding)
		gutter = fmt.Sprintf("%*s ", 2*digits+3, line.Sign())
		row.Reset()
		used = 0
	}
	for _, span := range line.Spans {
		style := on(classStyles[span.Class], background.line)
		if span.Changed {
			style = on(style, background.changed)
		}
		if background.line == nil && line.Sign() != " " && span.Class != patch.Mark { // The text's colour must then tell the sides apart.
			style = gutterStyle.Bold(span.Changed)
		}
		for rest := strings.ReplaceAll(span.Text, "\t", tab); rest != ""; {
			piece, columns := cut(rest, room-used)
			if piece == "" && used > 0 {
				endRow()
				continue
			}
			row.WriteString(style.Render(piece))
			rest, used = rest[len(piece):], used+columns
		}
	}
	endRow()
	return rows
}

// cut returns as much of a text's beginning as fits in some columns, and its width. With two columns that is never nothing.
func cut(words string, columns int) (fits string, width int) {
	end := 0
	for end < len(words) {
		character, w := ansi.FirstGraphemeCluster(words[end:], ansi.GraphemeWidth)
		if width+min(w, 2) > columns {
			break
		}
		end, width = end+len(character), width+w
	}
	return words[:end], width
}

func number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
