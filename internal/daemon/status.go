package daemon

import (
	"cmp"
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// status is what the daemon says of itself in its state folder.
type status struct {
	host      *host.Local
	file      home.StatusWriter
	current   home.Daemon
	writtenAt time.Time
	logged    string // the last error of a cycle

	troubledSince time.Time
	booted        time.Time // when the host started, by the time of day as that was last read
}

// write tells readers that the loop cycles, why it admits nothing, and what it or a runner is stuck on.
func (s *status) write(hold string, cycleErr error, runTrouble string) {
	trouble := runTrouble
	if cycleErr != nil {
		trouble = cycleErr.Error()
	}
	trouble = text.Line(trouble, home.MaxTrouble)
	if trouble == "" {
		s.troubledSince = time.Time{}
	} else if s.troubledSince.IsZero() {
		s.troubledSince = time.Now()
	}
	if hold == s.current.Hold && trouble == s.current.Trouble && time.Since(s.writtenAt) < moment {
		return
	}
	s.writtenAt = time.Now()
	s.current.Hold, s.current.Trouble, s.current.LastCycle = hold, trouble, s.writtenAt.UTC()

	switch err := cmp.Or(s.file.Write(s.current), cycleErr); {
	case err == nil:
		s.logged = ""
	case err.Error() != s.logged:
		s.logged = err.Error()
		s.host.Log.Error("a cycle failed", "error", err)
	}
}

func (s *status) close() { s.file.Close() }

func (s *status) finding() rules.Finding {
	if s.troubledSince.IsZero() {
		return rules.TroubleFinding("", 0)
	}
	return rules.TroubleFinding(s.current.Trouble, time.Since(s.troubledSince))
}

// noticeClock warns when the time of day has been set. Sleep moves the uptime too, and so does not count.
func (s *status) noticeClock(ctx context.Context) {
	was := s.booted
	s.booted = time.Now().Round(0).Add(-proc.Uptime())
	if warning := rules.ClockSet(s.host.Moment(), s.host.Name, was, s.booted); !warning.Empty() {
		s.host.Log.Warn(warning.Events[0].Reason)
		s.host.LogFailure(ctx, "record a warning", s.host.Store.Commit(ctx, warning))
	}
}
