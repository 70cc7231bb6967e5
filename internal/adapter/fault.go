package adapter

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// The classes of fault.
var (
	quota      = fleet.Fault{Outcome: fleet.RateLimited, Cause: fleet.Quota}
	throttled  = fleet.Fault{Outcome: fleet.RateLimited}
	outage     = fleet.Fault{Outcome: fleet.Unavailable}
	contention = fleet.Fault{Outcome: fleet.Unavailable, Cause: fleet.Contention}
	auth       = fleet.Fault{Outcome: fleet.Auth}
	overBudget = fleet.Fault{Outcome: fleet.OverBudget}
	forgotten  = fleet.Fault{Flaw: fleet.Forgotten}
	spoiled    = fleet.Fault{Flaw: fleet.Spoiled}
)

// wording gives the classes of a CLI's messages. The first entry that matches wins.
type wording []struct {
	fault   fleet.Fault
	phrases []string // in lower case
}

// Any CLI may pass these on from its provider or its database.
var commonWording = wording{
	{quota, []string{"usage limit reached", "usage_limit_reached", "hit your usage limit"}},
	{contention, []string{"database is locked", "sqlite_busy"}},
}

func (w wording) classify(message string) fleet.Fault {
	message = strings.ReplaceAll(strings.ToLower(message), "’", "'")
	for _, entry := range slices.Concat(w, commonWording) {
		if slices.ContainsFunc(entry.phrases, func(phrase string) bool { return strings.Contains(message, phrase) }) {
			return entry.fault
		}
	}
	return fleet.Fault{}
}

// refusal classifies a failed API call. Words come first, since a usage limit
// and throttling share a status.
func (w wording) refusal(message string, status int) fleet.Fault {
	return cmp.Or(w.classify(message), statusFault(status))
}

func statusFault(status int) fleet.Fault {
	switch {
	case status == http.StatusUnauthorized:
		return auth
	case status == http.StatusTooManyRequests:
		return throttled
	case status >= http.StatusInternalServerError:
		return outage
	}
	return fleet.Fault{}
}

// notice returns a CLI's own words as a limit if they are a refusal.
func notice(words string, f fleet.Fault) fleet.Item {
	if f.Outcome == "" {
		return fleet.Item{Kind: fleet.ItemNotice, Text: words}
	}
	return fleet.Item{Kind: fleet.ItemLimit, Text: words, Fault: f}
}

// withReset takes the time of a refusal's end from its words, if it has none.
func withReset(f fleet.Fault, words string, at time.Time, zone *time.Location) fleet.Fault {
	if f.Outcome != "" && f.ResetsAt.IsZero() {
		f.ResetsAt = resetTime(words, at.In(cmp.Or(zone, time.Local)))
	}
	return f
}

// Fault classifies what a CLI that gave no result wrote to its standard error
// at a time. A nil zone is the local one.
func (a Adapter) Fault(message string, at time.Time, zone *time.Location) fleet.Fault {
	for _, line := range slices.Backward(strings.Split(message, "\n")) {
		if f := a.wording.classify(line); f != (fleet.Fault{}) && !a.echoes(line) {
			return withReset(f, line, at, zone)
		}
	}
	return fleet.Fault{}
}

func (a Adapter) echoes(line string) bool { return a.echo != nil && a.echo.MatchString(line) }

// A limit's message counts only at the start of a line: further in, it is being quoted.
var bareLimit = regexp.MustCompile(`(?i)^(\w*error: )?(` +
	`([\w-]+ ){0,3}limit reached|you['’](ve hit your|re out of)|you have (reached|exhausted) your|free usage exceeded)`)

// ErrorStream returns a reader for the CLI's standard error, which gives an
// ItemLimit for each refusal by the provider and nothing else.
func (a Adapter) ErrorStream(path string) *Stream {
	echoed := false
	return &Stream{path: path, aside: true, decode: func(raw []byte, emit func(fleet.Item)) bool {
		line := strings.TrimSpace(text.Clean(text.Head(string(raw), 64<<10)))
		var item fleet.Item
		switch {
		case a.echoes(line):
			echoed = true // An echo has no mark at its end, so any bare line may now be a tool's.
		case !echoed && bareLimit.MatchString(line):
			item = notice(line, a.wording.classify(line))
		case a.logged != nil:
			item = a.logged(line)
		}
		if item.Kind == fleet.ItemLimit {
			item.Text = text.Line(item.Text, 500)
			emit(item)
		}
		return true
	}}
}
