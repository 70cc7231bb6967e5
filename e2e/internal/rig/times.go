//go:build linux

package rig

import (
	"strconv"
	"time"
)

// InAnHour returns that time in Unix seconds, as CLIs say when a limit resets.
func InAnHour() string { return strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10) }

// LaterHours returns a value for host.hours that begins in three hours.
func LaterHours() string {
	in := func(d time.Duration) string { return time.Now().UTC().Add(d).Format("15:04") }
	return in(3*time.Hour) + "-" + in(5*time.Hour) + " UTC"
}
