package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func landingFlags(cmd *cobra.Command, l *request.Landing, into string) {
	namingFlag(cmd, "into", &l.Into, "branch", into)
	cmd.Flags().BoolVar(&l.Squash, "squash", false, "merge a task's work as one commit")
	cmd.Flags().StringSliceVar(&l.Review, "review", nil, "have `AGENT` review the work first; \"human\" asks you, and you may give both")
}

func landCommand(a *app) *cobra.Command {
	var land request.Land
	var wait, dryRun bool
	cmd := &cobra.Command{
		Use:   "land ID… | --all | --undo ID…",
		Short: "Merge done tasks into a branch, checking each again first",
		Long: `Merge done tasks into a branch, in the order given. midwatch calls this landing.

Each task is first merged with the branch in a scratch workspace, and its checks
run there. Your branch then moves to exactly the commit that passed. A conflict
or a failed check goes back to the task's agent to fix.

The command only queues the landings, unless you give --wait.`,
		Example: `  midwatch land 12 13 14 --into main --squash --wait
  midwatch land --all --dry-run
  midwatch land --undo 13`,
		ValidArgsFunction: a.completeTasks(fleet.TaskDone),
	}
	selectionFlags(cmd, &land.Selection)
	landingFlags(cmd, &land.Landing, "merge into `BRANCH` (default: the branch that each task was added on)")
	flags := cmd.Flags()
	flags.BoolVar(&land.All, "all", false,
		"land every done task of this repository, but skip any that has a reason not to land, such as a concern")
	flags.StringVar(&land.Repo, "repo", "", "with --all, land the tasks of the repository at `DIR` (default: here)")
	flags.BoolVar(&land.Undo, "undo", false, "undo the landing of these tasks, each with a new commit that is checked first")
	flags.BoolVarP(&dryRun, "dry-run", "n", false, "only say which tasks would conflict, with what, and in which files")
	flags.BoolVar(&land.Accept, "accept", false,
		"also land tasks with concerns (doubtful work, such as deleted tests), which are otherwise refused")
	flags.BoolVar(&wait, "wait", false, "wait until the tasks have landed; the exit code is 5 if any needs you")
	requestFlag(cmd, &land.RequestID)
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if land.Empty() && !land.All {
			return errors.New("land needs a task's id, a range such as 3-9, --tag or --all")
		}
		return nil
	})
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) (err error) {
		if land.All {
			if land.Repo, err = filepath.Abs(land.Repo); err != nil {
				return err
			}
		}
		if dryRun {
			return rehearseLanding(ctx, a, s, land)
		}
		return queueLanding(ctx, a, s, land, wait)
	})
	return cmd
}

func queueLanding(ctx context.Context, a *app, s *service.Service, land request.Land, wait bool) error {
	done, err := s.Land(ctx, land)
	if err == nil {
		err = s.State.ReviveDaemon(ctx)
	}
	if err != nil {
		return err
	}
	a.notes(omissions(done.LeftOut))
	if len(done.Before) > 0 {
		a.note("%s had landed already", taskList(done.Before))
	}
	if len(done.Tasks) == 0 && a.json {
		return printJSON(a.out, []view.Task{})
	} else if len(done.Tasks) == 0 {
		a.out.say("Nothing to land.")
		return nil
	}
	tasks, err := s.View.Tasks(ctx, done.Tasks...)
	if err != nil {
		return err
	}
	for _, t := range tasks {
		if !slices.Contains(done.Before, t.ID) {
			a.noteCargo(t.ID, t.Cargo)
		}
	}
	if wait {
		return a.await(ctx, s, done.Tasks, 0)
	}
	a.noteNoDaemon(ctx, s)
	if a.json {
		return printJSON(a.out, tasks)
	}
	a.out.table("", taskRows(tasks, a.out.width()))
	if slices.ContainsFunc(tasks, func(t view.Task) bool { return t.State == fleet.TaskBlocked }) {
		a.out.print(faint, "`midwatch gate list` shows what waits for you.")
	} else if slices.ContainsFunc(tasks, func(t view.Task) bool { return !t.State.Finished() }) {
		a.out.print(faint, "`midwatch wait %s` waits until that is through.", strings.Join(view.Each(done.Tasks, fleet.TaskID.String), " "))
	}
	return nil
}

func rehearseLanding(ctx context.Context, a *app, s *service.Service, land request.Land) error {
	prospects, err := s.RehearseLanding(ctx, land)
	if err != nil {
		return err
	}
	if a.json {
		return printDocument(ctx, a.out, view.ItemsOf(prospects))
	}
	a.notes(omissions(prospects))
	var rows [][]cell
	merging := 0
	for _, p := range prospects {
		if p.Outcome == view.LeftOut {
			continue
		}
		fate := cell{warn, text.Line(p.Reason, 2000)}
		if p.Outcome == view.Merges {
			fate = cell{good, fate.words}
			merging++
		}
		a.noteCargo(p.Task, p.Cargo)
		rows = append(rows, []cell{plain(p.Task), plain(text.Line(p.Title, shortTitle)), fate})
	}
	if len(rows) == 0 {
		a.out.say("Nothing to land.")
		return nil
	}
	a.out.table("", rows)
	a.out.print(faint, "%d of %s would merge. No check was run, and nothing was changed.", merging, text.Count(len(rows), "task"))
	return nil
}

// omissions has a line for each reason for which tasks are left out, with the latest of them first.
func omissions(prospects []view.Prospect) []string {
	var reasons []string
	tasks := map[string][]fleet.TaskID{}
	for _, p := range slices.Backward(prospects) {
		if p.Outcome != view.LeftOut {
			continue
		}
		if tasks[p.Reason] == nil {
			reasons = append(reasons, p.Reason)
		}
		tasks[p.Reason] = append(tasks[p.Reason], p.Task)
	}
	return view.Each(reasons, func(reason string) string { return "left out, as it " + reason + ": " + taskList(tasks[reason]) })
}
