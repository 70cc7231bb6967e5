package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func pipelineCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pipeline",
		Short: "Run a recipe of several steps, such as build, test and review",
		Long: `A formula is a recipe of steps. Each step is a command, or an agent in a role
such as a reviewer. A pipeline is one run of a formula, and its steps are
ordinary tasks.`,
		Example: `  midwatch pipeline start review --wait
  midwatch pipeline start delivery --service billing --spec spec.md --tasks tasks.md`,
		Args: cobra.NoArgs,
		RunE: showHelp,
	}
	cmd.AddCommand(pipelineStartCommand(a), pipelineListCommand(a), &cobra.Command{
		Use:   "show [ID]",
		Short: "Draw the progress of a pipeline (default: the latest)",
		Args:  wantArgs(0, 1),
		RunE:  a.withPipeline(a.showPipeline),
	}, pipelineCancelCommand(a), pipelineResumeCommand(a), unscheduleCommand(a),
		recipesCommand(a, "formula", "List the formulas, or print one to copy and change", view.Formulas),
		recipesCommand(a, "role", "List the roles that agents can take, or print one's prompt", view.Roles))
	return cmd
}

func (a *app) withPipeline(act func(context.Context, *service.Service, int64) error) func(*cobra.Command, []string) error {
	return a.withState(func(ctx context.Context, s *service.Service, args []string) error {
		if len(args) == 0 {
			latest, err := s.View.Pipelines(ctx, 0, 1)
			if err != nil {
				return err
			}
			if len(latest) == 0 {
				return fleet.NotFound.Errorf("no pipeline has been started").Try("`midwatch pipeline start review` starts one")
			}
			args = []string{latest[0].ID}
		}
		id, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return fleet.Invalid.Errorf("%q is not a pipeline's id", args[0]).Try("`midwatch pipeline list` lists them")
		}
		return act(ctx, s, id)
	})
}

func pipelineStartCommand(a *app) *cobra.Command {
	n := request.NewPipeline{Vars: map[string]string{}}
	var dryRun, wait, once bool
	cmd := &cobra.Command{
		Use:   "start FORMULA",
		Short: "Start a formula, and print the new pipeline's id",
		Long: `Queue the tasks of a formula, and print the new pipeline's id. FORMULA is a
file, or a name that "midwatch pipeline formulas" lists. Task settings, such as
--agent and --check, become the defaults for every step.`,
		Example: `  midwatch pipeline start review --dry-run
  midwatch pipeline start ./nightly.toml --var area=billing --cron "0 2 * * *"`,
		Args: wantArgs(1, 1),
	}
	flags := cmd.Flags()
	flags.StringVar(&n.Service, "service", "", "the `NAME` of the service that is worked on (default: the repository's name)")
	for _, name := range []string{"spec", "tasks"} {
		flags.Func(name, "the same as --var "+name+"=`FILE`", func(s string) error {
			n.Vars[name] = s
			return nil
		})
	}
	flags.Func("var", "set a variable of the formula: `NAME=VALUE` (repeatable)", func(s string) error {
		name, value, ok := strings.Cut(s, "=")
		if !ok {
			return errors.New("it takes NAME=VALUE")
		}
		n.Vars[name] = value
		return nil
	})
	flags.BoolVar(&dryRun, "dry-run", false, "print the plan, and start nothing")
	flags.BoolVar(&wait, "wait", false, "wait until the pipeline ends; the exit code is 5 if it needs you, or a step has failed")
	optionalDuration(cmd, "every", &n.Every, "start the formula again after each `DURATION` (default: as the formula says)")
	cronFlag(cmd, &n.Cron, "start the formula not now, but")
	timeFlag(cmd, "at", &n.At, "start no sooner than")
	flags.BoolVar(&once, "once", false, "run the formula only once, even if it has a schedule")
	flags.StringVar(&n.Repo, "repo", "", "run the pipeline in the folder `DIR` (default: here)")
	flags.StringVar(&n.Base, "base", "", "start from `REF`: a branch, tag or commit (default: HEAD)")
	flags.StringVar(&n.On, "on", "", "run the tasks only on hosts with this name or `LABEL`")
	flags.IntVar(&n.Priority, "priority", 0, "tasks with a higher `NUMBER` start first")
	requestFlag(cmd, &n.RequestID)
	n.Settings = settingFlags(cmd, config.FollowingKeys()...)
	flags.SortFlags = false
	cmd.RunE = a.withNewState(func(ctx context.Context, s *service.Service, args []string) error {
		n.Formula = args[0]
		if once && n.Every != nil {
			return fleet.Invalid.Errorf("--once and --every cannot both be given")
		}
		if wait && n.Cron != "" {
			return fleet.Invalid.Errorf("--cron starts no pipeline now, so there is none for --wait")
		}
		if once {
			n.Every = new(request.Duration)
		}
		if dryRun {
			planned, notes, err := s.PlanPipeline(ctx, n)
			a.notes(notes)
			if err != nil {
				return err
			}
			return a.printPipeline(planned)
		}
		id, notes, err := s.StartPipeline(ctx, n)
		if err != nil {
			return err
		}
		a.notes(notes)
		if id == 0 {
			return afterScheduling(ctx, a, s)
		}
		return a.afterStart(ctx, s, id, wait)
	})
	return cmd
}

// afterScheduling is afterStart for a formula that is to start only at the times of its cron.
func afterScheduling(ctx context.Context, a *app, s *service.Service) error {
	if err := s.State.StartDaemon(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("the formula is scheduled, but %w", err)
	}
	a.noteNoDaemon(ctx, s)
	schedules, err := s.View.Schedules(ctx)
	if err != nil || !a.json {
		return err
	}
	return printJSON(a.out, schedules)
}

