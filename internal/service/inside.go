package service

import (
	"cmp"
	"path/filepath"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/report"
	"github.com/midwatch/midwatch/internal/text"
)

// Inside is a step of a run, as its own processes see it. Its operations need no
// database and write only to the step's inbox, so they work in a sandbox.
type Inside struct {
	run    fleet.RunID
	folder keeper.Folder
}

// Within returns the step that env belongs to, if that is one of the state folder that env names.
func Within(env proc.Env) (Inside, bool) {
	dir, dirErr := home.Find(env)
	run, runErr := fleet.ParseRunID(env.Get(home.EnvRun))
	step := env.Get(home.EnvStep)
	return Inside{run, keeper.Folder(step)}, dirErr == nil && runErr == nil && step == dir.Step(run, filepath.Base(step))
}

// Task returns the id of the step's task.
func (in Inside) Task() fleet.TaskID { return in.run.Task }

func (in Inside) lost() error {
	return fleet.Conflict.Errorf("run %s no longer holds its task", in.run)
}

// live refuses once nobody would read the inbox again.
func (in Inside) live() error {
	if phase, _, _ := in.folder.Probe(); phase != keeper.Alive { // Unknown counts as alive.
		return in.lost()
	}
	return nil
}

// Report validates a report, and leaves it for the daemon.
func (in Inside) Report(form report.Form, requestID string) (Report, error) {
	if err := in.live(); err != nil {
		return Report{}, err
	}
	by, err := in.folder.Reporter()
	if err != nil {
		return Report{}, err
	}
	r, err := form.Read(by)
	q := newRequest(requestID, "report", r)
	if err = cmp.Or(err, q.err); err != nil {
		return Report{}, err
	}
	r.Run = in.run
	return viewReport(r), in.folder.Send(q.digest+q.id, r)
}

// Heartbeat tells the daemon of progress that no output shows. A run's lease needs no renewing.
func (in Inside) Heartbeat(h Heartbeat) error {
	if err := cmp.Or(checkWords("the progress", *cmp.Or(h.Progress, new("")), maxNote), in.live()); err != nil {
		return err
	}
	switch {
	case h.Task != 0 && h.Task != in.run.Task:
		return fleet.Conflict.Errorf("run %s has no token for task %d", in.run, h.Task)
	case in.folder.Stopping():
		return in.lost()
	case h.Progress == nil:
		return nil
	}
	return in.folder.Report(text.Line(*h.Progress, 300))
}
