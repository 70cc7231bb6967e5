package units

import (
	"strconv"
	"time"
)

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// RetryAfter reads the value of HTTP's Retry-After header, which holds seconds or a date.
func RetryAfter(header string, now time.Time) (wait time.Duration, stated bool) {
	const longest = 1e9 // seconds, well within a Duration
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, longest) * float64(time.Second)), true
	}
	for _, layout := range []string{time.RFC1123, time.RFC850, time.ANSIC} {
		if at, err := time.Parse(layout, header); err == nil {
			return max(at.Sub(now), 0), true
		}
	}
	return 0, false
}
