package taskfile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

// Row is one task as its file gives it.
type Row struct {
	Line int
	// Task has what the row asks for, and is zero in all that the row leaves out.
	Task       request.NewTask
	PromptFile string

	given  []string // the columns that the row has filled, except repeatable columns
	id     string
	number string   // of an item in a numbered list
	after  []string // as written
	// blockers are like after, but are a tracker's names for issues, which need not be in the file.
	blockers []string
	values   int  // how many it has been given
	finished bool // it is left out because its work has been done
}

func (r *Row) hasWork() bool {
	return r.Task.Prompt != "" || r.PromptFile != "" || len(r.Task.Command) > 0
}

// listed counts the values that take memory of their own.
func (r *Row) listed() int {
	const aMap = 4
	n := len(r.Task.Command) + len(r.Task.Review) + len(r.Task.Tags) + len(r.after) + len(r.blockers)
	for _, words := range r.Task.Settings {
		n += 1 + len(words)
	}
	if r.Task.Settings != nil {
		n += aMap
	}
	return n
}

// value is what a row gives for a column: one word, or a list of them.
type value struct {
	words []string
	list  bool
}

func word(s string) value { return value{words: []string{s}} }

// shape says what values a column takes.
type shape int

const (
	oneText   shape = iota
	oneNumber       // which a spreadsheet may have formatted
	oneSwitch       // whose flag needs no value
	oneOrList
	repeatable // a list, which may also come a piece at a time
)

// column is a flag of add, under any of its spellings.
type column struct {
	name  string
	shape shape
	set   func(*Row, value) error
	// field is the index in request.NewTask of the field that a row's value replaces. Other columns have none.
	field []int
}

var columns = sync.OnceValue(allColumns)

// allColumns has a column for each field of a request, by the field's name in JSON, and one for each key of [task].
func allColumns() map[string]column {
	all := map[string]column{}
	for _, f := range reflect.VisibleFields(reflect.TypeFor[request.NewTask]()) {
		if c, ok := fieldColumn(f); ok {
			all[c.name] = c
		}
	}
	for _, setting := range config.Defaults(nil).Task.Settings() {
		all[setting.Key] = column{name: setting.Key, shape: shapeOf(setting.Value), set: func(r *Row, v value) error {
			if r.Task.Settings == nil {
				r.Task.Settings = request.Settings{}
			}
			r.Task.Settings[setting.Key] = append(r.Task.Settings[setting.Key], v.words...)
			return nil
		}}
	}
	all["prompt_file"] = column{name: "prompt_file", set: func(r *Row, v value) error {
		r.PromptFile = strings.TrimSpace(v.words[0])
		return nil
	}}
	all["id"] = column{name: "id", set: func(r *Row, v value) error {
		r.id = strings.TrimSpace(v.words[0])
		return nil
	}}
	all["name"], all["tag"] = all["id"], all["tags"]
	return all
}

// fieldColumn returns the column for a field of request.NewTask, if the field has one.
func fieldColumn(f reflect.StructField) (c column, ok bool) {
	c.name, _, _ = strings.Cut(f.Tag.Get("json"), ",")
	c.field = f.Index
	switch c.name {
	case "", "-", "settings", "issue": // An issue makes one task, which is added by itself.
		return c, false
	case "prompt":
		c.set = func(r *Row, v value) error {
			r.Task.Prompt = v.words[0]
			return nil
		}
	case "command":
		c.shape, c.set = oneOrList, setCommand
	case "review":
		c.shape, c.set = repeatable, addReviewers
	case "tags":
		c.shape, c.set = repeatable, func(r *Row, v value) error {
			r.Task.Tags = append(r.Task.Tags, v.words...)
			return nil
		}
	case "after":
		c.shape, c.set = repeatable, addPredecessors
	default:
		c.shape = map[reflect.Kind]shape{reflect.String: oneText, reflect.Int: oneNumber, reflect.Bool: oneSwitch}[f.Type.Kind()]
		c.set = func(r *Row, v value) error {
			return setScalar(reflect.ValueOf(&r.Task).Elem().FieldByIndex(f.Index), v.words[0])
		}
	}
	return c, true
}

