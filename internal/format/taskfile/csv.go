package taskfile

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// noSeparator serves a table of one column, whose commas and semicolons are text.
const noSeparator = '\x1f'

// table is a file from its header on.
type table struct {
	above      int // how many lines came before the header
	separator  rune
	longestRow int
	*header

	// For the notes:
	begun, oddPriorities []string
	numberedPriorities   bool
	unusedDescriptions   spans
}

func (f *File) readCSV(s *source) error {
	if len(s.blocks) <= 1 && !filled(s.start()) {
		return nil
	}
	t := findTable(s)
	if t == nil {
		return f.blame(1, errNoHeader())
	}
	if line, err := t.checkRows(s.peek()); err != nil {
		return f.blame(line, err)
	}
	if err := f.weigh(1, rowCopies*t.longestRow); err != nil {
		return err
	}
	in := t.rows(s.take())
	in.LazyQuotes = true
	names, err := in.Read()
	if err == nil {
		names = slices.Clone(names)
		t.header, err = readHeader(names)
	}
	if err != nil {
		return f.blame(t.above+1, err)
	}
	for {
		cells, err := in.Read()
		if errors.Is(err, io.EOF) {
			t.note(f)
			return nil
		}
		if err != nil {
			return fleet.Invalid.Errorf("%s: %w", f.Name, err)
		}
		if t.isFiller(cells) || slices.Equal(cells, names) { // Joined files repeat their header.
			continue
		}
		line, _ := in.FieldPos(0)
		if err := f.addCells(t, t.above+line, cells); err != nil {
			return err
		}
	}
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

// isFiller reports whether a row is blank, the dashes below a Markdown table's header, or the end of a fence around the table.
func (t *table) isFiller(cells []string) bool {
	hasWords := func(cell string) bool {
		return filled(cell) && (t.separator != '|' || !strings.Contains(cell, "--") || strings.Trim(cell, "-: ") != "")
	}
	return !slices.ContainsFunc(cells, hasWords) || len(cells) == 1 && strings.TrimSpace(cells[0]) == "```"
}

var separatorLine = text.Pattern(`(?i)^"?sep=([^"\n])`)

// findTable passes over a title and blank rows, to the header. It returns nil if there is none.
func findTable(s *source) *table {
	stated := separatorLine().FindStringSubmatch(s.start())
	for _, isHeader := range []func([]string) bool{surelyHeader, perhapsHeader(2), perhapsHeader(1)} {
		for number, line := range s.head() {
			separator, found := separatorOf(line, isHeader)
			if stated != nil {
				separator = []rune(stated[1])[0]
				found = isHeader(cellsOf(line, separator))
			}
			if found {
				return &table{above: number - 1, separator: separator}
			}
		}
	}
	return nil
}

// separatorOf finds the separator that makes a header of a line.
func separatorOf(line string, isHeader func([]string) bool) (rune, bool) {
	for _, separator := range []rune{',', ';', '\t', '|', noSeparator} {
		possible := separator == noSeparator || strings.ContainsRune(line, separator)
		if possible && isHeader(cellsOf(line, separator)) {
			return separator, true
		}
	}
	return 0, false
}

func cellsOf(line string, separator rune) []string {
	cells, _ := newReader(strings.NewReader(line), separator).Read() // A line that cannot be read is no header.
	return cells[:min(len(cells), maxList)]
}

func newReader(r io.Reader, separator rune) *csv.Reader {
	in := csv.NewReader(r)
	in.Comma = separator
	in.FieldsPerRecord = -1
	in.ReuseRecord = true
	in.TrimLeadingSpace = separator != '\t' // Trimming would take the tab of an empty cell for space.
	return in
}

// rowReader reads rows that are within the limits.
type rowReader struct {
	*csv.Reader
	guard *rowGuard
}

func (t *table) rows(p *pass) rowReader {
	for range t.above {
		p.line()
	}
	guard := &rowGuard{Reader: p, separator: []byte(string(t.separator))}
	return rowReader{newReader(guard, t.separator), guard}
}

func (in rowReader) Read() ([]string, error) {
	in.guard.nextRow()
	cells, err := in.Reader.Read()
	if err == nil && len(cells) > maxList {
		err = listTooLong()
	}
	return cells, err
}

// checkRows finds a row that is too large, or a cell that opens a quote and does not close it. Lazy quotes,
// which let a typed cell hold a quote, would have such a cell swallow the rows below.
func (t *table) checkRows(p *pass) (line int, err error) {
	for in := t.rows(p); ; {
		cells, err := in.Read()
		t.longestRow = max(t.longestRow, in.guard.size)
		bad, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF):
			return 0, nil
		case errors.Is(err, csv.ErrQuote):
			unclosed := fleet.Invalid.Errorf("a quoted cell is not closed where it ends").Try(`within quotes, write a quote twice: ""`)
			return t.above + bad.StartLine, unclosed
		case len(cells) > 0:
			line, _ = in.FieldPos(0)
		default:
			line++
		}
		if err != nil && !malformed {
			return t.above + line, err
		}
	}
}

