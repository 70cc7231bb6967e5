package service

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/units"
)

// Spare is a finished task whose worktree is still there.
type Spare struct {
	Task    fleet.Task
	Crashed bool // its last run ended neither in success nor by a person's hand
}

// Worktrees sorts what lies among the state folder's worktrees into those that no
// task needs, and the paths that this store knows nothing of. The rest is in use.
func (s *Service) Worktrees(ctx context.Context) (spare []Spare, strays []string, err error) {
	entries, err := os.ReadDir(s.Home.Worktree(""))
	if err != nil {
		return nil, nil, err
	}
	ours := regexp.MustCompile(`(\d+)-` + regexp.QuoteMeta(s.store.ID()))
	for _, entry := range entries {
		path, match := s.Home.Worktree(entry.Name()), ours.FindStringSubmatch(entry.Name())
		if match == nil {
			strays = append(strays, path)
			continue
		}
		id, _ := fleet.ParseTaskID(match[1]) // What is no id finds no task.
		t, err := s.store.Task(ctx, id)
		if err != nil && !fleet.NotFound.Of(err) {
			return nil, nil, err
		}
		if err != nil || filepath.Clean(t.Work.Dir) != path || !s.holds(t) || !rules.MayShelve(t) || s.Home.Attended(id) {
			continue
		}
		last, err := s.store.Run(ctx, t.LastRun())
		if err != nil && !fleet.NotFound.Of(err) {
			return nil, nil, err
		}
		orderly := []fleet.Outcome{fleet.Success, fleet.Cancelled, fleet.Interrupted, fleet.Blocked}
		spare = append(spare, Spare{t, !slices.Contains(orderly, last.Verdict.Outcome)})
	}
	return spare, strays, nil
}

// Shelve saves a finished task's worktree, removes it, and returns the snapshot's
// ref. If anything cannot be saved, the worktree stays. git is what git runs with.
func (s *Service) Shelve(ctx context.Context, id fleet.TaskID, git proc.Env, timeout time.Duration) (string, error) {
	attendance, err := s.Home.Attend(ctx, id) // No reply may bring it back meanwhile.
	if err != nil {
		return "", err
	}
	defer attendance.Release()
	t, err := s.store.Task(ctx, id)
	if err != nil {
		return "", err
	} else if !rules.MayShelve(t) {
		return "", fleet.Conflict.Errorf("task %d has run again meanwhile", id)
	}
	tree := s.trees().Of(t, git, timeout)
	if tree.Exists() { // Or else it was saved, and only its removal was cut short.
		if why, err := tree.Unsaved(ctx); err != nil {
			return "", err
		} else if why != "" {
			return "", errors.New(why)
		}
		if err := tree.Save(ctx, t.Epoch); err != nil {
			return "", err
		}
		err := s.decide(ctx, id, request{}, func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
			return rules.Shelve(m, d, t.Epoch, tree.Work)
		})
		if err != nil {
			return "", err
		}
	}
	return tree.Work.Snapshot, tree.Remove(ctx)
}

// PruneOutput removes the output of the tasks that finished before a time, and returns its size.
func (s *Service) PruneOutput(ctx context.Context, before time.Time) (freed units.Size, err error) {
	for _, id := range s.Home.TasksWithOutput() {
		switch t, err := s.store.Task(ctx, id); {
		case fleet.NotFound.Of(err): // Not provably ours.
		case err != nil:
			return freed, err
		case rules.MayPrune(t) && t.MovedAt.Before(before):
			size := s.Home.OutputSize(id)
			if err := s.Home.Prune(t); err != nil {
				return freed, err
			}
			freed += size
		}
	}
	return freed, nil
}

// SweepOrphans ends the processes that bear the marker of a run which has ended,
// and returns how many there were.
func (s *Service) SweepOrphans(ctx context.Context, grace time.Duration) (swept int, err error) {
	table, err := proc.Scan()
	if err != nil {
		return 0, err
	}
	for _, p := range table.All() {
		env := p.Env()
		id, err := fleet.ParseRunID(env.Get(home.EnvRun))
		if err != nil {
			continue
		}
		run, err := s.store.Run(ctx, id)
		if err != nil || run.Marker != env.Get(home.EnvMarker) || run.EndedAt.IsZero() {
			continue
		}
		n, err := proc.Sweep(ctx, proc.Marked(home.EnvMarker+"="+run.Marker), grace)
		if swept += n; err != nil {
			return swept, err
		}
	}
	return swept, nil
}
