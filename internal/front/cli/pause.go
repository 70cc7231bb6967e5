package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func pauseCommand(a *app) *cobra.Command {
	var p request.Pause
	var of request.Selection
	var account string
	cmd := &cobra.Command{
		Use:   "pause [ID… | --account NAME]",
		Short: "Pause some tasks, or all of them",
		Long: `Pause tasks until "midwatch resume". A running task's processes are frozen, and
the pause does not count towards its time limits. A queued task does not start.
With no id, every task is paused, including those that you add later.

Frozen processes keep their memory, and their network connections may time out.`,
		Example: `  midwatch pause 12 15-18
  midwatch pause --until 22:00                 # the whole fleet
  midwatch pause --account claude --until 3h`,
		ValidArgsFunction: a.completeTasks(fleet.TaskPending, fleet.TaskReady, fleet.TaskRunning),
		RunE: func(cmd *cobra.Command, args []string) error {
			with := a.withState
			if of.Empty() { // The fleet or an account may be paused before the first task.
				with = a.withNewState
			}
			return with(func(ctx context.Context, s *service.Service, _ []string) error {
				if cmd.Flags().Changed("account") {
					return pauseAccount(ctx, a, s, of, account, p)
				}
				return a.setPaused(ctx, s, of, p)
			})(cmd, args)
		},
	}
	selectionFlags(cmd, &of)
	timeFlag(cmd, "until", &p.Until, "resume automatically at")
	cmd.Flags().StringVar(&account, "account", "", "start nothing more on the agent account `NAME`; its running tasks finish")
	requestFlag(cmd, &p.RequestID)
	return cmd
}

func resumeCommand(a *app) *cobra.Command {
	p := request.Pause{Resume: true}
	var of request.Selection
	var account string
	cmd := &cobra.Command{
		Use:   "resume [ID… | --account NAME]",
		Short: "Let paused tasks go on",
		Long: `Let paused tasks go on. With no id, end the pause that "midwatch pause" put on
all tasks.`,
		Example: `  midwatch resume 12
  midwatch resume --account claude    # after logging in again`,
		ValidArgsFunction: a.completeTasks(fleet.TaskPending, fleet.TaskReady, fleet.TaskRunning),
	}
	selectionFlags(cmd, &of)
	cmd.Flags().StringVar(&account, "account", "", "end your pause of the agent account `NAME`; if midwatch paused it, try it again now")
	requestFlag(cmd, &p.RequestID)
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		if cmd.Flags().Changed("account") {
			return pauseAccount(ctx, a, s, of, account, p)
		}
		return a.setPaused(ctx, s, of, p)
	})
	return cmd
}

func pauseAccount(ctx context.Context, a *app, s *service.Service, of request.Selection, name string, p request.Pause) error {
	if !of.Empty() {
		return fleet.Invalid.Errorf("both a task and --account were given")
	}
	if err := s.PauseAccount(ctx, name, p); err != nil {
		return err
	}
	status, err := s.View.Status(ctx)
	if err != nil {
		return err
	}
	done := "The account " + name + " is resumed."
	for _, account := range status.Accounts {
		switch {
		case account.Name != name:
		case account.PausedBy != "":
			done = "The account " + name + " is paused, " + account.PauseEnd() + ". Its live runs finish."
		case account.PausedUntil != nil && !account.HasTasks:
			done = "No task waits for " + name + ", so the next one will probe it."
		case account.PausedUntil != nil:
			done = "One run will probe " + name + " now, and the rest follow if it gets an answer."
		}
	}
	return a.confirm(ctx, s, 0, done)
}

func (a *app) setPaused(ctx context.Context, s *service.Service, of request.Selection, p request.Pause) (err error) {
	var found state.Selected
	if of.Empty() {
		err = s.PauseFleet(ctx, p)
	} else {
		found, err = s.Pause(ctx, of, p)
	}
	if err != nil {
		return err
	}
	done := func(resume string) string {
		if p.Resume {
			return "resumed"
		}
		until, _ := p.Until.From(time.Now(), "--until") // The pause has been made, so its time can be read.
		return "paused, " + view.Until(&until, resume)
	}
	switch id := of.One(); {
	case of.Empty():
		return a.confirm(ctx, s, 0, "The fleet is "+done("resume")+".")
	case id != 0:
		return a.confirm(ctx, s, id, "Task "+id.String()+" is "+done("resume "+id.String())+".")
	}
	if err := s.State.ReviveDaemon(ctx); err != nil {
		return err
	}
	return printSelected(ctx, a, s, found, done("resume ID…"))
}

// confirm says that something was done to a task, or with id 0 to the fleet.
func (a *app) confirm(ctx context.Context, s *service.Service, id fleet.TaskID, done string) error {
	if err := s.State.ReviveDaemon(ctx); err != nil {
		return err
	}
	if a.json && id != 0 {
		return a.printTask(ctx, s, id)
	}
	status, err := s.View.Status(ctx)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.out, status)
	case id != 0 && status.Paused:
		a.note("the whole fleet is paused, %s", status.PauseEnd())
	}
	a.out.print(normal, "%s", done)
	return nil
}
