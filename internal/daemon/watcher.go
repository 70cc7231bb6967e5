package daemon

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

const (
	// A new step is looked at sooner than its limits need, so that it soon has
	// a session and an activity to show.
	firstLook = 200 * time.Millisecond
	// pulseInterval is the least time between two writes of what a run is doing.
	pulseInterval = time.Second
	lastWordsSize = 1 << 10
)

// watcher gathers what rules.Watch needs to know of a live step, and carries
// out its verdict.
type watcher struct {
	*step
	watch   rules.Watch
	started *keeper.Started
	stop    *fleet.Stop // decided, and recorded

	began, looked, due, pulsed time.Time

	// Totals at the last look.
	written            int64
	progress, streamed int
	cpu                time.Duration
}

func newWatcher(s *step) *watcher {
	now := time.Now()
	return &watcher{step: s, watch: rules.Watch{Limits: s.task.Spec.Limits}, began: now, looked: now, due: now}
}

// next returns the time until the next look.
func (w *watcher) next() time.Duration {
	wait := min(w.watch.Next(), max(time.Since(w.began), firstLook))
	w.due = time.Now().Add(wait)
	return wait
}

// look observes once. What fails here is tried again at the next look.
func (w *watcher) look(ctx context.Context) {
	if err := w.observe(ctx); err != nil && ctx.Err() == nil {
		w.Log.Error("cannot watch a run", "run", w.id, "error", err)
		w.trouble.Store(new(err.Error()))
	}
}

func (w *watcher) observe(ctx context.Context) error {
	if w.stop == nil && w.run.Stop != nil {
		w.stop = w.run.Stop
	}
	if w.stop != nil {
		return w.folder.Stop(*w.stop)
	}
	look, err := w.gather(ctx)
	if err != nil {
		return err
	}
	w.watch.Observe(look)
	if w.watch.Idle() {
		if age, changed := files.LastChange(w.task.Work.Dir, string(w.home), w.watch.Limits.Idle); changed {
			w.watch.Touched(age)
		}
	}
	stop := w.watch.Verdict(w.lastWords())
	if stop == nil {
		return w.pulse(ctx)
	}
	if err := w.note(ctx, "stopping it: "+stop.Reason); err != nil {
		return err
	}
	w.stop = stop
	return w.folder.Stop(*stop)
}

func (w *watcher) gather(ctx context.Context) (rules.Look, error) {
	now := time.Now()
	look := rules.Look{Elapsed: now.Sub(w.looked), Late: now.Sub(w.due)}
	w.looked = now

	var written int64
	look.Age = look.Elapsed
	for _, path := range []string{w.folder.Stdout(), w.folder.Stderr()} {
		if info, err := os.Stat(path); err == nil {
			written += info.Size()
			look.Age = min(look.Age, now.Sub(info.ModTime()))
		}
	}
	look.Output, w.written = written != w.written, written

	switch {
	case w.stream != nil:
		t := &w.transcript
		if err := w.stream.Read(ctx, t.Add); err != nil {
			return look, err
		}
		look.Progress, w.progress = t.Progress != w.progress, t.Progress
		look.Streaming, w.streamed = t.Streamed != w.streamed, t.Streamed
		look.OpenTool, look.Finished = t.OpenTool(), t.Finished()
	case w.Kind == fleet.StepAgent:
		look.Progress = look.Output
	default: // A check is like a tool call: it may be silent for as long as busy allows.
		look.Progress, look.OpenTool = look.Output, fmt.Sprintf("its %s", w.Kind)
	}

	if w.started == nil {
		if started, err := w.folder.Started(); err == nil {
			w.started = &started
			w.keeper.Store(&started.Keeper)
		}
	}
	if look.OpenTool == "" && w.watch.Limits.Idle > 0 {
		look.CPU = w.toolCPU(look.Elapsed)
	}
	return look, nil
}

// toolCPU returns what the step's tools have used since it was last called, or
// nil if that is unknown.
func (w *watcher) toolCPU(elapsed time.Duration) *time.Duration {
	if w.started == nil {
		return nil
	}
	table, err := w.processes.table(elapsed / 2)
	root, found := table.Find(w.started.Keeper)
	if err != nil || !found {
		return nil
	}
	total := root.ReapedCPU
	for _, p := range table.Descendants(root.Identity) {
		total += p.ReapedCPU
		if w.stream == nil || p.Identity != w.started.Command && !w.cli.Owns(p) {
			total += p.CPU
		}
	}
	used := total - w.cpu
	w.cpu = total
	return &used
}

// lastWords returns the end of whichever stream was written last. Of an agent's
// own stream that is JSON, which ends in no question.
func (w *watcher) lastWords() string {
	path := w.folder.Stdout()
	if stderr, err := os.Stat(w.folder.Stderr()); err == nil && stderr.Size() > 0 {
		if stdout, err := os.Stat(path); err != nil || stdout.Size() == 0 || !stdout.ModTime().After(stderr.ModTime()) {
			path = w.folder.Stderr()
		}
	}
	return files.Tail(path, lastWordsSize)
}

// pulse records what the run is doing, if that has changed.
func (w *watcher) pulse(ctx context.Context) error {
	pulse := w.run.Pulse
	switch {
	case w.stream != nil:
		pulse.Activity = w.transcript.Activity
	case w.Kind == fleet.StepAgent:
		pulse.Activity = text.Line(text.LastLine(w.lastWords()), 120)
	}
	turned := w.watch.Quiet() == pulse.QuietSince.IsZero()
	if turned {
		pulse.QuietSince = time.Time{}
		if w.watch.Quiet() {
			pulse.QuietSince = time.Now().Add(-w.watch.SinceProgress).UTC()
		}
	}
	changed := pulse.Activity != w.run.Pulse.Activity ||
		w.stream != nil && (w.transcript.Session != w.run.Session || !w.transcript.Usage().Equal(w.run.Usage))
	if !turned && (!changed || time.Since(w.pulsed) < pulseInterval) {
		return nil
	}
	w.pulsed = time.Now()
	return w.record(ctx, func(j *rules.Journal) {
		j.Run.Pulse = pulse
		if w.stream != nil {
			j.Hear(&w.transcript)
		}
		if turned && w.watch.Quiet() {
			j.Note(fleet.EventWatch, "quiet: no progress for "+units.About(w.watch.SinceProgress))
		}
	})
}
