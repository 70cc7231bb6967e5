// Package taskfile reads many tasks from one file: a Markdown list, JSON Lines
// or CSV, as people and their spreadsheets save them.
package taskfile

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Limits on one file.
const (
	MaxSize  = 128 * units.MiB
	MaxTasks = 100_000
)

// Format is a way to write tasks down.
type Format string

// The formats. With none given, a file's name or else its content decides.
const (
	Markdown Format = "markdown"
	JSON     Format = "jsonl"
	CSV      Format = "csv"
)

// formats holds the names of each format, which are also its extensions.
var formats = map[string]Format{
	"md": Markdown, "markdown": Markdown,
	"jsonl": JSON, "ndjson": JSON, "json": JSON,
	"csv": CSV, "tsv": CSV,
}

// ParseFormat reads a format's name. An empty one stays empty.
func ParseFormat(name string) (Format, error) {
	format, known := formats[strings.ToLower(name)]
	if !known && name != "" {
		return "", fleet.Invalid.Errorf("unknown format %q", name).Try("the formats are %s, %s and %s", Markdown, JSON, CSV)
	}
	return format, nil
}

// File is the tasks of a file, in its order.
type File struct {
	Name  string
	Rows  []Row
	Notes []string // what the file's author may not expect

	checkedOff []Row // left out, though other rows may name them
}

// Read reads a whole file. An error names the line that is at fault.
func Read(name string, r io.Reader, format Format) (*File, error) {
	f := &File{Name: name}
	content, err := f.decode(r)
	if err != nil {
		return nil, err
	}
	if format == "" {
		format = guessFormat(name, content)
	}
	switch format {
	case Markdown:
		err = f.readMarkdown(content)
	case JSON:
		err = f.readJSON(content)
	case CSV:
		err = f.readCSV(content)
	}
	switch {
	case err != nil:
		return nil, err
	case len(f.Rows)+len(f.checkedOff) == 0:
		return nil, fleet.Invalid.Errorf("%s has no tasks, read as %s", name, format).
			Try(`write a list item ("- …") for each, a JSON object for each, or CSV with a prompt or command column`)
	case len(f.Rows) == 0:
		f.note("every item of %s is ticked, so nothing was added", name)
	}
	return f, f.link()
}

var jsonStart = text.Pattern(`^\s*(\[\s*)?\{`)

func guessFormat(name, content string) Format {
	if format, known := formats[strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))]; known {
		return format
	}
	if jsonStart().MatchString(content) {
		return JSON
	}
	for line := range strings.Lines(content) {
		if _, isItem := parseMarker(strings.TrimSpace(line)); isItem {
			break
		}
		if _, isHeader := separatorOf(line, givesWork); isHeader {
			return CSV
		}
	}
	return Markdown
}

// CheckedOff returns the items that were left out as done, a line each.
func (f *File) CheckedOff() (titles []string) {
	for _, row := range f.checkedOff {
		first, _, _ := strings.Cut(row.Task.Prompt, "\n")
		titles = append(titles, cmp.Or(row.Task.Title, first))
	}
	return titles
}

// Where names a line of the file.
func (f *File) Where(line int) string { return fmt.Sprintf("%s:%d", f.Name, line) }

func (f *File) blame(line int, err error) error {
	_, remedy := fleet.Explain(err)
	return fleet.Invalid.Errorf("%s: %w", f.Where(line), err).Try("%s", remedy)
}

func (f *File) note(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

func (f *File) add(row Row) error {
	switch {
	case len(f.Rows) == MaxTasks:
		return f.blame(row.Line, fleet.Invalid.Errorf("a file can hold at most %d tasks", MaxTasks).Try("split it"))
	case row.Task.Prompt != "" && row.PromptFile != "":
		return f.blame(row.Line, fleet.Invalid.Errorf("both a prompt and a prompt_file were given"))
	case row.Task.Prompt == "" && row.PromptFile == "" && len(row.Task.Command) == 0:
		return f.blame(row.Line, fleet.Invalid.Errorf("the task has no prompt, prompt_file or command"))
	}
	f.Rows = append(f.Rows, row)
	return nil
}
