package units

import (
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "0.5": time.Second / 2, "1e30": 1e9 * time.Second,
		"Sun, 01 Mar 2026 12:02:00 GMT": 2 * time.Minute, "Sun Mar  1 11:00:00 2026": 0,
		"": -1, "-3": -1, "NaN": -1, "soon": -1,
	} {
		if got, stated := RetryAfter(header, now); stated != (want >= 0) || got != max(want, 0) {
			t.Errorf("RetryAfter(%q) = %s, %t", header, got, stated)
		}
	}
}
