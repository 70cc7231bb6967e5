package request

import (
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Selection says which tasks a request is about. Each field that is set narrows it.
type Selection struct {
	Tasks []fleet.TaskRange `json:"tasks,omitempty" doc:"ids, and ranges such as 3-9"`
	State []fleet.TaskState `json:"state,omitempty" doc:"only those in any of these states"`
	Tag   []string          `json:"tag,omitempty" doc:"only those with any of these tags"`
}

// Only selects tasks by their ids.
func Only(ids ...fleet.TaskID) (s Selection) {
	for _, id := range ids {
		s.Tasks = append(s.Tasks, fleet.TaskRange{First: id, Last: id})
	}
	return s
}

// Filters reports whether the selection goes by states or tags.
func (s Selection) Filters() bool { return len(s.State)+len(s.Tag) > 0 }

// Empty reports whether the selection says nothing.
func (s Selection) Empty() bool { return len(s.Tasks) == 0 && !s.Filters() }

// One returns the id that is all of the selection, or 0.
func (s Selection) One() fleet.TaskID {
	if len(s.Tasks) == 1 && s.Tasks[0].First == s.Tasks[0].Last && !s.Filters() {
		return s.Tasks[0].First
	}
	return 0
}

// Validate refuses a state that there is not, and a tag that says nothing, as a script's unset variable would.
func (s Selection) Validate() error {
	var known []string
	for _, state := range fleet.TaskStates() {
		known = append(known, string(state))
	}
	for _, state := range s.State {
		if name := string(state); !slices.Contains(known, name) {
			return fleet.Invalid.Errorf("unknown state %q%s", text.Line(name, 60), text.Hint(name, known)).
				Try("try pending, ready, running, blocked, done or cancelled")
		}
	}
	if len(s.Tag) > 0 && len(fleet.TagsOf(s.Tag...)) == 0 {
		return fleet.Invalid.Errorf("the tag is empty")
	}
	return checkTags(s.Tag)
}

func checkTags(words []string) error {
	if len(fleet.TagsOf(words...)) > fleet.MaxTags {
		return fleet.Invalid.Errorf("there are over %d tags", fleet.MaxTags)
	}
	return CheckText("a tag", words...)
}
