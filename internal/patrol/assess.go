package patrol

// This file is pure: it decides from what was seen and what is remembered.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// ledger is what is remembered between patrols.
type ledger struct {
	Episodes map[key]*episode `json:"episodes"`
	// Tries outlive episodes: a pipeline that was restarted looks well for a while.
	Tries    map[key]tries  `json:"tries"`
	Unknown  map[string]int `json:"unknown"` // patrols in a row, by check
	AllClear bool           `json:"all_clear"`
	Degraded bool           `json:"degraded"`
}

// key names a finding: its check, a space and its subject.
type key string

func (k key) check() string {
	name, _, _ := strings.Cut(string(k), " ")
	return name
}

// episode lasts from when a finding is first seen until its check, working, sees it no more.
type episode struct {
	Patrol string       `json:"patrol"` // that first saw it
	Streak int          `json:"streak"`
	Gate   fleet.GateID `json:"gate,omitempty"`
	Judged time.Time    `json:"judged,omitzero"` // when an agent was last asked
}

type tries struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

const keepTries = 30 * 24 * time.Hour

// item is a finding on its way through a patrol.
type item struct {
	finding
	*episode
	key    key
	guides []string

	steps    []string // what was done about it, or why nothing was
	fixed    bool
	stuck    bool // its remedy failed
	answered bool // by a person, at its gate
}

func (it *item) action() string { return cmp.Or(strings.Join(it.steps, "; "), "reported") }

// assess turns observations into findings, the most urgent first, and moves the
// ledger on by one patrol. It also returns the episodes that have ended.
func (l *ledger) assess(seen []observation, patrol string, now time.Time, limits config.Patrol) (items []*item, ended []episode) {
	next := map[key]*episode{}
	unknown := map[string]int{}
	add := func(check string, guides []string, f finding) {
		k := key(check + " " + strings.ToValidUTF8(f.subject, "?")) // Invalid UTF-8 would not come back from the ledger's JSON.
		if next[k] != nil {
			return
		}
		next[k] = cmp.Or(l.Episodes[k], &episode{Patrol: patrol})
		next[k].Streak++
		items = append(items, &item{finding: f, episode: next[k], key: k, guides: guides})
	}
	for _, o := range seen {
		if o.facts != nil {
			for _, f := range o.facts.assess(now, limits) {
				add(o.check, o.guides, f)
			}
		}
		if o.err == nil {
			continue
		}
		unknown[o.check] = l.Unknown[o.check] + 1
		if unknown[o.check] > limits.Patience {
			patrols := text.Count(unknown[o.check], "patrol")
			add(selfCheck, o.guides, finding{
				subject: o.check, priority: fleet.P3, unblocks: "All that this check would find.",
				message: fmt.Sprintf("the check %s has been unknown for %s in a row: %s", o.check, patrols, explain(o.err)),
			})
		}
	}
	for k, e := range l.Episodes {
		switch {
		case next[k] != nil:
		case unknown[k.check()] > 0:
			next[k] = e
		default:
			ended = append(ended, *e)
		}
	}
	l.Episodes, l.Unknown = next, unknown
	maps.DeleteFunc(l.Tries, func(_ key, t tries) bool { return now.Sub(t.Last) > keepTries })
	slices.SortStableFunc(items, func(a, b *item) int { return cmp.Compare(a.priority, b.priority) })
	return items, ended
}

// selfCheck is the check that finds that another check has been unknown for too long.
const selfCheck = "patrol"

// withheld says why a remedy may not run now, if it may not.
func (r *remedy) withheld(past tries, now time.Time, limits config.Patrol) string {
	switch {
	case r.listed != "" && !slices.Contains(limits.Remedies, r.listed):
		return fmt.Sprintf("left alone, as patrol.remedies lacks %q", r.listed)
	case r.maxTries > 0 && past.Count >= r.maxTries:
		return fmt.Sprintf("left alone after %s", text.Count(past.Count, "attempt"))
	case !now.Before(past.Last) && now.Sub(past.Last) < r.minGap:
		return fmt.Sprintf("left alone, as the last attempt was %s ago", units.About(now.Sub(past.Last)))
	}
	return ""
}

// needsPerson reports whether a finding, as its remedy has left it, becomes a gate.
func (it *item) needsPerson(limits config.Patrol) bool {
	overdue := it.gatesInTime && it.Streak > limits.Patience
	return !it.fixed && (it.priority <= fleet.P2 || it.stuck || it.key.check() == selfCheck || overdue)
}

// forAgent returns the findings that an agent is to judge: all that remain and
// that no person has answered, provided that one of them is news to the agent.
func forAgent(items []*item, now time.Time, limits config.Patrol) []*item {
	left := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.fixed || it.answered })
	isNews := func(it *item) bool { return now.Before(it.Judged) || now.Sub(it.Judged) >= limits.AgentRest }
	if !slices.ContainsFunc(left, isNews) {
		return nil
	}
	return left
}
