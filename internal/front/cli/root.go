// Package cli is the command line. Each command has a file, which parses its arguments, calls package service or
// package view, and prints the result.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/keeper"
	_ "github.com/midwatch/midwatch/internal/edge/keeper/early" // A keeper runs before main.
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

// Exit codes. Users' scripts depend on them.
const (
	exitUsage       = 1
	exitConflict    = 2
	exitNotFound    = 3
	exitFailure     = 4
	exitNeedsPerson = 5
	exitTimeout     = 6
	exitInterrupted = 128 + int(syscall.SIGINT)
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// app is what all commands share.
type app struct {
	env      proc.Env
	out, err *screen
	files    request.Files
	encoding text.Encoding // of those files
	args     []string
	json     bool
	help     helper
	// caller is set in a clerk, which carries out a command line for a process of a run.
	caller *step.Caller
	// began is set once cobra has accepted the command line. Any error before
	// that is one of usage.
	began bool
}

// Main runs a command line, and returns the exit code.
func Main(args []string) int {
	if slices.Equal(args, []string{keeper.ClerkCommand}) {
		return clerk()
	}
	a := &app{env: os.Environ(), files: request.OwnFiles}
	a.out, a.err = newScreen(os.Stdout, a.env), newScreen(os.Stderr, a.env)
	if len(args) == 2 && args[0] == keeper.Command { // Package early has run the keeper already.
		a.began = true
		return a.exit(a.reviveDaemon())
	}
	if slices.Equal(args, []string{home.SentinelCommand}) { // Package early has waited for the daemon's death.
		a.began = true
		return a.exit(a.replaceDaemon())
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C is not caught.
	return a.execute(ctx, args)
}

func (a *app) execute(ctx context.Context, args []string) int {
	a.args = args
	root := a.rootFor(args)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if _, said := errors.AsType[exitCode](err); err == nil || said || a.began {
		return a.exit(err)
	}
	// The error is one of usage. Parsing may have stopped before it reached --json.
	if dash := slices.Index(args, "--"); dash >= 0 {
		args = args[:dash]
	}
	a.json = slices.Contains(args, "--json")
	if number, ok := errors.AsType[*strconv.NumError](err); ok {
		err = errors.New(strings.Replace(err.Error(), number.Error(), "it is not a whole number", 1))
	}
	if unknown, ok := errors.AsType[unknownCommand](err); ok {
		cmd = unknown.parent // Its help lists the commands that there are.
	}
	return a.exit(fleet.Invalid.Errorf("%w", err).Try("%ssee `%s --help`", guess(cmd, err), cmd.CommandPath()))
}

// guess offers what a wrong command line may have meant.
func guess(cmd *cobra.Command, err error) string {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		return offer("--%s", unknown.GetSpecifiedName(), names)
	}
	rest, unknown := strings.CutPrefix(err.Error(), "unknown command ") // Cobra has no type for this error.
	if unknown && cmd.HasSubCommands() {
		quoted, _ := strconv.QuotedPrefix(rest)
		return guessCommand(cmd, strings.Trim(quoted, `"`))
	}
	forOneTask := map[string]string{"stop": "cancel", "status": "show"}
	if other := forOneTask[cmd.Name()]; other != "" && cmd.Parent() == cmd.Root() && cmd.Flags().NArg() == 1 {
		return fmt.Sprintf("for one task there is `midwatch %s ID`; ", other)
	}
	return ""
}

func guessCommand(parent *cobra.Command, typed string) string {
	var names, meant []string
	for _, cmd := range parent.Commands() {
		if cmd.Hidden {
			continue
		}
		names = append(names, cmd.Name())
		if slices.Contains(cmd.SuggestFor, typed) {
			meant = append(meant, "`"+cmd.CommandPath()+"`")
		}
	}
	if len(meant) > 0 {
		return "for that there is " + strings.Join(meant, " or ") + "; "
	}
	return offer("`"+parent.CommandPath()+" %s`", typed, names)
}

// offer begins a remedy with a hint, if there is one.
func offer(format, typed string, names []string) string {
	if hint := text.HintAs(format, typed, names); hint != "" {
		return strings.TrimPrefix(hint, "; ") + "; "
	}
	return ""
}

// showHelp is the body of a command that only groups others.
func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// action is the body of a command that works on the state.
type action func(ctx context.Context, s *service.Service, args []string) error

// withState opens the state for an action.
func (a *app) withState(act action) func(*cobra.Command, []string) error {
	return a.with(state.Open, act)
}

// withNewState is withState, but makes the state if there is none.
func (a *app) withNewState(act action) func(*cobra.Command, []string) error {
	return a.with(state.Create, act)
}

// opener is state.Open or state.Create.
type opener func(context.Context, proc.Env) (*state.State, error)

// open returns the service of the caller's state, which the caller closes.
func (a *app) open(ctx context.Context, how opener) (*service.Service, error) {
	s, err := how(ctx, a.env)
	if err != nil {
		return nil, err
	}
	return service.New(s), nil
}

func (a *app) with(how opener, act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.open(cmd.Context(), how)
		if err != nil {
			return err
		}
		defer s.State.Close()
		return act(cmd.Context(), s, args)
	}
}

func exitCodeOf(kind fleet.ErrorKind) int {
	switch kind {
	case fleet.Invalid:
		return exitUsage
	case fleet.Conflict:
		return exitConflict
	case fleet.NotFound:
		return exitNotFound
	}
	return exitFailure
}

// exit reports an error, and returns its exit code.
func (a *app) exit(err error) int {
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	kind, remedy := fleet.Explain(err)
	code := exitCodeOf(kind)
	if a.json {
		type problem struct {
			Kind    fleet.ErrorKind `json:"kind"`
			Code    int             `json:"code"`
			Message string          `json:"message"`
			Remedy  string          `json:"remedy"`
		}
		_ = printJSON(a.out, map[string]problem{"error": {kind, code, text.Clean(err.Error()), remedy}})
		return code
	}
	a.err.say(a.err.paint(bad, "midwatch:") + " " + text.Clean(err.Error()))
	if remedy != "" {
		a.err.say("  " + text.Clean(remedy))
	}
	return code
}

// note tells the user something beside the command's result.
func (a *app) note(format string, args ...any) {
	a.err.say(a.err.paint(warn, "note:") + " " + text.Clean(fmt.Sprintf(format, args...)))
}

func (a *app) notes(notes []string) {
	for _, note := range notes {
		a.note("%s", note)
	}
}