func setScalar(field reflect.Value, word string) (err error) {
	switch into := field.Addr().Interface().(type) {
	case *int:
		*into, err = parseInt(word)
	case *bool:
		*into, err = text.ParseSwitch(word)
	default:
		field.SetString(strings.TrimSpace(word))
	}
	return err
}

// setCommand takes a list for a program and its arguments, and a single text for a shell's script.
func setCommand(r *Row, v value) error {
	r.Task.Command = v.words
	if !v.list {
		r.Task.Command = []string{"sh", "-c", v.words[0]}
	}
	return nil
}

func addReviewers(r *Row, v value) error {
	apart := func(c rune) bool { return c == ',' || unicode.IsSpace(c) }
	for _, names := range v.words {
		r.Task.Review = append(r.Task.Review, strings.FieldsFunc(names, apart)...)
		if len(r.Task.Review) > maxList {
			return listTooLong()
		}
	}
	return nil
}

// addPredecessors only collects names, which link resolves once all the rows are known.
func addPredecessors(r *Row, v value) error {
	r.after = append(r.after, v.words...)
	return nil
}

func shapeOf(v config.Value) shape {
	switch v.Kind() {
	case config.KindList:
		return repeatable
	case config.KindBool:
		return oneSwitch
	case "string":
		return oneText
	}
	return oneNumber
}

// fold reduces "Max Output", "max-output" and "--max-output" to "max_output".
func fold(name string) string {
	apart := func(r rune) bool { return unicode.IsSpace(r) || r == '-' || r == '_' }
	return strings.Join(strings.FieldsFunc(strings.ToLower(opening(name)), apart), "_")
}

// findColumn looks a name up. The file's format calls a column what.
func findColumn(what, name string) (column, error) {
	key := fold(name)
	if c, known := columns()[key]; known {
		return c, nil
	}
	if key == "request_id" {
		return column{}, errRequestID()
	}
	format, names := "%q", slices.Sorted(maps.Keys(columns()))
	if what == "flag" {
		format = "--%s"
		for i := range names {
			names[i] = config.FlagName(names[i])
		}
	}
	return column{}, fmt.Errorf("unknown %s %q%s", what, text.Line(name, 60), text.HintAs(format, key, names))
}

func errRequestID() error {
	return fleet.Invalid.Errorf("a file is added as one request, so a row cannot have a request id").
		Try("give --request-id on the command line")
}

var zeroFraction = text.Pattern(`^([-+]?\d+)\.0+$`)

// set gives a column a value. A blank value leaves the column to the default.
func (r *Row) set(c column, v value) error {
	switch {
	case !v.list && strings.TrimSpace(v.words[0]) == "":
		return nil
	case r.values+len(v.words) > maxList:
		return listTooLong()
	case c.name != "prompt" && slices.ContainsFunc(v.words, func(w string) bool { return len(w) > int(maxValue) }):
		return fmt.Errorf("%s is over %s", c.name, maxValue)
	case v.list && c.shape != oneOrList && c.shape != repeatable:
		return fmt.Errorf("%s takes one value, not a list", c.name)
	case c.shape != repeatable && slices.Contains(r.given, c.name):
		return fmt.Errorf("%s is given twice", c.name)
	case c.shape == oneNumber || c.shape == oneSwitch:
		v = word(zeroFraction().ReplaceAllString(strings.TrimSpace(v.words[0]), "$1"))
	}
	r.values += len(v.words)
	if c.shape != repeatable {
		r.given = append(r.given, c.name)
	}
	if err := c.set(r, v); err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	return nil
}

func parseInt(s string) (int, error) {
	n, err := strconv.Atoi(strings.Replace(s, "−", "-", 1))
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", text.Line(s, 60))
	}
	return n, nil
}
