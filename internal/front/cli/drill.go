package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/front/drill"
	"github.com/midwatch/midwatch/internal/front/web"
	"github.com/midwatch/midwatch/internal/service"
)

func drillCommand(a *app) *cobra.Command {
	var ui bool
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Watch midwatch survive a bad night; needs no API key",
		Long: `Watch midwatch survive a bad night. This needs no API key and spends no tokens,
and it uses a temporary repository and state folder.

The real daemon supervises fake agents that succeed, hang, crash, loop, hit a
usage limit and leave a process behind. Midway, the daemon itself is killed. The
drill then checks each of midwatch's promises against what happened. The exit
code is 4 if a promise was broken.`,
		Example: `  midwatch drill
  midwatch drill --ui`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&ui, "ui", false, "watch the drill on the dashboard, which stays open until Ctrl-C")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Whatever ends the drill, even a closed pipe, the drill cleans up first.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
		defer stop()
		audience := drill.Audience{Narrate: func(string) {}}
		if !a.json {
			audience.Narrate = func(line string) { a.out.print(normal, "%s", line) }
			audience.Leave = a.out.printPromises
		}
		if ui && a.json {
			return fleet.Invalid.Errorf("--ui and --json cannot both be given")
		}
		if ui {
			closeDashboard := a.watchOnDashboard(ctx, &audience)
			defer closeDashboard()
		}
		report, err := drill.Run(ctx, a.env, audience)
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
		a.out.print(faint, "The drill has cleaned up after itself.")
		return verdict
	}
	return cmd
}

// watchOnDashboard has the drill shown on the dashboard, and returns a function that closes the dashboard.
func (a *app) watchOnDashboard(ctx context.Context, audience *drill.Audience) (closeDashboard func()) {
	var server *web.Server
	closeDashboard = sync.OnceFunc(func() {
		if server != nil {
			server.Close()
		}
	})
	audience.Arrive = func(s *service.Service, repo string) (err error) {
		if server, err = a.listen(ctx, s, web.Options{Address: "0", Dir: repo}); err != nil {
			return err
		}
		if err := a.invite(ctx, s.State.Home, server.URL, true); err != nil {
			return err
		}
		a.out.print(faint, "\nThe drill begins once you have opened it.\n")
		select {
		case <-server.Visited():
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	audience.Leave = func(report drill.Report) {
		a.out.printPromises(report)
		a.out.print(normal, "The dashboard stays, with a question for you to answer. Ctrl-C ends it.")
		<-ctx.Done()
		closeDashboard()
	}
	return closeDashboard
}

func (s *screen) printPromises(report drill.Report) {
	s.say("")
	for _, p := range report.Promises {
		mark := s.paint(good, "✓ ")
		if !p.Kept {
			mark = s.paint(bad, "✗ BROKEN: ")
		}
		s.say(mark + s.paint(strong, p.Promise))
		s.print(faint, "    %s", p.Evidence)
	}
	if report.OK {
		s.print(good, "\nEvery promise was kept, in %s.", units.About(report.Took))
	} else {
		s.print(bad, "\nA promise was broken.")
	}
}

// standInCommand is what the drill's agents run.
func standInCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:                drill.StandInCommand,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error {
			return drill.StandIn(args, a.env, os.Stdout)
		},
	}
}
