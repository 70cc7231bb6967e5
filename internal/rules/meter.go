package rules

import (
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

func (t *Transcript) meter(item fleet.Item) {
	switch item.Kind {
	case fleet.ItemMessageUsage:
		t.meterResponse(item)
		return
	case fleet.ItemTurnUsage:
		t.settled = t.settled.Plus(item.Usage)
	default:
		var earlier fleet.Usage
		if t.Session == t.Earlier.ID {
			earlier = t.Earlier.Usage
		}
		// A CLI may replay the conversation's older totals, which are no news.
		total, _ := item.Usage.Known()
		if known, _ := earlier.Plus(t.settled).Known(); total < known {
			return
		}
		t.settled = item.Usage.Since(earlier)
	}
	t.provisional, t.responses = fleet.Usage{}, nil
}

func (t *Transcript) meterResponse(item fleet.Item) {
	t.responses = slices.DeleteFunc(t.responses, func(r fleet.Item) bool { return r.ID == item.ID })
	if len(t.responses) == recentResponses {
		t.provisional, t.responses = t.provisional.Plus(t.responses[0].Usage), t.responses[1:]
	}
	t.responses = append(t.responses, item)
}

// Usage returns what this run is known to have used.
func (t *Transcript) Usage() fleet.Usage {
	total := t.settled.Plus(t.provisional)
	for _, response := range t.responses {
		total = total.Plus(response.Usage)
	}
	return total
}