func (a *app) afterStart(ctx context.Context, s *service.Service, id int64, wait bool) error {
	if err := s.State.StartDaemon(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("pipeline %d is queued, but %w", id, err)
	}
	a.noteNoDaemon(ctx, s)
	p, err := s.View.Pipeline(ctx, id)
	if err != nil {
		return err
	}
	for _, step := range p.Steps {
		if step.Skipped != "" && !wait {
			a.note("the step %s is skipped (%s)", step.ID, step.Skipped)
		}
	}
	switch {
	case !wait && a.json:
		return printJSON(a.out, p)
	case !wait:
		a.out.say(p.ID)
		return nil
	case len(p.Tasks()) > 0: // A fix is waited for through the tasks that wait for it.
		a.err.setLiveLine("pipeline " + p.ID + " is under way; `midwatch pipeline show` draws it")
		_, err = s.View.Wait(ctx, p.Tasks(), nil)
		a.err.setLiveLine("")
	}
	if err == nil {
		p, err = s.View.Pipeline(ctx, id)
	}
	if err == nil {
		err = a.printPipeline(p)
	}
	if err == nil && (p.State != fleet.TaskDone || len(p.Faulted()) > 0) {
		return exitCode(exitNeedsPerson)
	}
	return err
}

func (a *app) showPipeline(ctx context.Context, s *service.Service, id int64) error {
	p, err := s.View.Pipeline(ctx, id)
	if err != nil {
		return err
	}
	return a.printPipeline(p)
}

func pipelineListCommand(a *app) *cobra.Command {
	var last int
	var schedulesOnly bool
	cmd := &cobra.Command{Use: "list", Short: "List the latest pipelines, and the schedules", Args: cobra.NoArgs}
	cmd.Flags().IntVar(&last, "last", 50, "list the latest `N` pipelines")
	cmd.Flags().BoolVar(&schedulesOnly, "schedules", false, "list only the schedules")
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		pipelines, err := s.View.Pipelines(ctx, 0, max(last, 0))
		if err != nil {
			return err
		}
		schedules, err := s.View.Schedules(ctx)
		switch {
		case err != nil:
			return err
		case a.json && schedulesOnly:
			return printJSON(a.out, schedules)
		case a.json:
			return printJSON(a.out, pipelines)
		case !schedulesOnly:
			a.out.printPipelines(pipelines)
		}
		for _, schedule := range schedules {
			a.out.print(normal, "%s runs %s, for %s.", schedule.Formula, schedule.When(), schedule.Service)
		}
		return nil
	})
	return cmd
}

func pipelineCancelCommand(a *app) *cobra.Command {
	var requestID string
	cmd := &cobra.Command{Use: "cancel ID", Short: "Cancel all of a pipeline's unfinished tasks; their work is kept", Args: wantArgs(1, 1)}
	requestFlag(cmd, &requestID)
	cmd.RunE = a.withPipeline(func(ctx context.Context, s *service.Service, id int64) error {
		if err := s.CancelPipeline(ctx, id, requestID); err != nil {
			return err
		}
		return a.showPipeline(ctx, s, id)
	})
	return cmd
}

func pipelineResumeCommand(a *app) *cobra.Command {
	var requestID string
	cmd := &cobra.Command{Use: "resume ID", Short: "Queue a pipeline's cancelled tasks again", Args: wantArgs(1, 1)}
	requestFlag(cmd, &requestID)
	cmd.RunE = a.withPipeline(func(ctx context.Context, s *service.Service, id int64) error {
		if err := s.ResumePipeline(ctx, id, requestID); err != nil {
			return err
		}
		if err := s.State.StartDaemon(context.WithoutCancel(ctx)); err != nil {
			return fmt.Errorf("pipeline %d is queued, but %w", id, err)
		}
		return a.showPipeline(ctx, s, id)
	})
	return cmd
}

func unscheduleCommand(a *app) *cobra.Command {
	var name, requestID string
	cmd := &cobra.Command{
		Use:   "unschedule FORMULA",
		Short: "End a formula's schedule; a pipeline that has started goes on",
		Args:  wantArgs(1, 1),
	}
	cmd.Flags().StringVar(&name, "service", "", "end only the schedule for the service `NAME`")
	requestFlag(cmd, &requestID)
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, args []string) error {
		ended, err := s.Unschedule(ctx, args[0], name, requestID)
		if err == nil && a.json {
			return printJSON(a.out, ended)
		}
		for _, schedule := range ended {
			a.out.print(normal, "%s is no longer scheduled for %s.", schedule.Formula, schedule.Service)
		}
		return err
	})
	return cmd
}

func recipesCommand(a *app, noun, short string, read func(context.Context, proc.Env, string) ([]view.Recipe, error)) *cobra.Command {
	return &cobra.Command{Use: noun + "s [NAME]", Short: short, Args: wantArgs(0, 1), RunE: func(cmd *cobra.Command, args []string) error {
		recipes, err := read(cmd.Context(), a.env, "")
		if len(args) > 0 && err == nil {
			recipes = slices.DeleteFunc(recipes, func(r view.Recipe) bool { return r.Name != args[0] })
			if len(recipes) == 0 {
				err = fleet.NotFound.Errorf("there is no %s %q", noun, args[0]).Try("`midwatch pipeline %ss` lists them", noun)
			}
		}
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, recipes)
		case len(args) > 0:
			a.out.print(normal, "%s", strings.TrimSpace(recipes[0].Text))
			return nil
		}
		var rows [][]cell
		for _, r := range recipes {
			rows = append(rows, []cell{{strong, r.Name}, plain(r.Description)})
		}
		a.out.table("", rows)
		return nil
	}}
}
