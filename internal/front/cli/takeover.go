package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

// hold is the choice to leave a takeover's gate open.
const hold = "hold"

var takeoverChoices = []string{fleet.OptionDone, fleet.OptionHandBack, hold}

func takeoverCommand(a *app) *cobra.Command {
	var then string
	var sandboxed bool
	cmd := &cobra.Command{
		Use:   "takeover ID",
		Short: "Stop a task's agent, and continue its conversation yourself",
		Long: `Stop a task's agent and save its work, and then open the agent's CLI for you, in
the same conversation and workspace. For a task that is a plain command, you get
a shell. The task waits meanwhile.

The CLI runs in the task's sandbox, since it obeys the settings and hooks that
the agent may have left.

When you leave, you choose what happens next:

  done       the task's checks run, and your edits are committed
  hand-back  the agent goes on
  hold       the task keeps waiting`,
		Example: `  midwatch takeover 12
  midwatch takeover 12 --then hand-back`,
		Args:              wantIDs(1, 1),
		ValidArgsFunction: a.completeTasks(),
	}
	cmd.Flags().StringVar(&then, "then", "", "make the `CHOICE` beforehand: done, hand-back or hold")
	cmd.Flags().BoolVar(&sandboxed, "sandbox", true, "keep the CLI in the task's sandbox; --sandbox=false gives it all your rights")
	cmd.RunE = a.withTask(func(ctx context.Context, s *service.Service, id fleet.TaskID) error {
		if then != "" && !slices.Contains(takeoverChoices, then) {
			return fleet.Invalid.Errorf("--then: %q is none of %s", then, text.List(takeoverChoices))
		}
		gate, err := a.takeOver(ctx, s, id, sandboxed)
		if err != nil {
			return err
		}
		// A Ctrl-C that was meant for the other program has ended ctx.
		ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt)
		defer stop()
		answer := request.Answer{Gate: gate, Option: then}
		if then == "" {
			answer.Option, answer.Note = a.askAfterTakeover(ctx, id)
		}
		return a.afterTakeover(ctx, s, id, answer)
	})
	return cmd
}

// takeOver opens a task's program for the person, and returns the task's gate when they have left the program.
func (a *app) takeOver(ctx context.Context, s *service.Service, id fleet.TaskID, sandboxed bool) (gate string, err error) {
	a.err.setLiveLine("stopping its run, and saving its work")
	over, err := s.TakeOver(ctx, id, sandboxed)
	a.err.setLiveLine("")
	if err != nil {
		return "", err
	}
	defer over.Close()
	a.notes(over.Notes)
	a.err.print(faint, "Task %d is held for you. Opening %s in %s", id, over.Shown, over.Dir)

	// The terminal's signals are the other program's now. They are caught here, since the program would inherit ignoring them.
	keys := make(chan os.Signal, 1)
	signal.Notify(keys, os.Interrupt, syscall.SIGQUIT)
	defer signal.Stop(keys)
	stdout := os.Stdout
	if a.json {
		stdout = os.Stderr
	}
	return over.Gate, over.Work(context.WithoutCancel(ctx), os.Stdin, stdout, os.Stderr)
}

// askAfterTakeover asks what is to become of the task. No answer counts as hold, which decides nothing.
func (a *app) askAfterTakeover(ctx context.Context, id fleet.TaskID) (choice, note string) {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for in := bufio.NewScanner(os.Stdin); in.Scan(); {
			lines <- strings.TrimSpace(in.Text())
		}
	}()
	ask := func(question string) string {
		fmt.Fprint(a.err.file, question)
		select {
		case line, ok := <-lines:
			if ok {
				return line
			}
		case <-ctx.Done():
		}
		a.err.say("")
		return ""
	}
	for {
		switch strings.ToLower(ask(fmt.Sprintf("\nTask %d: is it [d]one, do you hand it [b]ack, or [k]eep holding it? [k] ", id))) {
		case "d", "done":
			return fleet.OptionDone, ""
		case "b", "back", "hand-back", "hand back", "handback":
			note = ask("A note for the agent, if any: ")
			if ctx.Err() != nil {
				return hold, ""
			}
			return fleet.OptionHandBack, note
		case "", "k", "keep", "hold":
			return hold, ""
		}
	}
}

func (a *app) afterTakeover(ctx context.Context, s *service.Service, id fleet.TaskID, answer request.Answer) error {
	if answer.Option != hold {
		if _, err := s.ResolveGate(ctx, answer); err != nil {
			return err
		}
	}
	switch answer.Option {
	case fleet.OptionHandBack:
		return a.queued(ctx, s, id, "is back with its agent")
	case fleet.OptionDone:
		_, err := s.View.Wait(ctx, []fleet.TaskID{id}, func() error {
			tasks, err := s.View.Tasks(ctx, id)
			if err == nil && tasks[0].State == fleet.TaskRunning {
				a.err.setLiveLine("checking and committing your work")
			} else if err == nil { // A pause, say, or a landing's queue.
				a.err.setLiveLine(text.Line(tasks[0].Reason, 200))
			}
			return err
		})
		a.err.setLiveLine("")
		if err != nil {
			return err
		}
		return a.printOutcome(ctx, s, id)
	}
	if a.json {
		return a.printTask(context.WithoutCancel(ctx), s, id)
	}
	a.out.print(normal, "Task %d stays held. `midwatch takeover %d` opens it again, "+
		"and `midwatch gate resolve %s done` or `hand-back` ends that.", id, id, answer.Gate)
	return nil
}
