package cli

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/taskfile"
)

// addFile is `add --from`.
func (a *app) addFile(ctx context.Context, path, format string, given *taskFlags) (err error) {
	defaults := given.task
	if defaults.After, err = taskIDs(given.after); err != nil {
		return err
	}
	// Or a bad flag would be blamed on the first row.
	if err := config.Defaults(nil).ApplyFlags(defaults.Settings); err != nil {
		return err
	}
	file, err := readTaskFile(path, format)
	if err != nil {
		return err
	}
	tasks, err := a.tasksOf(file, filepath.Dir(path), defaults)
	if err != nil {
		return err
	}
	s, err := service.Create(ctx, a.env)
	if err != nil {
		return err
	}
	defer s.Close()
	for _, note := range file.Notes {
		a.note("%s", note)
	}
	ids, err := a.queueTasks(ctx, s, tasks, given.requestID)
	if err != nil {
		return err
	}
	if a.json {
		added, err := s.Tasks(context.WithoutCancel(ctx), ids...)
		if err != nil {
			return err
		}
		return printJSON(a.out, added)
	}
	for _, id := range ids {
		a.out.say(id.String())
	}
	return nil
}

func readTaskFile(path, formatName string) (*taskfile.File, error) {
	format, err := taskfile.ParseFormat(formatName)
	if err != nil {
		return nil, err
	}
	if path == "-" {
		return taskfile.Read("stdin", os.Stdin, format)
	}
	in, err := os.Open(path)
	if err != nil {
		return nil, fleet.Invalid.Errorf("cannot read the tasks: %w", err)
	}
	defer in.Close()
	return taskfile.Read(path, in, format)
}

// tasksOf makes a task of each row. The paths in rows start from dir.
func (a *app) tasksOf(file *taskfile.File, dir string, defaults service.NewTask) ([]service.NewTask, error) {
	locate := func(path string) string {
		if rest, inHome := strings.CutPrefix(path, "~/"); inHome { // No shell has seen it.
			return filepath.Join(a.env.Get("HOME"), rest)
		}
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return dir + "/" + path // Uncleaned, so that "-" is a file and not standard input.
	}
	tasks, size := make([]service.NewTask, len(file.Rows)), 0
	for i, row := range file.Rows {
		where := file.Where(row.Line)
		if row.PromptFile != "" {
			var err error
			if row.Prompt, err = readPrompt(nil, locate(row.PromptFile)); err != nil {
				return nil, fleet.Invalid.Errorf("%s: %w", where, err)
			}
		}
		if size += len(row.Prompt); size > int(taskfile.MaxSize) {
			return nil, fleet.Invalid.Errorf("%s: the prompts so far are over %s together", where, taskfile.MaxSize).Try("split the file")
		}
		row.Repo = locate(row.Repo)
		tasks[i] = overlay(defaults, row)
		tasks[i].Origin = where
	}
	return tasks, nil
}

// overlay lays a row over the command line's flags. A flag that the row rules
// out is dropped, so that one file can mix prompts with commands.
func overlay(n service.NewTask, row taskfile.Row) service.NewTask {
	n.Prompt, n.Command, n.Follows = row.Prompt, row.Command, row.Follows
	n.Settings = maps.Clone(n.Settings)
	if len(row.Command) > 0 {
		delete(n.Settings, "agent")
	}
	maps.Copy(n.Settings, row.Settings)
	if len(row.After)+len(row.Follows) > 0 {
		n.After = row.After
	}
	if row.Priority != nil {
		n.Priority = *row.Priority
	}
	n.Keep, n.External = *cmp.Or(row.Keep, &n.Keep), *cmp.Or(row.External, &n.External)
	if row.External != nil && n.External {
		if n.Pool = ""; len(row.Settings["agent"]) == 0 {
			delete(n.Settings, "agent")
		}
	}
	if row.InPlace != nil {
		if n.InPlace = *row.InPlace; n.InPlace {
			n.Base, n.Landing = "", service.Landing{}
		}
	}
	if n.Landing.Into = cmp.Or(row.Into, n.Landing.Into); len(row.Review) > 0 {
		n.Landing.Review = row.Review
	}
	if row.Squash != nil {
		n.Landing.Squash = *row.Squash
	}
	n.Title, n.Dir, n.Base = cmp.Or(row.Title, n.Title), cmp.Or(row.Repo, n.Dir), cmp.Or(row.Base, n.Base)
	n.Service, n.Pool = cmp.Or(row.Service, n.Service), cmp.Or(row.Pool, n.Pool)
	return n
}
