package proc

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// sleepingClock goes on while the host sleeps, unlike Go's monotonic clock, and cannot be set.
const sleepingClock = unix.CLOCK_BOOTTIME

// SleepUntil returns once Uptime has reached a time, even if the host has only just woken.
func SleepUntil(uptime time.Duration) {
	if fd, err := unix.TimerfdCreate(sleepingClock, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK); err == nil {
		timer := os.NewFile(uintptr(fd), "timer")
		defer timer.Close()
		expiry := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(uptime, 1)))} // Zero would disarm the timer.
		if unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME, &expiry, nil) == nil {
			_, _ = timer.Read(make([]byte, 8))
		}
	}
	pollUntil(uptime) // Returns at once, unless the timer failed.
}
