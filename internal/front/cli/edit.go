package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

func editCommand(a *app) *cobra.Command {
	var edit request.Edit
	cmd := &cobra.Command{
		Use:   "edit ID… [flags]",
		Short: "Change a task's prompt, order or settings, unless it is running",
		Long: `Change tasks that are not running. A task keeps its id and its work, and the
tasks that wait for it still do. Only what you give a flag for is changed.

With one id and no flag, the prompt opens in $VISUAL or $EDITOR. The task does
not start while you edit.`,
		Example: `  midwatch edit 12
  midwatch edit 3-9 --agent codex --check "make test"
  midwatch edit --tag tonight --priority 5
  midwatch edit 12 --after 14,15`,
		ValidArgsFunction: a.completeTasks(fleet.TaskPending, fleet.TaskReady, fleet.TaskBlocked),
	}
	selectsTasks(cmd, &edit.Of)
	flags := cmd.Flags()
	prompt := flags.String("prompt", "", "replace the prompt with `TEXT`")
	file := flags.String("prompt-file", "", "read the new prompt from `FILE` (- is standard input)")
	encodingFlag(a, cmd)
	title := flags.String("title", "", "the new `TITLE`")
	priority := flags.Int("priority", 0, "tasks with a higher `NUMBER` start first")
	after := flags.StringArray("after", nil,
		"wait for the tasks `IDS` instead of the present ones; \"none\" waits for no task (repeatable)")
	tags := flags.StringArray("set-tag", nil, "replace the task's tags with `TAGS`; '' removes them all (repeatable)")
	timeFlag(cmd, "at", &edit.At, "start no sooner than")
	flags.Lookup("at").Usage += `; "none" removes the start time`
	flags.StringVar((*string)(&edit.Cron), "cron", "", "the new cron `SCHEDULE` of a repeating task")
	flags.StringArrayVar(&edit.UnsetEnv, "unset-env", nil, "remove the entry `NAME` from the task's env (repeatable)")
	reloadFlag(cmd, &edit.Reload)
	requestFlag(cmd, &edit.RequestID)
	edit.Settings = settingFlags(cmd)
	flags.SortFlags = false
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) (err error) {
		if flags.Changed("prompt-file") {
			if flags.Changed("prompt") {
				return fleet.Invalid.Errorf("both --prompt and --prompt-file were given")
			}
			if *prompt, err = readText(a, "the prompt", *file); err != nil {
				return err
			}
		}
		predecessors, err := taskIDs(slices.DeleteFunc(*after, func(word string) bool { return word == "none" || word == "" }))
		if err != nil {
			return err
		}
		edit.Prompt = ifGiven(flags.Changed("prompt") || flags.Changed("prompt-file"), prompt)
		edit.Title = ifGiven(flags.Changed("title"), title)
		edit.Priority = ifGiven(flags.Changed("priority"), priority)
		edit.After = ifGiven(flags.Changed("after"), &predecessors)
		edit.Tags = ifGiven(flags.Changed("set-tag"), tags)
		if edit.Empty() {
			return editInEditor(ctx, a, s, edit)
		}
		return applyEdit(ctx, a, s, edit)
	})
	return cmd
}

func reloadFlag(cmd *cobra.Command, reload *bool) {
	cmd.Flags().BoolVar(reload, "reload", false,
		"read the settings files again; flags that you gave the task earlier still win over the files")
}

func ifGiven[T any](given bool, value *T) *T {
	if given {
		return value
	}
	return nil
}

func applyEdit(ctx context.Context, a *app, s *service.Service, edit request.Edit) error {
	edited, err := s.Edit(ctx, edit)
	if err == nil {
		a.notes(edited.Advice)
		err = s.State.ReviveDaemon(ctx)
	}
	id := edit.Of.One()
	switch {
	case err != nil:
		return err
	case id != 0 && a.json:
		return a.printTask(ctx, s, id)
	case len(edited.Changed) == 0 && len(edited.IDs) > 0 && !a.json:
		a.out.say("That is so already, and nothing was changed.")
		return nil
	}
	done := fmt.Sprintf("edited (%s)", strings.Join(edited.Changed, ", "))
	if id == 0 {
		return printSelected(ctx, a, s, edited.Selected, done)
	}
	a.out.print(normal, "Task %d is %s.", id, done)
	tasks, err := s.View.Tasks(ctx, id)
	if err != nil {
		return err
	}
	switch t := tasks[0]; {
	case t.State.Finished() || t.State == fleet.TaskBlocked:
		a.out.print(faint, "It stays %s; `midwatch retry %d` runs it.", t.State, id)
	case slices.Contains(edited.Changed, "time") && t.WaitsUntil != nil && !t.Paused:
		a.out.print(faint, "It %s.", t.Reason)
	}
	return nil
}
