package clock

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
)

const (
	// justNow is how far back a time may lie. Whoever types 22:00 as the clock shows it does not mean tomorrow.
	justNow = time.Minute
	// farthest keeps times far from overflow, and catches a mistyped year.
	farthest = 3650 * day
)

// Parse reads a time to come: "22:00", "7am", "fri 18:00", "tomorrow 9:30", "2027-01-31 22:00", RFC 3339, or a duration
// from now such as "90m". A zone may follow a time of day. One with no day is the next that the clock shows.
func Parse(s string, now time.Time) (time.Time, error) {
	if err := checkLength(s); err != nil {
		return time.Time{}, err
	}
	words, zone, err := cutZone(tidy(s))
	if err != nil {
		return time.Time{}, err
	}
	candidates := meanings(words, now.In(cmp.Or(zone, now.Location())))
	next := slices.IndexFunc(candidates, func(t time.Time) bool { return now.Sub(t) < justNow })
	switch {
	case len(candidates) == 0:
		return time.Time{}, fmt.Errorf(`%q is not a time such as 22:00, 7am, "fri 18:00", "2027-01-31 22:00" or 90m`, s)
	case next < 0:
		return time.Time{}, fmt.Errorf("%q has passed; it is now %s", s, Stamp(now))
	case candidates[next].Sub(now) > farthest:
		return time.Time{}, fmt.Errorf("%q is over ten years away", s)
	}
	return candidates[next].UTC(), nil
}

var dateAndTime = text.Pattern(`^(\d{4}-\d\d-\d\d)[t ](\d)`)

var otherDate = text.Pattern(`^(?:\d{4}[/.]\d\d?[/.]\d\d?|\d\d?[ -][a-z]{3,9}[ -]\d{4}|[a-z]{3,9} \d\d?,? \d{4})\b`)

// withISODate respells a leading date that can be read in only one way, such as 2027/1/31 or "31 jan 2027".
func withISODate(s string) string {
	written := otherDate().FindString(s)
	plain := strings.NewReplacer("/", " ", ".", " ", "-", " ", ",", "").Replace(written)
	for _, layout := range []string{"2006 1 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"} {
		if date, err := time.Parse(layout, plain); err == nil {
			return date.Format(time.DateOnly) + s[len(written):]
		}
	}
	return s
}

// meanings returns the instants that a tidy text can stand for, in order.
func meanings(s string, now time.Time) (instants []time.Time) {
	s = withISODate(strings.ToLower(s))
	if s == "now" {
		return []time.Time{now}
	}
	if d, err := units.ParseDuration(strings.TrimPrefix(s, "in ")); err == nil && s != "0" {
		return []time.Time{now.Add(d)}
	}
	stamp := strings.ReplaceAll(strings.ToUpper(dateAndTime().ReplaceAllString(s, "${1}t$2")), " ", "")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, stamp); err == nil {
			return []time.Time{t}
		}
	}
	for _, w := range readings(dateAndTime().ReplaceAllString(s, "$1 $2"), wallOf(now).midnight()) {
		instants = append(instants, w.instants(now.Location())...)
	}
	return instants
}

// readings returns what the clock may show at a time of day, with a day before or after it or with none.
func readings(s string, today wall) (all []wall) {
	words := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(s, ",", " ")), func(w string) bool { return w == "at" })
	if len(words) == 0 || len(words) > 2 {
		return nil
	}
	if date, err := time.Parse(time.DateOnly, words[0]); err == nil && len(words) == 1 {
		return []wall{{date}}
	}
	if _, leads := timeOfDay(words[0]); !leads {
		slices.Reverse(words)
	}
	sinceMidnight, ok := timeOfDay(words[0])
	if !ok {
		return nil
	}
	days := []wall{today.add(-day), today, today.add(day)}
	if len(words) == 2 {
		days = daysNamed(words[1], today)
	}
	for _, midnight := range days {
		all = append(all, midnight.add(sinceMidnight))
	}
	return all
}

func daysNamed(word string, today wall) []wall {
	if date, err := time.Parse(time.DateOnly, word); err == nil {
		return []wall{{date}}
	}
	if named, ok := weekday(word); ok {
		next := today.add(time.Duration((named-today.shown.Weekday()+7)%7) * day)
		return []wall{next, next.add(week)}
	}
	switch word {
	case "today":
		return []wall{today}
	case "tomorrow":
		return []wall{today.add(day)}
	}
	return nil
}

// Say writes a time for someone who reads it now, as in "Thu 22:00, in 9h30m".
func Say(t, now time.Time) string {
	layout, left := "Mon 15:04", t.Sub(now)
	if left.Abs() > week-day {
		layout = "2006-01-02 15:04"
	}
	shown := t.In(now.Location()).Format(layout)
	if left <= 0 {
		return shown
	}
	return shown + ", in " + units.About(left)
}

// Stamp writes a time for a record that may be read at any time, and anywhere.
func Stamp(t time.Time) string { return t.Format("2006-01-02 15:04 MST") }
