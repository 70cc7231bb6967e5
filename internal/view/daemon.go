package view

import (
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/home"
)

// Daemon is the state of the daemon.
type Daemon struct {
	Running    bool       `json:"running"`
	PID        *int       `json:"pid"`
	LastTickAt *time.Time `json:"last_tick_at"`
	Stalled    bool       `json:"stalled"`
	Draining   bool       `json:"draining"`
	Stopped    bool       `json:"stopped"` // by `midwatch stop`
	Trouble    string     `json:"trouble"`
	// Others counts the other hosts that are serving.
	Others int `json:"other_hosts"`
}

// Daemon observes this host's daemon, without reading the store.
func (v Reader) Daemon() Daemon {
	d, order := v.state.Home.Daemon(), v.state.Home.Order()
	shown := Daemon{
		Running: d.Running, LastTickAt: optional(d.LastCycle), Stalled: d.Stalled(time.Now()),
		Draining: d.Running && order == home.Drain, Stopped: !d.Running && order != home.Serve,
	}
	if d.Running {
		shown.PID = &d.Process.PID
		shown.Trouble = d.Trouble
	}
	return shown
}

// Line describes the daemon, and reports whether a person must see to it. Needed means that there is work for it.
func (d Daemon) Line(needed bool) (line string, amiss bool) {
	switch {
	case d.Stalled:
		return fmt.Sprintf("The daemon (pid %d) has stalled; its last cycle was %s ago. "+
			"Runs go on unwatched: `midwatch stop`, then `midwatch serve`.",
			*d.PID, units.About(time.Since(*d.LastTickAt).Round(time.Second))), true
	case d.Trouble != "":
		return fmt.Sprintf("The daemon (pid %d) is in trouble: %s", *d.PID, d.Trouble), true
	case d.Draining:
		return fmt.Sprintf("The daemon (pid %d) is draining: it starts nothing, and leaves after its last run.", *d.PID), false
	case d.Running && d.Others > 0:
		return fmt.Sprintf("The daemon is running (pid %d), and so is one on %s.", *d.PID, text.Count(d.Others, "other host")), false
	case d.Running:
		return fmt.Sprintf("The daemon is running (pid %d).", *d.PID), false
	case d.Others > 0:
		return "No daemon is running here, but there is one on " + text.Count(d.Others, "other host") + ".", false
	case !needed:
		return "The daemon is not running; it starts with the next task.", false
	case d.Stopped:
		return "The daemon is not running: it was stopped, and tasks wait for it. `midwatch serve`, `run` or `add` starts it.", true
	}
	return "The daemon is not running: it is dead, and tasks wait for it. `midwatch wait` or `serve` starts it.", true
}

// badge says in a word whether work is being started and watched.
func (s Standing) badge() Badge {
	switch d := s.Daemon; {
	case d.Stalled:
		return Badge{"Stalled", ToneBad}
	case d.Trouble != "":
		return Badge{"In trouble", ToneBad}
	case s.Paused:
		return Badge{"Paused", ToneWarn}
	case d.Draining:
		return Badge{"Draining", ToneWarn}
	case !d.Running && d.Others == 0:
		return Badge{"No daemon", ToneIdle}
	}
	return Badge{"Watching", ToneGood}
}
