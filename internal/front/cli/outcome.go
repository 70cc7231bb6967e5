package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

// printOutcome says how a task that was waited for has ended, and returns the exit code for that ending.
func (a *app) printOutcome(ctx context.Context, s *service.Service, id fleet.TaskID) error {
	a.updateOpsFolder(ctx, s)
	t, err := s.View.Show(ctx, id)
	switch {
	case err != nil:
	case a.json:
		err = printJSON(a.out, t)
	default:
		a.out.say("")
		a.out.printConclusion(t)
	}
	if err == nil && t.State != fleet.TaskDone {
		return exitCode(exitNeedsPerson)
	}
	return err
}

// printConclusion says how a task has ended, and what to type next.
func (s *screen) printConclusion(t view.Detail) {
	var took time.Duration
	for _, run := range t.AllRuns() {
		took += run.Duration()
	}
	switch t.State {
	case fleet.TaskDone:
		s.print(good, "Task %d is done.", t.ID)
	case fleet.TaskCancelled:
		s.print(warn, "Task %d was %s.", t.ID, t.Reason)
	case fleet.TaskBlocked:
		s.print(bad, "Task %d is blocked: %s", t.ID, t.Reason)
	default:
		s.print(warn, "Task %d is %s, and cannot go on without you: %s", t.ID, t.State, t.Reason)
	}
	s.printWork(t.Task)
	if len(t.Runs) > 0 {
		s.fields("time", fmt.Sprintf("%s, in %s", units.About(took), text.Count(len(t.Runs), "run")), "spent", t.Spent())
	}
	if len(t.Runs) > 0 && t.State == fleet.TaskBlocked {
		s.fields("denied", deniedLines(t.Runs[len(t.Runs)-1]))
	}
	s.printRemarks(t.Task)
	s.printNextSteps(t)
}

// deniedLines words the paths that the sandbox kept from a run.
func deniedLines(run view.Run) string {
	return strings.Join(view.Each(run.Denied, view.Denial.String), "\n")
}

// printRemarks lists a task's open concerns, and what its runs have warned of.
func (s *screen) printRemarks(t view.Task) {
	var warnings []string
	for _, run := range t.AllRuns() {
		for _, warning := range run.Warnings {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	concerns := concernLines(t, false)
	if concerns != "" || len(warnings) > 0 {
		s.print(warn, "\nNeeds you:")
		s.fields("concerns", concerns, "warnings", strings.Join(warnings, "\n"))
	}
}

// concernLines words the concerns that a person has accepted, or else the others.
func concernLines(t view.Task, accepted bool) string {
	var lines []string
	for _, c := range t.Concerns {
		if c.Accepted == accepted {
			lines = append(lines, "it "+c.Message)
		}
	}
	return strings.Join(lines, "\n")
}

func (s *screen) printWork(t view.Task) {
	var branch, changes, workspace, landed string
	if t.Cleaned && t.Branch != "" {
		branch = t.Branch + " (removed by clean)"
	} else if t.BaseCommit != "" {
		branch = t.Branch
	}
	if e := t.Evidence; e != nil && e.LandedOn != "" {
		landed = "on " + e.LandedOn
	} else if t.UndoneBy != nil {
		landed = "and undone by task " + t.UndoneBy.String()
	}
	if t.Changes != nil {
		changes = t.Changes.String()
	}
	if t.HasWorktree {
		workspace = t.Workdir
	}
	if t.WorktreeKept != "" {
		workspace += "\nkept, because " + t.WorktreeKept
	}
	var ignored string
	if t.Ignored != nil {
		ignored = fmt.Sprintf("%s that no commit holds, in %s:\n%s", text.Count(t.Ignored.Count, "file"), t.Ignored.Folder,
			text.List(t.Ignored.Files))
	}
	s.fields(
		"branch", branch, "changes", changes, "landed", landed, "pr", pullWords(t), "following", followingWords(t.Following),
		"workspace", workspace, "ignored", ignored,
	)
}

func (s *screen) printNextSteps(t view.Detail) {
	var rows [][]cell
	next := func(command, purpose string) { rows = append(rows, []cell{plain(command), {faint, purpose}}) }
	if t.Planner && t.State == fleet.TaskDone {
		next(fmt.Sprintf("midwatch plan --task %d", t.ID), "save its plan as a file")
	}
	changed, rejected := t.Changes != nil && t.Changes.Files > 0, t.ReviewState == view.ReviewState(fleet.RulingRejected)
	if t.ReviewState == view.Unreviewed && changed {
		next(fmt.Sprintf("midwatch review %d", t.ID), "read it, and decide with one key")
	}
	if changed {
		next(fmt.Sprintf("midwatch diff %d", t.ID), "read the change")
	}
	if changed && t.State == fleet.TaskDone && !t.Cleaned && t.Evidence.LandedOn+t.PullRequest == "" && t.Merged == nil && !rejected {
		if concernLines(t.Task, false) == "" {
			next(fmt.Sprintf("midwatch land %d", t.ID), "merge it, checked again")
		} else {
			next(fmt.Sprintf("midwatch land %d --accept", t.ID), "merge it despite its concerns")
		}
		switch {
		case t.UndoneBy != nil: // To git it is merged already.
		case t.Remote == "":
			next("git merge "+t.Branch, "or take it yourself")
		default:
			next(text.Shell("git", "pull", t.Remote, t.Branch), "or take it yourself")
		}
	}
	if len(t.Runs) > 0 {
		next(fmt.Sprintf("midwatch logs %d", t.ID), "read the transcript")
	}
	switch t.State {
	case fleet.TaskDone:
		next(fmt.Sprintf("midwatch reply %d \"…\"", t.ID), "ask for more")
	case fleet.TaskBlocked:
		for _, gate := range t.Gates {
			next(resolveLine(gate), "answer its gate")
		}
		if len(t.Runs) > 0 {
			next(fmt.Sprintf("midwatch reply %d \"…\"", t.ID), "or tell it what to do")
			next(fmt.Sprintf("midwatch takeover %d", t.ID), "or go on yourself")
		}
	case fleet.TaskCancelled:
		next(fmt.Sprintf("midwatch retry %d", t.ID), "go on from where it was")
	default:
		if t.State == fleet.TaskReady && len(t.Runs) > 0 && t.Runs[len(t.Runs)-1].Outcome == fleet.Auth {
			next(fmt.Sprintf("midwatch retry %d", t.ID), "try again, once you have logged in to the agent's CLI")
		}
		next("midwatch status", "see what holds it")
	}
	for _, gate := range t.Gates {
		if gate.Kind == fleet.GateQuestion {
			s.fields("question", firstLines(gate.Question, 30), "why", excerpt(gate.Why), "advice", gate.Recommendation)
		}
		s.fields("remedy", gate.Remedy)
	}
	if len(rows) > 0 {
		s.say("\nNext:")
		s.table("  ", rows)
	}
}
