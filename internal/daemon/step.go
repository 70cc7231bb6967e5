package daemon

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
	"github.com/midwatch/midwatch/internal/watch"
)

// step is one command of a run.
type step struct {
	*driver
	fleet.Step
	folder keeper.Folder

	argv, env  []string
	dir, stdin string

	*listener // for an agent with a stream

	peak units.Size
}

func (r *driver) newStep(name string, kind fleet.StepKind) *step {
	return &step{driver: r, Step: fleet.Step{Name: name, Kind: kind}, folder: keeper.Folder(r.home.Step(r.id, name))}
}

// runScripts runs setup commands or checks until one fails.
func (r *driver) runScripts(ctx context.Context, kind fleet.StepKind, scripts []fleet.Script) (fleet.Verdict, error) {
	for i, script := range scripts {
		s := r.newStep(fmt.Sprintf("%s-%d", kind, i+1), kind)
		s.Command, s.argv = script.Command, []string{"/bin/sh", "-c", script.Command}
		s.dir, s.env = filepath.Join(r.workdir(), script.Dir), adapter.PlainEnv()
		ending, err := s.perform(ctx)
		if v := watch.JudgeScript(s.Step, ending); err != nil || v.Outcome != fleet.Success {
			return v, err
		}
	}
	return fleet.Verdict{Outcome: fleet.Success}, nil
}

// perform sees the step to its end, from wherever it stands: it starts it,
// adopts it, or returns how it ended before. So a step runs at most once.
func (s *step) perform(ctx context.Context) (watch.Ending, error) {
	s.Command = cmp.Or(s.Command, text.Shell(s.argv...))
	known := s.run.Step(s.Name)
	if known == nil && s.run.Stop != nil {
		return watch.Ending{Exit: fleet.Exit{Stop: s.run.Stop}}, nil
	}
	if known == nil {
		if err := s.record(ctx, func(j *rules.Journal) { j.BeginStep(s.Step) }); err != nil {
			return watch.Ending{}, err
		}
	}
	if known == nil || known.Exit == nil {
		exit, err := s.hold(ctx, known == nil)
		if err == nil { // Before its end is on record, after which no daemon comes back to it.
			_, err = s.ingest(ctx)
		}
		if err == nil {
			err = s.record(ctx, func(j *rules.Journal) {
				j.EndStep(s.Name, exit)
				j.Run.Peak = max(j.Run.Peak, s.peak)
				if started, _ := s.folder.Started(); started.Warning != "" {
					j.Warn(started.Warning)
				}
			})
		}
		if err != nil {
			return watch.Ending{}, err
		}
	}
	return watch.Ending{
		Exit:   *s.run.Step(s.Name).Exit,
		Stdout: files.Tail(s.folder.Stdout(), 2*fleet.MaxEvidence),
		Stderr: files.Tail(s.folder.Stderr(), 2*fleet.MaxEvidence),
	}, nil
}

// hold returns once the step's processes are proven gone. fresh says that no
// daemon can have launched it before.
func (s *step) hold(ctx context.Context, fresh bool) (fleet.Exit, error) {
	defer s.keeper.Store(nil)
	defer s.yields.Store(false)
	var exited <-chan struct{} // Nil for an adopted keeper, which is no child of ours.
	launched := false
	w := newWatcher(s)
	for {
		phase, exit, err := s.folder.Probe()
		switch {
		case err != nil: // Unknown is not dead.
			s.trouble.Store(new(err.Error()))
		case phase == keeper.Ended:
			return exit, nil
		case phase == keeper.Lost:
			return s.folder.Recover(ctx, s.marker(), s.task.Spec.Limits.Grace)
		case phase == keeper.Alive:
			s.trouble.Store(nil)
			w.look(ctx)
		default:
			// Its folder says that it never ran, but someone may have deleted that.
			if !fresh {
				if exit, err := s.folder.Recover(ctx, s.marker(), s.task.Spec.Limits.Grace); err != nil || exit.Swept > 0 {
					return exit, err
				}
			}
			if launched {
				return exit, fmt.Errorf("its keeper ended before it started anything: %s", text.LastLine(s.folder.Complaint()))
			}
			if s.run.Stop != nil {
				return fleet.Exit{Stop: s.run.Stop}, nil
			}
			if fresh = s.frozen(); fresh { // It starts when it is resumed.
				w = newWatcher(s)
				break
			}
			if exited, err = s.launch(ctx); err != nil {
				return exit, err
			}
			launched = true
		}

		if exited, err = w.await(ctx, exited); err != nil {
			return fleet.Exit{}, err
		}
	}
}

// await returns when the step is to be looked at, with what is still to be heard of its keeper's exit.
func (w *watcher) await(ctx context.Context, exited <-chan struct{}) (<-chan struct{}, error) {
	for {
		next := w.next()
		if exited == nil {
			next = min(next, shortWait)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-exited:
			return nil, nil
		case <-w.poked:
			return exited, w.stillLive(ctx)
		case <-time.After(next):
		}
		if !w.glance() {
			return exited, nil
		}
		if exited == nil {
			if phase, _, err := w.folder.Probe(); err != nil || phase != keeper.Alive {
				return nil, nil //nolint:nilerr // The caller probes again.
			}
		}
	}
}

func (r *driver) stillLive(ctx context.Context) error {
	if err := r.refresh(ctx); err != nil || !r.run.State.Ended() {
		return err
	}
	return fleet.Conflict.Errorf("another host has ended run %s", r.id)
}

// report puts what was seen of the step into its run's record.
func (s *step) report(j *rules.Journal) {
	j.Run.Peak = max(j.Run.Peak, s.peak)
	if s.listener != nil {
		j.Hear(&s.transcript)
	}
}

// frozen reports whether a person has paused the task or the fleet.
func (r *driver) frozen() bool { return r.run.Stop == nil && (r.task.Paused || r.fleetPaused.Load()) }

func (s *step) marker() string { return home.EnvMarker + "=" + s.run.Marker }
