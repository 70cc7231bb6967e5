package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func alertCommand(a *app) *cobra.Command {
	var all bool
	list := a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		alerts, err := s.View.Alerts(ctx, all)
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, alerts)
		}
		alerts = slices.DeleteFunc(alerts, func(a view.Alert) bool { return a.Echo && !all })
		if len(alerts) == 0 {
			a.out.say("No alerts.")
		}
		for _, alert := range alerts {
			about := alert.Type + ", " + ago(alert.OpenedAt)
			if alert.Acked {
				about += ", acknowledged"
			}
			a.out.say(alert.ID + "  " + a.out.paint(warn, alert.Priority) + "  " + a.out.paint(faint, about))
			a.out.print(normal, "   %s", alert.Message)
		}
		return nil
	})
	cmd := &cobra.Command{
		Use:   "alert",
		Short: "List and acknowledge warnings, such as a full disk",
		Long: `An alert tells you of a problem, and holds up no task. It sends one
notification, and closes by itself when its cause is gone. To hide an alert
until then, acknowledge it.`,
		Example: `  midwatch alert list
  midwatch alert ack 4`,
		Args: cobra.NoArgs,
		RunE: list,
	}
	listing := &cobra.Command{Use: "list", Short: "List the open alerts", Args: cobra.NoArgs, RunE: list}
	listing.Flags().BoolVarP(&all, "all", "a", false, "also list acknowledged alerts, and those that only repeat an open question")
	var requestID string
	ack := &cobra.Command{
		Use:   "ack ALERT",
		Short: "Hide an alert, by its id or key, until its cause is gone",
		Args:  wantArgs(1, 1),
		RunE: a.withState(func(ctx context.Context, s *service.Service, args []string) error {
			alert, err := s.Ack(ctx, args[0], requestID)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a.out, alert)
			}
			a.out.print(normal, "Alert %s is acknowledged.", alert.ID)
			return nil
		}),
	}
	requestFlag(ack, &requestID)
	cmd.AddCommand(listing, ack)
	return cmd
}
