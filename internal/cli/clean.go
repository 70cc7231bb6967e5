package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

func (a *app) cleanCommand() *cobra.Command {
	var cleanup service.Cleanup
	cmd := &cobra.Command{
		Use:   "clean [ID…] [--dry-run] [--force]",
		Short: "Remove the branches, snapshots and output of merged tasks",
		Long: `Remove the branch, worktree, snapshots and output of each finished task whose work
is merged, by midwatch or by you. Its record, result and evidence stay.`,
		Args:              wantIDs(0, 0),
		ValidArgsFunction: a.completeTasks(fleet.TaskDone, fleet.TaskCancelled),
	}
	cmd.Flags().BoolVarP(&cleanup.DryRun, "dry-run", "n", false, "only say what would be removed")
	cmd.Flags().BoolVar(&cleanup.Force, "force", false, "remove unmerged work too")
	cmd.Flags().StringVar(&cleanup.Dir, "repo", "", "clean only the tasks of the repository at `DIR`")
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, args []string) (err error) {
		if cleanup.Tasks, err = taskIDs(args); err != nil {
			return err
		}
		done, err := s.Clean(ctx, cleanup)
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, done)
		}
		a.printCleanings(done, cleanup.DryRun)
		return nil
	})
	return cmd
}

func (a *app) printCleanings(done []service.Cleaning, dryRun bool) {
	removed, tally := cell{good, "removed"}, "Cleaned %s, with %s of output."
	if dryRun {
		removed.words, tally = "would remove", "Would clean %s, with %s of output. Nothing was changed."
	}
	var rows [][]cell
	var n int
	var output units.Size
	for _, c := range done {
		action := cell{warn, "kept"}
		if c.Removed {
			action, n, output = removed, n+1, output+c.Output
		}
		reason := strings.TrimPrefix(c.Reason, fmt.Sprintf("task %d is kept, as ", c.Task))
		rows = append(rows, []cell{plain(c.Task), action, plain(c.Branch), {faint, fmt.Sprintf("%.8s", c.Commit)}, plain(reason)})
	}
	if len(rows) == 0 {
		a.out.say("Nothing to clean.")
		return
	}
	a.out.table("", rows)
	a.out.print(normal, tally, text.Count(n, "task"), output.About())
	if n < len(done) {
		a.out.print(faint, "`midwatch land ID` merges a task's work, and `midwatch clean ID --force` gives it up.")
	}
}
