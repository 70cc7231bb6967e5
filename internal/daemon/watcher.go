package daemon

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/watch"
)

const (
	// A new step is looked at sooner than its limits need, so that it soon has
	// a session and an activity to show.
	firstLook = 200 * time.Millisecond
	// closeLook is the time between looks at a run that spends against a budget, or may be looping.
	closeLook = 250 * time.Millisecond
)

var daemonBegan = time.Now()

// watcher gathers what watch.Watch needs to know of a live step, and carries
// out its verdict.
type watcher struct {
	*step
	watch   watch.Watch
	loop    loopCheck
	started *keeper.Started
	stop    *fleet.Stop // decided, and recorded

	began, looked, glanced, due, pulsed time.Time

	// Its last heartbeat with progress, whose words stand until the step says more.
	reported   string
	reportedAt time.Time

	// Totals at the last look.
	written            int64
	progress, streamed int
	cpu                time.Duration
	stamp              keeper.Stamp
}

func newWatcher(s *step) *watcher {
	now := time.Now()
	return &watcher{step: s, watch: watch.Watch{Limits: s.task.Spec.Limits}, began: now, looked: now, glanced: now, due: now}
}

// next returns the time until the next look or glance.
func (w *watcher) next() time.Duration {
	wait := min(w.watch.Next(), max(time.Since(w.began), firstLook))
	if w.closely() {
		wait = min(wait, closeLook)
	}
	if w.resting() { // All resting watchers wake together, which costs little more than one does.
		wait -= time.Since(daemonBegan) % wait
	}
	w.due = w.glanced.Add(wait) // The daemon may have stood still in the middle of that look.
	return wait
}

func (w *watcher) closely() bool {
	limits := w.watch.Limits
	metered := limits.MaxTurns > 0 || limits.Budget != fleet.Budget{} || w.settings.get().Host.Daily != fleet.Budget{}
	return w.listener != nil && (metered || w.loop.OnTrial())
}

// resting reports whether no look is needed before the next glance is due.
func (w *watcher) resting() bool {
	return w.stop == nil && w.trouble.Load() == nil && !w.closely() && time.Since(w.looked)+w.watch.Interval() < w.watch.Rest()
}

// glance reports whether the step can do without a look.
func (w *watcher) glance() bool {
	now := time.Now()
	if now.Sub(w.due) > time.Second || !w.resting() || w.folder.Stamp() != w.stamp {
		return false
	}
	w.glanced = now
	return true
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
	if err := w.freeze(ctx); err != nil {
		return err
	}
	look, err := w.gather(ctx)
	if err != nil {
		return err
	}
	stop, err := w.judge(ctx, look)
	if err != nil {
		return err
	}
	if stop == nil {
		return w.pulse(ctx)
	}
	if err := w.note(ctx, "stopping it: "+stop.Reason); err != nil {
		return err
	}
	w.stop = stop
	return w.folder.Stop(*stop)
}

// freeze passes a pause, or its end, on to the keeper.
func (w *watcher) freeze(ctx context.Context) error {
	if frozen := w.frozen(); w.Kind == fleet.StepAgent && frozen != (w.run.State == fleet.RunPaused) {
		if err := w.record(ctx, func(j *rules.Journal) { j.Frozen(w.frozen()) }); err != nil {
			return err
		}
	}
	return w.folder.SetPaused(w.frozen())
}

func (w *watcher) judge(ctx context.Context, look watch.Look) (*fleet.Stop, error) {
	w.watch.Observe(look)
	if w.watch.Idle() {
		if age, changed := files.LastChange(w.workdir(), string(w.home), w.watch.Limits.Idle); changed {
			w.watch.Touched(age)
		}
	}
	stop := w.watch.Verdict(w.lastWords())
	if stop != nil || w.listener == nil || w.frozen() || look.Finished {
		return stop, nil
	}
	if w.task.SharesBudget() { // What its kin spend rings no bell.
		if err := w.refresh(ctx); err != nil {
			return nil, err
		}
	}
	if stop := rules.OverBudget(w.task, &w.transcript, *w.overDaily.Load()); stop != nil {
		return stop, nil
	}
	return w.looping(ctx, look.Elapsed)
}

func (w *watcher) gather(ctx context.Context) (watch.Look, error) {
	now := time.Now()
	look := watch.Look{Elapsed: now.Sub(w.looked), Late: now.Sub(w.due), Paused: w.frozen() || w.folder.Waiting()}
	w.looked, w.glanced, w.stamp = now, now, w.folder.Stamp()
	if yields := w.folder.Shows(keeper.WaitsForTasks); w.yields.Swap(yields) != yields {
		w.home.Wake()
	}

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
	case w.listener != nil:
		t := &w.transcript
		if err := w.listen(ctx, false); err != nil {
			return look, err
		}
		look.Progress, w.progress = t.Progress != w.progress, t.Progress
		look.Streaming, w.streamed = t.Streamed != w.streamed, t.Streamed
		look.OpenTool, look.Finished = t.OpenTool(), t.Finished()
		if look.Refusal = t.Refusal; t.Refusal != nil && !t.Refusal.Fault.ResetsAt.IsZero() {
			look.ResetsIn = t.Refusal.Fault.ResetsAt.Sub(now)
		}
	case w.Kind == fleet.StepAgent:
		look.Progress = look.Output
	default: // A check is like a tool call: it may be silent for as long as busy allows.
		look.Progress, look.OpenTool = look.Output, fmt.Sprintf("its %s", w.Kind)
	}

	beat, err := w.ingest(ctx)
	if err != nil {
		return look, err
	}
	if beat != nil {
		w.reported, look.Progress, look.Age = text.Line(beat.Details, 120), true, 0
	} else if progress, at := w.folder.Reported(); !at.Equal(w.reportedAt) {
		w.reported, w.reportedAt = text.Line(progress, 120), at
		look.Progress, look.Age = true, min(look.Age, now.Sub(at))
	} else if look.Progress {
		w.reported = ""
	}

	if w.started == nil {
		if started, err := w.folder.Started(); err == nil {
			w.started = &started
			w.keeper.Store(&started.Keeper)
		}
	}
	if look.OpenTool == "" && w.watch.Limits.Idle > 0 || w.task.Spec.Agent.Learns {
		look.CPU = w.measure(look.Elapsed)
	}
	return look, nil
}

// measure notes the tree's memory, and returns the CPU that its tools have used
// since it was last called, or nil if that is unknown.
func (w *watcher) measure(elapsed time.Duration) *time.Duration {
	if w.started == nil {
		return nil
	}
	table, err := w.processes.table(min(elapsed, w.watch.Interval()) / 2)
	root, found := table.Find(w.started.Keeper)
	if err != nil || !found {
		return nil
	}
	tree, total := table.Descendants(root.Identity), root.ReapedCPU
	w.peak = max(w.peak, proc.Resident(tree))
	for _, p := range tree {
		total += p.ReapedCPU
		if w.isTool(p) {
			total += p.CPU
		}
	}
	used := total - w.cpu
	w.cpu = total
	return &used
}

// isTool tells what an agent runs from the CLI itself. All of a plain command counts.
func (w *watcher) isTool(p proc.Process) bool {
	return w.listener == nil || p.Identity != w.started.Command && !w.cli.Owns(p)
}
