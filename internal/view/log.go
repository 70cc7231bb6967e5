package view

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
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
	view    Reader
	task    fleet.Task      // as it was at the start
	run     fleet.RunID     // with number 0 for all runs
	adapter adapter.Adapter // of the run that is being read
	cursor  int64
	open    []output // of the step that has not ended
	// services have not ended. The output of each is told in one piece, so that it does not run through that of the steps.
	services []Origin

	// newOutputs opens the outputs of a step.
	newOutputs func(Origin, step.Folder) []output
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
func (v Reader) Log(ctx context.Context, run fleet.RunID, to Listener) (*Log, error) {
	l, err := v.newLog(ctx, run)
	if err != nil {
		return nil, err
	}
	secrets := v.state.Secrets(ctx, l.task)
	read := func(from Origin, stream *adapter.Stream) output {
		emit := func(item fleet.Item) {
			item.Text = secrets.Mask(item.Text)
			to.Item(from, item)
		}
		return func(ctx context.Context, last bool) error {
			if last {
				return stream.Finish(ctx, emit)
			}
			return stream.Read(ctx, emit)
		}
	}
	l.onEvent = to.Event
	l.onMissing = func(from Origin, notice string) { to.Item(from, fleet.Item{Kind: fleet.ItemNotice, Text: notice}) }
	l.newOutputs = func(from Origin, folder step.Folder) []output {
		secrets.LearnPrinted(folder)
		if from.Step != string(fleet.StepAgent) {
			return []output{read(from, adapter.Lines(folder.Stdout()))}
		}
		stderr := Origin{Run: from.Run, Step: from.Step, Stderr: true}
		return []output{read(from, l.adapter.Stream(folder.Stdout())), read(stderr, adapter.Lines(folder.Stderr()))}
	}
	return l, nil
}

// RawLog is Log for the agent's own bytes, and nothing else.
func (v Reader) RawLog(ctx context.Context, run fleet.RunID, stdout, stderr io.Writer) (*Log, error) {
	l, err := v.newLog(ctx, run)
	if err == nil {
		err = v.state.MayReadUnmasked(ctx, l.task)
	}
	if err != nil {
		return nil, err
	}
	l.onEvent = func(Event) {}
	l.onMissing = func(_ Origin, notice string) { fmt.Fprintln(stderr, "note:", notice) }
	l.newOutputs = func(from Origin, folder step.Folder) []output {
		if from.Step != string(fleet.StepAgent) {
			return nil
		}
		return []output{copyNew(folder.Stdout(), stdout), copyNew(folder.Stderr(), stderr)}
	}
	return l, nil
}

func (v Reader) newLog(ctx context.Context, run fleet.RunID) (*Log, error) {
	t, err := v.state.Store.Task(ctx, run.Task)
	if err == nil {
		err = v.state.MayReadOutput(ctx, t)
	}
	if err == nil && run.Number != 0 {
		_, err = v.state.Store.Run(ctx, run)
	}
	return &Log{view: v, task: t, run: run}, err
}

