// Package clock reads times of the clock as people write them: one time, the hours of a day, or a cron expression.
// It reads no clock itself. A time with no zone is in the zone of the "now" that a caller passes.
package clock

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
)

const (
	day  = 24 * time.Hour
	week = 7 * day

	// maxLength bounds each text that the package reads.
	maxLength = 200
)

// wall is what the clocks of some zone show. It is kept as a time in UTC, where every day has 24 hours.
type wall struct{ shown time.Time }

func wallOf(t time.Time) wall {
	_, offset := t.Zone()
	return wall{t.UTC().Add(time.Duration(offset) * time.Second)}
}

func (w wall) midnight() wall { return wall{w.shown.Truncate(day)} }

func (w wall) add(d time.Duration) wall { return wall{w.shown.Add(d)} }

// instants returns when a zone's clocks show w. That is twice in the hour that the end of daylight saving repeats.
// For a time that its beginning skips, it is the moment of the jump.
func (w wall) instants(zone *time.Location) []time.Time {
	byOffsetAt := func(near time.Time) time.Time {
		_, offset := near.In(zone).Zone()
		return w.shown.Add(-time.Duration(offset) * time.Second).In(zone)
	}
	before, after := byOffsetAt(w.shown.Add(-day)), byOffsetAt(w.shown.Add(day))
	shows := func(t time.Time) bool { return wallOf(t).shown.Equal(w.shown) }
	switch {
	case shows(before) && shows(after) && !before.Equal(after):
		return []time.Time{before, after}
	case shows(before):
		return []time.Time{before}
	case shows(after):
		return []time.Time{after}
	}
	jump, _ := before.ZoneBounds()
	return []time.Time{jump}
}

// first is the earliest of instants.
func (w wall) first(zone *time.Location) time.Time { return w.instants(zone)[0] }

var (
	timeOfDayForm = text.Pattern(`^(\d{1,2})(?::(\d\d)(?::(\d\d))?)?(am|pm)?$`)
	meridiem      = text.Pattern(`(?i)(\d) ?([ap])\.?m\b\.?`)
	dashes        = strings.NewReplacer("–", "-", "—", "-", "−", "-", "‑", "-")
)

// tidy undoes what keyboards and word processors vary: spaces, dashes, and the spelling of "am" and "pm".
func tidy(s string) string {
	return meridiem().ReplaceAllString(strings.Join(strings.Fields(dashes.Replace(s)), " "), "${1}${2}m")
}

// timeOfDay reads "22:00", "7am" or "noon" as the time since midnight. A bare number could be morning or evening, and is refused.
func timeOfDay(word string) (time.Duration, bool) {
	word = strings.ToLower(word)
	switch word {
	case "noon":
		return 12 * time.Hour, true
	case "midnight", "24:00":
		return day, true
	}
	m := timeOfDayForm().FindStringSubmatch(word)
	if m == nil {
		return 0, false
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // The pattern admits only digits, and none mean zero.
		return n
	}
	hour, minute, second, half := number(m[1]), number(m[2]), number(m[3]), m[4]
	switch {
	case hour > 23 || minute > 59 || second > 59:
		return 0, false
	case half == "" && m[2] == "":
		return 0, false
	case half != "" && (hour < 1 || hour > 12):
		return 0, false
	case half == "am":
		hour %= 12
	case half == "pm":
		hour = hour%12 + 12
	}
	return time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute + time.Duration(second)*time.Second, true
}

// weekday reads a day's English name, of which three letters are enough.
func weekday(word string) (time.Weekday, bool) {
	for d := time.Sunday; d <= time.Saturday && len(word) >= 3; d++ {
		if strings.HasPrefix(strings.ToLower(d.String()), strings.ToLower(word)) {
			return d, true
		}
	}
	return 0, false
}

var zoneForm = text.Pattern(`^(?i:utc|[a-z]+(?:/[a-z][\w+-]*)+)$`)

// cutZone takes a last word such as "UTC" or "Europe/Berlin" off a tidy text. With no such word the zone is nil.
func cutZone(s string) (rest string, zone *time.Location, err error) {
	space := strings.LastIndexByte(s, ' ')
	name := s[space+1:]
	if space < 0 || !zoneForm().MatchString(name) {
		return s, nil, nil
	}
	zone, err = loadZone(name)
	return s[:space], zone, err
}

func loadZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "utc") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not a time zone such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

func checkLength(s string) error {
	if len(s) > maxLength {
		return fmt.Errorf("%q is over %d bytes", text.Head(s, 40), maxLength)
	}
	return nil
}
