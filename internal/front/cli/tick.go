package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func tickCommand(a *app) *cobra.Command {
	var requestID string
	cmd := &cobra.Command{
		Use:   "tick",
		Short: "Look once for abandoned and stuck tasks, as the daemon does",
		Long: `Look once for abandoned and stuck tasks, as the daemon does all the time.

A task goes back in the queue if its worker's lease has run out, or if its
review or its landing has stalled. An alert opens for a question that has long
been unanswered, for a failure that repeats, and for a task that is over a
budget.

tick needs no daemon and starts none, so cron can call it. Its thresholds are
under [watchdog] in your settings.`,
		Example: `  midwatch tick --json >> ticks.jsonl`,
		Args:    cobra.NoArgs,
		RunE: a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
			result, err := s.Tick(ctx, requestID)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a.out, result)
			}
			a.out.printTick(result)
			return nil
		}),
	}
	requestFlag(cmd, &requestID)
	return cmd
}

func (s *screen) printTick(t view.Tick) {
	var recovered, alerted, escalated []string
	for _, r := range t.Recovered {
		recovered = append(recovered, fmt.Sprintf("%s is %s: %s", r.Task, r.Action, r.Reason))
	}
	for _, e := range t.Escalations {
		escalated = append(escalated, e.Reason)
	}
	for _, alert := range t.Alerts {
		if !slices.Contains(escalated, alert.Message) {
			alerted = append(alerted, alert.Message)
		}
	}
	healthy := text.List(t.Healthy)
	lines := func(all []string) string { return cmp.Or(strings.Join(all, "\n"), "none") }
	s.fields("recovered", lines(recovered), "alerted", lines(alerted), "escalated", lines(escalated),
		"standing", strings.Join(t.Standing, "\n"), "healthy", cmp.Or(healthy, "none"))
}
