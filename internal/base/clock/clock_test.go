package clock

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// In Berlin, 02:00 becomes 03:00 on 2026-03-29, and 03:00 becomes 02:00 on 2026-10-25.
// In Santiago, the clocks skip midnight on 2026-09-06.
const (
	berlin   = "Europe/Berlin"
	santiago = "America/Santiago"
	layout   = "2006-01-02 15:04 -07"
)

func at(t expect.Tester, zone, written string) time.Time {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatalf("%v", err)
	}
	instant, err := time.Parse(layout, written)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return instant.In(location)
}

func shown(instant, beside time.Time) string { return instant.In(beside.Location()).Format(layout) }

func TestTimesAsPeopleWriteThem(t *testing.T) {
	now := at(t, berlin, "2026-01-14 12:30 +01").Add(20 * time.Second) // a Wednesday
	for want, spellings := range map[string][]string{
		"2026-01-14 12:30 +01": {"now", "Now", "12:30"},
		"2026-01-14 14:00 +01": {"90m", "in 1h 30m", "+90m", "13:00 UTC", "8am America/New_York"},
		"2026-01-14 22:00 +01": {
			"22:00", " 22:00:00 ", "10pm", "10 PM", "10:00\u202fp.m.", "10:00:00 PM", "today 22:00", "at 10pm", "wed 22:00",
			"2026-01-14 22:00", "2026-01-14T22:00", "2026-01-14 10pm", "2026-01-14T21:00:00Z", "2026-01-14t21:00:00.5z",
			"2026-01-14 16:00:00 -05:00", "2026-01-14T22:00+01:00", "2026-01-14 22:00:00 +0100", "2026-01-14 21:00 utc",
			"2026/1/14 22:00", "14 Jan 2026 22:00", "14-JAN-2026 10pm", "January 14, 2026 at 10:00 PM",
		},
		"2026-01-15 00:00 +01": {"midnight", "24:00", "00:00", "0:00", "12am", "2026-01-15", "today midnight"},
		"2026-01-15 07:00 +01": {"7am", "7:00", "07:00", "tomorrow 7am", "7am tomorrow", "Thursday, 7 a.m.", "tomorrow at 07:00"},
		"2026-01-15 12:00 +01": {"noon", "12pm", "12:00"},
		"2026-01-16 12:30 +01": {"2d"},
		"2026-01-21 09:00 +01": {"wed 9am"},
	} {
		for _, s := range spellings {
			got, err := Parse(s, now)
			expect.Equal(t, s+" fails", err, nil)
			expect.Equal(t, s, shown(got, now), want)
		}
	}
	for want, spellings := range map[string][]string{
		"is not a time such as": {
			"", "7", "0", "2200", "22.00", "25:00", "13pm", "7:60", "-2h", "tomorrow", "fri", "01/02/2027 22:00", "2026-02-30", "7am CET",
		},
		"has passed":         {"2026-01-14", "today 9am", "2025-12-31T23:00:00Z"},
		"is not a time zone": {"7am Europe/Atlantis"},
		"over ten years":     {"2206-01-14 22:00"},
		"over 200 bytes":     {strings.Repeat("9", 201)},
	} {
		for _, s := range spellings {
			_, err := Parse(s, now)
			expect.Equal(t, s+" is refused", err != nil, true)
			expect.Mentions(t, s, err.Error(), want)
		}
	}
}

func TestATimeAcrossDaylightSaving(t *testing.T) {
	for _, c := range []struct{ now, written, want string }{
		{"2026-03-28 22:00 +01", "7am", "2026-03-29 07:00 +02"},
		{"2026-03-28 22:00 +01", "9h", "2026-03-29 08:00 +02"},
		{"2026-03-28 22:00 +01", "02:30", "2026-03-29 03:00 +02"},
		{"2026-10-24 22:00 +02", "02:30", "2026-10-25 02:30 +02"},
		{"2026-10-25 02:10 +01", "02:30", "2026-10-25 02:30 +01"},
	} {
		now := at(t, berlin, c.now)
		got, _ := Parse(c.written, now)
		expect.Equal(t, c.written+" after "+c.now, shown(got, now), c.want)
	}
}

