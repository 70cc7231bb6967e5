package taskfile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// Row is one task as its file gives it. What the file leaves out is empty or nil.
type Row struct {
	Line int

	Prompt     string
	PromptFile string
	Command    []string

	Title, Repo, Base, Service, Pool, On string
	Priority                             *int
	InPlace, Keep, Squash, External, PR  *bool
	Into                                 string
	Review                               []string
	Settings                             config.Flags

	After   []fleet.TaskID // tasks that exist
	Follows []int          // other rows, by index

	id     string
	number string   // of an item in a numbered list
	after  []string // as written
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
	oneSwitch       // a flag for it needs no value
	oneOrList
	repeatable // a list, which may also come a piece at a time
)

// column is a flag of add, under any of its spellings.
type column struct {
	name  string
	shape shape
	set   func(*Row, value) error
}

var columns = allColumns()

func allColumns() map[string]column {
	all := map[string]column{}
	add := func(name string, shape shape, set func(*Row, value) error) {
		all[name] = column{name, shape, set}
	}
	addText := func(name string, field func(*Row) *string) {
		add(name, oneText, func(r *Row, v value) error {
			*field(r) = strings.TrimSpace(v.words[0])
			return nil
		})
	}
	addText("id", func(r *Row) *string { return &r.id })
	all["name"] = all["id"]
	addText("prompt_file", func(r *Row) *string { return &r.PromptFile })
	addText("title", func(r *Row) *string { return &r.Title })
	addText("repo", func(r *Row) *string { return &r.Repo })
	addText("base", func(r *Row) *string { return &r.Base })
	addText("service", func(r *Row) *string { return &r.Service })
	addText("pool", func(r *Row) *string { return &r.Pool })
	addText("on", func(r *Row) *string { return &r.On })
	addText("into", func(r *Row) *string { return &r.Into })
	add("review", repeatable, func(r *Row, v value) error {
		for _, names := range v.words {
			r.Review = append(r.Review, strings.FieldsFunc(names, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })...)
		}
		return nil
	})
	add("prompt", oneText, func(r *Row, v value) error {
		r.Prompt = v.words[0]
		return nil
	})
	add("command", oneOrList, func(r *Row, v value) error {
		if r.Command = v.words; !v.list {
			r.Command = []string{"sh", "-c", v.words[0]}
		}
		return nil
	})
	add("after", repeatable, func(r *Row, v value) error {
		r.after = append(r.after, v.words...)
		return nil
	})
	add("priority", oneNumber, func(r *Row, v value) (err error) {
		r.Priority, err = parseInt(v.words[0])
		return err
	})
	addSwitch := func(name string, field func(*Row) **bool) {
		add(name, oneSwitch, func(r *Row, v value) (err error) {
			*field(r), err = parseSwitch(v.words[0])
			return err
		})
	}
	addSwitch("in_place", func(r *Row) **bool { return &r.InPlace })
	addSwitch("keep", func(r *Row) **bool { return &r.Keep })
	addSwitch("external", func(r *Row) **bool { return &r.External })
	addSwitch("pr", func(r *Row) **bool { return &r.PR })
	addSwitch("squash", func(r *Row) **bool { return &r.Squash })
	for _, setting := range config.Defaults(nil).Task.Settings() {
		add(setting.Key, shapeOf(setting.Value), func(r *Row, v value) error {
			if r.Settings == nil {
				r.Settings = config.Flags{}
			}
			r.Settings[setting.Key] = append(r.Settings[setting.Key], v.words...)
			return nil
		})
	}
	return all
}

func shapeOf(v config.Value) shape {
	switch v.Kind() {
	case config.KindList:
		return repeatable
	case "string":
		return oneText
	}
	return oneNumber
}

// fold reduces "Max Output", "max-output" and "--max-output" to "max_output".
func fold(name string) string {
	apart := func(r rune) bool { return unicode.IsSpace(r) || r == '-' || r == '_' }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), apart), "_")
}

// findColumn looks a name up. What says what its format calls one.
func findColumn(what, name string) (column, error) {
	key := fold(name)
	if c, known := columns[key]; known {
		return c, nil
	}
	if key == "request_id" {
		return column{}, fleet.Invalid.Errorf("a file is added as one request, so a row cannot have a request id").Try("give --request-id on the command line")
	}
	nearest := text.Nearest(key, slices.Sorted(maps.Keys(columns)))
	return column{}, fmt.Errorf("unknown %s %q; the nearest is %q", what, text.Line(name, 60), nearest)
}

// draft is a row while it is read.
type draft struct {
	Row
	given []string // the columns so far
}

var zeroFraction = text.Pattern(`^([-+]?\d+)\.0+$`)

// set gives a column a value. A blank one leaves it to the default.
func (d *draft) set(c column, v value) error {
	switch {
	case !v.list && strings.TrimSpace(v.words[0]) == "":
		return nil
	case v.list && c.shape != oneOrList && c.shape != repeatable:
		return fmt.Errorf("%s takes one value, not a list", c.name)
	case c.shape != repeatable && slices.Contains(d.given, c.name):
		return fmt.Errorf("%s is given twice", c.name)
	case c.shape == oneNumber:
		v = word(zeroFraction().ReplaceAllString(strings.TrimSpace(v.words[0]), "$1"))
	}
	if c.shape != repeatable {
		d.given = append(d.given, c.name)
	}
	if err := c.set(&d.Row, v); err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	return nil
}

func parseInt(s string) (*int, error) {
	n, err := strconv.Atoi(strings.Replace(s, "−", "-", 1))
	if err != nil {
		return nil, fmt.Errorf("%q is not a whole number", text.Line(s, 60))
	}
	return &n, nil
}

func parseSwitch(s string) (*bool, error) {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "true", "yes", "y", "on", "x", "1":
		return new(true), nil
	case "false", "no", "n", "off", "0":
		return new(false), nil
	}
	return nil, fmt.Errorf("%q is neither yes nor no", text.Line(s, 60))
}
