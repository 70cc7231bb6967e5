package clock

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Hours are the times of a week at which something is open. The zero value is always open.
type Hours struct {
	written string
	spans   []span
	zone    *time.Location // nil is that of whoever asks
}

// span is a stretch that begins on some days. Its ends count from that day's midnight, so it may end on the next day.
type span struct {
	days     [7]bool
	from, to time.Duration
}

// ParseHours reads spans with commas between them, and then perhaps a zone: "22:00-07:00", or
// "mon-fri 7pm-8am, sat-sun Europe/Berlin". A span has the days on which it begins, its times, or both.
func ParseHours(s string) (Hours, error) {
	if err := checkLength(s); err != nil {
		return Hours{}, err
	}
	written := tidy(s)
	rest, zone, err := cutZone(written)
	if err != nil || written == "" {
		return Hours{}, err
	}
	hours := Hours{written: written, zone: zone}
	for part := range strings.SplitSeq(strings.NewReplacer(" - ", "-", "- ", "-", " -", "-", " to ", "-").Replace(rest), ",") {
		span, ok := parseSpan(strings.Fields(part))
		switch {
		case !ok:
			return Hours{}, fmt.Errorf(`%q are not hours such as "22:00-07:00" or "mon-fri 7pm-8am, sat-sun"`, s)
		case span.from == span.to:
			return Hours{}, fmt.Errorf("%q end when they begin; a whole day is 00:00-24:00", s)
		}
		hours.spans = append(hours.spans, span)
	}
	return hours, nil
}

func parseSpan(words []string) (s span, ok bool) {
	if len(words) == 0 {
		return s, false
	}
	s.days, ok = parseDays(words[0])
	if ok {
		words = words[1:]
	} else {
		s.days, _ = parseDays("mon-sun")
	}
	if len(words) == 0 {
		s.to = day
		return s, true
	}
	begin, end, _ := strings.Cut(words[0], "-")
	from, fromOK := timeOfDay(begin)
	to, toOK := timeOfDay(end)
	s.from, s.to = from%day, to
	if s.to < s.from {
		s.to += day
	}
	return s, fromOK && toOK && len(words) == 1
}

// parseDays reads "sat" or "fri-mon".
func parseDays(word string) (days [7]bool, ok bool) {
	begin, end, isRange := strings.Cut(word, "-")
	if !isRange {
		end = begin
	}
	first, firstOK := weekday(begin)
	last, lastOK := weekday(end)
	for d := first; !days[last]; d = (d + 1) % 7 {
		days[d] = true
	}
	return days, firstOK && lastOK
}

// String returns the hours as they were written.
func (h Hours) String() string { return h.written }

// Opens returns when the hours next begin, or the zero time if they are open now.
func (h Hours) Opens(now time.Time) (next time.Time) {
	zone := cmp.Or(h.zone, now.Location())
	today := wallOf(now.In(zone)).midnight()
	// Yesterday's span may still last, and daylight saving may skip all of a short one that comes once a week.
	for offset := -day; offset <= 2*week; offset += day {
		midnight := today.add(offset)
		for _, s := range h.spans {
			if !s.days[midnight.shown.Weekday()] {
				continue
			}
			from, to := midnight.add(s.from).first(zone), midnight.add(s.to).first(zone)
			switch {
			case !to.After(now) || !to.After(from):
			case !from.After(now):
				return time.Time{}
			case next.IsZero() || from.Before(next):
				next = from.UTC()
			}
		}
	}
	return next
}
