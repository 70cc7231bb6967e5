package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/front/top"
	"github.com/midwatch/midwatch/internal/service"
)

func topCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "top",
		Short: "Watch and steer the live fleet in this terminal",
		Long: `Show the gates, the running agents and the queue, live. The arrow keys choose a
row. Enter shows its transcript, p pauses or resumes it, r retries it with a note,
c cancels it, and a digit answers a gate. P pauses the fleet, and q leaves.
With --json it prints what it would show, once.`,
		Args: cobra.NoArgs,
		RunE: a.withNewState(func(ctx context.Context, s *service.Service, _ []string) error {
			if a.json {
				overview, err := s.View.Overview(ctx)
				return printUnless(err, a.out, overview)
			}
			if !a.out.terminal || !term.IsTerminal(int(os.Stdin.Fd())) {
				return fleet.Invalid.Errorf("top needs a terminal").Try("`midwatch status` and `midwatch top --json` need none")
			}
			return top.Run(ctx, s, a.env, a.out.render)
		}),
	}
}
