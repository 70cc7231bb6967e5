package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/format/taskfile"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

// addFile is `add --from`.
func (a *app) addFile(ctx context.Context, path, format string, dryRun bool, given *taskFlags) (err error) {
	defaults := given.task
	if defaults.After, err = taskIDs(given.after); err != nil {
		return err
	}
	// The flags are checked by themselves, or a bad one would be blamed on the first row.
	if err := config.Defaults(nil).ApplyFlags(defaults.Settings.Flags()); err != nil {
		return err
	}
	if path != "-" && !strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/proc/") { // A pipe's name means nothing.
		defaults.List = strings.ToValidUTF8(strings.ReplaceAll(filepath.Base(path), ",", " "), "")
	}
	tasks, err := readTasks(a, path, format, defaults)
	if err != nil {
		return err
	}
	usual := debug.SetGCPercent(20) // A long list is live to the end, and by default the heap would grow to twice that.
	defer debug.SetGCPercent(usual)
	s, err := a.open(ctx, state.Create)
	if err != nil {
		return err
	}
	defer s.State.Close()
	if dryRun {
		return previewTasks(ctx, a, s, tasks, given.requestID)
	}
	ids, err := a.queueTasks(ctx, s, tasks, given.requestID)
	if err != nil {
		return err
	}
	if a.json {
		return printDocument(context.WithoutCancel(ctx), a.out, s.View.Pick(ids))
	}
	for _, id := range ids {
		a.out.say(id.String())
	}
	return nil
}

func readTasks(a *app, path, format string, defaults request.NewTask) ([]request.NewTask, error) {
	// Left to itself, the collector would let a large file take twice the memory that it needs.
	usual := debug.SetMemoryLimit(int64(taskfile.CollectAbove))
	defer debug.SetMemoryLimit(usual)
	file, err := taskfile.OpenEncoded(a.files, path, format, a.encoding)
	if err != nil {
		return nil, offerEncoding(err)
	}
	tasks, err := file.Tasks(a.files, a.env, filepath.Dir(path), defaults)
	if err == nil {
		a.notes(file.Notes)
	}
	return tasks, err
}

func previewTasks(ctx context.Context, a *app, s *service.Service, tasks []request.NewTask, requestID string) error {
	preview, err := s.Preview(ctx, requestID, tasks...)
	if err != nil {
		return err
	}
	a.notes(preview.Advice)
	if a.json {
		return printJSON(a.out, preview.Tasks)
	}
	rows := make([][]cell, 1+len(preview.Tasks))
	rows[0] = heading("#", "TITLE", "AGENT", "AFTER", "CHECKS")
	for _, t := range preview.Tasks {
		var after []string
		for _, position := range t.Follows {
			after = append(after, fmt.Sprintf("#%d", position))
		}
		for _, id := range t.After {
			after = append(after, "task "+id.String())
		}
		agent := t.Agent
		if t.Model != "" {
			agent += " (" + t.Model + ")"
		}
		rows[t.Order] = []cell{
			plain(t.Order), plain(text.Line(t.Title, 60)), plain(agent),
			plain(cmp.Or(text.List(after), "-")), plain(cmp.Or(strings.Join(t.Checks, "; "), "none")),
		}
	}
	if len(preview.Tasks) > 0 {
		a.out.table("", rows)
	}
	if preview.Repeated {
		a.note("that request has been carried out already, so nothing more would be added")
	} else {
		a.note("%s would be added", text.Count(len(preview.Tasks), "task"))
	}
	return nil
}
