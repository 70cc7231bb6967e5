package clock

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
)

// Cron is the times that a crontab's expression names.
type Cron struct {
	expression string
	zone       *time.Location // nil is that of whoever asks
	fields     *cron.SpecSchedule
	every      time.Duration // instead of fields
}

var (
	zoneVariable = text.Pattern(`^(?:CRON_)?TZ=(\S+) (.*)$`)
	// A crontab's Sunday is 0 or 7, and the library's only 0.
	sevenAlone = text.Pattern(`(^|,)7(,|$)`)
	upToSeven  = text.Pattern(`-7(,|$)`)
)

// ParseCron reads a crontab's five fields, a name such as @daily, or "@every 6h". A zone may follow, or lead as CRON_TZ=ZONE.
func ParseCron(s string) (c Cron, err error) {
	if err := checkLength(s); err != nil {
		return c, err
	}
	c.expression, c.zone, err = cutZone(tidy(s))
	if m := zoneVariable().FindStringSubmatch(tidy(s)); m != nil {
		c.expression = m[2]
		c.zone, err = loadZone(m[1])
	}
	if err != nil {
		return c, err
	}
	c.expression = strings.ToLower(c.expression)
	if period, ok := strings.CutPrefix(c.expression, "@every "); ok {
		c.every, err = units.ParseDuration(period)
		if err == nil && c.every < time.Second {
			err = fmt.Errorf("%q is too often; the least is 1s", s)
		}
		return c, err
	}
	words := strings.Fields(c.expression)
	if len(words) == 5 {
		words[4] = upToSeven().ReplaceAllString(sevenAlone().ReplaceAllString(words[4], "${1}0$2"), "-6,0$1")
	}
	schedule, err := cron.ParseStandard(strings.Join(words, " "))
	if err != nil {
		return c, fmt.Errorf(`%q is not a cron expression such as "0 2 * * *" (minute, hour, day, month, weekday) or @daily: %w`, s, err)
	}
	c.fields, _ = schedule.(*cron.SpecSchedule) // Only @every gives another kind.
	if c.fields.Next(time.Unix(0, 0).UTC()).IsZero() {
		return c, fmt.Errorf("%q names no time that ever comes", s)
	}
	return c, nil
}

// After returns the first of the times that is later than t.
//
// An expression that names hours goes by what the clock shows: a time that daylight saving skips comes at the jump, and
// one that it repeats comes once. One for every hour goes on through both.
func (c Cron) After(t time.Time) time.Time {
	const everyHour = 1<<24 - 1
	zone := cmp.Or(c.zone, t.Location())
	switch {
	case c.every > 0:
		return t.Add(c.every).UTC()
	case c.fields.Hour&everyHour == everyHour:
		return c.fields.Next(t.In(zone)).UTC()
	}
	for w := wallOf(t.In(zone)); ; {
		w = wall{c.fields.Next(w.shown)}
		if next := w.first(zone); next.After(t) || w.shown.IsZero() {
			return next.UTC()
		}
	}
}

// InLocalZone returns the expression with its zone, which is this host's if it names none, so that any other host reads
// the same times in it. A zone whose name is unknown is left out.
func (c Cron) InLocalZone() string {
	name := cmp.Or(c.zone, time.Local).String()
	if name == "Local" {
		name, _ = os.Readlink("/etc/localtime")
	}
	if _, below, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		name = below
	}
	if _, err := loadZone(name); err != nil || name == "" || c.every > 0 {
		return c.expression
	}
	if !zoneForm().MatchString(name) {
		return "CRON_TZ=" + name + " " + c.expression
	}
	return c.expression + " " + name
}
