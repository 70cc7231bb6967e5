package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

func replyCommand(a *app) *cobra.Command {
	var reply request.Reply
	var file string
	cmd := &cobra.Command{
		Use:   "reply ID… TEXT",
		Short: "Continue a task's conversation, on the same branch",
		Long: `Tell a task's agent more, whether the task is running, blocked or done. It goes on
in the same conversation, branch and worktree path, with all its attempts, and
keeps the commits that you have made since.

An agent that is at work gets the reply after its current tool call. If it cannot
take one then, or with --interrupt, its run is stopped and resumed.`,
		Example: `  midwatch reply 12 "Good. Now add a test for the empty case."
  midwatch reply --tag tonight "Do not touch the migrations."`,
		ValidArgsFunction: a.completeTasks(),
	}
	selectsTasks(cmd, &reply.Of)
	readTasks := cmd.Args
	var typed []string // the text, if it is an argument
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		// A lone argument is the text only if flags select the tasks.
		if last := len(args) - 1; file == "" && (last > 0 || last == 0 && reply.Of.Filters()) {
			args, typed = args[:last], args[last:]
		}
		if _, err := taskRanges(args[min(len(args), 1):]); err != nil && file == "" {
			return errors.New("the reply must be one argument, so put it in quotes")
		} else if err != nil {
			return errors.New("both a reply and --prompt-file were given")
		}
		return readTasks(cmd, args)
	}
	cmd.Flags().StringVar(&file, "prompt-file", "", "read the text from `FILE`; - is standard input")
	cmd.Flags().BoolVar(&reply.Interrupt, "interrupt", false, "stop a live run, and any tool call, so that the agent reads this at once")
	encodingFlag(a, cmd)
	requestFlag(cmd, &reply.RequestID)
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) (err error) {
		if reply.Text, err = readPrompt(a, typed, file); err != nil {
			return err
		}
		replied, err := s.Reply(ctx, reply)
		if err != nil {
			return err
		}
		a.notes(replied.Advice)
		if id := reply.Of.One(); id != 0 {
			return a.queued(ctx, s, id, "has your reply")
		}
		return queuedEach(ctx, a, s, replied.Selected, "given your reply")
	})
	return cmd
}
