package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/service"
)

func tokenCommand(a *app) *cobra.Command {
	var rotate bool
	cmd := &cobra.Command{
		Use:   "token [full | read | worker]",
		Short: "Print a token for the HTTP API",
		Long: `Print a token for the HTTP API. There are three:

  full    can do anything, even run any command as you; this is the default
  read    can look, and scrape the metrics
  worker  can only claim, heartbeat, submit and requeue`,
		Example:   `  curl -H "Authorization: Bearer $(midwatch token read)" http://127.0.0.1:7477/api/v1/status`,
		ValidArgs: []string{string(home.Full), string(home.Read), string(home.Worker)},
		Args:      cobra.MatchAll(wantArgs(0, 1), cobra.OnlyValidArgs),
	}
	cmd.Flags().BoolVar(&rotate, "rotate", false, "make a new token; the old one stops working at once")
	cmd.RunE = a.withNewState(func(ctx context.Context, s *service.Service, args []string) error {
		if err := s.State.MayGovern("have a token"); err != nil {
			return err
		}
		scope := home.Full
		if len(args) > 0 {
			scope = home.Scope(args[0])
		}
		token, err := s.State.Home.Token(ctx, scope, rotate)
		if err != nil || a.json {
			return printUnless(err, a.out, struct {
				Scope home.Scope `json:"scope"`
				Token string     `json:"token"`
			}{scope, token})
		}
		a.out.say(token)
		return nil
	})
	return cmd
}
