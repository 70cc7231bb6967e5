package memory

import (
	"cmp"
	"context"
	"slices"
)

// These bound a search, so that its cost follows neither the size of the
// partition nor the length of the query.
const (
	shortlistSize = 128    // entries that are loaded and ranked
	maxPostings   = 16_000 // serials that are read to choose them
	lookupCost    = 200    // of starting to read a term's serials, in serials
	maxTogether   = 16     // terms that are sought all at once
)

// search ranks the likeliest of the entries that have any term and all labels.
func search(ctx context.Context, index Index, terms, labels []string) ([]Match, error) {
	total, each, err := index.Count(ctx, terms)
	if err != nil {
		return nil, err
	}
	r := weigh(terms, total, each)
	if len(r.known) == 0 {
		return nil, nil
	}
	serials, err := shortlist(ctx, index, r.known, labels)
	if err != nil {
		return nil, err
	}
	records, err := index.Load(ctx, serials)
	return r.rank(records), err
}

// shortlist picks the entries with the most weight, reading the rarest terms
// first. The terms that exceed the budget are common, and weigh little.
func shortlist(ctx context.Context, index Index, known []weighted, labels []string) ([]int64, error) {
	if len(labels) > 0 { // If few entries have the labels, there is nothing to choose.
		if few, err := index.Find(ctx, labels, shortlistSize); err != nil || len(few) < shortlistSize {
			return few, err
		}
	}
	complete, err := withAll(ctx, index, known, labels)
	if err != nil || len(complete) == shortlistSize {
		return complete, err
	}
	scores := map[int64]float64{}
	budget := maxPostings
	for _, w := range known {
		// A part of a term's entries would put the newest ahead of better entries,
		// so a part is read only to fill the list.
		limit := w.entries
		if limit > budget {
			if len(scores) >= shortlistSize {
				break
			}
			limit = shortlistSize
		}
		serials, err := index.Find(ctx, append([]string{w.term}, labels...), limit)
		if err != nil {
			return nil, err
		}
		for _, serial := range serials {
			scores[serial] += w.weight
		}
		budget -= lookupCost + limit // Labels make the result shorter, but not the reading.
	}
	for _, serial := range complete {
		delete(scores, serial)
	}
	return append(complete, best(scores, shortlistSize-len(complete))...), nil
}

// withAll finds the newest entries that have every term, however common each
// is. If any term is rare it finds none, since shortlist then reads all of that term's entries.
func withAll(ctx context.Context, index Index, known []weighted, labels []string) ([]int64, error) {
	if len(known) > maxTogether || known[0].entries <= shortlistSize {
		return nil, nil
	}
	var all []string
	for _, w := range known {
		all = append(all, w.term)
	}
	return index.Find(ctx, append(all, labels...), shortlistSize)
}

// best returns the n serials with the highest scores; of equals, the newest.
func best(scores map[int64]float64, n int) []int64 {
	type scored struct {
		serial int64
		score  float64
	}
	order := func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.serial, a.serial)) }
	top := make([]scored, 0, n+1)
	for serial, score := range scores {
		s := scored{serial, score}
		if len(top) < n || order(s, top[n-1]) < 0 {
			i, _ := slices.BinarySearchFunc(top, s, order)
			top = slices.Insert(top, i, s)[:min(len(top)+1, n)]
		}
	}
	serials := make([]int64, len(top))
	for i, s := range top {
		serials[i] = s.serial
	}
	return serials
}
