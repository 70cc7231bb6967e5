package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/front/builtin"
	"github.com/midwatch/midwatch/internal/front/mcp"
	"github.com/midwatch/midwatch/internal/service"
)

// This file decides who carries out a command line that is typed inside a run.

// served are the commands that a run hands to a clerk, and all that a clerk carries out. A clerk is outside the run's
// sandbox, so such a command must read its caller's files only through app.files, and write and run none that the
// caller names. The rules still decide what the run may do.
var served = []string{
	"status", "ls", "show", "logs", "diff", "events", "summary", "top", "patrol",
	"add", "run", "wait", "retry", "reply", "cancel", "pause", "resume",
	"claim", "heartbeat", "submit", "requeue",
	"memory remember", "memory recall", "memory forget",
	"gate", "gate list", "gate open", "gate resolve",
	"alert", "alert list", "alert ack", "breaker", "breaker list", "breaker reset",
	"hosts", "hosts list", "hosts drain", "hosts resume", "hosts forget",
	"pipeline list", "pipeline show", "pipeline cancel", "pipeline resume", "pipeline unschedule",
	slotCommandName, mcp.ToolCommand, builtin.ErrandCommand,
}

// personsOnly are the commands that no run may use in any way, with what they do. They deal in secrets and in the user's
// files, so they are refused before any clerk starts.
var personsOnly = map[string]string{
	"edit": "edit a task", "review": "review a task",
	"land": "land a task", "clean": "clean tasks", "takeover": "take a task over", "stop": "stop the daemon", "tick": "tick",
	"token": "have a token", "ui": "open the dashboard", "pipeline start": "start a pipeline", "store copy": "copy the store",
	"plan": "ask for a plan",
}

// route returns nil if this process is to carry a command out. Otherwise it returns the command's outcome.
func (a *app) route(cmd *cobra.Command) error {
	name := strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
	in, inside := service.Within(a.env)
	switch {
	case a.caller != nil && (!inside || !slices.Contains(served, name)):
		return fleet.Conflict.Errorf("a run's mailbox does not serve `%s`", cmd.CommandPath())
	case a.caller != nil || !inside:
		return nil
	case personsOnly[name] != "":
		return in.Refuse(personsOnly[name])
	case name == "serve" && a.env.Sandboxed():
		return in.Refuse("start a daemon from inside its sandbox")
	case !slices.Contains(served, name):
		return nil
	}
	code, err := in.Call(cmd.Context(), a.call(a.args))
	if errors.Is(err, step.ErrNoClerk) {
		return nil
	}
	return passOn(code, err)
}

// call returns a command line as a call for a clerk, with this process's folder, files and output.
func (a *app) call(args []string) step.Call {
	dir, _ := os.Getwd() // With none, the clerk takes the step's own.
	return step.Call{
		Args: args, Dir: dir, Open: a.files, Stdout: a.out.file, Stderr: a.err.file,
		Screens: step.Screens{Stdout: a.out.describe(), Stderr: a.err.describe()},
	}
}

// clerk carries out one command line for a process of a run. The run's keeper has started it, with an environment that
// says which run that is.
func clerk() int {
	caller, err := keeper.AnswerCall()
	if err != nil {
		fmt.Fprintln(os.Stderr, "midwatch: a clerk has no call to answer:", err)
		return exitFailure
	}
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	go func() {
		<-caller.Interrupted
		interrupt()
	}()
	go func() {
		<-caller.Gone
		os.Exit(exitFailure) // The command ends as it would if it ran in its caller, which is not by Ctrl-C.
	}()

	a := &app{
		env: os.Environ(), files: caller.Open, caller: caller,
		out: callersScreen(caller.Stdout(), caller.Screens.Stdout), err: callersScreen(caller.Stderr(), caller.Screens.Stderr),
	}
	code := a.executeForCaller(ctx)
	caller.Exit(code)
	return code
}

func (a *app) executeForCaller(ctx context.Context) int {
	if os.Chdir(a.caller.Dir) != nil {
		if err := os.Chdir(a.env.Get("PWD")); err != nil {
			return a.exit(fleet.Failure.Errorf("the step's working directory: %w", err))
		}
	}
	return a.execute(ctx, append([]string{}, a.caller.Args...)) // Given nil, cobra would take the clerk's own arguments.
}
