package taskfile

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// A plan is a task file that an agent has written, and that a person will add with their own rights. So it may say what
// is to be done, in which order and how that is checked, and nothing of how or where it runs.

// planColumns is all that a plan's rows may give. A column that is added later is refused until it is listed here.
var planColumns = []string{"prompt", "id", "title", "after", "check"}

// ReadPlan is Read for a plan. Its error joins one for each row that is at fault.
func ReadPlan(name, content string) (*File, error) {
	f := &File{Name: name}
	if err := f.checkVisible(content); err != nil {
		return nil, err
	}
	if err := f.checkChecklist(content); err != nil {
		return nil, err
	}
	f, err := Read(name, strings.NewReader(content), Markdown, text.Encoding{})
	if err != nil {
		return nil, err
	}
	var faults []error
	if flags := f.shared.beyondAPlan(); len(flags) > 0 {
		faults = append(faults, fleet.Invalid.Errorf("%s: the flags for every task: %w", name, errBeyondAPlan(flags)).Try(planRemedy))
	}
	for _, row := range f.Rows {
		faults = append(faults, f.blame(row.Line, row.checkPlanned()))
	}
	for _, row := range f.closed { // Its flags are not read, and would count as soon as a person opened it.
		faults = append(faults, f.blame(row.Line, fleet.Invalid.Errorf("the item is not open").Try("leave it out of the plan")))
	}
	return f, errors.Join(faults...)
}

// checkVisible refuses characters with which a file could look other than it is read.
func (f *File) checkVisible(content string) error {
	const joiners = "\u200c\u200d" // Persian and emoji need them.
	hidden := func(r rune) bool {
		return !strings.ContainsRune("\t"+joiners, r) && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
	}
	for i, line := range strings.Split(strings.TrimPrefix(content, "\ufeff"), "\n") {
		if !utf8.ValidString(line) {
			return f.blame(i+1, errors.New("this is not UTF-8 text"))
		}
		if at := strings.IndexFunc(strings.TrimSuffix(line, "\r"), hidden); at >= 0 {
			r, _ := utf8.DecodeRuneInString(line[at:])
			return f.blame(i+1, fleet.Invalid.Errorf("it has the character %U, which a reader would not see", r).Try("remove that"))
		}
	}
	return nil
}

// checkChecklist refuses what is no list of boxes, or would pass for another format under another name.
func (f *File) checkChecklist(content string) error {
	const remedy = `begin the file with a heading and each task with "- [ ]", with no table above the first`
	s, err := f.load(strings.NewReader(content), text.Encoding{})
	if err != nil {
		return err
	}
	if jsonStart().MatchString(s.start()) || tableOrList(s) != Markdown {
		return fleet.Invalid.Errorf("%s could be taken for JSON or CSV", f.Name).Try(remedy)
	}
	found, err := f.findLayout(s, readFrontMatter(s.start()), true)
	if err == nil && found != checklist {
		return fleet.Invalid.Errorf("%s is not a list of tasks with boxes", f.Name).Try(remedy)
	}
	return err
}

const planRemedy = "the only flags of a plan are --id, --title, --after and --check; all else is for the person to add"

func errBeyondAPlan(flags []string) error {
	return errors.New("a plan cannot give " + text.List(flags))
}

func (r *Row) checkPlanned() error {
	if flags := r.beyondAPlan(); len(flags) > 0 {
		return fleet.Invalid.Errorf("%w", errBeyondAPlan(flags)).Try(planRemedy)
	}
	if len(r.Task.After) > 0 {
		return fleet.Invalid.Errorf("after: no item of the plan has the id %d", r.Task.After[0]).
			Try("give each item an --id that is a word, and name those")
	}
	return nil
}

// beyondAPlan returns the flags that a row gives and a plan may not.
func (r *Row) beyondAPlan() (flags []string) {
	for _, key := range slices.Sorted(maps.Keys(columns())) {
		c := columns()[key]
		_, isSet := r.Task.Settings[c.name]
		hasValue := c.field != nil && !reflect.ValueOf(r.Task).FieldByIndex(c.field).IsZero()
		if (isSet || hasValue || r.gives(c.name)) && !slices.Contains(planColumns, c.name) {
			flags = append(flags, "--"+config.FlagName(c.name))
		}
	}
	return slices.Compact(flags)
}
