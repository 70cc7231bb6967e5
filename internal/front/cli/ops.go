package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/service"
)

func opsCommand(a *app) *cobra.Command {
	var fix bool
	validate := &cobra.Command{
		Use:   "validate [--fix] [DIR]",
		Short: "Find status files and reviews that were written badly",
		Long: `The ops folder holds agents' statuses, reviews and lessons as plain files. This
finds those that an agent wrote by hand and got wrong: raw JSON, an invented
keyword, an empty file, or RUNNING when nothing runs.

The exit code is 0 if there are none or all were repaired, and 1 otherwise.`,
		Example: `  midwatch ops validate --fix`,
		Args:    wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			v, err := service.ValidateOps(cmd.Context(), a.env, cmp.Or(args...), fix)
			switch {
			case err != nil:
			case a.json:
				err = printJSON(a.out, v)
			default:
				a.out.printValidation(v, fix)
			}
			if err == nil && !v.OK {
				return exitCode(exitUsage)
			}
			return err
		},
	}
	validate.Flags().BoolVar(&fix, "fix", false, "repair the files whose meaning is clear, and keep each original")
	cmd := &cobra.Command{
		Use: "ops", Short: "Check the folder of agents' status files, reviews and lessons", Args: cobra.NoArgs,
		RunE: showHelp,
	}
	cmd.AddCommand(validate)
	return cmd
}

func (s *screen) printValidation(v service.Validation, fix bool) {
	var fixed, doubtful int
	for _, f := range v.Findings {
		t, fate := bad, "it needs a person"
		switch {
		case f.Fixed:
			t, fate = good, "repaired as "+f.Repair+", with the original in "+f.Original
			fixed++
		case f.Repair != "" && !fix:
			t, fate = warn, "--fix makes it "+f.Repair
		default:
			doubtful++
		}
		s.print(t, "%s", text.Line(f.File+": "+f.Problem+"; "+fate, 1000))
	}
	checked, faults := text.Count(v.Checked, "file"), text.Count(len(v.Findings), "fault")
	s.print(normal, "Checked %s in %s: %s, %d repaired.", checked, v.Dir, faults, fixed)
	if doubtful > 0 {
		s.say("Where you know what is true, `midwatch report` writes the file anew.")
	}
}

// updateOpsFolder leaves the ops folder up to date for whatever a script does next.
func (a *app) updateOpsFolder(ctx context.Context, s *service.Service) {
	if err := s.Mirror(ctx); err != nil {
		a.note("the ops folder is out of date: %v", err)
	}
}
