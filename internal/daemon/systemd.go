package daemon

import (
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/midwatch/midwatch/internal/home"
)

// manager is systemd, if that has started the daemon. If not, it is told nothing.
type manager struct {
	ready bool
	// patience is the longest that the loop may sleep, for systemd's keep-alive to be content.
	patience time.Duration
}

func findManager() *manager {
	m := &manager{patience: home.CycleInterval}
	if timeout, _ := systemd.SdWatchdogEnabled(false); timeout > 0 {
		m.patience = min(m.patience, timeout/2)
	}
	return m
}

// cycled is the loop's alone to call, so that a loop which hangs is restarted. The
// first cycle has adopted the live runs.
func (m *manager) cycled() {
	if !m.ready {
		m.ready = m.tell(systemd.SdNotifyReady)
	}
	m.tell(systemd.SdNotifyWatchdog)
}

func (m *manager) leaving() { m.tell(systemd.SdNotifyStopping) }

func (*manager) tell(state string) bool {
	heard, _ := systemd.SdNotify(false, state) // A manager that hears nothing restarts the daemon.
	return heard
}
