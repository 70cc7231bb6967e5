package prompt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Brief is what an agent is told of its pipeline when its run starts.
type Brief struct {
	Pipeline fleet.Pipeline
	Work     []fleet.Task // the items of its task lists, and its service's other unfinished tasks
	Unmerged []string     // what a merge step has yet to merge
}

// Analyst is the role that is told how far the work has come.
const Analyst = "ba"

// For composes the brief for one of the pipeline's tasks.
func (b Brief) For(t fleet.Task) string {
	var parts []string
	if len(b.Unmerged) > 0 {
		parts = append(parts, "These conflict with what is checked out. Merge each with `git merge COMMIT`:", bullets(b.Unmerged))
	}
	if base := b.Pipeline.Base; t.Spec.Place.Base == base && t.Work.Start != base {
		parts = append(parts, fmt.Sprintf("`git diff %s HEAD` shows the work that was done before you.", base))
	}
	if t.Spec.Part.Name == Analyst {
		parts = append(parts, b.progress())
	}
	if t.Findings != "" && t.Spec.Part.OnFailure == fleet.Fix {
		parts = append(parts, "An earlier round found this, and a fix has been made since. See whether it holds.", t.Findings)
	}
	if t.Spec.Part.ReadOnly {
		parts = append(parts, "Edits that you make here are not kept.")
	}
	if t.Spec.Part.Review {
		parts = append(parts, HowToReview)
	}
	return text.Paragraphs(parts...)
}

func (b Brief) progress() string {
	finished := slices.Clone(b.Pipeline.CheckedOff)
	var pending []string
	for _, t := range b.Work {
		if t.State == fleet.TaskDone {
			finished = append(finished, t.Title)
		} else {
			pending = append(pending, t.Title)
		}
	}
	return text.Paragraphs(
		"These tasks are finished:", bullets(finished),
		"These are still pending, and are not to be judged yet:", bullets(pending),
	)
}

func bullets(items []string) string {
	if len(items) == 0 {
		return "(none)"
	}
	return "- " + strings.Join(items, "\n- ")
}
