package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func eventsCommand(a *app) *cobra.Command {
	var follow bool
	var cursor int64
	cmd := &cobra.Command{
		Use:   "events [-f] [ID]",
		Short: "Show what happened and why, for all tasks or for one",
		Example: `  midwatch events 12
  midwatch events --follow --json`,
		Args:              wantIDs(0, 1),
		ValidArgsFunction: a.completeTasks(),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new events until Ctrl-C")
	cmd.Flags().Int64Var(&cursor, "after", 0, "show only the events after the one with this `ID`")
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, args []string) error {
		ids, err := taskIDs(args)
		if err != nil {
			return err
		}
		var task fleet.TaskID
		if len(ids) > 0 {
			if _, err := s.View.Tasks(ctx, ids...); err != nil {
				return err
			}
			task = ids[0]
		}
		return files.Poll(ctx, func() (done bool, err error) {
			cursor, err = s.View.Events(ctx, task, cursor, a.printEvent)
			return !follow, err
		})
	})
	return cmd
}

func (a *app) printEvent(e view.Event) error {
	if a.json {
		return printJSONLine(a.out, e)
	}
	subject := "-"
	switch {
	case e.Run != nil:
		subject = e.Run.String()
	case e.Task != nil:
		subject = e.Task.String()
	}
	move := e.To
	if e.From != "" {
		move = e.From + " → " + e.To
	}
	a.out.say(fmt.Sprintf("%s  %-6s %-7s %-24s %s",
		a.out.paint(faint, e.At.Local().Format(time.DateTime)), subject, e.Kind, move, text.Line(e.Reason, 500)))
	return nil
}
