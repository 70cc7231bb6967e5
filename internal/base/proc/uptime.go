package proc

import (
	"time"

	"golang.org/x/sys/unix"
)

// Boot returns the id of this start of the host. Two uptimes can be compared only if their boots are the same.
func Boot() string { return bootID() }

// Uptime is the time since the host started, its sleep included.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(sleepingClock, &now) // Every kernel that Go runs on has that clock.
	return time.Duration(now.Nano())
}

func pollUntil(uptime time.Duration) {
	for Uptime() < uptime {
		time.Sleep(min(uptime-Uptime(), time.Second))
	}
}
