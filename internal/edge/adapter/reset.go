package adapter

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
)

// justPast is how far back a time of day still means today's. Providers lift
// limits late, and an early probe costs far less than a day's wait.
const justPast = time.Hour

// Zone returns the time zone in which a CLI with this environment tells the time.
func Zone(env proc.Env) *time.Location {
	name := strings.TrimPrefix(env.Get("TZ"), ":")
	if _, rest, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		name = rest
	}
	if zone, err := time.LoadLocation(name); err == nil && name != "" {
		return zone
	}
	return time.Local
}

const (
	resetVerb = `(?i)(?:resets?|try again|retry|regain access) `
	// The hour, its minutes, am or pm, and a zone by name or by offset.
	clockForm = `(\d\d?)(?::(\d\d))?(?::\d\d)?[\s\p{Zs}]?([ap]m)?\b(?: \(([^)]+)\)| ((?:GMT|UTC)(?:[+-]\d\d?(?::\d\d)?)?))?`
	spanForm  = `(\d+(?:\.\d+)?) ?(days?|d|hours?|hrs?|h|ms|minutes?|mins?|m|seconds?|secs?|s)`
)

// resetForms are tried in order, dated ones first. Each reads its submatches.
var resetForms = []struct {
	pattern func() *regexp.Regexp
	read    func(m []string, now time.Time) time.Time
}{
	{text.Pattern(`(?:limit reached\||resets_at\\?": ?)(\d{10})\b`), readEpoch},
	{text.Pattern(resetVerb + `(?:on |at )?(\d{4})-(\d\d)-(\d\d)(?: at)? ` + clockForm), readNumericDate},
	{
		text.Pattern(resetVerb + `(?:on |at )?([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,?(?: (\d{4}),?)?(?: at)? ` + clockForm),
		readNamedDate,
	},
	{text.Pattern(resetVerb + `(?:at )?` + clockForm), readTimeOfDay},
	{text.Pattern(resetVerb + `(?:in|after) ((?:` + spanForm + `(?:,? (?:and )?)?)+)\b`), readSpan},
	{text.Pattern(`resets_in_seconds\\?": ?(\d+)`), func(m []string, now time.Time) time.Time { return after(now, m[1]+"s") }},
}

// resetTime finds when a limit ends, in a message that was written at now. A time that
// names no zone is in now's. It returns zero if the message does not say.
func resetTime(message string, now time.Time) time.Time {
	for _, form := range resetForms {
		if m := form.pattern().FindStringSubmatch(message); m != nil {
			if t := form.read(m, now); !t.IsZero() {
				return t.UTC()
			}
		}
	}
	return time.Time{}
}

var limitEpoch = text.Pattern(`(limit reached)\|\d{10}\b`)

// withoutEpoch drops a reset time that is written for programs, not for people.
func withoutEpoch(message string) string { return limitEpoch().ReplaceAllString(message, "$1") }

func readEpoch(m []string, _ time.Time) time.Time { return time.Unix(int64(number(m[1])), 0) }

func readNumericDate(m []string, now time.Time) time.Time {
	c, ok := readClock(m[4:], now.Location())
	if !ok {
		return time.Time{}
	}
	return c.on(number(m[1]), time.Month(number(m[2])), number(m[3]))
}

func readNamedDate(m []string, now time.Time) time.Time {
	month, err := time.Parse("Jan", m[1])
	c, ok := readClock(m[4:], now.Location())
	if err != nil || !ok {
		return time.Time{}
	}
	if m[3] != "" {
		return c.on(number(m[3]), month.Month(), number(m[2]))
	}
	var nearest time.Time
	for year := now.Year() - 1; year <= now.Year()+1; year++ {
		if t := c.on(year, month.Month(), number(m[2])); t.Sub(now).Abs() < nearest.Sub(now).Abs() {
			nearest = t
		}
	}
	return nearest
}

func readTimeOfDay(m []string, now time.Time) time.Time {
	c, ok := readClock(m[1:], now.Location())
	if !ok {
		return time.Time{}
	}
	earliest := now.Add(-justPast).In(c.zone)
	year, month, day := earliest.Date()
	if t := c.on(year, month, day); t.After(earliest) {
		return t
	}
	return c.on(time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC).Date())
}

func readSpan(m []string, now time.Time) time.Time { return after(now, m[1]) }

var spanPart = text.Pattern(spanForm)

// after adds a span such as "2 days 17 hours" or "12h34m16s".
func after(t time.Time, span string) time.Time {
	for _, part := range spanPart().FindAllStringSubmatch(strings.ToLower(span), -1) {
		unit := part[2][:1]
		times := 1
		switch {
		case part[2] == "ms":
			unit = "ms"
		case unit == "d":
			unit = "h" // ParseDuration knows no days.
			times = 24
		}
		d, err := time.ParseDuration(part[1] + unit)
		if err != nil {
			return time.Time{}
		}
		for range times {
			t = t.Add(d)
		}
	}
	return t
}

// clock is a time of day in a zone.
type clock struct {
	hour, minute int
	zone         *time.Location
}

// readClock reads the submatches of clockForm.
func readClock(m []string, local *time.Location) (c clock, ok bool) {
	hour, minute := number(m[0]), number(m[1])
	amOrPM := strings.ToLower(m[2])
	switch {
	case minute > 59, hour > 23, amOrPM != "" && hour > 12, amOrPM == "" && m[1] == "":
		return c, false
	case amOrPM == "am":
		hour %= 12
	case amOrPM == "pm":
		hour = hour%12 + 12
	}
	zone, ok := readZone(cmp.Or(m[3], m[4]), local)
	return clock{hour, minute, zone}, ok
}

// on returns the clock's time on a date, or zero if the date does not exist.
func (c clock) on(year int, month time.Month, day int) time.Time {
	if time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Month() != month {
		return time.Time{}
	}
	return time.Date(year, month, day, c.hour, c.minute, 0, 0, c.zone)
}

var zoneOffset = text.Pattern(`^(?:GMT|UTC)([+-])(\d\d?)(?::(\d\d))?$`)

// readZone takes GMT-3 for three hours behind, though the zone named Etc/GMT-3 is ahead.
func readZone(name string, local *time.Location) (*time.Location, bool) {
	if name == "" {
		return local, true
	}
	if m := zoneOffset().FindStringSubmatch(name); m != nil {
		return time.FixedZone(name, number(m[1]+m[2])*3600+number(m[1]+m[3])*60), true
	}
	zone, err := time.LoadLocation(name)
	return zone, err == nil
}

// number reads digits that a pattern has matched. No digits are zero.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
