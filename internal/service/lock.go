package service

import (
	"context"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/pool"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/state"
)

// Waiting is told that a command has to wait for a slot of a pool, and who holds the slots.
type Waiting func(pool string, holders []string)

// Lock runs a command in a slot of a pool, and returns its exit status. It needs no daemon.
func Lock(ctx context.Context, env proc.Env, name string, argv []string, waiting Waiting) (int, error) {
	settings, err := state.LoadConfig(env, "")
	if err != nil {
		return 0, err
	}
	call := pool.Call{Argv: argv, Env: env}
	if call.Pool, err = settings.Pool(name); err != nil {
		return 0, err
	}
	if call.Path, err = env.LookPath(argv[0], "."); err != nil {
		return 0, fleet.Invalid.Errorf("cannot run %s: %w", argv[0], err)
	}
	if call.Home, err = home.Find(env); err != nil {
		return 0, err
	}
	call.Waiting = waiting
	return call.Run(ctx)
}

// Shim is Lock for a pool's command that a run has called by its own name.
func Shim(ctx context.Context, env proc.Env, args []string, waiting Waiting) (int, error) {
	call, err := pool.ParseShimCall(args, env)
	if err != nil {
		return 0, err
	}
	call.Waiting = waiting
	return call.Run(ctx)
}
