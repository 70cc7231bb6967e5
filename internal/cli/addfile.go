package cli

import (
	"context"
	"path/filepath"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/service"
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
	file, err := service.ReadTaskFile(path, format)
	if err != nil {
		return err
	}
	tasks, err := service.TasksOf(a.env, file, filepath.Dir(path), defaults)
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
