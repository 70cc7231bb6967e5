package view

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Limits is the limits that people most often set, each as a setting would give it. Zero means none.
type Limits struct {
	Attempts   int     `json:"attempts"`
	Timeout    string  `json:"timeout"`
	Idle       string  `json:"idle"`
	MaxCostUSD float64 `json:"max_cost_usd"`
	MaxTokens  int     `json:"max_tokens"`

	Words  string `json:"words" doc:"the limits of its runs"`
	Budget string `json:"budget" doc:"in words; empty if there is none"`
}

func limitsOf(l fleet.Limits) Limits {
	var words, budget []string
	add := func(to *[]string, set bool, phrase string) {
		if set {
			*to = append(*to, phrase)
		}
	}
	add(&words, l.Attempts > 0, text.Count(l.Attempts, "attempt"))
	add(&words, l.Timeout > 0, units.Duration(l.Timeout)+" a run")
	add(&words, l.Idle > 0, units.Duration(l.Idle)+" idle")
	add(&words, l.MaxTurns > 0, text.Count(l.MaxTurns, "turn"))
	add(&words, l.MaxMemory > 0, l.MaxMemory.String()+" of memory")
	add(&budget, l.Budget.CostUSD > 0, fmt.Sprintf("$%.2f", l.Budget.CostUSD))
	add(&budget, l.Budget.Tokens > 0, humanize.Comma(int64(l.Budget.Tokens))+" tokens")
	return Limits{
		Attempts: l.Attempts, Timeout: units.Duration(l.Timeout), Idle: units.Duration(l.Idle),
		MaxCostUSD: l.Budget.CostUSD, MaxTokens: l.Budget.Tokens, Words: strings.Join(words, ", "), Budget: strings.Join(budget, " or "),
	}
}
