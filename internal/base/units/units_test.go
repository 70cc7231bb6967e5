package units

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseDuration(t *testing.T) {
	for s, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "1H 30 m": 90 * time.Minute,
		"2d": 2 * day, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "3650d": longest,
	} {
		if got, err := ParseDuration(s); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range []string{"", "15", "d", "1d5", "1 30m", "1,5h", "-1m", "1d-1h", "1w", "3651d", "99999999999999999999d"} {
		if got, err := ParseDuration(s); err == nil || !strings.Contains(err.Error(), strconv.Quote(s)) {
			t.Errorf("ParseDuration(%q) = %v, %v; want an error that quotes it", s, got, err)
		}
	}
}

func TestParseSize(t *testing.T) {
	for s, want := range map[string]Size{
		"": 0, "0": 0, "4096": 4 * KiB, "512MiB": 512 * MiB, "2GB": 2000 * MB, "1.5 gib": 1536 * MiB,
	} {
		if got, err := ParseSize(s); err != nil || got != want {
			t.Errorf("ParseSize(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range []string{"MB", "-1MB", "1,5GB", "0.5", "1 5GB", "2 gigs", "8EiB"} {
		if got, err := ParseSize(s); err == nil || !strings.Contains(err.Error(), strconv.Quote(s)) {
			t.Errorf("ParseSize(%q) = %v, %v; want an error that quotes it", s, got, err)
		}
	}
}

func TestWriting(t *testing.T) {
	for _, tt := range []struct{ got, want string }{
		{Duration(0), "0s"},
		{Duration(10 * time.Minute), "10m"},
		{Duration(2 * time.Hour), "2h"},
		{Duration(time.Hour + 10*time.Second), "1h0m10s"},
		{About(-time.Minute), "0s"},
		{About(1234 * time.Millisecond), "1.2s"},
		{About(61400 * time.Millisecond), "1m1s"},
		{About(time.Hour - time.Millisecond), "1h"},
		{About(90*time.Minute + 20*time.Second), "1h30m"},
		{About(60 * time.Hour), "2d"},
		{Size(0).String(), "0B"},
		{Size(1025).String(), "1025B"},
		{(1024 * MiB).String(), "1GiB"},
		{(2000 * MB).String(), "2000MB"},
		{Size(1_234_567).About(), "1.2 MB"},
		{Size(-1).About(), "0 B"},
	} {
		if tt.got != tt.want {
			t.Errorf("got %q, want %q", tt.got, tt.want)
		}
	}
}

// multiple draws a whole number of one of the units, since round values are
// written differently and are rare among all values.
func multiple[N ~int64](t *rapid.T, most N, units ...N) N {
	unit := rapid.SampledFrom(units).Draw(t, "unit")
	return unit * N(rapid.Int64Range(0, int64(most/unit)).Draw(t, "count"))
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := multiple(t, longest, 1, time.Second, time.Minute, time.Hour)
		if got, err := ParseDuration(Duration(d)); err != nil || got != d {
			t.Errorf("%s read back as %v, %v", Duration(d), got, err)
		}
		size := multiple(t, 1<<53, 1, KiB, MB, MiB, GiB)
		if got, err := ParseSize(size.String()); err != nil || got != size {
			t.Errorf("%s read back as %v, %v", size, got, err)
		}
	})
}
