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
		Short: "Watch and steer the tasks live, in this terminal",
		Long: `Show the open questions, the running agents and the queue, live. The arrow keys
choose a row, and then:

  Enter  show its transcript      a digit  answer its question
  p      pause or resume it       P        pause all tasks
  r      retry it, with a note    q        quit
  c      cancel it

With --json, top prints once what it would show.`,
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
