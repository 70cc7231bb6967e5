package adapter

import (
	"os"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
)

const stampLayout = "2006-01-02 15:04:05"

// stamp writes a time in UTC, and zero as nothing.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(stampLayout)
}

func clockAt(t *testing.T, zoneName, local string) time.Time {
	t.Helper()
	zone, err := time.LoadLocation(zoneName)
	check(t, err)
	at, err := time.ParseInLocation(stampLayout, local, zone)
	check(t, err)
	return at
}

func TestResetTime(t *testing.T) {
	for _, group := range []struct {
		name, zone, now string
		want            map[string]string // in UTC
	}{
		{"every form", "UTC", "2026-06-10 10:03:00", map[string]string{
			"Claude AI usage limit reached|1762952400":                            "2025-11-12 13:00:00",
			"Your limit will reset at 1pm (Etc/GMT+5).":                           "2026-06-10 18:00:00",
			"Your limit will reset at 12am.":                                      "2026-06-11 00:00:00",
			"Your limit will reset at 12pm.":                                      "2026-06-10 12:00:00",
			"5-hour limit reached ∙ resets 3am":                                   "2026-06-11 03:00:00",
			"resets 10pm (America/Argentina/Buenos_Aires)":                        "2026-06-11 01:00:00",
			"resets 5:10pm (Asia/Calcutta)":                                       "2026-06-10 11:40:00",
			"resets Jun 15, 8am (Europe/Berlin)":                                  "2026-06-15 06:00:00",
			"resets Aug 21 at 3pm (UTC)":                                          "2026-08-21 15:00:00",
			"spend limit · your session limit resets 2:40pm (UTC)":                "2026-06-10 14:40:00",
			"resets 11am, and your weekly limit resets Jun 12, 7pm":               "2026-06-12 19:00:00",
			"You will regain access on 2026-07-01 at 00:00 UTC.":                  "2026-07-01 00:00:00",
			"or try again at 4:15 AM.":                                            "2026-06-11 04:15:00",
			"Try again at 4:15\u202fPM.":                                          "2026-06-10 16:15:00",
			"or try again at Jun 11th, 2026 12:27 AM.":                            "2026-06-11 00:27:00",
			"or try again in 2 days 17 hours 14 minutes.":                         "2026-06-13 03:17:00",
			`{"type":"usage_limit_reached","resets_at":1781100000}`:               "2026-06-10 14:00:00",
			`{"type":"usage_limit_reached","resets_in_seconds":90}`:               "2026-06-10 10:04:30",
			"Your quota will reset after 12h34m16s.":                              "2026-06-10 22:37:16",
			"Your quota will reset after 5s.. Retrying after 6173ms...":           "2026-06-10 10:03:05",
			"Suggested retry after 3600s.":                                        "2026-06-10 11:03:00",
			"Please try again in 2000ms.":                                         "2026-06-10 10:03:02",
			"Access resets at 10:57 PM GMT-3.":                                    "2026-06-11 01:57:00",
			"Access resets at 10:57 PM GMT+5:30.":                                 "2026-06-10 17:27:00",
			"Access resets at 10:57 AM GMT-3:30.":                                 "2026-06-10 14:27:00",
			"Monthly usage limit reached. It will reset in 10 days 19 hours. Bye": "2026-06-21 05:03:00",
		}},
		{"no time", "UTC", "2026-06-10 10:03:00", map[string]string{
			"Try again later.":            "",
			"try again in a moment":       "",
			"try again in 2 months":       "",
			"retry 3 of 10":               "",
			"resets 3pm (Mars/Olympus)":   "",
			"resets 13pm":                 "",
			"resets 10:75":                "",
			"resets Feb 30, 3pm":          "",
			"resets juin 12, 3pm":         "",
			"try again at 12.06.2026 9:5": "",
		}},
		{"east of UTC", "Asia/Tokyo", "2026-06-10 08:03:00", map[string]string{
			"resets 8am":         "2026-06-09 23:00:00",
			"resets 6am":         "2026-06-10 21:00:00",
			"resets 1pm":         "2026-06-10 04:00:00",
			"resets 11pm (UTC)":  "2026-06-09 23:00:00",
			"resets Jun 10, 8am": "2026-06-09 23:00:00",
		}},
		{"after midnight, at new year", "Europe/Berlin", "2027-01-01 00:02:00", map[string]string{
			"resets 11:59pm":         "2026-12-31 22:59:00",
			"resets 12am":            "2026-12-31 23:00:00",
			"resets Dec 31, 11:59pm": "2026-12-31 22:59:00",
		}},
		{"before midnight, at new year", "Europe/Berlin", "2026-12-31 23:58:00", map[string]string{
			"resets 12am":       "2026-12-31 23:00:00",
			"resets Jan 2, 8am": "2027-01-02 07:00:00",
		}},
		{"before the clocks go forward", "America/New_York", "2026-03-07 22:00:00", map[string]string{"resets 8am": "2026-03-08 12:00:00"}},
		{"before the clocks go back", "America/New_York", "2026-10-31 22:00:00", map[string]string{"resets 8am": "2026-11-01 13:00:00"}},
		{"after the clocks went back", "America/New_York", "2026-11-01 10:03:00", map[string]string{"resets 10am": "2026-11-01 15:00:00"}},
	} {
		t.Run(group.name, func(t *testing.T) {
			now := clockAt(t, group.zone, group.now)
			for message, want := range group.want {
				if got := stamp(resetTime(message, now)); got != want {
					t.Errorf("%s: got %q, want %q", message, got, want)
				}
			}
		})
	}
}

func TestAResetIsReadAgainstTheTimeItWasWritten(t *testing.T) {
	written := clockAt(t, "Asia/Tokyo", "2024-06-10 03:00:00")
	s := codex.Stream(fileWith(t, `{"type":"turn.failed","error":{"message":"You’ve hit your usage limit. Try again at 4:15 AM."}}`))
	s.Zone = written.Location()
	check(t, os.Chtimes(s.path, written, written))
	if got, want := stamp(finish(t, s)[0].Fault.ResetsAt), "2024-06-09 19:15:00"; got != want {
		t.Errorf("resets at %s, want %s", got, want)
	}
}

func TestZone(t *testing.T) {
	for tz, want := range map[string]string{
		"Asia/Tokyo": "Asia/Tokyo", ":Asia/Tokyo": "Asia/Tokyo", "/usr/share/zoneinfo/Asia/Tokyo": "Asia/Tokyo",
		"": time.Local.String(), "Mars/Olympus": time.Local.String(),
	} {
		if got := Zone(proc.Env{"TZ=" + tz}).String(); got != want {
			t.Errorf("TZ=%s: got %s, want %s", tz, got, want)
		}
	}
}