func (f *File) addCells(t *table, line int, cells []string) error {
	var issue ticket
	for i, cell := range cells {
		switch {
		case !filled(cell):
		case i >= len(t.fields) || t.fields[i].role == unnamed:
			return f.blame(line, fleet.Invalid.Errorf("cell %d, %q, is in a column with no name", i+1, text.Line(cell, 40)).
				Try("name the column, or put quotes around a cell that holds %q", t.separator))
		case t.fields[i].role == foreign:
			t.fields[i].used = true
		case t.fields[i].role != own:
			issue.take(t.fields[i], strings.Clone(cell)) // A row's cells share their memory.
		}
	}
	row := &Row{Line: line}
	var err error
	for i, cell := range cells {
		if filled(cell) && t.fields[i].role == own {
			err = cmp.Or(err, t.set(row, t.fields[i].column, strings.Clone(cell)))
		}
	}
	hadWork := row.hasWork()
	err = cmp.Or(err, issue.fill(row, t.exported))
	work := row.Task.Prompt
	if command := row.Task.Command; work == "" && len(command) > 0 {
		work = command[len(command)-1]
	}
	switch {
	case issue.closed != "": // No mistake in it matters any more.
		return f.leaveOut(row, issue.closed)
	case err != nil:
		return f.blame(line, err)
	case row.id == "" && slices.Contains([]string{"total", "grand total", "sum"}, sectionName(work)):
		return f.blame(line, fleet.Invalid.Errorf("%q looks like a row of totals", text.Line(work, 40)).Try("delete it"))
	case t.exported && !row.hasWork():
		return f.blame(line, errors.New("the task has no title or description"))
	case hadWork && len(issue.paragraphs) > 0:
		t.unusedDescriptions.add(line)
	}
	if len(issue.statuses) > 0 && !slices.ContainsFunc(issue.statuses, notBegun) {
		t.begun = addOnce(t.begun, issue.statuses[0])
	}
	return f.add(row)
}

// addOnce keeps a few different words for a note.
func addOnce(words []string, word string) []string {
	if len(words) >= 100 || slices.Contains(words, word) {
		return words
	}
	return append(words, word)
}

func (t *table) note(f *File) {
	if ignored := t.ignored(); ignored != "" {
		f.note("%s: ignored the columns %s", f.Name, ignored)
	}
	if t.unusedDescriptions.count > 0 {
		f.note("%s: ignored the description beside a prompt or command: %s", f.Name, t.unusedDescriptions)
	}
	if len(t.begun) > 0 {
		f.note("%s: rows with these statuses count as open: %s", f.Name, text.List(t.begun))
	}
	if len(t.oddPriorities) > 0 {
		f.note("%s: ignored the priorities %s", f.Name, text.List(t.oddPriorities))
	}
	if t.numberedPriorities {
		f.note("%s: a higher number in the priority column starts sooner", f.Name)
	}
}

var (
	decimalComma = text.Pattern(`^\s*(\$?-?\d+),(\d+\D*)$`)
	thousands    = text.Pattern(`^\s*\$?-?[1-9]\d{0,2}[.,]\d{3}(\D|$)`)
	numeral      = text.Pattern(`^\s*[-+−]?[\d.,]+\s*$`)
)

func (t *table) set(r *Row, c column, cell string) error {
	if c.name == "priority" {
		switch priority, known := priorityOf(cell); {
		case known:
			cell = strconv.Itoa(priority)
		case t.exported && numeral().MatchString(opening(cell)):
			t.numberedPriorities = true // Many trackers count the other way.
		case t.exported:
			t.oddPriorities = addOnce(t.oddPriorities, text.Line(cell, 40))
			return nil
		}
	}
	v, err := t.value(c, cell)
	if err != nil {
		return err
	}
	return r.set(c, v)
}

func (t *table) value(c column, cell string) (value, error) {
	if len(cell) > int(maxValue) { // Only a prompt may be, as Row.set knows.
		return word(strings.TrimSpace(cell)), nil
	}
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
		if n, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil && strings.ContainsAny(cell, "eE") {
			cell = strconv.FormatFloat(n, 'f', -1, 64) // A spreadsheet writes a million as 1E+06.
		}
	}
	return word(strings.TrimSpace(cell)), nil
}
