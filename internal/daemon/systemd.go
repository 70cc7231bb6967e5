package daemon

import (
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/midwatch/midwatch/internal/home"
)

// manager is systemd, if that has started the daemon. If not, it is told nothing.
type manager struct {
	ready bool
	// patience is the longest that the loop may sleep, for the manager's watchdog to be content.
	patience time.Duration
}

func findManager() *manager {
	m := &manager{patience: home.TickInterval}
	if timeout, _ := systemd.SdWatchdogEnabled(false); timeout > 0 {
		m.patience = min(m.patience, timeout/2)
	}
	return m
}

// ticked is the loop's alone to call, so that one that hangs is restarted. The
// first tick has adopted the live runs.
func (m *manager) ticked() {
	if !m.ready {
		m.ready = m.tell(systemd.SdNotifyReady)
	}
	m.tell(systemd.SdNotifyWatchdog)
}

func (m *manager) leaving() { m.tell(systemd.SdNotifyStopping) }

func (*manager) tell(state string) bool {
	heard, _ := systemd.SdNotify(false, state) // One that hears nothing acts on that.
	return heard
}
