package formula

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// The variables that need no declaring.
var (
	builtInVars = []string{"service", "repo", "ops", "checks"}
	itemVars    = []string{"task", "task_title"} // only in a step that fans out
)

var varName = text.Pattern(`^[a-z][a-z0-9_]{0,63}$`)

// check returns the first fault that the formula has whatever its variables' values are. It also
// fills in the steps' defaults, and sorts the steps.
func (f *Formula) check() error {
	if err := config.CheckName("a formula", f.Name); err != nil {
		return f.At("name").Blame(err)
	}
	if len(f.Steps) == 0 {
		return f.at.Blame(errors.New("the formula has no [[steps]]"))
	}
	if err := f.checkCron(); err != nil {
		return f.At("cron").Blame(fmt.Errorf("cron: %w", err))
	}
	if f.Every != 0 && f.Every < time.Second {
		return f.At("every").Blame(errors.New("every: the least is 1s"))
	}
	known := slices.Clone(builtInVars)
	reserved := slices.Concat(builtInVars, itemVars, []string{Projects})
	for _, v := range f.Vars {
		if !varName().MatchString(v.Name) || slices.Contains(reserved, v.Name) {
			return v.at.Blame(fleet.Invalid.Errorf("%q cannot name a variable", v.Name).
				Try("use lower-case letters, digits and underscores, and none of the built-in names"))
		}
		if err := checkTemplates(known, v.Default); err != nil {
			return v.At("default").Blame(err)
		}
		known = append(known, v.Name)
	}
	err := cmp.Or(
		f.At("files").Blame(checkTemplates(known, f.Context...)),
		f.Fix.At("description").Blame(checkTemplates(known, f.Fix.Description)),
	)
	for i := range f.Steps {
		err = cmp.Or(err, f.Steps[i].check(known))
	}
	if err != nil {
		return err
	}
	return f.sort()
}

func (s *Step) check(known []string) error {
	s.OnFailure = cmp.Or(s.OnFailure, fleet.Retry)
	s.ReadOnly = s.ReadOnly || s.Review
	switch s.Gate {
	case "true":
		s.Gate = fmt.Sprintf("May the step %s start?", s.ID)
	case "false":
		s.Gate = ""
	}
	if key, flaw := s.flaw(); flaw != nil {
		return s.At(key).Blame(flaw)
	}
	if s.ForEach != "" && s.ForEach != Projects && !slices.Contains(known, s.ForEach) {
		return s.At("for_each").Blame(unknownVariable(s.ForEach, append(known, Projects)))
	}
	for _, name := range s.When {
		if !slices.Contains(known, name) {
			return s.At("when").Blame(unknownVariable(name, known))
		}
	}
	if s.ForEach != "" {
		known = slices.Concat(known, itemVars)
	}
	templates := config.Flags{
		"title": {s.Title}, "description": {s.Description}, "command": {s.Command}, "into": {s.Into}, "gate": {s.Gate},
	}
	maps.Copy(templates, s.Settings)
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		err := checkTemplates(known, templates[key]...)
		if err == nil && IsScript(key) {
			err = checkScripts(templates[key]...)
		}
		if err != nil {
			return s.At(key).Blame(err)
		}
	}
	return nil
}

// flaw returns what is wrong with the step's own keys, if anything is, and the key to blame.
func (s *Step) flaw() (key string, flaw error) {
	switch {
	case s.ID == "":
		return "", errors.New("this step has no id")
	case s.Command != "" && s.Agent != "":
		return "command", errors.New("a step has an agent or a command, and not both")
	case s.Command != "" && s.Merge:
		return "merge", errors.New("a merge needs an agent for its conflicts, not a command")
	case s.ReadOnly && s.Merge:
		return "merge", errors.New("a merge cannot be a review, or read-only")
	case s.Agent+s.Command+s.Title+s.Description+s.ForEach == "" && !s.HasNoOwnWork() && !s.Merge:
		return "", fmt.Errorf("the step %s has nothing to do: give it a description, an agent or a command", s.ID)
	case !slices.Contains(fleet.OnFailures(), s.OnFailure):
		return "on_failure", fmt.Errorf("on_failure: %q is none of %s", s.OnFailure, text.List(fleet.OnFailures()))
	case s.OnFailure == fleet.Fix && s.Command == "" && !s.ReadOnly && !s.HasNoOwnWork():
		return "on_failure", fleet.Invalid.Errorf("an agent that edits would start afresh after each fix, and lose its work").
			Try("leave on_failure out, so that it mends its own work, or move its checks to a step that follows it")
	case s.OnFailure == fleet.Fix && s.ForEach == Projects:
		return "on_failure", errors.New("one fix cannot mend several projects")
	}
	return "id", config.CheckName("a step", s.ID)
}

// sort moves each step ahead of the steps that need it, and otherwise keeps their order.
func (f *Formula) sort() error {
	byID := map[string]Step{}
	var ids []string
	for _, s := range f.Steps {
		if first, taken := byID[s.ID]; taken {
			return s.At("id").Blame(fmt.Errorf("the step at %s has the id %q too", first.at.Where, s.ID))
		}
		byID[s.ID] = s
		ids = append(ids, s.ID)
	}
	var sorted []Step
	placed := map[string]bool{}
	var visit func(s Step, path []string) error
	visit = func(s Step, path []string) error {
		if placed[s.ID] {
			return nil
		}
		path = append(path, s.ID)
		for _, id := range s.Needs {
			need, exists := byID[id]
			if !exists {
				return s.At("needs").Blame(fmt.Errorf("unknown step %q%s", id, text.HintOrChoices(id, ids)))
			}
			if i := slices.Index(path, id); i >= 0 {
				return s.At("needs").Blame(fmt.Errorf("these steps need each other in a cycle: %s → %s", strings.Join(path[i:], " → "), id))
			}
			if err := visit(need, path); err != nil {
				return err
			}
		}
		placed[s.ID] = true
		sorted = append(sorted, s)
		return nil
	}
	for _, s := range f.Steps {
		if err := visit(s, nil); err != nil {
			return err
		}
	}
	f.Steps = sorted
	return nil
}

func (f *Formula) checkCron() error {
	switch {
	case f.Cron == "":
		return nil
	case f.Every != 0:
		return errors.New("a formula has that or every, and not both")
	}
	_, err := clock.ParseCron(f.Cron)
	return err
}
