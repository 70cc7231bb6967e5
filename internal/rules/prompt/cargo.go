package prompt

import (
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Riders describes each rider of a cargo, which may be nil.
func Riders(c *fleet.Cargo) (riders []string) {
	if c == nil {
		return nil
	}
	for _, r := range c.Riders {
		riders = append(riders, describeRider(r, c.Into))
	}
	return riders
}

func describeRider(r fleet.Rider, into string) string {
	commits := text.Count(r.Count, "commit")
	origin := fmt.Sprintf("%s of task %d", commits, r.Task)
	switch r.Objection {
	case fleet.RiderDeclined:
		origin += ", whose work was declined"
	case fleet.RiderRejected:
		origin += ", which was rejected"
	case fleet.RiderCancelled:
		origin += ", which was cancelled"
	case fleet.RiderUnreviewed:
		origin += ", which has not passed its review"
	case fleet.RiderConcern:
		origin += ", which has an open concern"
	case fleet.RiderUndone:
		origin = fmt.Sprintf("work of task %d again, whose landing was undone", r.Task)
	case fleet.RiderDropped:
		origin = commits + " dropped from " + into
	case fleet.RiderWithdrawn:
		origin = commits + " that an earlier task has since given up"
	default:
		if r.Task == 0 {
			origin = commits + " that it started from, and that " + into + " lacks"
		}
	}
	latest := strings.Join(r.Latest, "; ")
	if r.Count > len(r.Latest) {
		latest += "; …"
	}
	return origin + " (" + latest + ")"
}

// Shortfall says what a merge would fail to carry, if anything.
func Shortfall(c *fleet.Cargo) string {
	if c == nil || len(c.Uncarried) == 0 {
		return ""
	}
	return fmt.Sprintf("it has reset or rewritten commits that %s has, so no merge can carry its changes to %s",
		c.Into, text.Line(text.List(c.Uncarried), 500))
}
