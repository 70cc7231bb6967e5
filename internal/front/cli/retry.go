package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

func retryCommand(a *app) *cobra.Command {
	var again request.Retry
	cmd := &cobra.Command{
		Use:   "retry ID… [--note TEXT]",
		Short: "Try blocked, cancelled or done tasks again",
		Long: `Queue a blocked, cancelled or done task again, with all its attempts. The task
keeps its workspace and its conversation, and gets this shell's environment.
Tasks that waited because it failed (see "midwatch breaker") go on too.

A setting that you give here replaces the task's own, and its other settings
stay. With --agent, the new agent takes the work over, in a new conversation.`,
		Example: `  midwatch retry 12 --note "The fixture is in testdata/" --timeout 4h
  midwatch retry 12 --agent codex
  midwatch retry --state blocked --reload`,
		ValidArgsFunction: a.completeTasks(fleet.TaskBlocked, fleet.TaskCancelled),
	}
	selectsTasks(cmd, &again.Of)
	cmd.Flags().StringVar(&again.Note, "note", "", "pass `TEXT` to the agent")
	cmd.Flags().BoolVar(&again.Rollback, "rollback", false,
		"save the work so far, and start over from the task's base commit, in a new conversation")
	reloadFlag(cmd, &again.Reload)
	requestFlag(cmd, &again.RequestID)
	again.Settings = settingFlags(cmd)
	cmd.Flags().SortFlags = false
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		retried, err := s.Retry(ctx, again)
		if err != nil {
			return err
		}
		a.notes(retried.Advice)
		if id := again.Of.One(); id != 0 {
			return a.queued(ctx, s, id, "is queued again")
		}
		return queuedEach(ctx, a, s, retried.Selected, "queued again")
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
	tasks, err := s.View.Tasks(ctx, id)
	if err != nil {
		return err
	}
	switch t := tasks[0]; {
	case t.Cron != "":
		a.out.print(normal, "Task %d repeats; `midwatch show %d` names its latest occurrence, or says why none was added.", id, id)
	case t.WaitsUntil != nil:
		a.out.print(normal, "Task %d %s, and %s.", id, what, t.Reason)
	default:
		a.out.print(normal, "Task %d %s; `midwatch logs -f %d` follows it.", id, what, id)
	}
	return nil
}

// queuedEach is queued for a selection.
func queuedEach(ctx context.Context, a *app, s *service.Service, found state.Selected, done string) error {
	if err := s.State.ReviveDaemon(ctx); err != nil {
		return err
	}
	if len(found.IDs) > 0 {
		a.noteNoDaemon(ctx, s)
	}
	return printSelected(ctx, a, s, found, done)
}
