// Package units reads and writes durations and sizes as people do.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const day = 24 * time.Hour

// longest keeps sums and multiples of durations far from overflow.
const longest = 3650 * day

var (
	leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d`)
	// "1 30m" has lost a unit, and must not be read as 130m.
	splitNumber = regexp.MustCompile(`\d\s+\d`)
	// "0.5" has lost its unit too: as bytes it would round to zero, and turn a limit off.
	bareFraction = regexp.MustCompile(`\.\d*\s*$`)
)

// ParseDuration reads "90s", "1h30m", "2d" or "0".
func ParseDuration(s string) (time.Duration, error) {
	rest := strings.ToLower(strings.Join(strings.Fields(s), ""))
	var days float64
	if m := leadingDays.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.ParseFloat(m[1], 64) // The pattern admits only numbers.
		rest = "0s" + rest[len(m[0]):]
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || splitNumber.MatchString(s) {
		return 0, fmt.Errorf("%q is not a duration such as 90s, 1h30m or 2d", s)
	}
	if days*float64(day)+float64(d) > float64(longest) {
		return 0, fmt.Errorf("%q is over ten years; 0 turns a limit off", s)
	}
	return d + time.Duration(days*float64(day)), nil
}

// Duration writes d exactly, in a form that ParseDuration reads.
func Duration(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// About writes d as precisely as a reader cares for. A clock that was set
// back makes negative spans; they read as zero.
func About(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%gs", float64(max(d, 0).Round(100*time.Millisecond).Milliseconds())/1000)
	case d < time.Hour:
		return Duration(d.Round(time.Second))
	case d < 2*day:
		return Duration(d.Round(time.Minute))
	}
	return fmt.Sprintf("%dd", d/day)
}

// Size is a number of bytes.
type Size int64

// Multiples of a byte.
const (
	KiB Size = 1 << 10
	MiB Size = 1 << 20
	GiB Size = 1 << 30
	MB  Size = 1000 * 1000
)

// ParseSize reads "512MiB", "2GB" or a number of bytes. Empty means zero.
func ParseSize(s string) (Size, error) {
	if strings.TrimSpace(s) == "" {
		return 0, nil
	}
	// A comma is a decimal point to some and a separator to others.
	n, err := humanize.ParseBytes(strings.TrimSpace(s))
	if err != nil || n > math.MaxInt64/2 || strings.Contains(s, ",") || bareFraction.MatchString(s) {
		return 0, fmt.Errorf("%q is not a size such as 512MiB or 1.5GB", s)
	}
	return Size(n), nil
}

// String writes s exactly, in a form that ParseSize reads.
func (s Size) String() string {
	for _, unit := range []struct {
		name string
		size Size
	}{{"GiB", GiB}, {"MiB", MiB}, {"MB", MB}, {"KiB", KiB}} {
		if s != 0 && s%unit.size == 0 {
			return fmt.Sprintf("%d%s", s/unit.size, unit.name)
		}
	}
	return fmt.Sprintf("%dB", int64(s))
}

// About writes s to two or three digits.
func (s Size) About() string { return humanize.Bytes(uint64(max(s, 0))) }
