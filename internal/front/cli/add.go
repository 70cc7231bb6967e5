package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

func addCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add [flags] PROMPT | -- COMMAND… | --from FILE",
		Short: "Queue a task, or a file of tasks, and print their ids",
		Long: `Queue a task, or a file of tasks, and print their ids. A task is a prompt for an
agent, or any command after --. It runs in the background, on a branch of its
own, in a separate checkout: its workspace.

Flags such as --check and --setup can also be set in the project's settings
file, which "midwatch init" writes.`,
		Example: `  midwatch add "Add a --verbose flag" --check "make test"
  midwatch add --agent codex --after 12 --prompt-file task.md
  midwatch add --idle 2m -- ./my-agent.py --fast
  midwatch add --issue https://github.com/OWNER/NAME/issues/12 --pr
  midwatch add "Update the dependencies" --cron "0 2 * * *" --pr
  midwatch add --from tonight.md --check "make test"`,
	}
	var from, format string
	cmd.Flags().StringVar(&from, "from", "",
		"add the tasks in `FILE` (- is standard input), all or none; the other flags become their defaults")
	cmd.Flags().StringVar(&format, "format", "",
		"the `FORMAT` of the --from file: markdown, jsonl or csv (default: guessed from its name or content)")
	dryRun := cmd.Flags().Bool("dry-run", false, "check the --from file and show its tasks, but add nothing")
	given := a.addsTask(cmd, func(ctx context.Context, s *service.Service, id fleet.TaskID) error {
		if a.json {
			return a.printTask(ctx, s, id)
		}
		a.out.say(id.String())
		return nil
	})
	cronFlag(cmd, &given.task.Cron, "repeat the task: add a copy of it")
	addOne := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch fromFile := cmd.Flags().Changed("from"); {
		case fromFile && (len(args) > 0 || given.promptFile != ""):
			return fleet.Invalid.Errorf("both --from and a prompt or command were given").Try("put that task in the file too")
		case fromFile && given.task.Issue != "":
			return fleet.Invalid.Errorf("both --from and --issue were given").Try("an issue makes one task; add it by itself")
		case fromFile:
			return a.addFile(cmd.Context(), from, format, *dryRun, given)
		case format != "":
			return fleet.Invalid.Errorf("--format is that of the file in --from, and none was given")
		case *dryRun:
			return fleet.Invalid.Errorf("--dry-run lists the tasks of the file in --from, and none was given")
		}
		return addOne(cmd, args)
	}
	return cmd
}

// taskFlags is what a command line says about new tasks.
type taskFlags struct {
	task       request.NewTask
	promptFile string
	after      []string
	requestID  string
}

