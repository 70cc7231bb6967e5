package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func cleanCommand(a *app) *cobra.Command {
	var cleanup request.Cleanup
	cmd := &cobra.Command{
		Use:   "clean [ID…] [--dry-run] [--force]",
		Short: "Remove the branches and files of tasks that are merged",
		Long: `Tidy up after finished tasks whose work is merged, whether by midwatch or by
you. This removes each task's branch, workspace, saved snapshots and output. The
task's record, its result and the evidence of how its runs ended stay.`,
		Example: `  midwatch clean --dry-run
  midwatch clean 12 --force    # its work is not wanted`,
		ValidArgsFunction: a.completeTasks(fleet.TaskDone, fleet.TaskCancelled),
	}
	selectionFlags(cmd, &cleanup.Selection)
	cmd.Flags().BoolVarP(&cleanup.DryRun, "dry-run", "n", false, "only say what would be removed")
	cmd.Flags().BoolVar(&cleanup.Force, "force", false, "also remove work that is not merged")
	cmd.Flags().StringVar(&cleanup.Repo, "repo", "", "clean only the tasks of the repository at `DIR`")
	requestFlag(cmd, &cleanup.RequestID)
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		done, err := s.Clean(ctx, cleanup)
		switch {
		case err != nil:
			return err
		case a.json:
			return printDocument(ctx, a.out, view.ItemsOf(done))
		}
		a.out.printCleanings(done, cleanup.DryRun)
		return nil
	})
	return cmd
}

// printCleanings groups tasks by their fate, since a branch and a reason do not fit on one line.
func (s *screen) printCleanings(done []view.Cleaning, dryRun bool) {
	if len(done) == 0 {
		s.say("Nothing to clean.")
		return
	}
	removed := cell{good, "Removed"}
	tally := "Cleaned %s, with %s of output."
	if dryRun {
		removed.words = "Would remove"
		tally = "Would clean %s, with %s of output. Nothing was changed."
	}
	var fates []cell
	rows := map[cell][][]cell{}
	var n int
	var output units.Size
	for _, c := range done {
		fate := cell{warn, "Kept"}
		if c.Removed {
			fate = removed
			n++
			output += c.Output
		}
		fate.words += ": " + c.Cause()
		if rows[fate] == nil {
			fates = append(fates, fate)
		}
		rows[fate] = append(rows[fate], []cell{plain(c.Task), {faint, fmt.Sprintf("%.12s", c.Commit)}, plain(cmp.Or(c.Branch, c.Title))})
	}
	for _, fate := range fates {
		s.print(fate.tone, "%s", fate.words)
		s.table("  ", rows[fate])
	}
	s.printLeftovers(done)
	s.print(normal, tally, text.Count(n, "task"), output.About())
	if n < len(done) {
		s.print(faint, "`midwatch land ID` merges a done task; `midwatch clean ID --force` gives one up.")
	}
}

// printLeftovers lists what cleaned tasks have made that no branch has.
func (s *screen) printLeftovers(done []view.Cleaning) {
	var kept, givenUp [][]cell
	add := func(stays bool, row ...cell) {
		if stays {
			kept = append(kept, row)
		} else {
			givenUp = append(givenUp, row)
		}
	}
	for _, c := range done {
		for _, only := range c.OnlyCopies {
			add(only.Kept, plain(c.Task), cell{faint, fmt.Sprintf("%.12s", only.Commit)}, plain(only.Ref))
		}
		for _, folder := range c.Folders {
			add(folder.Kept, plain(c.Task), cell{faint, "ignored files"}, plain(folder.Path))
		}
	}
	if len(kept) > 0 {
		s.print(warn, "These stay, as the only copy of work that never reached its task's branch")
		s.table("  ", kept)
		s.print(faint, "`git branch NAME COMMIT` brings a commit back; `midwatch clean ID --force` gives them up.")
	}
	if len(givenUp) > 0 {
		s.print(warn, "These go too, with work that never reached its task's branch")
		s.table("  ", givenUp)
	}
}