func TestHours(t *testing.T) {
	const open, week = "", "Mon-Fri 7pm to 8am, sat-sun"
	for _, c := range []struct{ hours, now, opens string }{
		{"", "2026-01-14 12:00 +01", open},
		{"00:00-24:00", "2026-01-15 00:00 +01", open},
		{"22:00-07:00", "2026-01-14 21:59 +01", "2026-01-14 22:00 +01"},
		{"22:00-07:00", "2026-01-14 22:00 +01", open},
		{"22:00-07:00", "2026-01-15 00:00 +01", open},
		{"22:00-07:00", "2026-01-15 06:59 +01", open},
		{"10 PM – 7 AM", "2026-01-15 07:00 +01", "2026-01-15 22:00 +01"},
		{"22:00-00:00", "2026-01-14 23:59 +01", open},
		{"22:00-midnight", "2026-01-15 00:00 +01", "2026-01-15 22:00 +01"},
		{"midnight-6am, 12:00-13:00", "2026-01-14 09:00 +01", "2026-01-14 12:00 +01"},
		{"22:00-07:00 UTC", "2026-01-14 22:30 +01", "2026-01-14 23:00 +01"},
		{week, "2026-01-16 12:00 +01", "2026-01-16 19:00 +01"},
		{week, "2026-01-17 12:00 +01", open},
		{week, "2026-01-19 03:00 +01", "2026-01-19 19:00 +01"},
		{"22:00-07:00", "2026-03-29 07:00 +02", "2026-03-29 22:00 +02"},
		{"22:00-07:00", "2026-10-25 06:30 +01", open},
		{"02:30-05:00", "2026-03-29 01:00 +01", "2026-03-29 03:00 +02"},
		{"sun 02:00-02:30", "2026-03-22 12:00 +01", "2026-04-05 02:00 +02"},
		{"22:00-02:30", "2026-10-25 02:10 +01", "2026-10-25 22:00 +01"},
	} {
		hours, err := ParseHours(c.hours)
		expect.Equal(t, c.hours+" fails", err, nil)
		now, got := at(t, berlin, c.now), open
		if opens := hours.Opens(now); !opens.IsZero() {
			got = shown(opens, now)
		}
		expect.Equal(t, c.hours+" at "+c.now, got, c.opens)
	}
	for _, s := range []string{"22:00", "22-7", "22:00-", "22:00-22:00", "night", "22:00-07:00,", "mon-fry", "22:00-07:00 Mars/Base"} {
		_, err := ParseHours(s)
		expect.Equal(t, s+" is refused", err != nil, true)
	}
}

