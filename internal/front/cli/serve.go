package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/daemon"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/state"
)

func serveCommand(a *app) *cobra.Command {
	var onDemand bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon in the foreground",
		Long: `Run the daemon in the foreground, until Ctrl-C or "midwatch stop". The daemon is
the process that starts and watches tasks. Running tasks go on when it ends.

You rarely need this command: run, add and wait start a daemon if there is none.`,
		Example: "  midwatch serve --listen 7477    # with the dashboard, the API and the metrics",
		Args:    cobra.NoArgs,
	}
	options := listenFlags(cmd, "also serve the dashboard, the API and the metrics on `[HOST:]PORT`; with no HOST, to this machine only")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		options.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
		if a.json {
			options.Log = slog.New(slog.NewJSONHandler(os.Stdout, nil))
		}
		listens := options.Address != ""
		if !listens && (options.Cert != "" || len(options.Hosts) > 0) {
			return fleet.Invalid.Errorf("--tls-cert and --allow-host need --listen")
		}
		if listens {
			s, err := a.open(ctx, state.Create)
			if err != nil {
				return err
			}
			defer s.State.Close()
			server, err := a.listen(ctx, s, *options)
			if err != nil {
				return err
			}
			defer server.Close()
			options.Log.Info("listening; `midwatch ui` prints a link that signs in", "url", server.URL)
		}
		// A daemon that was started on demand cannot stand in for one that listens, or for a systemd unit.
		relieve := listens || a.env.Get("NOTIFY_SOCKET") != ""
		return daemon.Serve(ctx, daemon.Options{Env: a.env, Log: options.Log, OnDemand: onDemand, Relieve: relieve})
	}
	cmd.Flags().BoolVar(&onDemand, "on-demand", false, "leave when there is nothing to do")
	_ = cmd.Flags().MarkHidden("on-demand") // The flag exists.
	return cmd
}

// reviveDaemon is the last thing that a keeper does. If the daemon has died meanwhile, it starts another to finish the run.
func (a *app) reviveDaemon() error {
	dir, err := home.Find(a.env)
	if err != nil {
		return err
	}
	return state.ReviveDaemonFromKeeper(context.Background(), dir, a.env)
}

func (a *app) replaceDaemon() error {
	dir, err := home.Find(a.env)
	if err == nil {
		state.ReplaceDaemon(context.Background(), dir, a.env)
	}
	return err
}
