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
	var reply request.Reply
	var file string
	cmd := &cobra.Command{
		Use:   "reply ID… TEXT",
		Short: "Send a message to a task's agent, which goes on from there",
		Long: `Send a message to a task's agent, whether the task is running, blocked or done.
The agent goes on in the same conversation, on the same branch and in the same
folder. The task gets all its attempts back. Commits that you have made on the
branch meanwhile are kept.

An agent that is working gets the message after its current tool call. If the
agent cannot take messages while it works, or if you give --interrupt, midwatch
stops the agent and resumes it with the message.`,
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
		if _, err := fleet.ParseTaskRanges(args[min(len(args), 1):]...); err != nil && file == "" {
			return errors.New("the reply must be one argument, so put it in quotes")
		} else if err != nil {
			return errors.New("both a reply and --prompt-file were given")
		}
		return readTasks(cmd, args)
	}
	cmd.Flags().StringVar(&file, "prompt-file", "", "read the message from `FILE` (- is standard input)")
	cmd.Flags().BoolVar(&reply.Interrupt, "interrupt", false,
		"stop the agent now, even in a tool call, so that it reads the message at once")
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
