package cli

import (
	"bufio"
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/patch"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func diffCommand(a *app) *cobra.Command {
	var stat, raw bool
	cmd := &cobra.Command{
		Use:               "diff ID",
		Short:             "Show what a task has changed, committed or not",
		Example:           "  midwatch diff 12 --raw | git apply",
		Args:              wantIDs(1, 1),
		ValidArgsFunction: a.completeTasks(),
	}
	cmd.Flags().BoolVar(&stat, "stat", false, "show only one line for each changed file")
	cmd.Flags().BoolVar(&raw, "raw", false, "print the exact patch for git apply, with secrets, control characters and binary files")
	cmd.RunE = a.withTask(func(ctx context.Context, s *service.Service, id fleet.TaskID) error {
		var changes fleet.Diffstat
		var err error
		form := view.DiffToRead
		if stat {
			form = view.DiffStat
		} else if raw {
			form = view.DiffToApply
		}
		switch {
		case a.json:
			var written strings.Builder
			if changes, err = s.View.Diff(ctx, id, &written, form); err != nil {
				return err
			}
			doc := struct {
				Task fleet.TaskID `json:"task"`
				fleet.Diffstat
				Patch string      `json:"patch"`
				Cargo *view.Cargo `json:"cargo"`
			}{id, changes, written.String(), nil}
			if doc.Cargo, err = s.View.Cargo(ctx, id); err != nil {
				return err
			}
			if !raw {
				doc.Patch = patch.Reveal(doc.Patch)
			}
			return printJSON(a.out, doc)
		case raw:
			changes, err = s.View.Diff(ctx, id, a.out.file, form)
		default:
			written, into := io.Pipe()
			go func() {
				changes, err = s.View.Diff(ctx, id, into, form)
				_ = into.Close()
			}()
			a.out.printPatch(written)
		}
		if err != nil {
			return err
		}
		if changes.Files == 0 {
			a.note("task %d has no changes", id)
		}
		cargo, err := s.View.Cargo(ctx, id)
		a.noteCargo(id, cargo)
		return err
	})
	return cmd
}

func (a *app) noteCargo(id fleet.TaskID, cargo *view.Cargo) {
	if cargo == nil {
		return
	}
	for _, note := range cargo.Notes {
		a.note("task %d: %s", id, note)
	}
}

// printPatch reads to the end of a patch, and marks what would be invisible in it.
func (s *screen) printPatch(from io.Reader) {
	inHeader := false // Only there is a line that begins with --- or +++ no change.
	for lines := bufio.NewReader(from); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		inHeader = strings.HasPrefix(line, "diff ") || inHeader && line[0] != '@'
		t := normal
		switch {
		case inHeader:
			t = strong
		case line[0] == '+':
			t = good
		case line[0] == '-':
			t = bad
		case line[0] == '@':
			t = faint
		}
		s.say(s.paint(t, patch.Reveal(strings.TrimSuffix(line, "\n"))))
	}
}
