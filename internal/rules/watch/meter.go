package watch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/price"
)

// How many responses may still have their usage corrected. The responses of sub-agents that work
// side by side arrive interleaved.
const recentResponses = 64

// Pricing says how to estimate the cost of tokens that a CLI reports without one.
type Pricing struct {
	Prices price.List
	Model  string // that the run has asked for, if any
	Capped bool   // a cap in dollars counts the run, so a guessed price is worth a warning
}

// meter adds up the usage items of one source.
type meter struct {
	settled     fleet.Usage
	responses   []response  // the newest since settled
	provisional fleet.Usage // the usage of the older responses since settled

	session     fleet.Tokens // the conversation's latest running total
	totalCost   float64      // of the conversation, earlier runs too
	sessionCost *float64     // likewise, from an agent that reports no other cost
	guess       string       // a warning, if a price was guessed
}

type response struct {
	id    string
	usage fleet.Usage
}

// AddFromLedger takes in an item from the files in which a CLI keeps its usage.
func (t *Transcript) AddFromLedger(item fleet.Item) {
	t.noteModel(item)
	t.noteWindow(item)
	switch item.Kind {
	case fleet.ItemToolOpened:
		t.noteUnstreamedCall(item)
	case fleet.ItemToolClosed:
		t.unstreamed = ""
	default:
		t.addUsage(&t.ledger, item)
	}
}

func (t *Transcript) addUsage(m *meter, item fleet.Item) {
	item.Tokens = item.Tokens.Plausible()
	item.Tokens.Model = cmp.Or(item.Tokens.Model, t.Model)
	switch item.Kind {
	case fleet.ItemMessageUsage:
		m.addResponse(response{item.ID, m.priced(t.Pricing, item.Tokens, item.CostUSD)})
	case fleet.ItemTurnUsage:
		m.settle(m.priced(t.Pricing, item.Tokens, item.CostUSD))
		m.totalCost = max(m.totalCost, item.TotalCostUSD)
	case fleet.ItemSessionCost:
		if item.TotalCostUSD > 0 { // An agent that does not know a model's price says 0.
			m.sessionCost = &item.TotalCostUSD
		}
	case fleet.ItemSessionUsage:
		earlier, _ := t.resumed().Known()
		m.addSessionTotal(t.Pricing, item.Tokens, earlier)
	}
}

// resumed returns what earlier runs have used of the run's conversation.
func (t *Transcript) resumed() fleet.Usage {
	if t.Session != t.Earlier.ID {
		return fleet.Usage{}
	}
	return t.Earlier.Usage
}

func (m *meter) priced(p Pricing, tokens fleet.Tokens, cost *float64) fleet.Usage {
	usage := fleet.Usage{Tokens: new(tokens.Total()), CostUSD: cost}
	if cost != nil || tokens.Total() == 0 {
		return usage
	}
	model := text.Line(cmp.Or(tokens.Model, p.Model), 200)
	rate, guessed := p.Prices.Of(model)
	if guessed && p.Capped {
		m.guess = fmt.Sprintf("the price of %s is not known, so its estimate is a high guess: $%g and $%g for a million tokens "+
			"of input and output; [prices] in your settings can give the real one", cmp.Or(model, "its model"), rate.Input, rate.Output)
	}
	usage.EstimatedUSD = new(rate.Of(tokens))
	return usage
}

// settle adds usage that covers the responses so far.
func (m *meter) settle(usage fleet.Usage) {
	m.settled = m.settled.Plus(usage)
	m.provisional, m.responses = fleet.Usage{}, nil
}

func (m *meter) addResponse(r response) {
	if i := slices.IndexFunc(m.responses, func(old response) bool { return old.id == r.id }); i >= 0 {
		if *r.usage.Tokens >= *m.responses[i].usage.Tokens { // A count only grows, but an early one may be repeated.
			m.responses[i] = r
		}
		return
	}
	if len(m.responses) == recentResponses {
		m.provisional = m.provisional.Plus(m.responses[0].usage)
		m.responses = m.responses[1:]
	}
	m.responses = append(m.responses, r)
}

// addSessionTotal takes in a running total, of which earlier runs have counted some tokens. It prices only the latest
// step, since an earlier run may have had another model.
func (m *meter) addSessionTotal(p Pricing, total fleet.Tokens, earlier int64) {
	if total.Total() < m.session.Total() { // A CLI may replay older totals, which are no news.
		return
	}
	step := total.Since(m.session)
	own := total.Total() - max(m.session.Total(), earlier)
	m.session = total
	if own <= 0 {
		return
	}
	share := float64(own) / float64(step.Total())
	m.settle(fleet.Usage{Tokens: &own, EstimatedUSD: new(share * *m.priced(p, step, nil).EstimatedUSD)})
}

func (m *meter) usage() fleet.Usage {
	total := m.settled.Plus(m.provisional)
	for _, r := range m.responses {
		total = total.Plus(r.usage)
	}
	return total
}

// meter returns the source that has counted more. If they agree it is the ledger, which knows the model.
func (t *Transcript) meter() *meter {
	streamed, _ := t.streamed.usage().Known()
	if logged, _ := t.ledger.usage().Known(); logged > 0 && logged >= streamed {
		return &t.ledger
	}
	return &t.streamed
}

// Usage returns what this run is known to have used. A run that was stopped reports no cost, so the run that resumes
// its conversation takes on whatever part of the total was not reported yet, in the place of that run's estimate.
func (t *Transcript) Usage() fleet.Usage {
	m, earlier := t.meter(), t.resumed()
	total := m.usage()
	_, own := total.Known()
	_, counted := earlier.Known()
	if cost := m.sessionCost; cost != nil {
		total.CostUSD, total.EstimatedUSD = cost, nil
		if *cost >= counted {
			total.CostUSD = new(*cost - counted)
		}
		return total
	}
	resumes := t.Session != "" && t.Session == t.Earlier.ID
	if carried := m.totalCost - counted - own; resumes && carried > fleet.RoundingUSD {
		total.CostUSD = new(m.totalCost - counted)
		total.SettledUSD = min(carried, max(earlier.EstimateChange(), 0))
	}
	return total
}

// PriceWarning says which price the run's estimate has guessed, if that matters to a cap.
func (t *Transcript) PriceWarning() string {
	if t.Usage().EstimatedUSD == nil {
		return ""
	}
	return t.meter().guess
}
