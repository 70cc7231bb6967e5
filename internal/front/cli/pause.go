package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
)

func pauseCommand(a *app) *cobra.Command {
	var requestID string
	cmd := &cobra.Command{
		Use:   "pause [ID]",
		Short: "Freeze a task, or with no id the whole fleet",
		Long: `Freeze a task's processes and stop its clocks, or keep it from starting. With no
id that is done to every task, later ones too. Frozen processes keep their
memory, and a connection of theirs may time out meanwhile.`,
		Example: `  midwatch pause 12
  midwatch pause       # the whole fleet`,
		Args:              wantIDs(0, 1),
		ValidArgsFunction: a.completeTasks(fleet.TaskPending, fleet.TaskReady, fleet.TaskRunning),
		RunE: func(cmd *cobra.Command, args []string) error {
			with := a.withState
			if len(args) == 0 { // The fleet may be paused before its first task.
				with = a.withNewState
			}
			return with(func(ctx context.Context, s *service.Service, args []string) error {
				return a.setPaused(ctx, s, args, true, requestID)
			})(cmd, args)
		},
	}
	requestFlag(cmd, &requestID)
	return cmd
}

func resumeCommand(a *app) *cobra.Command {
	var account, requestID string
	cmd := &cobra.Command{
		Use:   "resume [ID | --account NAME]",
		Short: "Let a paused task go on, or with no id the fleet",
		Example: `  midwatch resume 12
  midwatch resume --account claude    # after logging in again`,
		Args:              wantIDs(0, 1),
		ValidArgsFunction: a.completeTasks(fleet.TaskPending, fleet.TaskReady, fleet.TaskRunning),
	}
	cmd.Flags().StringVar(&account, "account", "", "probe the paused account `NAME` now, as after logging in")
	requestFlag(cmd, &requestID)
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, args []string) error {
		if account == "" {
			return a.setPaused(ctx, s, args, false, requestID)
		}
		if len(args) > 0 {
			return fleet.Invalid.Errorf("both a task and --account were given")
		}
		if err := s.ResumeAccount(ctx, account, requestID); err != nil {
			return err
		}
		return a.confirm(ctx, s, 0, "One run will probe "+account+" now, and the rest follow if it gets an answer.")
	})
	return cmd
}

func (a *app) setPaused(ctx context.Context, s *service.Service, args []string, paused bool, requestID string) (err error) {
	var id fleet.TaskID
	subject := "The fleet"
	resume := "midwatch resume"
	if len(args) == 0 {
		err = s.PauseFleet(ctx, paused, requestID)
	} else if id, err = fleet.ParseTaskID(args[0]); err == nil {
		subject = "Task " + id.String()
		resume += " " + id.String()
		err = s.Pause(ctx, id, paused, requestID)
	}
	switch {
	case err != nil:
		return err
	case paused:
		return a.confirm(ctx, s, id, subject+" is paused, until `"+resume+"`.")
	}
	return a.confirm(ctx, s, id, subject+" is resumed.")
}

// confirm says that something was done to a task, or with id 0 to the fleet.
func (a *app) confirm(ctx context.Context, s *service.Service, id fleet.TaskID, done string) error {
	if err := s.State.ReviveDaemon(ctx); err != nil {
		return err
	}
	if a.json && id != 0 {
		return a.printTask(ctx, s, id)
	}
	status, err := s.View.Status(ctx)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.out, status)
	case id != 0 && status.Paused:
		a.note("the whole fleet is paused, until `midwatch resume`")
	}
	a.out.print(normal, "%s", done)
	return nil
}
