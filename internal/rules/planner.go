package rules

import (
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Plan is what a planner has left in its file.
type Plan struct {
	Text   string
	Faults []string // for its agent to mend
}

// takePlan keeps a valid plan with its task, and sends any other back as a failed check would.
func takePlan(j *Journal, plan Plan) {
	if len(plan.Faults) == 0 {
		j.task.Plan = plan.Text
		return
	}
	first, _, _ := strings.Cut(plan.Faults[0], "\n")
	reason := "its plan is not valid: " + text.Line(first, 500)
	if more := len(plan.Faults) - 1; more > 0 {
		reason += fmt.Sprintf(" (and %d more)", more)
	}
	detail := text.Head(strings.Join(plan.Faults, "\n"), fleet.MaxEvidence)
	j.run.Verdict = j.overrule(fleet.Verdict{Outcome: fleet.CheckFailed, Reason: reason, Detail: detail})
}
