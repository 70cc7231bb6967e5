package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/taskfile"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/state"
)

// GoalBatch is NewBatch for the one task that writes a plan for a goal.
func GoalBatch(s *state.State, goal request.NewPlan) (*Batch, error) {
	if err := goal.Check(); err != nil {
		return nil, err
	}
	return newBatch(s, []task{{asked: goal.Task(), plans: true}})
}

// checkPlanner refuses a planner that would have no workspace of its own, and so would write among the person's files.
func (d *draft) checkPlanner() error {
	if d.spec.Planning.On && d.spec.Place.InPlace {
		return fleet.Invalid.Errorf("a plan is made in a copy of a git repository, and %s is not in one", d.spec.Place.Root)
	}
	return nil
}

// Faults returns what a planner's agent must mend in its plan, with a remedy below each fault that has one. It takes
// the steps of adding the file, as far as their result depends on what a plan can say.
func Faults(t fleet.Task, content string) []string {
	file, err := taskfile.ReadPlan(t.PlanFile(), content)
	if err != nil {
		return explainEach(err)
	}
	tasks, err := file.Tasks(nil, nil, "", request.NewTask{}) // A plan names no files.
	if err != nil {
		return explainEach(err)
	}
	_, err = NewBatch(nil, tasks)
	faults := explainEach(err)
	for _, n := range tasks {
		if err := checkPlanned(n, prompt.PlanChecks(t.Spec)); err != nil {
			faults = append(faults, explainEach(n.Blame(err))...)
		}
	}
	return faults
}

// checkPlanned sees to a planned task's checks. Those in a file replace the project's, which must therefore be among them.
func checkPlanned(n request.NewTask, required []string) error {
	c := config.Defaults(nil)
	if err := c.ApplyFlags(n.Settings.Flags()); err != nil {
		return err
	}
	for _, check := range required {
		if !slices.ContainsFunc(c.Task.Check, func(has string) bool { return strings.TrimSpace(has) == check }) {
			return fleet.Invalid.Errorf("the task lacks --check %s", text.Shell(check)).
				Try(`every task needs it, so put it below the heading "For every task"`)
		}
	}
	return nil
}

// explainEach words an error, or each of those that it joins.
func explainEach(err error) (faults []string) {
	var joined interface{ Unwrap() []error }
	switch {
	case err == nil:
	case errors.As(err, &joined):
		for _, each := range joined.Unwrap() {
			faults = append(faults, explainEach(each)...)
		}
	default:
		_, remedy := fleet.Explain(err)
		faults = []string{strings.TrimSpace(err.Error() + "\n  " + remedy)}
	}
	return faults
}
