package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func heartbeatCommand(a *app) *cobra.Command {
	var beat request.Heartbeat
	cmd := &cobra.Command{
		Use:   "heartbeat ID --token TOKEN [--progress [TEXT]]",
		Short: "Say that you are still working on a task",
		Long: `Say that you are still working on a task that you took with "midwatch claim".
That renews your lease, so the task stays yours.

Inside a run that midwatch started, no id or token is needed. There, use
--progress during long, silent work, so that midwatch does not take it for a
hang.`,
		Example: `  midwatch heartbeat 12 --token "$token" --progress "3 of 7 files"
  midwatch heartbeat --progress    # inside a run`,
		Args: wantArgs(0, 2),
	}
	// The text of --progress is optional, so after a space it is parsed as an argument. textAt is the index of that.
	const bare = "some"
	textAt := -1
	cmd.Flags().StringVar(&beat.Token, "token", "", "the `TOKEN` that claim printed")
	cmd.Flags().Func("progress", "report that the work has advanced; `TEXT` may say how", func(s string) error {
		beat.Progress = &s
		if s == bare {
			beat.Progress = new("")
			textAt = cmd.Flags().NArg()
		}
		return nil
	})
	cmd.Flags().Lookup("progress").NoOptDefVal = bare
	optionalDuration(cmd, "lease", &beat.Lease, "from now on, keep the task for this `DURATION` after each heartbeat (default: as claimed)")
	requestFlag(cmd, &beat.RequestID)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if needsID := beat.Token != "" && len(args) == 1; textAt >= 0 && textAt < len(args) && !needsID {
			beat.Progress = new(args[textAt])
			args = slices.Delete(args, textAt, textAt+1)
		}
		switch {
		case len(args) > 1, len(args) == 0 && beat.Token != "":
			return fleet.Invalid.Errorf("heartbeat takes one task's id")
		case len(args) == 1:
			if beat.Task, err = fleet.ParseTaskID(args[0]); err != nil {
				return err
			}
		}
		if step, inside := service.Within(a.env); inside && beat.Token == "" {
			return a.heartbeatOfRun(cmd.Context(), step, beat)
		}
		s, err := a.open(cmd.Context(), state.Open)
		if err != nil {
			return err
		}
		defer s.State.Close()
		leased, err := s.Heartbeat(cmd.Context(), beat)
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, leased)
		}
		a.out.print(normal, "The lease on task %d expires: %s.", leased.Task.ID, expiry(leased))
		return nil
	}
	return cmd
}

// heartbeatOfRun prints only when JSON is asked for, since output would itself count as progress.
func (a *app) heartbeatOfRun(ctx context.Context, step service.Inside, beat request.Heartbeat) error {
	if err := step.Heartbeat(beat); err != nil || !a.json {
		return err
	}
	var leased view.Leased
	if s, err := a.open(ctx, state.Open); err == nil { // The heartbeat counts even if the task cannot be shown.
		defer s.State.Close()
		leased, _ = s.Heartbeat(ctx, request.Heartbeat{})
	}
	return printJSON(a.out, leased)
}