// addsTask gives a command the flags of a new task, and a body that adds the task and passes its id to then.
func (a *app) addsTask(cmd *cobra.Command, then func(context.Context, *service.Service, fleet.TaskID) error) *taskFlags {
	given := &taskFlags{}
	n := &given.task
	flags := cmd.Flags()
	flags.StringVar(&given.promptFile, "prompt-file", "", "read the prompt from `FILE` (- is standard input)")
	encodingFlag(a, cmd)
	flags.StringVar(&n.Title, "title", "", "a short `NAME` for the task (default: the prompt's first line)")
	flags.StringArrayVar(&n.Tags, "tag", nil, "give the task a `TAG`, so that other commands can select it with --tag (repeatable)")
	flags.StringVar(&n.Repo, "repo", "", "add the task as if you were in the folder `DIR` (default: here)")
	flags.StringVar(&n.Base, "base", "", "start from `REF`: a branch, tag or commit (default: HEAD)")
	flags.StringVar(&n.Service, "service", "",
		"group the task under `NAME`: if one task of the group uses up its attempts, the others with the same agent wait")
	flags.StringVar(&n.Pool, "pool", "", "start only when the pool `NAME` has room; a pool limits how many tasks run at once")
	flags.StringVar(&n.On, "on", "", "run only on a host with this name or `LABEL`")
	flags.IntVar(&n.Priority, "priority", 0, "tasks with a higher `NUMBER` start first")
	flags.StringArrayVar(&given.after, "after", nil, "wait until task `ID` is done, and start from its work (repeatable)")
	timeFlag(cmd, "at", &n.At, "start no sooner than")
	flags.BoolVar(&n.InPlace, "in-place", false, "work directly in your folder, with no separate workspace or branch")
	flags.BoolVar(&n.Keep, "keep", false, "keep the task's workspace when the task is done")
	flags.BoolVar(&n.External, "external", false, "do not run the task: leave it for a script or a person to take with \"midwatch claim\"")
	flags.StringVar(&n.Issue, "issue", "", "make the task from the issue at `URL`; closing the issue cancels the task")
	flags.BoolVar(&n.PR, "pr", false, "when the task has finished, push its branch and open a pull request")
	landingFlags(cmd, &n.Landing, "when the task is done, check it again and merge it into `BRANCH`")
	requestFlag(cmd, &given.requestID)
	n.Settings = settingFlags(cmd)
	flags.SortFlags = false

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx := cmd.Context()
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, n.Command = args[:dash], args[dash:]
		}
		s, err := a.open(ctx, state.Create)
		if err != nil {
			return err
		}
		defer s.State.Close()
		if n.After, err = taskIDs(given.after); err != nil {
			return err
		}
		if n.Prompt, err = readPrompt(a, args, given.promptFile); err != nil {
			return err
		}
		ids, err := a.queueTasks(ctx, s, []request.NewTask{*n}, given.requestID)
		if err != nil {
			return err
		}
		return then(ctx, s, ids[0])
	}
	return given
}

// queueTasks adds tasks, and sees that a daemon will run them.
func (a *app) queueTasks(ctx context.Context, s *service.Service, tasks []request.NewTask, requestID string) ([]fleet.TaskID, error) {
	added, err := s.Add(ctx, requestID, tasks...)
	ids := added.IDs
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	a.notes(added.Advice)
	// The tasks exist now, so Ctrl-C must not leave them unmentioned.
	if err := s.State.StartDaemon(context.WithoutCancel(ctx)); err != nil {
		if len(ids) > 1 {
			return nil, fmt.Errorf("tasks %d to %d are queued, but %w", slices.Min(ids), slices.Max(ids), err)
		}
		return nil, fmt.Errorf("task %d is queued, but %w", ids[0], err)
	}
	if slices.ContainsFunc(tasks, func(n request.NewTask) bool { return !n.External }) {
		a.noteNoDaemon(ctx, s)
	}
	return ids, nil
}

func readPrompt(a *app, args []string, file string) (string, error) {
	namesFile := func(arg string) bool {
		return slices.Contains([]string{".md", ".txt", ".csv", ".jsonl"}, filepath.Ext(arg)) && files.Exists(arg)
	}
	switch {
	case len(args) > 1:
		return "", fleet.Invalid.Errorf("the prompt must be one argument, and there are %d", len(args)).
			Try("put it in quotes, or put a command after --")
	case len(args) == 1 && file != "":
		return "", fleet.Invalid.Errorf("both a prompt and --prompt-file were given")
	case len(args) == 1 && namesFile(args[0]):
		return "", fleet.Invalid.Errorf("the prompt is only the name of a file").
			Try("`add --from FILE` reads a list of tasks, and --prompt-file FILE one prompt")
	case len(args) == 1 && args[0] != "-":
		return args[0], nil
	case len(args) == 0 && file == "":
		return "", nil
	}
	return readText(a, "the prompt", file)
}

func (a *app) noteNoDaemon(ctx context.Context, s *service.Service) {
	if !s.State.Served(ctx) {
		a.note("the daemon is not running, so nothing moves until `midwatch serve` runs it")
	}
}

func (a *app) printTask(ctx context.Context, s *service.Service, id fleet.TaskID) error {
	t, err := s.View.Show(context.WithoutCancel(ctx), id)
	if err != nil {
		return err
	}
	return printJSON(a.out, t)
}
