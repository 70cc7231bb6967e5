package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/text"
)

func (a *app) opsCommand() *cobra.Command {
	var fix bool
	validate := &cobra.Command{
		Use:   "validate [--fix] [DIR]",
		Short: "Find status files and reviews that were written badly",
		Long: `Find files in the ops folder that agents wrote directly and badly: raw JSON,
invented keywords, empty files, RUNNING with no live run. The exit code is 0 if
there are none or all were repaired, and 1 otherwise.`,
		Example: `  midwatch ops validate --fix`,
		Args:    wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			v, err := service.ValidateOps(cmd.Context(), a.env, cmp.Or(args...), fix)
			switch {
			case err != nil:
			case a.json:
				err = printJSON(a.out, v)
			default:
				a.printValidation(v, fix)
			}
			if err == nil && !v.OK {
				return exitCode(exitUsage)
			}
			return err
		},
	}
	validate.Flags().BoolVar(&fix, "fix", false, "repair what is unambiguous, and keep each original")
	cmd := &cobra.Command{
		Use: "ops", Short: "Check the folder of status files, reviews and lessons", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(validate)
	return cmd
}

func (a *app) printValidation(v service.Validation, fix bool) {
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
		a.out.print(t, "%s", text.Line(f.File+": "+f.Problem+"; "+fate, 1000))
	}
	a.out.print(normal, "Checked %s in %s: %s, %d repaired.", text.Count(v.Checked, "file"), v.Dir, text.Count(len(v.Findings), "fault"), fixed)
	if doubtful > 0 {
		a.out.say("Where you know what is true, `midwatch report` writes the file anew.")
	}
}

// mirror leaves the ops folder up to date for whatever a script does next.
func (a *app) mirror(ctx context.Context, s *service.Service) {
	if err := s.Mirror(ctx); err != nil {
		a.note("the ops folder is out of date: %v", err)
	}
}
