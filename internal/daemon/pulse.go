package daemon

import (
	"context"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

const (
	// pulseInterval is the least time between two writes of what a run is doing.
	pulseInterval = time.Second
	lastWordsSize = 1 << 10
)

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
	case w.reported != "":
		pulse.Activity = w.reported
	case w.listener != nil:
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
	changed := pulse.Activity != w.run.Pulse.Activity || w.listener != nil && !rules.Heard(w.run, &w.transcript)
	if !turned && (!changed || time.Since(w.pulsed) < pulseInterval) {
		return nil
	}
	w.pulsed = time.Now()
	return w.record(ctx, func(j *rules.Journal) {
		j.Run.Pulse = pulse
		w.report(j)
		if turned && w.watch.Quiet() {
			j.Note(fleet.EventWatch, "quiet: no progress for "+units.About(w.watch.SinceProgress))
		}
	})
}
