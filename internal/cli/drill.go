package cli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/drill"
	"github.com/midwatch/midwatch/internal/units"
)

func (a *app) drillCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "drill",
		Short: "Rehearse a bad night, with no key and no tokens",
		Long: `In a temporary repository and state folder, the real daemon supervises stand-in
agents that succeed, hang, crash, loop, hit a usage limit and leave a process
behind, and is itself killed midway. Each promise is then checked against what
happened. The exit code is 4 if one was broken.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Whatever ends the drill, even a closed pipe, it cleans up first.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			report, err := drill.Run(ctx, a.env, func(line string) {
				if !a.json {
					a.out.print(normal, "%s", line)
				}
			})
			if err != nil {
				return err
			}
			var verdict error
			if !report.OK {
				verdict = exitCode(exitFailure)
			}
			if a.json {
				return errors.Join(verdict, printJSON(a.out, report))
			}
			a.printDrill(report)
			return verdict
		},
	}
}

func (a *app) printDrill(report drill.Report) {
	a.out.say("")
	for _, p := range report.Promises {
		mark := a.out.paint(good, "✓ ")
		if !p.Kept {
			mark = a.out.paint(bad, "✗ BROKEN: ")
		}
		a.out.say(mark + a.out.paint(strong, p.Promise))
		a.out.print(faint, "    %s", p.Evidence)
	}
	if report.OK {
		a.out.print(good, "\nEvery promise was kept, in %s. The drill has cleaned up after itself.", units.About(report.Took))
	} else {
		a.out.print(bad, "\nA promise was broken. The drill has cleaned up after itself.")
	}
}

// standInCommand is what the drill's agents run.
func (a *app) standInCommand() *cobra.Command {
	return &cobra.Command{
		Use:                drill.StandInCommand,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			return drill.StandIn(args, a.env, os.Stdout)
		},
	}
}
