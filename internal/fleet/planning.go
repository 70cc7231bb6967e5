package fleet

import (
	"fmt"

	"github.com/midwatch/midwatch/internal/base/units"
)

// MaxPlan bounds a plan, which is kept in its task's record, and which a person is to read.
const MaxPlan = 128 * units.KiB

// Planning makes a task a planner: its prompt is a goal, and its work is a task file instead of a commit.
type Planning struct {
	On bool `json:"on,omitempty"`
	// Checks are those that each task of the plan must have. The planner does not run them.
	Checks []Script `json:"checks,omitempty"`
}

// ReadOnly reports whether the task passes on the commit that it got, so that its edits are nobody's to land.
func (s Spec) ReadOnly() bool { return s.Part.ReadOnly || s.Planning.On }

// PlanFile names the file that a planner writes in its working directory. With the id, no project has one of that name.
func (t Task) PlanFile() string { return fmt.Sprintf("midwatch-plan-%d.md", t.ID) }
