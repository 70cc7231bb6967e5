package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func lsCommand(a *app) *cobra.Command {
	var all bool
	var named []string
	var dir string
	cmd := &cobra.Command{
		Use:     "ls [--all]",
		Short:   "List the unfinished tasks, with what each is doing or waits for",
		Example: "  midwatch ls --state done,blocked --repo .",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list done and cancelled tasks too")
	cmd.Flags().StringSliceVar(&named, "state", nil, "list only the tasks in these `STATES`")
	cmd.Flags().StringVar(&dir, "repo", "", "list only the tasks of the repository at `DIR`")
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		states, err := view.ParseStates(named)
		if err != nil {
			return err
		}
		unfinishedOnly := len(states) == 0 && !all
		if unfinishedOnly {
			states = fleet.UnfinishedStates()
		}
		tasks, err := s.View.List(ctx, view.Listing{States: states, Dir: dir})
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, tasks)
		case len(tasks) > 0:
			rows := taskRows(underParents(tasks), a.out.width())
			a.out.table("", slices.Insert(rows, 0, heading("ID", "STATE", "AGENT", "TITLE", "NOW")))
		case unfinishedOnly:
			a.out.say("No task is unfinished; `midwatch ls --all` lists the rest.")
		default:
			a.out.say("No tasks.")
		}
		return nil
	})
	return cmd
}

// underParents moves each task below its parent, if that is listed too, and indents its title.
func underParents(tasks []view.Task) (sorted []view.Task) {
	children := map[fleet.TaskID][]view.Task{} // The tasks at the top are under 0.
	for _, t := range tasks {
		var parent fleet.TaskID
		children[t.ID] = []view.Task{}
		if t.Parent != nil && children[*t.Parent] != nil {
			parent = *t.Parent
		}
		children[parent] = append(children[parent], t)
	}
	var list func(parent fleet.TaskID, indent string)
	list = func(parent fleet.TaskID, indent string) {
		for _, t := range children[parent] {
			t.Title = indent + t.Title
			sorted = append(sorted, t)
			list(t.ID, indent+"↳ ")
		}
	}
	list(0, "")
	return sorted
}
