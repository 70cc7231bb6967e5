package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

func replyCommand(a *app) *cobra.Command {
	var file, requestID string
	var interrupt bool
	cmd := &cobra.Command{
		Use:   "reply ID TEXT",
		Short: "Continue a task's conversation, on the same branch",
		Long: `Tell a task's agent more, whether the task is running, blocked or done. It goes on
in the same conversation, branch and worktree path, with all its attempts, and
keeps the commits that you have made since.

An agent that is at work gets the reply after its current tool call. If it cannot
take one then, or with --interrupt, its run is stopped and resumed.`,
		Example: `  midwatch reply 12 "Good. Now add a test for the empty case."`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 2 {
				return errors.New("the reply must be one argument, so put it in quotes")
			}
			return wantIDs(1, 1)(cmd, args[:min(len(args), 1)])
		},
		ValidArgsFunction: a.completeTasks(),
	}
	cmd.Flags().StringVar(&file, "prompt-file", "", "read the text from `FILE`; - is standard input")
	cmd.Flags().BoolVar(&interrupt, "interrupt", false, "stop a live run, and any tool call, so that the agent reads this at once")
	encodingFlag(a, cmd)
	requestFlag(cmd, &requestID)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withTask(func(ctx context.Context, s *service.Service, id fleet.TaskID) error {
			words, err := readPrompt(a, args[1:], file)
			if err != nil {
				return err
			}
			before, err := s.View.Tasks(ctx, id)
			if err == nil {
				err = s.Reply(ctx, request.Reply{Task: id, Text: words, Interrupt: interrupt, RequestID: requestID})
			}
			if err != nil {
				return err
			}
			switch run := before[0].LiveRun(); {
			case run == nil || interrupt:
			case !run.Steerable:
				a.note("run %s cannot take a reply just now, so it is stopped, and the next run begins with yours", run.ID)
			case run.MayBeDeaf:
				a.note("run %s is just starting; if its agent takes no reply as it works, it is stopped, and the next run begins with yours", run.ID)
			}
			if tasks, err := s.View.Tasks(ctx, id); err == nil && tasks[0].State == fleet.TaskBlocked {
				a.note("task %d stays blocked, as %s; `midwatch gate list` has the options", id, tasks[0].Reason)
			}
			return a.queued(ctx, s, id, "has your reply")
		})(cmd, args)
	}
	return cmd
}
