package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func runCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] PROMPT | -- COMMAND…",
		Short: "Run one task, and watch it to its end",
		Long: `Add a task as "midwatch add" does, and show what it does until it ends. Ctrl-C
cancels the task. Closing the terminal does not: the task goes on.

The exit code is 0 if the task is done, and 5 if it is blocked or cancelled.`,
		Example: `  midwatch run "Fix the flaky login test" --check "go test ./..."
  midwatch run --setup "npm ci" --copy .env "Upgrade React"
  midwatch run --idle 2m -- ./my-agent.py --fast`,
	}
	given := a.addsTask(cmd, a.follow)
	given.task.AtOnce = true
	return cmd
}

func (a *app) follow(ctx context.Context, s *service.Service, id fleet.TaskID) error {
	if err := a.attend(ctx, s, id); err != nil {
		return err
	}
	return a.printOutcome(context.WithoutCancel(ctx), s, id)
}

// attend tells a task's story until it has ended or needs a person. Ctrl-C cancels the task.
func (a *app) attend(interruptible context.Context, s *service.Service, id fleet.TaskID) error {
	ctx := context.WithoutCancel(interruptible)
	meanwhile := func() error { return nil }
	if !a.json {
		log, err := s.View.Log(ctx, fleet.RunID{Task: id}, a.out.narrator(true))
		if err != nil {
			return err
		}
		meanwhile = a.progress(ctx, s, id, log)
	}
	_, err := s.View.Wait(interruptible, []fleet.TaskID{id}, meanwhile)
	if interruptible.Err() != nil {
		a.out.setLiveLine("")
		a.note("cancelling task %d", id)
		if _, err = s.Cancel(ctx, request.Only(id), ""); fleet.Conflict.Of(err) { // The task was done just in time.
			err = nil
		}
		if err == nil {
			_, err = s.AwaitStop(ctx, id)
		}
	}
	if err == nil {
		err = meanwhile()
	}
	a.out.setLiveLine("")
	return err
}

var countdown = text.Pattern(`(?:[\d.]+(?:ms|[smhd]))+\b`)

// progress returns a function that shows what is new, and keeps a terminal's last line live.
func (a *app) progress(ctx context.Context, s *service.Service, id fleet.TaskID, log *view.Log) func() error {
	var told string
	began := time.Now()
	return func() error {
		if err := log.Read(ctx); err != nil {
			return err
		}
		tasks, err := s.View.Tasks(ctx, id)
		if err != nil {
			return err
		}
		t := tasks[0]
		// With no live line, a wait that is more than a moment is said once.
		gist := countdown().ReplaceAllString(t.Reason, "")
		if t.Held && !a.out.terminal && gist != told && time.Since(began) > time.Second {
			told = gist
			a.out.print(faint, "Task %d %s.", id, t.Reason)
		}
		a.out.setLiveLine(fmt.Sprintf("task %d · %s · %s", id, t.State, text.Line(doing(t), 200)))
		return nil
	}
}
