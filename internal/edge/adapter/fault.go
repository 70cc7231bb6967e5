package adapter

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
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

// commonWording has the messages that any CLI may pass on from its provider or its database.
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

// refusal classifies a failed API call. The message counts before the HTTP status, since
// a usage limit and throttling share a status.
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

// notice returns the item for a CLI's own message: a limit if the fault has an outcome, and otherwise a notice.
func notice(words string, f fleet.Fault) fleet.Item {
	if f.Outcome == "" {
		return fleet.Item{Kind: fleet.ItemNotice, Text: words, Fault: f}
	}
	return fleet.Item{Kind: fleet.ItemLimit, Text: words, Fault: f}
}

// withReset gives a refusal that has no reset time the one that its message states, if any.
func withReset(f fleet.Fault, words string, at time.Time, zone *time.Location) fleet.Fault {
	if f.Outcome != "" && f.ResetsAt.IsZero() {
		f.ResetsAt = resetTime(words, at.In(cmp.Or(zone, time.Local)))
	}
	return f
}
