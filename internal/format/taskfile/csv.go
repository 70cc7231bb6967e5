package taskfile

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// noSeparator serves a table of one column, whose commas and semicolons are text.
const noSeparator = '\x1f'

// table is a file from its header on.
type table struct {
	content   string
	above     int // how many lines came before the header
	separator rune
}

func (f *File) readCSV(content string) error {
	if strings.TrimSpace(content) == "" {
		return nil
	}
	t, found := findTable(content, givesWork)
	if !found { // Then a misspelt column is likely, and the error should name it.
		t, found = findTable(content, isColumn)
	}
	if !found {
		err := fleet.Invalid.Errorf("no header names a prompt, prompt_file or command column")
		return f.blame(1, err.Try("put the columns' names above the tasks"))
	}
	if bad := t.brokenQuote(); bad != nil {
		err := fleet.Invalid.Errorf("a quoted cell is not closed where it ends").Try(`within quotes, write a quote twice: ""`)
		return f.blame(t.above+bad.StartLine, err)
	}
	in := t.reader()
	in.LazyQuotes = true
	names, err := in.Read()
	var header []column
	if err == nil {
		header, err = readHeader(names)
	}
	if err != nil {
		return f.blame(t.above+1, err)
	}
	for {
		cells, err := in.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fleet.Invalid.Errorf("%s: %w", f.Name, err)
		}
		if !slices.ContainsFunc(cells, filled) || slices.Equal(cells, names) { // Joined files repeat their header.
			continue
		}
		line, _ := in.FieldPos(0)
		row := Row{Line: t.above + line}
		if err := t.fill(&row, header, cells); err != nil {
			return f.blame(row.Line, err)
		}
		if err := f.add(row); err != nil {
			return err
		}
	}
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

func isColumn(cell string) bool { return columns()[fold(cell)].set != nil }

func givesWork(cell string) bool {
	return slices.Contains([]string{"prompt", "prompt_file", "command"}, fold(cell))
}

var separatorLine = text.Pattern(`(?i)^"?sep=([^"\n])`)

// findTable passes over a title and blank rows, to the first line with a cell that marks it as the header.
func findTable(content string, marksHeader func(string) bool) (t table, found bool) {
	stated := separatorLine().FindStringSubmatch(content)
	t.content = content
	for line := range strings.Lines(content) {
		if stated != nil {
			t.separator = []rune(stated[1])[0]
			found = slices.ContainsFunc(cellsOf(line, t.separator), marksHeader)
		} else {
			t.separator, found = separatorOf(line, marksHeader)
		}
		if found {
			return t, true
		}
		t.content = t.content[len(line):]
		t.above++
	}
	return t, false
}

// separatorOf finds the separator that gives a line a cell which marks it as the header.
func separatorOf(line string, marksHeader func(string) bool) (rune, bool) {
	for _, separator := range []rune{',', ';', '\t', '|', noSeparator} {
		possible := separator == noSeparator || strings.ContainsRune(line, separator)
		if possible && slices.ContainsFunc(cellsOf(line, separator), marksHeader) {
			return separator, true
		}
	}
	return 0, false
}

func cellsOf(line string, separator rune) []string {
	cells, _ := table{content: line, separator: separator}.reader().Read() // A line that cannot be read is no header.
	return cells
}

func (t table) reader() *csv.Reader {
	in := csv.NewReader(strings.NewReader(t.content))
	in.Comma = t.separator
	in.FieldsPerRecord = -1
	in.TrimLeadingSpace = t.separator != '\t' // Trimming would take the tab of an empty cell for space.
	return in
}

// brokenQuote finds a cell that opens a quote and does not close it. Lazy quotes,
// which let a typed cell hold a quote, would have such a cell swallow the rows below.
func (t table) brokenQuote() *csv.ParseError {
	for in := t.reader(); ; {
		_, err := in.Read()
		bad, malformed := errors.AsType[*csv.ParseError](err)
		if errors.Is(err, csv.ErrQuote) || err != nil && !malformed {
			return bad
		}
	}
}

// readHeader returns the columns. A cell with no name gets the zero column.
func readHeader(names []string) (header []column, err error) {
	header = make([]column, len(names))
	for i, name := range names {
		if filled(name) {
			if header[i], err = findColumn("column", name); err != nil {
				return nil, err
			}
		}
	}
	return header, nil
}

var (
	decimalComma = text.Pattern(`^\s*(\$?-?\d+),(\d+\D*)$`)
	thousands    = text.Pattern(`^\s*\$?-?[1-9]\d{0,2}[.,]\d{3}(\D|$)`)
)

func (t table) fill(r *Row, header []column, cells []string) error {
	for i, cell := range cells {
		if !filled(cell) {
			continue
		}
		if i >= len(header) || header[i].set == nil {
			return fleet.Invalid.Errorf("cell %d, %q, is in a column with no name", i+1, text.Line(cell, 40)).
				Try("name the column, or put quotes around a cell that holds %q", t.separator)
		}
		v, err := t.value(header[i], cell)
		if err == nil {
			err = r.set(header[i], v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t table) value(c column, cell string) (value, error) {
	switch c.shape {
	case oneOrList, repeatable:
		var words []string
		if strings.HasPrefix(cell, "[") && json.Unmarshal([]byte(cell), &words) == nil {
			return value{words, true}, nil
		}
	case oneNumber:
		commaIsDecimal := t.separator == ';' || t.separator == '\t' // Spreadsheets use these where the comma marks decimals.
		if thousands().MatchString(cell) && (commaIsDecimal || strings.Contains(cell, ",")) {
			return value{}, fmt.Errorf("%s: %q may be thousands or a fraction; write it with no separator, or fewer decimals",
				c.name, text.Line(cell, 40))
		}
		if commaIsDecimal {
			cell = decimalComma().ReplaceAllString(cell, "$1.$2")
		}
	}
	return word(strings.TrimSpace(cell)), nil
}
