package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/store"
)

// Listener is told a task's story, in order.
type Listener interface {
	Event(Event)
	Item(Origin, fleet.Item)
}

// Origin says where an item was written.
type Origin struct {
	Run    fleet.RunID
	Step   string
	Stderr bool
}

// Log reads a task's events, with each step's output between the step's start
// and its end. Each call goes on from where the last one stopped.
type Log struct {
	service *Service
	run     fleet.RunID     // with number 0 for all runs
	adapter adapter.Adapter // of the run that is being read
	cursor  int64
	open    []output // of the step that has not ended

	// newOutputs opens the outputs of a step.
	newOutputs func(Origin, keeper.Folder) []output
	onEvent    func(Event)
	onMissing  func(from Origin, notice string)
	missing    fleet.RunID // the last run that onMissing was told of

	current fleet.Run // that is being read
	step    Origin
	fetched time.Time // when another host was last asked for that step's output
}

// output reads what is new in a file; the last time, to its very end.
type output func(ctx context.Context, last bool) error

// Log returns the story of a task, or of one run if its number is not 0.
func (s *Service) Log(ctx context.Context, run fleet.RunID, to Listener) (*Log, error) {
	l, err := s.newLog(ctx, run)
	if err != nil {
		return nil, err
	}
	read := func(from Origin, stream *adapter.Stream) output {
		emit := func(item fleet.Item) { to.Item(from, item) }
		return func(ctx context.Context, last bool) error {
			if last {
				return stream.Finish(ctx, emit)
			}
			return stream.Read(ctx, emit)
		}
	}
	l.onEvent = to.Event
	l.onMissing = func(from Origin, notice string) { to.Item(from, fleet.Item{Kind: fleet.ItemNotice, Text: notice}) }
	l.newOutputs = func(from Origin, folder keeper.Folder) []output {
		if from.Step != string(fleet.StepAgent) {
			return []output{read(from, adapter.Lines(folder.Stdout()))}
		}
		return []output{read(from, l.adapter.Stream(folder.Stdout())), read(Origin{from.Run, from.Step, true}, adapter.Lines(folder.Stderr()))}
	}
	return l, nil
}

// RawLog is Log for the agent's own bytes, and nothing else.
func (s *Service) RawLog(ctx context.Context, run fleet.RunID, stdout, stderr io.Writer) (*Log, error) {
	l, err := s.newLog(ctx, run)
	if err != nil {
		return nil, err
	}
	l.onEvent = func(Event) {}
	l.onMissing = func(_ Origin, notice string) { fmt.Fprintln(stderr, "note:", notice) }
	l.newOutputs = func(from Origin, folder keeper.Folder) []output {
		if from.Step != string(fleet.StepAgent) {
			return nil
		}
		return []output{relay(folder.Stdout(), stdout), relay(folder.Stderr(), stderr)}
	}
	return l, nil
}

func (s *Service) newLog(ctx context.Context, run fleet.RunID) (*Log, error) {
	_, err := s.store.Task(ctx, run.Task)
	if err == nil && run.Number != 0 {
		_, err = s.store.Run(ctx, run)
	}
	return &Log{service: s, run: run}, err
}

func relay(path string, to io.Writer) output {
	var offset int64
	return func(context.Context, bool) error {
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		defer f.Close()
		if _, err := f.Seek(offset, io.SeekStart); err != nil {
			return err
		}
		n, err := io.Copy(to, f)
		offset += n
		return err
	}
}

// Read tells what has happened since the last call.
func (l *Log) Read(ctx context.Context) (err error) {
	l.cursor, err = l.service.Events(ctx, l.run.Task, l.cursor, func(e Event) error {
		if l.run.Number != 0 && (e.Run == nil || *e.Run != l.run) {
			return nil
		}
		// Output has no times to merge by. It goes before what follows its step's
		// start, since most such events are about it.
		ended := e.Kind == fleet.EventStep && e.To == fleet.StepEnded
		if err := l.readOpen(ctx, ended); err != nil {
			return err
		}
		l.onEvent(e)
		if e.Kind == fleet.EventRun && e.To == string(fleet.RunCreated) { // A fallback has an adapter of its own.
			run, err := l.service.store.Run(ctx, *e.Run)
			if l.current = run; err == nil {
				l.adapter, err = adapter.Named(run.Adapter)
			}
			return err
		}
		switch {
		case ended:
			l.open = nil
		case e.Kind == fleet.EventStep:
			name, _, _ := strings.Cut(e.Reason, ":")
			return l.openStep(ctx, Origin{Run: *e.Run, Step: name})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return l.readOpen(ctx, false)
}

func (l *Log) openStep(ctx context.Context, from Origin) error {
	l.open = l.newOutputs(from, keeper.Folder(l.service.Home.Step(from.Run, from.Step)))
	if l.step, l.fetched = from, (time.Time{}); from.Run == l.missing || l.afar() || !l.service.Home.Pruned(from.Run) {
		return nil
	}
	// A live run may not have made its folder yet.
	run, err := l.service.store.Run(ctx, from.Run)
	if err == nil && run.State.Ended() && l.service.Home.Pruned(from.Run) {
		l.missing = from.Run
		l.onMissing(from, fmt.Sprintf("the output of run %s was pruned, by `midwatch clean` or by host.keep_output and host.max_kept_output", from.Run))
	}
	return err
}

// Follow reads until the run has ended or, for a whole task, until that is
// finished or needs a person. Unlike Wait, it starts no daemon.
func (l *Log) Follow(ctx context.Context) error {
	return l.service.poll(ctx, func() (ended bool, err error) {
		err = l.service.store.View(ctx, func(r store.Reader) error {
			if l.run.Number != 0 {
				run, err := r.Run(ctx, l.run)
				ended = run.State.Ended()
				return err
			}
			w, err := l.service.newWaiter(ctx, r)
			if err != nil {
				return err
			}
			settled, err := w.firstUnsettled(ctx, []fleet.TaskID{l.run.Task}, 0)
			ended = settled == 1
			return err
		})
		if err != nil {
			return false, err
		}
		return ended, l.Read(ctx)
	})
}

// Finish is a last Read, which also tells a line that is not ended yet.
func (l *Log) Finish(ctx context.Context) error {
	if err := l.Read(ctx); err != nil {
		return err
	}
	return l.readOpen(ctx, true)
}

func (l *Log) readOpen(ctx context.Context, last bool) error {
	if len(l.open) > 0 && l.afar() && (last || time.Since(l.fetched) >= relayInterval) {
		l.fetch(ctx)
	}
	for _, read := range l.open {
		if err := read(ctx, last); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) afar() bool { return l.service.store.Shared() && l.current.Host != l.service.Home.Host() }

// fetch says once for each run that its output cannot be had. The rest of the story goes on.
func (l *Log) fetch(ctx context.Context) {
	err := l.service.fetchOutput(ctx, l.current, l.step.Step)
	if l.fetched = time.Now(); err != nil && ctx.Err() == nil && l.missing != l.step.Run {
		l.missing = l.step.Run
		l.onMissing(l.step, fmt.Sprintf("the output of run %s is on the host %s, and some may be missing here: %s", l.step.Run, l.current.Host, err))
	}
}
