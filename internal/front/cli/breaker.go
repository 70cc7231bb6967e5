package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

func breakerCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "breaker",
		Short: "Release tasks that wait because a related task failed",
		Long: `A breaker keeps one fault from failing task after task. When a task that was
added with --service NAME uses up its attempts, its breaker opens: the other
tasks with that service and the same agent wait. They go on when you reset the
breaker, or retry the task that failed.

A task with no --service has no breaker.`,
		Example: `  midwatch breaker list
  midwatch breaker reset billing claude`,
		Args: cobra.NoArgs,
		RunE: a.withState(a.listBreakers),
	}
	var asked request.BreakerReset
	reset := &cobra.Command{
		Use:   "reset SERVICE [AGENT]",
		Short: "Reset a service's breakers, so that its tasks go on",
		Args:  wantArgs(1, 2),
		RunE: a.withState(func(ctx context.Context, s *service.Service, args []string) error {
			name, agent, _ := strings.Cut(strings.Join(args, "/"), "/")
			asked.Service = name
			asked.Agent = cmp.Or(agent, asked.Agent)
			return a.resetBreakers(ctx, s, asked)
		}),
	}
	reset.Flags().StringVar(&asked.Agent, "agent", "", "reset only the breaker of the agent `NAME`")
	requestFlag(reset, &asked.RequestID)
	cmd.AddCommand(reset, &cobra.Command{
		Use:   "list",
		Short: "List the breakers that have counted failed runs",
		Args:  cobra.NoArgs,
		RunE:  a.withState(a.listBreakers),
	})
	return cmd
}

func (a *app) listBreakers(ctx context.Context, s *service.Service, _ []string) error {
	breakers, err := s.View.Breakers(ctx)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.out, breakers)
	case len(breakers) == 0:
		a.out.say("No breaker has strikes.")
		return nil
	}
	rows := [][]cell{heading("SERVICE", "AGENT", "STATE", "STRIKES", "TASK", "LAST ERROR")}
	for _, b := range breakers {
		state := plain("closed")
		if b.Open {
			state = cell{bad, "open"}
		}
		rows = append(rows, []cell{plain(b.Service), plain(b.Agent), state, plain(b.Strikes), plain(b.Task), plain(b.LastError)})
	}
	a.out.table("", rows)
	return nil
}

func (a *app) resetBreakers(ctx context.Context, s *service.Service, asked request.BreakerReset) error {
	breakers, err := s.ResetBreakers(ctx, asked)
	if err == nil {
		err = s.State.ReviveDaemon(ctx)
	}
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(a.out, breakers)
	}
	for _, b := range breakers {
		a.out.print(normal, "The breaker %s/%s is reset.", b.Service, b.Agent)
		if b.Open {
			a.out.print(faint, "Task %d, which opened it, does not run again until `midwatch retry %d`.", b.Task, b.Task)
		}
	}
	return nil
}
