package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/edge/pool"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/service"
)

func lockCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "lock POOL -- COMMAND…",
		Short: "Run a heavy command when its turn comes",
		Long: `Run a command when its turn comes. A pool, which you define in your settings,
limits how many commands run at once. lock waits until POOL has room, runs the
command, and exits with the command's exit code.

Inside a run, the wait does not count towards the run's time limits.`,
		Example: "  midwatch lock rust -- cargo build --release",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("lock takes a pool's name, then --, then a command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.lock(cmd.Context(), pool.Command{Pool: args[0], Argv: args[1:], Env: a.env})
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
			shim, err := pool.ParseShim(args, a.env)
			if err != nil {
				return err
			}
			if shim.Step != "" {
				err = a.runInClerksSlot(cmd.Context(), shim.Step.Call, shim.Command, "--shimmed")
			}
			if shim.Step != "" && !errors.Is(err, step.ErrNoClerk) {
				return err
			}
			return a.runInSlot(cmd.Context(), pool.Claim{Home: shim.Home, Pool: shim.Pool, Env: a.env}, shim.Command)
		},
	}
}

const slotCommandName = "slot"

// slotCommand is a clerk's part of lock and of a shim: it holds a slot while its caller runs the command.
func slotCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: slotCommandName + " POOL PROGRAM [HELD…]", Hidden: true, Args: wantArgs(2, 0)}
	shimmed := cmd.Flags().Bool("shimmed", false, "take the pool as it was when the step began")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.caller == nil {
			return fleet.Invalid.Errorf("only a clerk holds a slot for another process").Try("use `midwatch lock`")
		}
		claimSlot := service.ClaimSlot
		if *shimmed {
			claimSlot = service.ClaimShimmedSlot
		}
		claim, err := claimSlot(a.env.With(home.EnvPools+"="+strings.Join(args[2:], " ")), args[0])
		if err != nil {
			return err
		}
		claim.Program, claim.Waiting = args[1], a.noteWait
		return claim.Hold(cmd.Context(), a.caller.Proceed)
	}
	return cmd
}

func (a *app) lock(ctx context.Context, command pool.Command) (err error) {
	if command.Path, err = a.env.LookPath(command.Argv[0], "."); err != nil {
		return fleet.Invalid.Errorf("cannot run %s: %w", command.Argv[0], err)
	}
	if in, inside := service.Within(a.env); inside {
		err := a.runInClerksSlot(ctx, in.Call, command, "--json="+strconv.FormatBool(a.json))
		if !errors.Is(err, step.ErrNoClerk) {
			return err
		}
	}
	claim, err := service.ClaimSlot(a.env, command.Pool)
	if err != nil {
		return err
	}
	return a.runInSlot(ctx, claim, command)
}

// runInSlot runs a command in a slot that this process holds.
func (a *app) runInSlot(ctx context.Context, claim pool.Claim, command pool.Command) error {
	claim.Program, claim.Waiting = command.Path, a.noteWait
	return claim.Hold(ctx, func() error { return passOn(command.Run()) })
}

// mailbox has a clerk carry out a call, and returns its exit code.
type mailbox func(context.Context, step.Call) (int, error)

// runInClerksSlot runs a command in a slot that a clerk holds. The clerk ends with this process, which frees the slot.
func (a *app) runInClerksSlot(ctx context.Context, send mailbox, command pool.Command, flag string) error {
	if slices.Contains(pool.Held(a.env), command.Pool) { // All the step's clerks may be waiting for the slot that it runs in.
		return passOn(command.Run())
	}
	var outcome error // of the command, once it has run
	call := a.call(append([]string{slotCommandName, flag, "--", command.Pool, command.Path}, pool.Held(a.env)...))
	call.Proceed = func() { outcome = passOn(command.Run()) }
	code, err := send(ctx, call)
	return cmp.Or(outcome, passOn(code, err))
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
