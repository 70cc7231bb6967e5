package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func logsCommand(a *app) *cobra.Command {
	var follow, raw bool
	cmd := &cobra.Command{
		Use:   "logs [-f] [--raw] ID",
		Short: "Show what a task's agent said and did",
		Long: `Show what a task's agent said and did. ID is a task, such as 12, or one run of
it: 12.3 is the third run of task 12.`,
		Example: `  midwatch logs -f 12
  midwatch logs --raw 12.1 > first-run.jsonl`,
		Args:              wantIDs(1, 1),
		ValidArgsFunction: a.completeTasks(),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the task has ended")
	cmd.Flags().BoolVar(&raw, "raw", false, "print the agent's output exactly as it was written, control characters included")
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, args []string) error {
		run, err := fleet.ParseRunID(args[0])
		if err != nil {
			if run.Task, err = fleet.ParseTaskID(args[0]); err != nil {
				return err
			}
		}
		var log *view.Log
		switch {
		case raw && a.json:
			err = fleet.Invalid.Errorf("--raw and --json cannot both be given")
		case raw:
			log, err = s.View.RawLog(ctx, run, a.out.file, a.err.file)
		case a.json:
			log, err = s.View.Log(ctx, run, jsonLog{a.out})
		default:
			log, err = s.View.Log(ctx, run, a.out.narrator(false))
		}
		if err == nil && follow {
			err = log.Follow(ctx)
		}
		if err != nil {
			return err
		}
		if tasks, err := s.View.Tasks(ctx, run.Task); err == nil && len(tasks[0].Runs) == 0 {
			a.note("task %d has not run: %s", run.Task, tasks[0].Reason)
		}
		return log.Finish(ctx)
	})
	return cmd
}

// jsonLog writes the items of a transcript as JSON Lines.
type jsonLog struct{ out *screen }

func (jsonLog) Event(view.Event) {}

func (l jsonLog) Item(from view.Origin, item fleet.Item) {
	if item.Text == "" && item.Name == "" && item.Kind != fleet.ItemToolClosed && item.Kind != fleet.ItemResult {
		return
	}
	_ = printJSONLine(l.out, struct { // A closed pipe ends the process by itself.
		Run      fleet.RunID    `json:"run"`
		Step     string         `json:"step"`
		Stderr   bool           `json:"stderr"`
		Kind     fleet.ItemKind `json:"kind"`
		ID       string         `json:"id,omitempty"`
		Name     string         `json:"name,omitempty"`
		Text     string         `json:"text"`
		Failed   bool           `json:"failed,omitempty"`
		SubAgent string         `json:"sub_agent,omitempty"`
	}{from.Run, from.Step, from.Stderr, item.Kind, item.ID, text.Clean(item.Name), text.Clean(item.Text), item.Failed, item.Agent})
}
