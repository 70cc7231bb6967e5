package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

func cancelCommand(a *app) *cobra.Command {
	var of request.Selection
	var requestID string
	cmd := &cobra.Command{
		Use:   "cancel ID…",
		Short: "Stop tasks and all their processes; their work is kept",
		Example: `  midwatch cancel 12
  midwatch retry 12    # brings it back, with its work
  midwatch cancel 3-9 14
  midwatch cancel --tag tonight
  midwatch cancel 9    # for a done task: stop following its pull request`,
		ValidArgsFunction: a.completeTasks(fleet.UnfinishedStates()...),
	}
	selectsTasks(cmd, &of)
	requestFlag(cmd, &requestID)
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		found, err := s.Cancel(ctx, of, requestID)
		if err != nil {
			return err
		}
		for _, id := range found.IDs {
			stopped, err := s.AwaitStop(ctx, id)
			if err != nil {
				return err
			}
			if !stopped {
				a.note("the run of task %d was told to stop, and ends once the daemon has saved its work", id)
			}
		}
		id := of.One()
		if id == 0 {
			return printSelected(ctx, a, s, found, "cancelled")
		}
		if a.json {
			return a.printTask(ctx, s, id)
		}
		t, err := s.View.Show(ctx, id)
		if err != nil {
			return err
		}
		a.out.print(normal, "Task %d is %s.", id, t.State)
		if t.State == fleet.TaskDone {
			a.out.print(normal, "Its pull request is no longer followed.")
		}
		a.out.printWork(t.Task)
		return nil
	})
	return cmd
}
