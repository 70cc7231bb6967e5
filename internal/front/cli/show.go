package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func showCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Show one task in full, with its runs and why each ended",
		Example: `  midwatch show 12
  midwatch show 12 --json | jq -r .branch`,
		Args:              wantIDs(1, 1),
		ValidArgsFunction: a.completeTasks(),
		RunE: a.withTask(func(ctx context.Context, s *service.Service, id fleet.TaskID) error {
			if a.json {
				return a.printTask(ctx, s, id)
			}
			t, err := s.View.Show(ctx, id)
			if err == nil {
				a.out.printDetail(t)
			}
			if err == nil && t.State == fleet.TaskRunning && t.Owner == "" {
				a.noteNoDaemon(ctx, s)
			}
			return err
		}),
	}
}

func (s *screen) printDetail(t view.Detail) {
	s.print(strong, "Task %d: %s", t.ID, t.Title)
	var parent, command, priority, folder, repeating string
	if t.OccurrenceOf != nil {
		repeating = "task " + t.OccurrenceOf.String() + ", which repeats"
	}
	if t.Parent != nil {
		parent = "task " + t.Parent.String()
	}
	if t.Agent == fleet.Plain {
		command = text.Shell(t.Command...)
	}
	if t.Priority != 0 {
		priority = fmt.Sprint(t.Priority)
	}
	if t.Branch == "" && t.BaseCommit == "" && t.Workdir != "" && !t.Planner {
		folder = t.Workdir + " (in place)"
	}
	s.fields(
		"state", stateWords(t.Task), "now", doing(t.Task), "agent", t.Agent, "command", command, "sandbox", sandboxWords(t.Task),
		"service", t.Service, "pool", t.Pool, "on", t.On, "host", t.Host,
		"tags", text.List(t.Tags), "priority", priority, "after", text.List(t.After), "parent", parent,
		"repeats", t.Cron, "added by", repeating,
		"issue", t.Issue, "into", t.Into, "review", text.List(t.Review),
		"added", t.AddedAt.Local().Format(time.DateTime), "repo", t.Repo, "remote", t.Remote, "folder", folder,
	)
	s.printWork(t.Task)
	s.fields(
		"snapshot", t.Snapshot, "env", strings.Join(t.Env, "\n"), "setup", strings.Join(t.Setup, "\n"),
		"services", serviceLines(t.Services), "checks", strings.Join(t.Checks, "\n"), "teardown", strings.Join(t.Teardown, "\n"),
		"protect", strings.Join(t.Protect, "\n"), "waive", text.List(t.Waive), "allow", strings.Join(t.Allow, "\n"),
		"limits", t.Limits.Words, "budget", t.Limits.Budget,
		"spent", t.Spent(), "prompt", firstLines(t.Prompt, 12), "notes", excerpt(strings.Join(t.Notes, "\n")),
		"result", strings.TrimSpace(t.Result), "findings", firstLines(t.Findings, 20),
		"evidence", evidenceLines(t.Evidence), "accepted", concernLines(t.Task, true),
	)
	for _, run := range t.AllRuns() {
		s.printRun(run, t.Agent)
		s.fields("reports", reportLines(t.Reports, run.ID))
	}
	if len(t.Children) > 0 {
		s.print(strong, "\nChildren")
		s.table("  ", taskRows(t.Children, s.width()))
	}
	for _, c := range t.Claims {
		s.say("\n" + s.paint(strong, "Claim by "+c.Owner+": ") + string(c.Outcome))
		s.fields("time", timeSpent(c.EndedAt.Sub(c.ClaimedAt), c.ClaimedAt),
			"reason", excerpt(c.Reason), "finding", c.Fingerprint, "commit", c.Commit)
	}
	s.printRemarks(t.Task)
	if len(t.Gates) > 0 {
		s.say("")
	}
	if t.State.Finished() || t.State == fleet.TaskBlocked {
		s.printNextSteps(t)
	}
}

// stateWords adds to a task's state where its review stands, if it needs or has had one.
func stateWords(t view.Task) string {
	if t.Failed() {
		return "done, but failed"
	}
	if t.Merged != nil {
		return "done, " + t.Merged.Words
	}
	if t.ReviewState == "" || t.ReviewState == view.Reviewed {
		return string(t.State)
	}
	return string(t.State) + ", " + string(t.ReviewState)
}

func sandboxWords(t view.Task) string {
	switch {
	case t.OwnSandbox:
		return "on; the agent has its own instead"
	case t.Sandbox:
		return "on"
	}
	return "off"
}

func serviceLines(services []view.Service) string {
	var lines []string
	for _, s := range services {
		lines = append(lines, s.Command)
		if s.Ready != "" {
			lines = append(lines, "  ready: "+s.Ready)
		}
	}
	return strings.Join(lines, "\n")
}

func timeSpent(took time.Duration, began time.Time) string {
	return fmt.Sprintf("%s, from %s", units.About(took), began.Local().Format(time.TimeOnly))
}

func evidenceLines(e *view.Evidence) string {
	if e == nil {
		return ""
	}
	lines := []string{"submitted by " + e.Worker}
	if e.Run != nil {
		lines[0] = "in run " + e.Run.String()
	}
	if e.Commit != "" {
		lines[0] = fmt.Sprintf("commit %.12s, %s", e.Commit, lines[0])
	}
	lines = append(lines, e.CheckLines()...)
	return strings.Join(lines, "\n")
}

// printRun names the run's agent only if that is not the task's, as for a reviewer or before a fallback.
func (s *screen) printRun(run view.Run, tasksAgent string) {
	t := normal
	switch run.State {
	case fleet.RunDone:
		t = good
	case fleet.RunFailed:
		t = bad
	}
	s.say("\n" + s.paint(strong, "Run "+run.ID.String()+": ") + s.paint(t, cmp.Or(string(run.Outcome), string(run.State))))
	var agent string
	if run.Agent != tasksAgent && run.Agent != fleet.Plain {
		agent = run.Agent
	}
	session := run.SessionID
	if run.Resumed && session != "" {
		session += " (resumed)"
	}
	var steps []string
	for _, step := range slices.Concat(run.Steps, run.Services) {
		line := step.Name + " " + cmp.Or(text.Line(step.Ending, 60), "is running")
		if step.Doubt != "" {
			line += ", which does not count: " + step.Doubt
		}
		steps = append(steps, line)
	}
	var ports string
	if run.Port != nil && (run.EndedAt == nil || len(run.Services) > 0) {
		ports = fmt.Sprintf("%d-%d", *run.Port, *run.Port+fleet.PortsPerTask-1)
	}
	var subAgents []string
	for _, sub := range run.SubAgents {
		activity := cmp.Or(sub.Activity, "no activity reported")
		subAgents = append(subAgents, fmt.Sprintf("%s: %s (%s)", sub.Title, activity, ago(sub.ActiveAt)))
	}
	s.fields(
		"reason", run.Reason,
		"time", timeSpent(run.Duration(), run.StartedAt),
		"agent", agent, "account", otherAccount(run), "model", run.Model,
		"session", session, "spent", run.Spent(), "ports", ports, "steps", strings.Join(steps, "\n"),
		"subagents", strings.Join(subAgents, "\n"), "warnings", strings.Join(run.Warnings, "\n"),
		"denied", deniedLines(run), "evidence", excerpt(run.Evidence),
	)
}

// otherAccount names a run's account, unless its agent's name says that already.
func otherAccount(run view.Run) string {
	if run.Account == run.Agent {
		return ""
	}
	return run.Account
}
