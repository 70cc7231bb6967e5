package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/edge/pool"
	"github.com/midwatch/midwatch/internal/service"
)

func lockCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "lock POOL -- COMMAND…",
		Short: "Run a command once a pool has a slot for it",
		Long: `Wait for a slot of a pool, run a command in it, and exit as the command does.
Inside a run, the wait does not count against the run's limits.`,
		Example: "  midwatch lock rust -- cargo build --release",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("lock takes a pool's name, then --, then a command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return passOn(service.Lock(cmd.Context(), a.env, args[0], args[1:], a.noteWait))
		},
	}
}

// shimCommand is what a pool's command becomes inside a run.
func shimCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:                pool.ShimCommand,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return passOn(service.Shim(cmd.Context(), a.env, args, a.noteWait))
		},
	}
}

func (a *app) noteWait(name string, holders []string) {
	if len(holders) > 0 {
		name += ", held by " + strings.Join(holders, " and ")
	}
	a.note("waiting for a slot of midwatch's pool %s", name)
}

func passOn(status int, err error) error {
	if err != nil {
		return err
	}
	return exitCode(status)
}
