package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func claimCommand(a *app) *cobra.Command {
	var claim request.Claim
	cmd := &cobra.Command{
		Use:   "claim [ID] --owner NAME [--lease 90m]",
		Short: "Take a task from the queue, to do it outside midwatch",
		Long: `Take a task from the queue, so that a script or a person can do it outside
midwatch. You get the task ID, or with no id the first ready task that was added
with --external.

The task is yours for a limited time, called a lease, which "midwatch heartbeat"
renews. Keep the token that claim prints: heartbeat, submit and requeue need it.

If no task is ready the exit code is still 0, and with --json the task is null.`,
		Example: `  midwatch claim --owner builder-1 --json
  midwatch claim 12 --owner builder-1 --lease 30m`,
		Args:              wantIDs(0, 1),
		ValidArgsFunction: a.completeTasks(fleet.TaskReady),
	}
	cmd.Flags().StringVar(&claim.Owner, "owner", "", "the `NAME` of the script or person that takes the task")
	optionalDuration(cmd, "lease", &claim.Lease,
		"keep the task for this `DURATION` after each heartbeat (default: the setting watchdog.lease, 90m)")
	requestFlag(cmd, &claim.RequestID)
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, args []string) (err error) {
		if len(args) > 0 {
			if claim.Task, err = fleet.ParseTaskID(args[0]); err != nil {
				return err
			}
		}
		leased, err := s.Claim(ctx, claim)
		if leased.Task == nil {
			s.State.ReviveDaemonForRuns(ctx)
		}
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, leased)
		case leased.Task == nil:
			a.out.say("No task is ready for an outside worker.")
			return nil
		}
		t := leased.Task
		a.out.print(strong, "Task %d: %s", t.ID, t.Title)
		a.out.fields("token", *leased.Token, "expires", expiry(leased), "folder", t.Workdir, "from", strings.Join(leased.StartFrom, "\n"),
			"checks", strings.Join(t.Checks, "\n"), "command", text.Shell(t.Command...),
			"prompt", strings.TrimSpace(t.Prompt), "notes", strings.Join(t.Notes, "\n"), "setback", t.Setback)
		return nil
	})
	return cmd
}

func expiry(l view.Leased) string {
	if l.ExpiresAt == nil {
		return "never"
	}
	return l.ExpiresAt.Local().Format(time.DateTime)
}
