package service

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/units"
	"github.com/midwatch/midwatch/internal/worktree"
)

// What only another host has is asked of its daemon, through the store.

const (
	// outputPart is how much output one answer carries.
	outputPart = 4 * units.MiB
	// relayInterval is the least time between two questions about a live step.
	relayInterval = 500 * time.Millisecond
)

// holds reports whether this host has whatever the task has on disk.
func (s *Service) holds(t fleet.Task) bool { return t.Work.Host == "" || t.Work.Host == s.Home.Host() }

// present fails unless a host can be asked.
func (s *Service) present(ctx context.Context, name string) error {
	host, err := s.store.Host(ctx, name)
	if fleet.NotFound.Of(err) || err == nil && !host.Present(s.store.Now()) {
		return fleet.Failure.Errorf("the host %s is not serving", name).Try("`midwatch serve` there, or run this there")
	}
	return err
}

// diffAnywhere asks the host that has the task's worktree, since that has its latest edits.
// The remote has all of a task that is done, and what was last saved of any other.
func (s *Service) diffAnywhere(ctx context.Context, t fleet.Task, w io.Writer, form worktree.DiffForm) (fleet.Diffstat, error) {
	travels := t.Spec.Place.Travels()
	if s.holds(t) || travels && (t.State == fleet.TaskDone || t.Work.Tree == fleet.TreeAbsent) {
		return s.tree(t).Diff(ctx, w, form)
	}
	if err := s.present(ctx, t.Work.Host); err != nil && travels && t.Work.Snapshot != "" {
		return s.tree(t).Diff(ctx, w, form)
	} else if err != nil {
		return fleet.Diffstat{}, err
	}
	end, err := s.store.Ask(ctx, t.Work.Host, store.Question{Task: t.ID, Form: int(form)}, w)
	return end.Changes, err
}

// fetchOutput brings this host's copy of a step's output up to date. The copy lies
// where the step's own folder would, and is pruned as that would be.
func (s *Service) fetchOutput(ctx context.Context, run fleet.Run, step string) error {
	folder := keeper.Folder(s.Home.Step(run.ID, step))
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return err
	}
	if err := s.present(ctx, run.Host); err != nil {
		return err
	}
	q := store.Question{Task: run.ID.Task, Run: run.ID.Number, Step: step}
	err := s.fetchFile(ctx, run.Host, q, folder.Stdout())
	if q.Stderr = true; err == nil && step == string(fleet.StepAgent) {
		err = s.fetchFile(ctx, run.Host, q, folder.Stderr())
	}
	return err
}

// fetchFile writes at offsets, so two readers who fetch at once write the same bytes to the same places.
func (s *Service) fetchFile(ctx context.Context, host string, q store.Question, path string) (err error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if q.Offset, err = f.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	for {
		if _, err := s.store.Ask(ctx, host, q, f); err != nil {
			return err
		}
		reached, err := f.Seek(0, io.SeekCurrent)
		if err != nil || reached-q.Offset < int64(outputPart) {
			return err
		}
		q.Offset = reached
	}
}

// Answer gives another host a step's output or a task's diff, and nothing else of this one's.
func (s *Service) Answer(ctx context.Context, q store.Question, gitTimeout time.Duration) error {
	return s.store.Answer(ctx, q, func(w io.Writer) (none fleet.Diffstat, err error) {
		if q.Step != "" {
			return none, s.writeOutput(ctx, q, w)
		}
		t, err := s.store.Task(ctx, q.Task)
		if err != nil {
			return none, err
		}
		return s.trees().Of(t, s.env, gitTimeout).Diff(ctx, w, worktree.DiffForm(q.Form))
	})
}

func (s *Service) writeOutput(ctx context.Context, q store.Question, w io.Writer) error {
	run, err := s.store.Run(ctx, fleet.RunID{Task: q.Task, Number: q.Run})
	switch {
	case err != nil:
		return err
	case run.Step(q.Step) == nil || q.Step != filepath.Base(q.Step):
		return fleet.NotFound.Errorf("run %s has no such step", run.ID)
	case run.State.Ended() && s.Home.Pruned(run.ID):
		return fleet.NotFound.Errorf("it was pruned")
	}
	folder := keeper.Folder(s.Home.Step(run.ID, q.Step))
	path := folder.Stdout()
	if q.Stderr {
		path = folder.Stderr()
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, io.NewSectionReader(f, q.Offset, int64(outputPart)))
	return err
}
