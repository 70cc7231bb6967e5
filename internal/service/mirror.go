package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/opsdir"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// cursors say how far an ops folder has been brought. Each part has its own cursor, so
// that a file which cannot be written holds no other part back.
type cursors struct {
	Store   string                     `json:"store"`
	Event   int64                      `json:"event"`
	Reports map[fleet.ReportKind]int64 `json:"reports"`
}

// Mirror brings the ops folder of the caller's settings up to date. A run leaves that to the daemon.
func (s *Service) Mirror(ctx context.Context) error {
	if s.State.Actor.Kind == fleet.ByRun {
		return nil
	}
	settings, err := state.LoadConfig(s.State.Env, "")
	if err != nil {
		return err
	}
	return Mirror(ctx, s.State.Store, s.State.Home, settings.Ops.Dir)
}

// Mirror brings an ops folder up to date with what was stored since the last time. With no folder it does nothing.
// The cursors move only after the files are written, so a crash at worst has the same files written again.
func Mirror(ctx context.Context, st *store.Store, stateDir home.Dir, dir string) error {
	if dir == "" {
		return nil
	}
	lock, err := lockOps(ctx, stateDir, dir)
	if err != nil {
		return err
	}
	defer lock.Release()
	at, err := files.ReadJSON[cursors](stateDir.OpsCursors(dir))
	if err != nil || at.Store != st.ID() || at.Reports == nil || !files.Exists(dir) {
		at = cursors{Store: st.ID(), Reports: map[fleet.ReportKind]int64{}}
	}
	folder, err := opsdir.Create(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return st.View(ctx, func(r store.Reader) error {
		moved, err := mirror{r, folder}.advance(ctx, &at)
		if moved {
			err = errors.Join(err, files.WriteJSON(stateDir.OpsCursors(dir), at))
		}
		return err
	})
}

func lockOps(ctx context.Context, stateDir home.Dir, dir string) (*files.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return files.Acquire(ctx, stateDir.OpsLock(dir))
}

// mirror is one pass, over one view of the store.
type mirror struct {
	store  store.Reader
	folder *opsdir.Folder
}

func (m mirror) advance(ctx context.Context, at *cursors) (moved bool, failures error) {
	event, eventErr := m.store.Events().LastID(ctx)
	last, err := m.store.Reports().LastID(ctx)
	if err = errors.Join(eventErr, err); err != nil {
		return false, err
	}
	// Statuses go last: a script that sees a status finds the review that the status speaks of.
	for _, part := range []struct {
		kind  fleet.ReportKind
		write func([]fleet.Report) error
	}{
		{fleet.ReportReview, m.folder.PutReviews},
		{fleet.ReportStage, m.folder.PutStages},
		{fleet.ReportLesson, m.folder.PutLessons},
		{fleet.ReportStatus, func(reports []fleet.Report) error { return m.putStatuses(ctx, reports, at.Event) }},
	} {
		status := part.kind == fleet.ReportStatus
		if at.Reports[part.kind] == last && (!status || at.Event == event) {
			continue
		}
		reports, err := m.store.Reports().LatestByTopic(ctx, part.kind, at.Reports[part.kind])
		if err == nil {
			err = part.write(reports)
		}
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		moved = true
		at.Reports[part.kind] = last
		if status {
			at.Event = event
		}
	}
	return moved, failures
}

// putStatuses rewrites the files that new reports, or the events after an id, may have changed.
func (m mirror) putStatuses(ctx context.Context, reports []fleet.Report, after int64) error {
	stirred, err := m.store.Reports().ChangedReporters(ctx, after)
	if err != nil {
		return err
	}
	for _, r := range reports {
		stirred = append(stirred, r.Reporter)
	}
	var failure error
	written := map[string]bool{}
	pipelines := map[string]int64{}
	for _, by := range stirred {
		name := opsdir.StatusName(by)
		if written[name] {
			continue
		}
		written[name] = true
		all, err := standings(ctx, m.store, name)
		if err == nil && len(all) > 0 {
			err = m.folder.PutStatus(all)
		}
		for _, s := range all {
			pipelines[s.Service] = max(pipelines[s.Service], s.Pipeline)
		}
		if err != nil && failure == nil {
			failure = fmt.Errorf("the status of %s: %w", by.Name(), err)
		}
	}
	return errors.Join(failure, m.putPipelines(ctx, slices.Sorted(maps.Values(pipelines))))
}

// putPipelines writes where some pipelines stand. An id of 0 stands for no pipeline.
func (m mirror) putPipelines(ctx context.Context, ids []int64) error {
	var stages []fleet.Report
	for _, id := range slices.DeleteFunc(ids, func(id int64) bool { return id == 0 }) {
		p, err := m.store.Pipelines().Get(ctx, id)
		if err != nil {
			return err
		}
		tasks, err := m.store.TasksByID(ctx, p.Tasks())
		if err != nil {
			return err
		}
		stages = append(stages, rules.StageReport(p, tasks))
	}
	return m.folder.PutStages(stages)
}

// standings returns what is known of the reporters that share a status file's name.
func standings(ctx context.Context, r store.Reader, name string) (all []fleet.Standing, err error) {
	for _, by := range opsdir.Reporters(name) {
		p, err := r.Reports().Portfolio(ctx, by)
		if err != nil {
			return nil, err
		}
		if s, known := rules.StandingOf(p); known {
			all = append(all, s)
		}
	}
	return all, nil
}