func TestCron(t *testing.T) {
	for name, c := range map[string]struct {
		zone, expression string
		times            []string // each is the next after the one before it
	}{
		"midnight":         {berlin, "@daily", []string{"2026-12-30 23:59 +01", "2026-12-31 00:00 +01", "2027-01-01 00:00 +01"}},
		"a skipped hour":   {berlin, "30 2 * * *", []string{"2026-03-28 02:30 +01", "2026-03-29 03:00 +02", "2026-03-30 02:30 +02"}},
		"two times in it":  {berlin, "0,30 2 * * *", []string{"2026-03-28 02:30 +01", "2026-03-29 03:00 +02", "2026-03-30 02:00 +02"}},
		"a repeated hour":  {berlin, "30 2 * * *", []string{"2026-10-24 02:30 +02", "2026-10-25 02:30 +02", "2026-10-26 02:30 +01"}},
		"its second round": {berlin, "30 2 * * *", []string{"2026-10-25 02:10 +01", "2026-10-26 02:30 +01"}},
		"hourly in it":     {berlin, "30 * * * *", []string{"2026-10-25 02:30 +02", "2026-10-25 02:30 +01", "2026-10-25 03:30 +01"}},
		"no midnight":      {santiago, "0 0 * * *", []string{"2026-09-05 00:00 -04", "2026-09-06 01:00 -03", "2026-09-07 00:00 -03"}},
		"Sunday as 7":      {berlin, "0 2 * * 7", []string{"2026-01-14 12:00 +01", "2026-01-18 02:00 +01"}},
		"up to 7":          {berlin, "0 2 * * 6-7", []string{"2026-01-14 12:00 +01", "2026-01-17 02:00 +01", "2026-01-18 02:00 +01"}},
		"names":            {berlin, "0  2\t* JAN Mon–Fri", []string{"2026-01-16 02:00 +01", "2026-01-19 02:00 +01"}},
		"a leap day":       {berlin, "0 2 29 2 *", []string{"2026-01-14 12:00 +01", "2028-02-29 02:00 +01"}},
		"a zone":           {berlin, "0 2 * * * UTC", []string{"2026-01-14 12:00 +01", "2026-01-15 03:00 +01"}},
		"a zone in front":  {berlin, "CRON_TZ=Asia/Tokyo 0 9 * * *", []string{"2026-01-14 12:00 +01", "2026-01-15 01:00 +01"}},
		"a period":         {berlin, "@every 2d", []string{"2026-01-14 12:00 +01", "2026-01-16 12:00 +01"}},
	} {
		cron, err := ParseCron(c.expression)
		expect.Equal(t, name+" fails", err, nil)
		for i, want := range c.times[1:] {
			last := at(t, c.zone, c.times[i])
			expect.Equal(t, name, shown(cron.After(last), last), want)
		}
	}
	bad := []string{"", "02:00", "0 2 * *", "0 0 2 * * *", "0 24 * * *", "0 0 30 2 *", "@reboot", "@every 0s", "TZ=UTC", "tz=x"}
	for _, s := range bad {
		_, err := ParseCron(s)
		expect.Equal(t, s+" is refused", err != nil, true)
	}
}

func TestAnExpressionKeepsItsZoneOnAnotherHost(t *testing.T) {
	for written, want := range map[string]string{
		"CRON_TZ=Asia/Tokyo 0 9 * * *": "0 9 * * * Asia/Tokyo", "TZ=Japan @daily": "CRON_TZ=Japan @daily", "@daily utc": "@daily UTC",
	} {
		for range 2 {
			cron, err := ParseCron(written)
			expect.Equal(t, written+" fails", err, nil)
			written = cron.InLocalZone()
			expect.Equal(t, "the expression", written, want)
		}
	}
}

func TestADailyTimeComesOnceOnEachDayOfAYear(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := rapid.SampledFrom([]string{berlin, santiago, "America/New_York", "Australia/Lord_Howe"}).Draw(t, "zone")
		expression := rapid.SampledFrom([]string{"0 0", "30 0", "30 1", "45 1", "0 2", "15 2", "0 3", "59 23"}).Draw(t, "time") + " * * *"
		cron, _ := ParseCron(expression)
		now := at(t, zone, "2026-01-01 12:00 +00")
		now = cron.After(now).In(now.Location())
		for range 366 {
			next := cron.After(now).In(now.Location())
			expect.Equal(t, "the days from "+now.String(), wallOf(next).midnight().shown.Sub(wallOf(now).midnight().shown), day)
			now = next
		}
	})
}

func FuzzText(f *testing.F) {
	for _, s := range []string{"fri 7 p.m. UTC", "mon-fri 22:00-07:00, sat", "TZ=UTC */5 1-3 * * 5-7", "@every 1h"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		now := at(t, berlin, "2026-03-29 01:59 +01")
		if got, err := Parse(s, now); err == nil && now.Sub(got) >= justNow {
			t.Errorf("the time %s has passed", got)
		}
		if hours, err := ParseHours(s); err == nil && !hours.Opens(now).IsZero() && !hours.Opens(now).After(now) {
			t.Errorf("the hours open in the past")
		}
		if cron, err := ParseCron(s); err == nil && !cron.After(now).After(now) {
			t.Errorf("the next time is %s", cron.After(now))
		}
	})
}
