package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func stopCommand(a *app) *cobra.Command {
	var drain, cancel bool
	cmd := &cobra.Command{
		Use:   "stop [--drain | --cancel]",
		Short: "Stop the daemon; running tasks go on",
		Long: `Stop the daemon, which is the process that starts and watches tasks. It stays
stopped until the next serve, run or add.

Queued tasks stay queued. Running tasks go on, and the next daemon takes them
over. To stop a task, use "midwatch cancel".`,
		Example: `  midwatch stop            # running tasks go on
  midwatch stop --drain`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&drain, "drain", false, "start no new task, and wait for the running ones to end first")
	cmd.Flags().BoolVar(&cancel, "cancel", false, "cancel the running tasks first")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		mode := service.LeaveRuns
		switch {
		case cancel && drain:
			return fleet.Invalid.Errorf("--drain and --cancel cannot both be given")
		case cancel:
			mode = service.CancelRuns
		case drain:
			mode = service.DrainRuns
			a.err.setLiveLine("waiting for the live runs to end")
		}
		stopped, err := stopDaemon(cmd.Context(), a, mode)
		a.err.setLiveLine("")
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, stopped)
		case stopped.WasRunning:
			a.out.say("The daemon is stopped.")
		default:
			a.out.say("The daemon was not running.")
		}
		if len(stopped.Cancelled) > 0 {
			a.out.print(normal, "Cancelled: task %s.", text.List(stopped.Cancelled))
		}
		if len(stopped.LiveRuns) > 0 {
			a.out.print(normal, "Still live, for the next daemon to adopt: run %s.", text.List(stopped.LiveRuns))
			a.out.print(normal, "Until then midwatch enforces no token, turn or cost budget, and notices no hang or loop; "+
				"`midwatch stop --cancel` ends them.")
		}
		return nil
	}
	return cmd
}

// stopDaemon succeeds with no state too, so that a script can begin with `stop` on a new machine.
func stopDaemon(ctx context.Context, a *app, mode service.StopMode) (view.Stopped, error) {
	s, err := a.open(ctx, state.Open)
	if fleet.NotFound.Of(err) {
		return view.Stopped{Cancelled: []fleet.TaskID{}, LiveRuns: []fleet.RunID{}}, nil
	}
	if err != nil {
		return view.Stopped{}, err
	}
	defer s.State.Close()
	return s.Stop(ctx, mode)
}
