package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show what needs you, and how the other tasks stand",
		Example: `  midwatch status --json | jq .counts`,
		Args:    cobra.NoArgs,
		RunE: a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
			_ = state.NoteMerged(ctx, s.State)
			status, err := s.View.Status(ctx)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.out, status)
			}
			a.out.printStatus(status)
			return nil
		}),
	}
}

func (s *screen) printStatus(status view.Status) {
	waiting := status.Counts[fleet.TaskPending] + status.Counts[fleet.TaskReady]
	landing := status.Counts[fleet.TaskCandidate] + status.Counts[fleet.TaskValidating] + status.Counts[fleet.TaskReviewing]
	daemon, amiss := status.Daemon.Line(waiting+landing+status.Counts[fleet.TaskRunning]+len(status.PullRequests) > 0)
	status.Alerts = slices.DeleteFunc(status.Alerts, func(a view.Alert) bool { return a.Echo })
	if amiss || status.Paused || len(status.Gates)+len(status.Alerts)+len(status.RemarkLines(1)) > 0 {
		s.print(bad, "Needs you")
		if amiss {
			s.print(normal, "  %s", daemon)
		}
		s.printNeeds(status)
		s.say("")
	}
	s.printAccounts(view.Paused(status.Accounts))
	if rows := quotaRows(status.Accounts); len(rows) > 0 {
		s.print(strong, "Quota")
		s.table("  ", rows)
		s.say("")
	}
	s.printStatusGroup("Running", status.Running, status.Counts[fleet.TaskRunning])
	s.printStatusGroup("Landing", status.Landing, landing)
	s.printStatusGroup("Waiting", status.Waiting, waiting)
	s.printPullRequests(status.PullRequests)
	s.printStatusGroup("Done in the last day", status.Finished, 0)

	var counts []string
	for _, name := range fleet.TaskStates() {
		if n := status.Counts[name]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, name))
		}
	}
	if len(counts) == 0 {
		counts = []string{"none yet"}
	}
	s.print(normal, "Tasks: %s.", strings.Join(counts, ", "))
	if n := status.Unreviewed; n > 0 {
		s.print(normal, "Unreviewed: %s; `midwatch review` steps through that.", text.Count(n, "task"))
	}
	if !amiss {
		s.print(faint, "%s", daemon)
	}
}

func (s *screen) printAccounts(accounts []view.Account) {
	if len(accounts) == 0 {
		return
	}
	s.print(strong, "Paused")
	for _, account := range accounts {
		s.print(normal, "  %s, %s: %s", account.Name, account.PauseEnd(), account.Reason)
	}
	s.say("")
}

// quotaRows has a row for each window of each account.
func quotaRows(accounts []view.Account) (rows [][]cell) {
	for _, account := range accounts {
		for _, w := range account.Windows {
			words := plain(w.Words(time.Now()))
			if account.StopAt != nil && w.UsedPercent != nil && *w.UsedPercent >= *account.StopAt {
				words = cell{warn, fmt.Sprintf("%s; no run starts, as stop_at is %g%%", words.words, *account.StopAt)}
			}
			rows = append(rows, []cell{plain(account.Name), plain(w.Name), words})
		}
	}
	return rows
}

func (s *screen) printNeeds(status view.Status) {
	if status.Paused {
		s.print(normal, "  The fleet is paused, %s.", status.PauseEnd())
	}
	for _, alert := range status.Alerts {
		s.say("  " + s.paint(warn, alert.Priority) + " " + s.paint(normal, alert.Message))
	}
	for _, gate := range status.Gates {
		s.print(normal, "  %s", gateLine(gate))
		if gate.Remedy != "" {
			s.print(faint, "    %s", gate.Remedy)
		}
		s.print(faint, "    %s", resolveLine(gate))
	}
	const mostRemarks = 10
	for _, line := range status.RemarkLines(mostRemarks) {
		s.print(normal, "  %s", line)
	}
	if len(status.Doubtful) > 0 {
		s.print(faint, "    `midwatch review` shows the work, and lets you land or reject it")
	}
}

func (s *screen) printStatusGroup(title string, tasks []view.Task, total int) {
	if len(tasks) == 0 {
		return
	}
	s.print(strong, "%s", title)
	rows := taskRows(tasks, s.width())
	for i, t := range tasks {
		if t.State == fleet.TaskDone && t.Branch != "" {
			rows[i][len(rows[i])-1].words = t.Branch + " · " + strings.TrimPrefix(t.Reason, "finished: ")
		}
		if t.State == fleet.TaskDone && t.PullRequest != "" && t.Following == nil { // Those that are followed have a list.
			rows[i][len(rows[i])-1].words = pullWords(t)
		}
	}
	s.table("  ", rows)
	if total > len(tasks) {
		s.print(faint, "  and %d more; `midwatch ls` lists them", total-len(tasks))
	}
	s.say("")
}
