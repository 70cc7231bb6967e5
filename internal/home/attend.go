package home

import (
	"context"
	"errors"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Attendance is a person's hold on a task's worktree and conversation. It lasts while
// the command that took it lives, or the program that the command has started.
type Attendance struct{ *files.Lock }

func (d Dir) attendance(task fleet.TaskID) string { return d.path("takeovers", task.String()) }

// Attend takes the hold on a task. It fails with a conflict if a person has the task open.
func (d Dir) Attend(ctx context.Context, task fleet.TaskID) (Attendance, error) {
	patience, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock, err := files.Acquire(patience, d.attendance(task))
	if err == nil && d.programLives(task) {
		lock.Release()
		err = files.ErrLocked
	}
	if errors.Is(err, files.ErrLocked) {
		err = fleet.Conflict.Errorf("a person has task %d open", task).Try("end that `midwatch takeover` first")
	}
	return Attendance{lock}, err
}

// RecordProgram records the program that the person works in. The program does not inherit the
// lock, since anything that it leaves in the background would then hold the lock for good.
func (a Attendance) RecordProgram(pid int) error {
	program, err := proc.Identify(pid)
	if err != nil {
		return err
	}
	return files.WriteJSON(a.File.Name()+".json", program)
}

// Attended reports whether a person has the hold on a task. Unknown counts as yes.
func (d Dir) Attended(task fleet.TaskID) bool {
	held, err := files.Held(d.attendance(task))
	return held || err != nil || d.programLives(task)
}

func (d Dir) programLives(task fleet.TaskID) bool {
	program, err := files.ReadJSON[proc.Identity](d.attendance(task) + ".json")
	if err != nil {
		return false
	}
	alive, err := program.Alive()
	return alive || err != nil
}
