package memory

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// No entry has most of a whole prompt's words. The words that an entry lacks count for at most this
	// many rare words, so an entry that shares as many has a relevance of a half.
	maxMissed = 4
	// An entry with more terms than this shares some with a query by chance.
	longEntry = 64
	// How much newer an entry of importance 1 ranks.
	importanceLead = 30 * 24 * time.Hour
)

// ranking is a query, weighed against one partition.
type ranking struct {
	known []weighted     // the terms that some entry has, rarest first
	place map[string]int // of each in known
	total float64        // the weight of all terms, absent ones too
	rare  float64        // the weight of a term that one entry has
}

type weighted struct {
	term    string
	entries int
	weight  float64
}

// weigh gives each term its inverse document frequency, in a form that stays
// positive when every entry has the term. An absent term weighs as the rarest
// present term could, so in a store of one entry all terms weigh the same.
func weigh(terms []string, total int, each []int) ranking {
	weight := func(entries int) float64 { return math.Log1p(float64(total) / float64(entries)) }
	r := ranking{rare: weight(1), place: make(map[string]int, len(terms))}
	for i, term := range terms {
		if each[i] == 0 {
			r.total += r.rare
		} else {
			r.known = append(r.known, weighted{term, each[i], weight(each[i])})
		}
	}
	slices.SortStableFunc(r.known, func(a, b weighted) int { return cmp.Compare(a.entries, b.entries) })
	for i, w := range r.known {
		r.place[w.term] = i
		r.total += w.weight
	}
	return r
}

func (r ranking) relevance(record Record) float64 {
	var places []int
	for _, term := range record.Terms {
		if i, ok := r.place[term]; ok {
			places = append(places, i)
		}
	}
	slices.Sort(places) // Summed in one order, equal weights tie exactly.
	var shared float64
	for _, i := range places {
		shared += r.known[i].weight
	}
	share := shared / min(r.total, shared+maxMissed*r.rare)
	return share * math.Pow(min(1, longEntry/float64(len(record.Terms))), 0.25)
}

// rank orders records that are given oldest first, which settles the last ties.
func (r ranking) rank(records []Record) []Match {
	matches := make([]Match, 0, len(records))
	for _, record := range slices.Backward(records) {
		if relevance := r.relevance(record); relevance > 0 {
			matches = append(matches, Match{record.Entry, relevance})
		}
	}
	slices.SortStableFunc(matches, func(a, b Match) int {
		return cmp.Or(cmp.Compare(b.Relevance, a.Relevance), b.rankedTime().Compare(a.rankedTime()))
	})
	return matches
}

func (e Entry) rankedTime() time.Time {
	return e.Updated.Add(time.Duration(e.Importance * float64(importanceLead)))
}
