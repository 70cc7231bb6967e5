package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/patrol"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func patrolCommand(a *app) *cobra.Command {
	var o patrol.Options
	var enable, disable, last bool
	cmd := &cobra.Command{
		Use:   "patrol [--dry-run | --enable | --disable | --last]",
		Short: "Look for trouble with the machine, checkouts, pull requests or CI",
		Long: `Look for trouble that stops work even while every task looks fine: a full disk,
stuck CI, a forgotten pull request, issues that wait on each other.

The patrol repairs midwatch's own things at once. It repairs anything else only
if the setting patrol.remedies lists that repair. An urgent problem that is left
becomes a question for you (see "midwatch gate").

The patrol needs no daemon. In your settings, [patrol] has its thresholds, and
[projects.NAME] the projects that it looks at.`,
		Example: `  midwatch patrol --dry-run
  midwatch patrol --enable`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case enable || disable:
				return a.withNewState(func(ctx context.Context, s *service.Service, _ []string) error {
					return a.schedulePatrol(ctx, s, enable)
				})(cmd, args)
			case last:
				return a.withState(func(_ context.Context, s *service.Service, _ []string) error {
					result, err := s.View.LastPatrol()
					if err != nil {
						return err
					}
					return a.printPatrol(result)
				})(cmd, args)
			}
			return a.patrol(cmd.Context(), o)
		},
	}
	cmd.Flags().BoolVarP(&o.DryRun, "dry-run", "n", false, "only say what would be done")
	cmd.Flags().BoolVar(&enable, "enable", false,
		"have the daemon patrol regularly (the setting patrol.interval), with this shell's environment")
	cmd.Flags().BoolVar(&disable, "disable", false, "turn the daemon's regular patrols off")
	cmd.Flags().BoolVar(&last, "last", false, "show the last patrol's result")
	cmd.Flags().StringVar(&o.PhaseFile, "phase-file", "", "write \"PHASE:done\" to `FILE` when the patrol has finished")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "enable", "disable", "last")
	cmd.MarkFlagsMutuallyExclusive("phase-file", "enable", "disable", "last")
	return cmd
}

func (a *app) patrol(ctx context.Context, o patrol.Options) error {
	how := state.Create
	if o.DryRun {
		how = state.Open
	}
	s, err := a.open(ctx, how)
	switch {
	case err == nil:
		o.State = s.State.Shown() // A run may only look, with --dry-run.
		defer o.State.Close()
	case !o.DryRun || !fleet.NotFound.Of(err): // A dry run needs no state.
		return err
	}
	o.Env = a.env
	o.Now = time.Now()
	result, err := patrol.Run(ctx, o)
	if err != nil {
		return err
	}
	if result.Degraded {
		a.note("%s", patrol.DegradedWarning)
	}
	if err := a.printPatrol(result); err != nil || len(result.Failures) == 0 {
		return err
	}
	return exitCode(exitFailure)
}

func (a *app) schedulePatrol(ctx context.Context, s *service.Service, enable bool) error {
	shown := struct {
		Enabled  bool   `json:"enabled"`
		Interval string `json:"interval,omitempty"`
	}{Enabled: enable}
	words := "The daemon no longer patrols."
	if enable {
		settings, err := state.LoadConfig(a.env, "")
		if err != nil {
			return err
		}
		if settings.Patrol.Interval == 0 {
			off := fleet.Invalid.Errorf("the patrol's interval is 0, which turns it off").Try("set it to a duration, such as 20m")
			return settings.Source("patrol.interval").Blame(off)
		}
		if err := s.EnablePatrol(ctx); err != nil {
			return err
		}
		shown.Interval = units.Duration(settings.Patrol.Interval)
		words = fmt.Sprintf("The daemon patrols every %s. `midwatch patrol --last` shows what it has found.", shown.Interval)
		if !s.View.Daemon().Running {
			a.note("no daemon runs, and host.autostart is off; `midwatch serve` starts one")
		}
	} else if err := s.DisablePatrol(); err != nil {
		return err
	}
	if a.json {
		return printJSON(a.out, shown)
	}
	a.out.say(words)
	return nil
}

func (a *app) printPatrol(p view.Patrol) error {
	if a.json {
		return printJSON(a.out, p)
	}
	width := 0
	for _, c := range p.Checks {
		width = max(width, len(c.Name))
	}
	for _, c := range p.Checks { // Not a table, which would cut a cause short.
		if c.Error != "" {
			a.out.print(warn, "%-*s  unknown: %s", width, c.Name, c.Error)
		} else {
			a.out.print(faint, "%-*s  %s", width, c.Name, c.Summary)
		}
	}
	a.out.say("")
	fixed := 0
	for _, f := range p.Findings {
		t := warn
		if f.Fixed {
			t = good
			fixed++
		} else if f.Priority <= fleet.P2.String() {
			t = bad
		}
		a.out.say(a.out.paint(t, f.Priority) + "  " + a.out.paint(normal, f.Message+"\n    → "+f.Action))
	}
	if p.Task != nil {
		a.out.print(normal, "The agent judges what is left, as task %d.", *p.Task)
	}
	for _, note := range p.Notes {
		a.out.print(normal, "Note: %s.", note)
	}
	for _, failure := range p.Failures {
		a.out.print(bad, "The patrol %s.", failure)
	}
	verdict := "All clear."
	if len(p.Findings)+len(p.Unknown) > 0 {
		verdict = fmt.Sprintf("%d found, %d fixed, %d unknown.", len(p.Findings), fixed, len(p.Unknown))
	}
	if p.DryRun {
		verdict += " Nothing was changed."
	} else if time.Since(p.At) > time.Minute {
		verdict += " That was " + ago(p.At) + "."
	}
	a.out.say(verdict)
	return nil
}
