package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/daemon"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/service"
)

func (a *app) serveCommand() *cobra.Command {
	var onDemand bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon in the foreground",
		Long: `Run the daemon in the foreground, until it is interrupted or stopped. Its runs
outlive it. You rarely need this: run, add and wait start one when it is absent.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			var handler slog.Handler = slog.NewTextHandler(os.Stderr, nil)
			if a.json {
				handler = slog.NewJSONHandler(os.Stdout, nil)
			}
			return daemon.Serve(ctx, daemon.Options{Env: a.env, Log: slog.New(handler), OnDemand: onDemand})
		},
	}
	cmd.Flags().BoolVar(&onDemand, "on-demand", false, "leave when there is nothing to do")
	_ = cmd.Flags().MarkHidden("on-demand") // It exists.
	return cmd
}

// keep is a keeper's whole life. If the daemon has died meanwhile, the keeper
// starts another to finish the run.
func (a *app) keep(folder keeper.Folder) error {
	if err := keeper.Keep(folder); err != nil {
		return err
	}
	dir, err := home.Find(a.env)
	if err != nil {
		return err
	}
	return service.Revive(context.Background(), dir, a.env)
}
