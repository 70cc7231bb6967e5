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
	var failure string
	cmd := &cobra.Command{
		Use:   "requeue ID (--token TOKEN | --force --reason TEXT)",
		Short: "Give a leased task back, or evict its owner",
		Example: `  midwatch requeue 12 --token "$token" --error "login test fails" --fingerprint TEST/login
  midwatch requeue 12 --force --reason "its container is gone"`,
		Args:              wantIDs(1, 1),
		ValidArgsFunction: a.completeTasks(fleet.TaskRunning),
	}
	flags := cmd.Flags()
	flags.StringVar(&back.Token, "token", "", "the `TOKEN` from claim")
	flags.StringVar(&failure, "error", "", "`TEXT` that says what went wrong, for the next worker")
	flags.StringVar(&back.Fingerprint, "fingerprint", "", "a `NAME` for the finding; the same one three times is escalated")
	flags.BoolVar(&back.Force, "force", false, "evict an owner that you know to be gone")
	flags.StringVar(&back.Owner, "owner", "", "with --force, evict only the owner `NAME`")
	flags.StringVar(&back.Reason, "reason", "", "`TEXT` that says why")
	requestFlag(cmd, &back.RequestID)
	flags.SortFlags = false
	cmd.RunE = a.withTask(func(ctx context.Context, s *service.Service, id fleet.TaskID) error {
		back.Task = id
		back.Reason = strings.TrimSpace(back.Reason + "\n" + failure)
		t, err := s.Requeue(ctx, back)
		if err != nil {
			return err
		}
		return a.printAfterLease(ctx, s, t)
	})
	return cmd
}
