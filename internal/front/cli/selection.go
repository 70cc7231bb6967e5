package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

// taskIDs reads the ids and ranges of a flag, whose tasks need not be looked for.
func taskIDs(args []string) (ids []fleet.TaskID, err error) {
	const most = 100_000
	ranges, err := fleet.ParseTaskRanges(args...)
	for _, span := range ranges {
		if span.Last-span.First >= most-fleet.TaskID(len(ids)) {
			return nil, fleet.Invalid.Errorf("that is over %d tasks", most)
		}
		for n := range span.Last - span.First + 1 {
			ids = append(ids, span.First+n)
		}
	}
	return ids, err
}

// selectionFlags has a command fill a selection, from its arguments, --state and --tag.
func selectionFlags(cmd *cobra.Command, of *request.Selection) {
	cmd.Flags().Func("state", "select only the tasks in these `STATES`, such as ready,blocked", func(names string) error {
		for name := range strings.SplitSeq(names, ",") {
			of.State = append(of.State, fleet.TaskState(strings.ToLower(strings.TrimSpace(name))))
		}
		return nil
	})
	cmd.Flags().StringArrayVar(&of.Tag, "tag", nil,
		"select only the tasks with this `TAG`; tasks from tonight.md have the tag tonight (repeatable)")
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		if of.Tasks, err = fleet.ParseTaskRanges(args...); err != nil {
			return err
		}
		return of.Validate()
	}
}

// selectsTasks is selectionFlags for a command that has nothing to do with no task.
func selectsTasks(cmd *cobra.Command, of *request.Selection) {
	selectionFlags(cmd, of)
	cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, _ []string) error {
		if of.Empty() {
			return fmt.Errorf("%s needs a task's id, a range such as 3-9, --state or --tag", cmd.Name())
		}
		return nil
	})
}

// printSelected says what was done to the tasks of a selection that is more than an id. Done ends "3 tasks are".
func printSelected(ctx context.Context, a *app, s *service.Service, found state.Selected, done string) error {
	if n := found.PassedOver; n > 0 {
		a.note("left out for their state: %s with that tag; --state chooses others", text.Count(n, "task"))
	}
	tasks := s.View.Pick(found.IDs)
	if a.json {
		return printDocument(context.WithoutCancel(ctx), a.out, tasks)
	}
	rows, err := underParents(ctx, tasks, titleWidthOn(a.out.width()))
	switch len(found.IDs) {
	case 0:
		a.out.say("No task matches, so nothing was changed.")
	case 1:
		a.out.print(normal, "1 task is %s:", done)
	default:
		a.out.print(normal, "%d tasks are %s:", len(found.IDs), done)
	}
	a.out.table("  ", rows)
	return err
}
