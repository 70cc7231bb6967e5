package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func submitCommand(a *app) *cobra.Command {
	var sub request.Submission
	var tokens []string
	var resultFile string
	cmd := &cobra.Command{
		Use:   "submit ID… --token TOKEN [--result TEXT] [--branch BRANCH] [--commit COMMIT]",
		Short: "Hand in the result of a claimed task",
		Long: `Hand in a task that you took with "midwatch claim". That ends your lease.

With only --result, the task is done. With --branch or --commit, midwatch runs
the task's checks on that commit, and merges it if the task asks for that. Tasks
that you submit together are merged together, or not at all.`,
		Example: `  midwatch submit 12 --token "$token" --result "Nothing needed changing"
  midwatch submit 13 14 --token "$a" --token "$b" --branch fix --commit 3f2a9c1`,
		Args:              wantIDs(1, 0),
		ValidArgsFunction: a.completeTasks(fleet.TaskRunning),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&tokens, "token", nil, "the `TOKEN` that claim printed (one for each task)")
	flags.StringVar(&sub.Result, "result", "", "`TEXT` that says what was done")
	flags.StringVar(&resultFile, "result-file", "", "read the result from `FILE` (- is standard input)")
	encodingFlag(a, cmd)
	namingFlag(cmd, "branch", &sub.Branch, "branch", "the `BRANCH` with the work, in the task's repository")
	namingFlag(cmd, "commit", &sub.Commit, "commit", "the `COMMIT` with the work (default: the tip of --branch)")
	requestFlag(cmd, &sub.RequestID)
	flags.SortFlags = false
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, args []string) error {
		ids, err := taskIDs(args)
		if err != nil {
			return err
		}
		sub.SetHeld(ids, tokens)
		if resultFile != "" && sub.Result != "" {
			return fleet.Invalid.Errorf("both --result and --result-file were given")
		}
		if resultFile != "" {
			if sub.Result, err = readText(a, "the result", resultFile); err != nil {
				return err
			}
		}
		tasks, err := s.Submit(ctx, sub)
		if err != nil {
			return err
		}
		return a.printAfterLease(ctx, s, tasks...)
	})
	return cmd
}

// printAfterLease prints tasks whose leases have ended, and starts a daemon for their next step. The leases have ended
// either way, so a daemon that does not start is only noted.
func (a *app) printAfterLease(ctx context.Context, s *service.Service, tasks ...view.Detail) error {
	if err := s.State.ReviveDaemon(ctx); err != nil {
		a.note("%s", err)
	}
	switch {
	case a.json && len(tasks) == 1:
		return printJSON(a.out, tasks[0])
	case a.json:
		return printJSON(a.out, tasks)
	}
	for _, t := range tasks {
		a.out.print(normal, "Task %d is %s: %s.", t.ID, t.State, t.Reason)
	}
	return nil
}
