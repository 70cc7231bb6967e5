package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
)

func (a *app) retryCommand() *cobra.Command {
	var again service.Retry
	cmd := &cobra.Command{
		Use:   "retry ID [--note TEXT]",
		Short: "Give a blocked, cancelled or done task all its attempts again",
		Long: `Requeue a task with all its attempts, and close its breaker. It keeps its
worktree and conversation, and gets this shell's environment. Settings that are
given here replace the task's own; the others stay.`,
		Example:           `  midwatch retry 12 --note "The fixture is in testdata/" --timeout 4h`,
		Args:              wantIDs(1, 1),
		ValidArgsFunction: a.completeTasks(fleet.TaskBlocked, fleet.TaskCancelled),
	}
	cmd.Flags().StringVar(&again.Note, "note", "", "`TEXT` for the agent to read")
	cmd.Flags().StringVar(&again.RequestID, "request-id", "", "a repeat with the same `ID` does nothing")
	again.Settings = settingFlags(cmd, "agent")
	cmd.Flags().SortFlags = false
	cmd.RunE = a.withTask(func(ctx context.Context, s *service.Service, id fleet.TaskID) error {
		again.Task = id
		if err := s.Retry(ctx, again); err != nil {
			return err
		}
		if err := s.Revive(ctx); err != nil {
			return err
		}
		a.noteNoDaemon(s)
		if a.json {
			return a.printTask(ctx, s, id)
		}
		a.out.print(normal, "Task %d is queued again; `midwatch logs -f %d` follows it.", id, id)
		return nil
	})
	return cmd
}
