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
		Short: "Give a leased task back, or evict its owner",
		Example: `  midwatch requeue 12 --token "$token" --error "login test fails" --fingerprint TEST/login
  midwatch requeue 12 --force --reason "its container is gone"`,
		ValidArgsFunction: a.completeTasks(fleet.TaskRunning),
	}
	selectsTasks(cmd, &of)
	flags := cmd.Flags()
	flags.StringVar(&back.Token, "token", "", "the `TOKEN` from claim")
	flags.StringVar(&failure, "error", "", "`TEXT` that says what went wrong, for the next worker")
	flags.StringVar(&back.Fingerprint, "fingerprint", "", "a `NAME` for the finding; the same one three times is escalated")
	flags.BoolVar(&back.Force, "force", false, "evict an owner that you know to be gone")
	flags.StringVar(&back.Owner, "owner", "", "with --force, evict only the owner `NAME`")
	flags.StringVar(&back.Reason, "reason", "", "`TEXT` that says why")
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
