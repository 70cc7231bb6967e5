package service

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/view"
)

// Answer gives another host a step's output or a task's diff, and nothing else that this host has.
func (s *Service) Answer(ctx context.Context, q store.Question, gitTimeout time.Duration) error {
	return s.State.Store.Relay().Answer(ctx, q, func(w io.Writer) (none fleet.Diffstat, err error) {
		if q.Step != "" {
			return none, s.writeOutput(ctx, q, w)
		}
		t, err := s.State.Store.Task(ctx, q.Task)
		if err != nil {
			return none, err
		}
		return s.State.Diff(ctx, t, s.State.Trees().TreeOf(t, s.State.Env, gitTimeout), w, worktree.DiffForm(q.Form))
	})
}

func (s *Service) writeOutput(ctx context.Context, q store.Question, w io.Writer) error {
	run, err := s.State.Store.Run(ctx, fleet.RunID{Task: q.Task, Number: q.Run})
	switch {
	case err != nil:
		return err
	case run.Step(q.Step) == nil || q.Step != filepath.Base(q.Step):
		return fleet.NotFound.Errorf("run %s has no such step", run.ID)
	case run.State.Ended() && s.State.Home.Pruned(run.ID):
		return fleet.NotFound.Errorf("it was pruned")
	}
	folder := step.Folder(s.State.Home.Step(run.ID, q.Step))
	path := folder.Stdout()
	if q.Stderr {
		path = folder.Stderr()
	}
	if q.Secrets {
		return s.writePrinted(ctx, q, folder, path, w)
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, io.NewSectionReader(f, q.Offset, int64(view.OutputPart)))
	return err
}

// writePrinted lists the secrets that are in some output, so that its reader can mask them. It tells nothing that the
// output does not.
func (s *Service) writePrinted(ctx context.Context, q store.Question, folder step.Folder, path string, w io.Writer) error {
	t, err := s.State.Store.Task(ctx, q.Task)
	if err != nil {
		return err
	}
	secrets := s.State.Secrets(ctx, t)
	secrets.LearnPrinted(folder)
	printed, err := secrets.InFile(path, q.Offset, q.Offset+int64(view.OutputPart))
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(printed)
}
