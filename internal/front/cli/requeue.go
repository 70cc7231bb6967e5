package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

func requeueCommand(a *app) *cobra.Command {
	var back request.Requeue
	var of request.Selection
	var failure string
	cmd := &cobra.Command{
		Use:   "requeue ID --token TOKEN | ID… --force --reason TEXT",
		Short: "Put a claimed task back in the queue",
		Long: `Put a task that was taken with "midwatch claim" back in the queue. The worker
that has the task gives its token. If that worker is gone, use --force to take
the task away from it.`,
		Example: `  midwatch requeue 12 --token "$token" --error "login test fails" --fingerprint TEST/login
  midwatch requeue 12 --force --reason "its container is gone"`,
		ValidArgsFunction: a.completeTasks(fleet.TaskRunning),
	}
	selectsTasks(cmd, &of)
	flags := cmd.Flags()
	flags.StringVar(&back.Token, "token", "", "the `TOKEN` that claim printed")
	flags.StringVar(&failure, "error", "", "`TEXT` that says what went wrong, for the next worker")
	flags.StringVar(&back.Fingerprint, "fingerprint", "", "a short `NAME` for the failure; the same name three times raises an alert")
	flags.BoolVar(&back.Force, "force", false, "take the task away from a worker that you know is gone")
	flags.StringVar(&back.Owner, "owner", "", "with --force, act only if the worker `NAME` has the task")
	flags.StringVar(&back.Reason, "reason", "", "`TEXT` that says why the task goes back")
	requestFlag(cmd, &back.RequestID)
	flags.SortFlags = false
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		back.Task = of.One()
		back.Reason = strings.TrimSpace(back.Reason + "\n" + failure)
		if back.Task == 0 {
			found, err := s.Evict(ctx, of, back)
			if err != nil {
				return err
			}
			return printSelected(ctx, a, s, found, "taken back")
		}
		t, err := s.Requeue(ctx, back)
		if err != nil {
			return err
		}
		return a.printAfterLease(ctx, s, t)
	})
	return cmd
}
