package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func lsCommand(a *app) *cobra.Command {
	var all bool
	var named, tags []string
	var dir string
	cmd := &cobra.Command{
		Use:   "ls [--all] [ID…] [WORD…]",
		Short: "List unfinished tasks, and what each is doing or waits for",
		Long: `List the unfinished tasks, and what each is doing or waits for.

With ids, ranges or words, search all tasks, finished ones too. A task matches if
it has one of the ids, and every word is in its title.`,
		Example: `  midwatch ls --state done,blocked --repo .
  midwatch ls 3-9 14
  midwatch ls flaky login`,
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also list done and cancelled tasks")
	cmd.Flags().StringSliceVar(&named, "state", nil, "list only the tasks in these `STATES`, such as done,blocked")
	cmd.Flags().StringArrayVar(&tags, "tag", nil, "list only the tasks with this `TAG`, finished or not (repeatable)")
	cmd.Flags().StringVar(&dir, "repo", "", "list only the tasks of the repository at `DIR`")
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, words []string) error {
		states, err := view.ParseStates(named)
		if err != nil {
			return err
		}
		unfinishedOnly := len(states)+len(tags)+len(words) == 0 && !all
		if unfinishedOnly {
			states = fleet.UnfinishedStates()
		}
		tasks, err := s.View.Select(ctx, view.Listing{States: states, Tags: tags, Dir: dir, Words: strings.Join(words, " ")})
		switch {
		case err != nil:
			return err
		case a.json:
			return printDocument(ctx, a.out, tasks)
		case len(tasks.IDs()) > 0:
			rows, err := underParents(ctx, tasks, titleWidthOn(a.out.width()))
			if err != nil {
				return err
			}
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

// underParents makes a row of each task. It puts a task below its parent, if that is listed too, and indents its title.
func underParents(ctx context.Context, tasks view.Selection, titleWidth int) (rows [][]cell, err error) {
	type entry struct {
		row      []cell
		indent   string // of its children
		children []*entry
	}
	top := &entry{}
	listed := map[fleet.TaskID]*entry{}
	for t, err := range tasks.All(ctx) {
		if err != nil {
			return nil, err
		}
		parent := top
		if t.Parent != nil && listed[*t.Parent] != nil {
			parent = listed[*t.Parent]
		}
		t.Title = parent.indent + t.Title
		listed[t.ID] = &entry{row: taskRow(t, titleWidth), indent: parent.indent + "↳ "}
		parent.children = append(parent.children, listed[t.ID])
	}
	var list func(*entry)
	list = func(parent *entry) {
		for _, child := range parent.children {
			rows = append(rows, child.row)
			list(child)
		}
	}
	list(top)
	return rows, nil
}
