package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

func retryCommand(a *app) *cobra.Command {
	var again request.Retry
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
	cmd.Flags().BoolVar(&again.Rollback, "rollback", false, "save its work, and start again from its base commit, in a new conversation")
	requestFlag(cmd, &again.RequestID)
	again.Settings = settingFlags(cmd, "agent")
	cmd.Flags().SortFlags = false
	cmd.RunE = a.withTask(func(ctx context.Context, s *service.Service, id fleet.TaskID) error {
		again.Task = id
		if err := s.Retry(ctx, again); err != nil {
			return err
		}
		return a.queued(ctx, s, id, "is queued again")
	})
	return cmd
}

// queued sees that a daemon will run a task, and says so.
func (a *app) queued(ctx context.Context, s *service.Service, id fleet.TaskID, what string) error {
	if err := s.State.ReviveDaemon(ctx); err != nil {
		return err
	}
	a.noteNoDaemon(ctx, s)
	if a.json {
		return a.printTask(ctx, s, id)
	}
	a.out.print(normal, "Task %d %s; `midwatch logs -f %d` follows it.", id, what, id)
	return nil
}
