package taskfile

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

// Open reads the file of tasks at a path, or standard input for "-". An empty format is guessed.
func Open(open request.Files, path, formatName string) (*File, error) {
	return OpenEncoded(open, path, formatName, text.Encoding{})
}

// OpenEncoded is Open for a file whose encoding the user may have named.
func OpenEncoded(open request.Files, path, formatName string, encoding text.Encoding) (*File, error) {
	format, err := ParseFormat(formatName)
	if err != nil {
		return nil, err
	}
	in, err := open(path)
	if err != nil {
		return nil, fleet.Invalid.Errorf("cannot read the tasks: %w", err)
	}
	defer in.Close()
	if path == "-" {
		return Read("stdin", in, format, encoding)
	}
	return Read(path, in, format, encoding)
}

// Tasks makes a request of each row, laid over some defaults. The paths in rows start from dir. The file gives its rows
// up, so that it does not hold them twice.
func (f *File) Tasks(open request.Files, env proc.Env, dir string, defaults request.NewTask) ([]request.NewTask, error) {
	f.shared.Task.Repo = request.Locate(env, dir, f.shared.Task.Repo)
	defaults = f.shared.over(defaults)
	tasks := make([]request.NewTask, len(f.Rows))
	for i, row := range f.Rows {
		f.Rows[i] = nil
		if err := f.completeRow(row, open, request.Locate(env, dir, row.PromptFile)); err != nil {
			return nil, err
		}
		row.Task.Repo = request.Locate(env, dir, row.Task.Repo)
		tasks[i] = row.over(defaults)
		tasks[i].Origin = f.Where(row.Line)
	}
	f.Rows = nil
	return tasks, nil
}

// completeRow gives a row the prompt in its file, and what is for every task.
func (f *File) completeRow(row *Row, open request.Files, promptFile string) (err error) {
	before, listed := len(row.Task.Prompt), row.listed()
	if promptFile != "" {
		if row.Task.Prompt, err = request.ReadText(open, text.Encoding{}, "the prompt", promptFile); err != nil {
			_, remedy := fleet.Explain(err)
			// The cause is not wrapped, since the encoding that was named for the list is not this file's.
			return fleet.Invalid.Errorf("%s: %s", f.Where(row.Line), err.Error()).Try("%s", remedy)
		}
	}
	if f.sharedText != "" {
		if row.Task.Prompt == "" {
			row.Task.Title = row.Task.Headline()
		}
		row.Task.Prompt = strings.TrimLeft(strings.TrimRight(row.Task.Prompt, "\r\n")+"\n\n"+f.sharedText, "\n")
	}
	// A row's list replaces a default, but not what its file has for every task.
	for key, shared := range f.shared.Task.Settings {
		if own, given := row.Task.Settings[key]; given && columns()[key].shape == repeatable && !slices.Contains(addedTo, key) {
			row.Task.Settings[key] = slices.Concat(shared, own)
		}
	}
	if len(row.Task.Review) > 0 {
		row.Task.Review = slices.Concat(f.shared.Task.Review, row.Task.Review)
	}
	return f.weigh(row.Line, len(row.Task.Prompt)-before+valueWeight*(row.listed()-listed+f.shared.listed()))
}

// addedTo has the settings whose defaults a row adds to.
var addedTo = []string{fleet.KeyEnv, fleet.KeyProtect, fleet.KeyAllow}

// over lays the row over the defaults, which are usually a command line's flags.
func (r *Row) over(defaults request.NewTask) request.NewTask {
	n := r.dropRuledOut(defaults)
	from, to := reflect.ValueOf(r.Task), reflect.ValueOf(&n).Elem()
	for _, c := range columns() {
		if c.field == nil {
			continue
		}
		if field := from.FieldByIndex(c.field); !field.IsZero() || r.gives(c.name) {
			to.FieldByIndex(c.field).Set(field)
		}
	}
	n.Tags = slices.Concat(defaults.Tags, r.Task.Tags)
	maps.Copy(n.Settings, r.Task.Settings)
	for _, key := range addedTo {
		if own, given := r.Task.Settings[key]; given {
			n.Settings[key] = slices.Concat(defaults.Settings[key], own)
		}
	}
	for _, key := range fleet.PresentationKeys() {
		if _, own := r.Task.Settings[key]; defaults.PR && !n.PR && !own {
			delete(n.Settings, key)
		}
	}
	n.Follows = r.Task.Follows
	return n
}

func (r *Row) gives(column string) bool { return slices.Contains(r.given, column) }

// dropRuledOut returns the defaults without those that contradict the row, so that one file can mix prompts with
// commands, say. The result has Settings of its own.
func (r *Row) dropRuledOut(defaults request.NewTask) request.NewTask {
	n := defaults
	n.Settings = request.Settings{}
	maps.Copy(n.Settings, defaults.Settings)
	if len(r.Task.Command) > 0 || r.Task.External {
		delete(n.Settings, "agent")
	}
	if _, own := r.Task.Settings[fleet.KeyServices]; own {
		delete(n.Settings, fleet.KeyReady)
	}
	if len(r.Task.Follows) > 0 {
		n.After = nil
	}
	if r.Task.External {
		n.Pool, n.On = "", ""
	}
	if r.Task.InPlace {
		n.Base = ""
		n.Landing = request.Landing{}
	}
	external := r.Task.External || defaults.External && !r.gives("external")
	if r.Task.InPlace || r.Task.Into != "" || external {
		n.PR = false
	}
	hasPR := r.Task.PR || n.PR && !r.gives("pr")
	if defaults.PR && !hasPR {
		for _, key := range append(fleet.PresentationKeys(), config.KeyAutoMerge) {
			delete(n.Settings, key)
		}
	}
	return n
}
