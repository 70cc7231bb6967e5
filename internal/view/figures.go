package view

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/store"
)

// Figures is a Summary's numbers, without its lists.
type Figures struct {
	Finished  int      `json:"finished"`
	Cancelled int      `json:"cancelled"`
	Recovered int      `json:"recovered"`
	Spending  Spending `json:"usage"`
	Cost      string   `json:"cost" doc:"the dollars of usage, in words"`
	Spent     string   `json:"spent" doc:"all of usage, in words"`
	TimedOut  []string `json:"timed_out" doc:"the questions that took their recommendations, in words"`
}

// Figures counts the period that ends now.
func (v Reader) Figures(ctx context.Context, period time.Duration) (Figures, error) {
	now := time.Now().UTC()
	window := span{now.Add(-period), now}
	var report Summary
	err := v.state.Store.View(ctx, func(r store.Reader) error {
		gates, err := r.Gates().TimedOut(ctx, window.from)
		if err != nil {
			return err
		}
		report.TimedOut = Each(gates, GateOf)
		return report.recount(ctx, r, window)
	})
	return Figures{
		Finished: len(report.Finished.ids), Cancelled: len(report.Cancelled.ids), Recovered: len(report.Recovered),
		Spending: report.Spending, Cost: report.Spending.Cost(), Spent: report.Spending.Line(),
		TimedOut: Each(report.TimedOut, Gate.TimeoutLine),
	}, err
}

// Cost gives a sum with an unknown part as a floor. It is empty if there were no runs.
func (s Spending) Cost() string {
	switch dollars := Dollars(s.CostUSD, s.EstimatedUSD); {
	case s.Runs == 0:
		return ""
	case dollars == "":
		return "cost unknown"
	case s.Unpriced > 0:
		return "at least " + dollars
	default:
		return dollars
	}
}

// Line words the runs, their tokens and their cost.
func (s Spending) Line() string {
	if s.Runs == 0 {
		return "No runs."
	}
	tokens := "tokens unknown"
	if s.Tokens != nil {
		tokens = humanize.Comma(*s.Tokens) + " tokens"
		if s.WithoutTokens > 0 {
			tokens = "at least " + tokens
		}
	}
	line := fmt.Sprintf("%s: %s, %s.", text.Count(s.Runs, "run"), tokens, s.Cost())
	if s.Unpriced > 0 {
		line += fmt.Sprintf(" %s reported no cost.", text.Count(s.Unpriced, "run"))
	}
	return line
}
