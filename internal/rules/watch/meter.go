package watch

import (
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

func (t *Transcript) addUsage(item fleet.Item) {
	switch item.Kind {
	case fleet.ItemMessageUsage:
		t.addResponseUsage(item)
		return
	case fleet.ItemTurnUsage:
		t.settled = t.settled.Plus(item.Usage)
		t.totalCost = max(t.totalCost, item.TotalCostUSD)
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
	t.provisional = fleet.Usage{}
	t.responses = nil
}

func (t *Transcript) addResponseUsage(item fleet.Item) {
	t.responses = slices.DeleteFunc(t.responses, func(r fleet.Item) bool { return r.ID == item.ID })
	if len(t.responses) == recentResponses {
		t.provisional = t.provisional.Plus(t.responses[0].Usage)
		t.responses = t.responses[1:]
	}
	t.responses = append(t.responses, item)
}

// roundingUSD is less than any response costs, and more than sums of floats differ by.
const roundingUSD = 1e-9

// Usage returns what this run is known to have used. A run that was stopped reports no cost, so the
// run that resumes its conversation takes on whatever part of the total was not counted yet.
func (t *Transcript) Usage() fleet.Usage {
	total := t.settled.Plus(t.provisional)
	for _, response := range t.responses {
		total = total.Plus(response.Usage)
	}
	_, own := total.Known()
	_, counted := t.Earlier.Usage.Known()
	resumed := t.Session != "" && t.Session == t.Earlier.ID
	if resumed && t.totalCost-counted > own+roundingUSD {
		total.CostUSD = new(t.totalCost - counted)
	}
	return total
}
