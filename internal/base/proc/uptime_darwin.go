package proc

import (
	"time"

	"golang.org/x/sys/unix"
)

// sleepingClock goes on while the host sleeps, unlike Go's monotonic clock, and cannot be set.
const sleepingClock = unix.CLOCK_MONOTONIC_RAW

// SleepUntil returns once Uptime has reached a time, or within a second of the host's waking after that.
func SleepUntil(uptime time.Duration) { pollUntil(uptime) }
