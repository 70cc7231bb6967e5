package web

import (
	"cmp"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/taskfile"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

// listRoutes are `add --from`.
func listRoutes() []route {
	return []route{
		post("/lists", "addList", "Queue all the tasks of a task file, or none", addList),
		post("/lists/dry-run", "previewList", "Check a task file as adding it would, and show its tasks", previewList),
	}
}

type addedList struct {
	Tasks  []fleet.TaskID `json:"tasks" doc:"in the order of the list"`
	Advice []string       `json:"advice" doc:"what their owner should know"`
}

func addList(c call, in request.TaskList) (addedList, error) {
	tasks, notes, err := c.readList(in)
	if err != nil {
		return addedList{}, err
	}
	added, err := c.service.Add(c.ctx, c.requestID(), tasks...)
	if err != nil {
		return addedList{}, err
	}
	return addedList{append([]fleet.TaskID{}, added.IDs...), c.startDaemon(append(notes, added.Advice...))}, nil
}

type listPreview struct {
	Tasks  []service.PlannedTask `json:"tasks" doc:"in the order of the list"`
	Advice []string              `json:"advice" doc:"what their owner should know"`
}

func previewList(c call, in request.TaskList) (listPreview, error) {
	tasks, notes, err := c.readList(in)
	if err != nil {
		return listPreview{}, err
	}
	preview, err := c.service.Preview(c.ctx, "", tasks...)
	return listPreview{preview.Tasks, append(notes, preview.Advice...)}, err
}

// readList returns the tasks of a list, and what its author may not expect.
func (c call) readList(in request.TaskList) (tasks []request.NewTask, notes []string, err error) {
	format, err := taskfile.ParseFormat(in.Format)
	// The defaults are checked by themselves, or a bad one would be blamed on the first row.
	if err := cmp.Or(err, in.Check(), config.Defaults(nil).ApplyFlags(in.Defaults.Settings.Flags())); err != nil {
		return nil, nil, err
	}
	file, err := taskfile.Read("list", strings.NewReader(in.Text), format, text.Encoding{})
	if err != nil {
		return nil, nil, err
	}
	in.Defaults.Repo = c.dir(in.Defaults.Repo)
	tasks, err = file.Tasks(request.OwnFiles, c.service.State.Env, in.Defaults.Repo, in.Defaults)
	return tasks, append([]string{}, file.Notes...), err
}
