package daemon

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
)

// unattended makes common tools fail or go on instead of asking.
var unattended = []string{"GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true", "GIT_PAGER=cat", "DEBIAN_FRONTEND=noninteractive"}

// step is one command of a run.
type step struct {
	*driver
	fleet.Step
	folder keeper.Folder

	argv, env  []string
	dir, stdin string

	// Set for an agent with a stream.
	cli        adapter.Adapter
	stream     *adapter.Stream
	transcript rules.Transcript
}

func (r *driver) newStep(name string, kind fleet.StepKind) *step {
	return &step{driver: r, Step: fleet.Step{Name: name, Kind: kind}, folder: keeper.Folder(r.home.Step(r.id, name))}
}

// runScripts runs setup commands or checks until one fails.
func (r *driver) runScripts(ctx context.Context, kind fleet.StepKind, scripts []fleet.Script) (fleet.Verdict, error) {
	for i, script := range scripts {
		s := r.newStep(fmt.Sprintf("%s-%d", kind, i+1), kind)
		s.Command, s.argv = script.Command, []string{"/bin/sh", "-c", script.Command}
		s.dir, s.env = filepath.Join(r.task.Work.Dir, script.Dir), adapter.PlainEnv()
		ending, err := s.perform(ctx)
		if v := rules.JudgeScript(s.Step, ending); err != nil || v.Outcome != fleet.Success {
			return v, err
		}
	}
	return fleet.Verdict{Outcome: fleet.Success}, nil
}

// perform sees the step to its end, from wherever it stands: it starts it,
// adopts it, or returns how it ended before. So a step runs at most once.
func (s *step) perform(ctx context.Context) (rules.Ending, error) {
	s.Command = cmp.Or(s.Command, text.Shell(s.argv...))
	known := s.run.Step(s.Name)
	if known == nil && s.run.Stop != nil {
		return rules.Ending{Exit: fleet.Exit{Stop: s.run.Stop}}, nil
	}
	if known == nil {
		if err := s.record(ctx, func(j *rules.Journal) { j.BeginStep(s.Step) }); err != nil {
			return rules.Ending{}, err
		}
	}
	if known == nil || known.Exit == nil {
		exit, err := s.hold(ctx, known == nil)
		if err == nil {
			err = s.record(ctx, func(j *rules.Journal) { j.EndStep(s.Name, exit) })
		}
		if err != nil {
			return rules.Ending{}, err
		}
	}
	return rules.Ending{
		Exit:   *s.run.Step(s.Name).Exit,
		Stdout: files.Tail(s.folder.Stdout(), 2*rules.MaxEvidence),
		Stderr: files.Tail(s.folder.Stderr(), 2*rules.MaxEvidence),
	}, nil
}

// hold returns once the step's processes are proven gone. fresh says that no
// daemon can have launched it before.
func (s *step) hold(ctx context.Context, fresh bool) (fleet.Exit, error) {
	defer s.keeper.Store(nil)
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
			if exited, err = s.folder.Launch(ctx, keeper.Binary{Path: s.home.Binary(), Env: s.Env}, s.spec(), s.stdin); err != nil {
				return exit, err
			}
			launched, fresh = true, false
		}

		next := w.next()
		if exited == nil {
			next = min(next, shortWait)
		}
		select {
		case <-ctx.Done():
			return fleet.Exit{}, ctx.Err()
		case <-time.After(next):
		case <-exited:
			exited = nil
		case <-s.poked:
			if err := s.refresh(ctx); err != nil {
				return fleet.Exit{}, err
			}
		}
	}
}

func (s *step) marker() string { return home.EnvMarker + "=" + s.run.Marker }

func (s *step) spec() keeper.Spec {
	limits := s.task.Spec.Limits
	spec := keeper.Spec{
		Argv: s.argv, Dir: s.dir, EnvFile: s.home.EnvFile(s.task.Env), Marker: s.marker(), OneStream: s.Kind != fleet.StepAgent,
		Timeout: limits.Timeout, Grace: limits.Grace, MaxOutput: limits.MaxOutput, MaxMemory: limits.MaxMemory,
	}
	path := cmp.Or(s.driver.env().Get("PATH"), "/usr/local/bin:/usr/bin:/bin")
	spec.Env = slices.Concat(unattended, s.env, []string{
		spec.Marker,
		home.EnvHome + "=" + string(s.home),
		home.EnvTask + "=" + s.id.Task.String(),
		home.EnvRun + "=" + s.id.String(),
		home.EnvAttempt + "=" + strconv.Itoa(s.id.Number),
		"PATH=" + filepath.Dir(s.home.Binary()) + string(filepath.ListSeparator) + path,
		"PWD=" + s.dir,
	})
	for _, earlier := range s.run.Steps {
		if earlier.Exit != nil {
			spec.Spent += earlier.Exit.Duration
		}
	}
	return spec
}
