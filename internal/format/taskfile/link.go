package taskfile

import (
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// taskPrefix marks a number as a task's id, whatever the file's rows are called.
const taskPrefix = "task:"

// names finds rows by what `after` may call them.
type names struct {
	rows    []Row // the rows to add, and then the items that are checked off
	toAdd   int
	named   map[string][]int // by id or title
	numbers map[string]bool  // of the items of numbered lists
}

func nameKey(s string) string { return strings.ToLower(strings.Join(strings.Fields(s), " ")) }

// link turns what each row's `after` says into tasks and rows.
func (f *File) link() error {
	n := names{rows: slices.Concat(f.Rows, f.checkedOff), toAdd: len(f.Rows), named: map[string][]int{}, numbers: map[string]bool{}}
	for i, row := range n.rows {
		for _, key := range slices.Compact([]string{nameKey(row.id), nameKey(row.heading())}) {
			if key != "" {
				n.named[key] = append(n.named[key], i)
			}
		}
		n.numbers[row.number] = true
	}
	for i := range f.Rows {
		row := &f.Rows[i]
		for _, name := range n.split(row.after) {
			if err := n.follow(row, name); err != nil {
				return f.blame(row.Line, err)
			}
		}
	}
	return nil
}

// heading is the row's title, or else the first line of its prompt.
func (r Row) heading() string {
	if r.Task.Title != "" {
		return r.Task.Title
	}
	line, _, _ := strings.Cut(strings.TrimLeft(r.Task.Prompt, "# \t\n"), "\n")
	return line
}

// split takes lists of names apart, but not a title that holds a comma.
func (n names) split(written []string) (all []string) {
	for _, list := range written {
		if len(n.named[nameKey(list)]) > 0 {
			all = append(all, list)
			continue
		}
		for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ';' || r == '\n' }) {
			name = strings.TrimSpace(name)
			if name != "" {
				all = append(all, name)
			}
		}
	}
	return all
}

func (n names) follow(row *Row, name string) error {
	key, shown := nameKey(name), text.Line(name, 80)
	id, err := fleet.ParseTaskID(strings.TrimSpace(strings.TrimPrefix(key, taskPrefix)))
	isID := err == nil
	found := n.named[key]
	switch {
	case len(found) > 1:
		first, second := n.rows[found[0]].Line, n.rows[found[1]].Line
		return fleet.Invalid.Errorf("after: %q is ambiguous: it names the rows on lines %d and %d", shown, first, second).
			Try("give each an id of its own")
	case len(found) == 1 && (!isID || nameKey(n.rows[found[0]].id) == key):
		if found[0] < n.toAdd { // An item that is checked off is done, so there is nothing to wait for.
			row.Task.Follows = append(row.Task.Follows, found[0])
		}
	case len(found) == 1 || n.numbers[key]:
		return fleet.Invalid.Errorf("after: %q is ambiguous: it may be a row of this file, or task %d", shown, id).
			Try("give the row an id and name that, or write %s%d", taskPrefix, id)
	case isID:
		row.Task.After = append(row.Task.After, id)
	default:
		err := fleet.Invalid.Errorf("after: %q is not a task's id, nor the id or title of a row", shown)
		if nearest := n.nearest(key); nearest != "" {
			return err.Try("the nearest is %q", nearest)
		}
		return err
	}
	return nil
}

func (n names) nearest(key string) string {
	var all []string
	for name := range n.named {
		all = append(all, text.Head(name, 100))
	}
	slices.Sort(all)
	return text.Nearest(key, all)
}