// copyNew returns an output that copies the bytes which a file has gained.
func copyNew(path string, to io.Writer) output {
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
	l.cursor, err = l.view.Events(ctx, l.run.Task, l.cursor, func(e Event) error {
		if l.run.Number != 0 && (e.Run == nil || *e.Run != l.run) {
			return nil
		}
		// Output has no times to merge by. It is told before each event that follows its step's start, since most such
		// events are about the output.
		ofService := e.Kind == fleet.EventStep && fleet.KindOfStep(e.Subject) == fleet.StepService
		ended := e.Kind == fleet.EventStep && e.To == fleet.StepEnded && !ofService
		if err := l.readOpen(ctx, ended); err != nil {
			return err
		}
		if ofService {
			return l.readService(ctx, e)
		}
		l.onEvent(e)
		if e.Kind == fleet.EventRun && e.To == string(fleet.RunCreated) { // A fallback has an adapter of its own.
			run, err := l.view.state.Store.Run(ctx, *e.Run)
			l.current = run
			if err == nil {
				l.adapter, err = adapter.Named(run.Adapter)
			}
			return err
		}
		switch {
		case ended:
			l.open = nil
		case e.Kind == fleet.EventStep:
			return l.openStep(ctx, Origin{Run: *e.Run, Step: e.Subject})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return l.readOpen(ctx, false)
}

// readService tells the start of a service, or its output and its end.
func (l *Log) readService(ctx context.Context, e Event) error {
	from := Origin{Run: *e.Run, Step: e.Subject}
	if e.To == fleet.StepEnded {
		l.services = slices.DeleteFunc(l.services, func(live Origin) bool { return live == from })
		if err := l.tellWhole(ctx, from); err != nil {
			return err
		}
	} else {
		l.services = append(l.services, from)
	}
	l.onEvent(e)
	return nil
}

// tellWhole tells all that a service has written so far.
func (l *Log) tellWhole(ctx context.Context, from Origin) error {
	service := Log{view: l.view, newOutputs: l.newOutputs, onMissing: l.onMissing, missing: l.missing, current: l.current}
	if err := service.openStep(ctx, from); err != nil {
		return err
	}
	return service.readOpen(ctx, true)
}

func (l *Log) openStep(ctx context.Context, from Origin) error {
	l.open = l.newOutputs(from, step.Folder(l.view.state.Home.Step(from.Run, from.Step)))
	l.step = from
	l.fetched = time.Time{}
	if from.Run == l.missing || l.onOtherHost() || !l.view.state.Home.Pruned(from.Run) {
		return nil
	}
	// A live run may not have made its folder yet.
	run, err := l.view.state.Store.Run(ctx, from.Run)
	if err == nil && run.State.Ended() && l.view.state.Home.Pruned(from.Run) {
		l.missing = from.Run
		const by = "by `midwatch clean` or by host.keep_output and host.max_kept_output"
		l.onMissing(from, fmt.Sprintf("the output of run %s was pruned, %s", from.Run, by))
	}
	return err
}

// Follow reads until the run has ended or, for a whole task, until the task is
// finished or needs a person. Unlike Wait, it starts no daemon.
func (l *Log) Follow(ctx context.Context) error {
	var since news
	return l.view.state.Poll(ctx, func() (bool, error) {
		ended, err := l.hasEnded(ctx, &since)
		if err != nil {
			return false, err
		}
		return ended, l.Read(ctx)
	})
}

func (l *Log) hasEnded(ctx context.Context, since *news) (ended bool, err error) {
	if due, err := since.due(ctx, l.view.state.Store); !due {
		return false, err
	}
	err = l.view.state.Store.View(ctx, func(r store.Reader) error {
		if l.run.Number != 0 {
			run, err := r.Run(ctx, l.run)
			ended = run.State.Ended()
			return err
		}
		w, err := l.view.newWaiter(ctx, r)
		if err != nil {
			return err
		}
		settled, err := w.firstUnsettled(ctx, []fleet.TaskID{l.run.Task}, 0)
		ended = settled == 1
		return err
	})
	return ended, err
}

// Finish is a last Read, which also tells a line that is not ended yet, and the output of live services.
func (l *Log) Finish(ctx context.Context) error {
	if err := l.Read(ctx); err != nil {
		return err
	}
	err := l.readOpen(ctx, true)
	for _, service := range l.services {
		err = errors.Join(err, l.tellWhole(ctx, service))
	}
	return err
}

func (l *Log) readOpen(ctx context.Context, last bool) error {
	if len(l.open) > 0 && l.onOtherHost() && (last || time.Since(l.fetched) >= relayInterval) {
		l.fetch(ctx)
	}
	for _, read := range l.open {
		if err := read(ctx, last); err != nil {
			return err
		}
	}
	return nil
}

// onOtherHost reports whether the run that is being read has its output on another host.
func (l *Log) onOtherHost() bool { return l.view.state.Hosts().IsOther(l.current.Host) }

// fetch gets the open step's output from its host. If that fails, it says so once for each run. The rest of the story goes on.
func (l *Log) fetch(ctx context.Context) {
	err := l.view.fetchOutput(ctx, l.current, l.step.Step)
	l.fetched = time.Now()
	if err != nil && ctx.Err() == nil && l.missing != l.step.Run {
		l.missing = l.step.Run
		const notice = "the output of run %s is on the host %s, and some may be missing here: %s"
		l.onMissing(l.step, fmt.Sprintf(notice, l.step.Run, l.current.Host, err))
	}
}
