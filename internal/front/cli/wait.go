package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func waitCommand(a *app) *cobra.Command {
	var of request.Selection
	var timeout durationFlag
	cmd := &cobra.Command{
		Use:   "wait [ID…]",
		Short: "Wait until tasks are finished or need you",
		Long: `Wait until each task is finished, or cannot go on without you. With no id, wait
for all unfinished tasks.

The exit code is 0 if all are done, 5 if any is not, and 6 if --timeout ran out.`,
		Example: `  midwatch wait 12 13 --timeout 2h
  midwatch wait && midwatch summary`,
		ValidArgsFunction: a.completeTasks(fleet.UnfinishedStates()...),
	}
	selectionFlags(cmd, &of)
	cmd.Flags().Var(&timeout, "timeout", "stop waiting after this `DURATION`; the tasks go on")
	cmd.Flags().Lookup("timeout").DefValue = "0" // The help leaves out a default of "0", but not one of "0s".
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		if of.Empty() {
			return a.await(ctx, s, nil, timeout)
		}
		ids, err := awaitable(ctx, s, of)
		if err == nil && len(ids) == 0 { // With no id, await would wait for all.
			_, err = a.printAwaited(ctx, s.View.Pick(nil))
			return err
		}
		if err != nil {
			return err
		}
		return a.await(ctx, s, ids, timeout)
	})
	return cmd
}

// awaitable returns a selection's tasks. A state or a tag leaves out those that repeat, which never end.
func awaitable(ctx context.Context, s *service.Service, of request.Selection) ([]fleet.TaskID, error) {
	found, err := s.State.Select(ctx, of)
	if err != nil || !of.Filters() {
		return found.IDs, err
	}
	return s.State.Without(ctx, found.IDs, fleet.Task.Repeats)
}

func (a *app) await(ctx context.Context, s *service.Service, ids []fleet.TaskID, timeout durationFlag) error {
	ranOut := errors.New("the timeout ran out")
	began := time.Now()
	warned := false
	looked := began // for alerts
	noted := map[string]bool{}
	ids, err := s.View.Wait(ctx, ids, func() error {
		if timeout > 0 && time.Since(began) >= time.Duration(timeout) {
			return ranOut
		}
		if !warned && time.Since(began) > time.Second {
			warned = true
			a.noteNoDaemon(ctx, s)
		}
		if time.Since(looked) > 3*time.Second { // An alert may be what holds the tasks.
			looked = time.Now()
			alerts, _ := s.View.Alerts(ctx, false)
			for _, alert := range alerts {
				if !noted[alert.Key] && !alert.Echo {
					noted[alert.Key] = true
					a.note("%s", alert.Message)
				}
			}
		}
		return nil
	})
	var verdict error
	if errors.Is(err, ranOut) {
		a.note("%s after %s; the tasks go on", ranOut, &timeout)
		verdict = exitCode(exitTimeout)
	} else if err != nil {
		return err
	}
	a.updateOpsFolder(ctx, s)
	allDone, err := a.printAwaited(ctx, s.View.Pick(ids))
	if !allDone && verdict == nil {
		verdict = exitCode(exitNeedsPerson)
	}
	return cmp.Or(err, verdict)
}

// printAwaited lists the tasks that were waited for, and reports whether all are done.
func (a *app) printAwaited(ctx context.Context, awaited view.Selection) (allDone bool, err error) {
	allDone = true
	tasks := view.Items[view.Task](func(yield func(view.Task, error) bool) {
		for t, err := range awaited.All(ctx) {
			allDone = allDone && t.State == fleet.TaskDone
			if !yield(t, err) {
				return
			}
		}
	})
	if a.json {
		err = printDocument(ctx, a.out, tasks)
		return allDone, err
	}
	var rows [][]cell
	titleWidth := titleWidthOn(a.out.width())
	for t, err := range tasks {
		if err != nil {
			return false, err
		}
		rows = append(rows, taskRow(t, titleWidth))
	}
	if len(rows) == 0 {
		a.out.say("No task is unfinished.")
	}
	a.out.table("", rows)
	return allDone, nil
}

// durationFlag reads durations as the settings do.
type durationFlag time.Duration

func (*durationFlag) Type() string     { return "duration" }
func (d *durationFlag) String() string { return units.Duration(time.Duration(*d)) }
func (d *durationFlag) Set(s string) error {
	parsed, err := units.ParseDuration(s)
	*d = durationFlag(parsed)
	return err
}
