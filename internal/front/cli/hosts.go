package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func hostsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hosts",
		Short: "List the machines that share the queue, or take one out",
		Long: `List the hosts: the machines that share one queue. A machine joins when its
daemon first starts with the setting store.url.

A host that stops answering is listed as silent, and keeps its tasks for a
while. When that time (its lease) runs out, the host is listed as lost, and
other hosts take its tasks.`,
		Example: `  midwatch hosts
  midwatch hosts drain build-2 --wait    # before its maintenance
  midwatch hosts resume build-2`,
		Args: cobra.NoArgs,
		RunE: a.withState(a.listHosts),
	}
	var wait bool
	var requestID string
	change := func(use, short, done string, act func(context.Context, *service.Service, string) error) *cobra.Command {
		sub := &cobra.Command{
			Use: use + " NAME", Short: short, Args: wantArgs(1, 1),
			RunE: a.withState(func(ctx context.Context, s *service.Service, args []string) error {
				if err := act(ctx, s, args[0]); err != nil {
					return err
				}
				if a.json {
					return a.listHosts(ctx, s, nil)
				}
				a.out.print(normal, "The host %s %s.", args[0], done)
				return nil
			}),
		}
		requestFlag(sub, &requestID)
		cmd.AddCommand(sub)
		return sub
	}
	drain := func(ctx context.Context, s *service.Service, name string) error {
		if err := s.DrainHost(ctx, name, true, requestID); err != nil || !wait {
			return err
		}
		a.err.setLiveLine("waiting for its live runs to end")
		defer a.err.setLiveLine("")
		return s.View.AwaitIdle(ctx, name)
	}
	resume := func(ctx context.Context, s *service.Service, name string) error {
		return s.DrainHost(ctx, name, false, requestID)
	}
	forget := func(ctx context.Context, s *service.Service, name string) error {
		return s.ForgetHost(ctx, name, requestID)
	}
	change("drain", "Give a host no new tasks; those that are running go on", "takes no more tasks", drain).
		Flags().BoolVar(&wait, "wait", false, "wait until no task is running on the host")
	change("resume", "Let a drained host take tasks again", "takes tasks again", resume)
	change("forget", "Stop listing a host that has left for good",
		"is forgotten; tasks that only it can run wait until they are cancelled", forget)
	cmd.AddCommand(&cobra.Command{Use: "list", Short: "List the hosts", Args: cobra.NoArgs, RunE: a.withState(a.listHosts)})
	return cmd
}

func (a *app) listHosts(ctx context.Context, s *service.Service, _ []string) error {
	hosts, err := s.View.Hosts(ctx)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.out, hosts)
	case len(hosts) == 0:
		a.out.say("No host has joined yet; `midwatch serve` joins this one.")
		return nil
	}
	rows := [][]cell{heading("HOST", "STATE", "RUNS", "LABELS", "AGENTS", "NOTE")}
	for _, h := range hosts {
		state := plain(h.State)
		if h.State == view.HostSilent || h.State == view.HostLost || h.Trouble != "" {
			state = cell{bad, string(h.State)}
		}
		labels, agents := strings.Join(h.Labels, ","), strings.Join(h.Agents, ",")
		rows = append(rows, []cell{plain(h.Name), state, plain(h.Runs), plain(labels), plain(agents), plain(hostNote(h))})
	}
	a.out.table("", rows)
	return nil
}

func hostNote(h view.Host) string {
	notes := []string{"", text.Line(h.Trouble, 200), h.Hold}
	if h.Here {
		notes[0] = "this one"
	}
	if h.State != view.HostServing && h.State != view.HostDraining && h.SeenAt != nil {
		notes = append(notes, "last seen "+ago(*h.SeenAt))
	}
	if h.OpensAt != nil {
		notes = append(notes, "outside its hours until "+clock.Say(*h.OpensAt, time.Now()))
	} else if h.Hours != "" {
		notes = append(notes, "within its hours, "+h.Hours)
	}
	if h.Draining && h.State != view.HostDraining {
		notes = append(notes, "drained")
	}
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}
