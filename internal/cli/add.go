package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
)

func (a *app) addCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add [flags] PROMPT | -- COMMAND…",
		Short: "Queue a task, and print its id",
		Example: `  midwatch add "Add a --verbose flag" --check "make test"
  midwatch add --agent codex --after 12 --prompt-file task.md
  midwatch add --idle 2m -- ./my-agent.py --fast`,
	}
	a.addsTask(cmd, func(ctx context.Context, s *service.Service, id fleet.TaskID) error {
		if a.json {
			return a.printTask(ctx, s, id)
		}
		a.out.say(id.String())
		return nil
	})
	return cmd
}

// addsTask makes a command add a task from its arguments, and then go on.
func (a *app) addsTask(cmd *cobra.Command, then func(context.Context, *service.Service, fleet.TaskID) error) {
	var n service.NewTask
	var promptFile string
	var after []string
	flags := cmd.Flags()
	flags.StringVar(&promptFile, "prompt-file", "", "read the prompt from `FILE`; - is standard input")
	flags.StringVar(&n.Title, "title", "", "a short name for the task (default: the prompt's first line)")
	flags.StringVar(&n.Dir, "repo", "", "add the task in `DIR` (default: here)")
	flags.StringVar(&n.Base, "base", "", "start from this branch, tag or commit `REF` (default: HEAD)")
	flags.StringVar(&n.Service, "service", "", "share a breaker with the other tasks of this `NAME`")
	flags.StringVar(&n.Pool, "pool", "", "run only while the pool `NAME` has room")
	flags.IntVar(&n.Priority, "priority", 0, "higher starts sooner")
	flags.StringArrayVar(&after, "after", nil, "start when task `ID` is done, from its work (repeatable)")
	flags.BoolVar(&n.InPlace, "in-place", false, "work in the folder itself, with no worktree or branch")
	flags.BoolVar(&n.Keep, "keep", false, "keep the worktree when the task is done")
	flags.StringVar(&n.RequestID, "request-id", "", "a repeat with the same `ID` returns the first result")
	n.Settings = settingFlags(cmd)
	flags.SortFlags = false

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx := cmd.Context()
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, n.Command = args[:dash], args[dash:]
		}
		s, err := service.Create(ctx, a.env)
		if err != nil {
			return err
		}
		defer s.Close()
		if n.After, err = taskIDs(after); err != nil {
			return err
		}
		if n.Prompt, err = readPrompt(args, promptFile); err != nil {
			return err
		}
		added, err := s.Add(ctx, n)
		if err != nil {
			return err
		}
		for _, note := range added.Notes {
			a.note("%s", note)
		}
		// The task exists now, so Ctrl-C must not leave it unmentioned.
		if err := s.Summon(context.WithoutCancel(ctx)); err != nil {
			return fmt.Errorf("task %d is queued, but %w", added.ID, err)
		}
		a.noteNoDaemon(s)
		return then(ctx, s, added.ID)
	}
}

func readPrompt(args []string, file string) (string, error) {
	switch {
	case len(args) > 1:
		return "", fleet.Invalid.Errorf("the prompt must be one argument, and there are %d", len(args)).Try("put it in quotes, or put a command after --")
	case len(args) == 1 && file != "":
		return "", fleet.Invalid.Errorf("both a prompt and --prompt-file were given")
	case len(args) == 1 && args[0] != "-":
		return args[0], nil
	case len(args) == 0 && file == "":
		return "", nil
	}
	in := os.Stdin
	if file != "" && file != "-" {
		var err error
		if in, err = os.Open(file); err != nil {
			return "", fleet.Invalid.Errorf("cannot read the prompt: %w", err)
		}
		defer in.Close()
	}
	var prompt strings.Builder
	decoded := transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	if _, err := io.Copy(&prompt, io.LimitReader(decoded, int64(service.MaxPrompt)+1)); err != nil {
		return "", fleet.Invalid.Errorf("cannot read the prompt: %w", err)
	}
	return prompt.String(), nil
}

func (a *app) noteNoDaemon(s *service.Service) {
	if !s.Daemon().Running {
		a.note("the daemon is not running, so nothing moves until `midwatch serve` runs it")
	}
}

func (a *app) printTask(ctx context.Context, s *service.Service, id fleet.TaskID) error {
	t, err := s.Show(context.WithoutCancel(ctx), id)
	if err != nil {
		return err
	}
	return printJSON(a.out, t)
}
