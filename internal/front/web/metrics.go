package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

// metrics reads every figure from the store at each scrape, so that no restart resets a counter.
func (s *Server) metrics() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		all, err := measure(r.Context(), s.service)
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", metricsType)
		fmt.Fprint(w, all)
	})
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func measure(ctx context.Context, s *service.Service) (all readings, err error) {
	o, err := s.View.Overview(ctx)
	if err != nil {
		return nil, err
	}
	all.add("daemon_up", "Whether the daemon's loop cycles.", oneIf(o.Daemon.Running && !o.Daemon.Stalled), nil)
	if at := o.Daemon.LastTickAt; at != nil {
		all.add("last_tick_timestamp_seconds", "When it last did.", float64(at.UnixMilli())/1000, nil)
	}
	all.add("fleet_paused", "Whether the whole fleet is paused.", oneIf(o.Paused), nil)
	for state, n := range o.Counts {
		all.add("tasks", "Tasks in each state.", float64(n), labels{"state": string(state)})
	}
	all.add("gates_open", "Questions that wait for a person.", float64(o.GateCount), nil)
	for _, account := range o.Accounts {
		all.addAccount(account)
	}
	all.add("run_memory_bytes", "What the live runs hold.", float64(o.Memory), nil)
	if o.FreeMemory != nil {
		all.add("free_memory_bytes", "What the host has left.", float64(*o.FreeMemory), nil)
	}
	return all, errors.Join(all.addNeeds(ctx, s), all.addTotals(ctx, s))
}

// addAccount gives a window that is unknown no sample.
func (all *readings) addAccount(account view.Account) {
	if account.Paused() {
		which := labels{"account": account.Name, "outcome": string(account.Outcome)}
		all.add("account_paused", "Accounts and agents that are paused.", 1, which)
	}
	if account.Stopped {
		all.add("account_stopped", "Accounts that have reached their stop_at.", 1, labels{"account": account.Name})
	}
	for _, w := range account.Windows {
		which := labels{"account": account.Name, "window": w.Name}
		if w.UsedPercent != nil {
			all.add("account_window_used_percent", "How much of a window of an account's quota is used.", *w.UsedPercent, which)
		}
		if w.ResetsAt != nil {
			all.add("account_window_reset_timestamp_seconds", "When that window resets.", float64(w.ResetsAt.Unix()), which)
		}
	}
}

func (all *readings) addNeeds(ctx context.Context, s *service.Service) error {
	alerts, err := s.View.Alerts(ctx, false)
	if err != nil {
		return err
	}
	urgent := map[string]float64{}
	for _, alert := range alerts {
		urgent[alert.Priority]++
	}
	for p := fleet.P0; p <= fleet.P4; p++ {
		all.add("alerts_open", "Alerts that nobody has acknowledged.", urgent[p.String()], labels{"priority": p.String()})
	}
	breakers, err := s.View.Breakers(ctx)
	var open float64
	for _, b := range breakers {
		open += oneIf(b.Open)
	}
	all.add("breakers_open", "Breakers that are open.", open, nil)
	return err
}

func (all *readings) addTotals(ctx context.Context, s *service.Service) error {
	totals, err := s.View.Totals(ctx)
	type sum struct{ live, tokens, cost, estimate float64 }
	agents := map[string]sum{}
	for _, t := range totals {
		a := agents[t.Agent]
		a.estimate += t.EstimatedUSD
		if t.Outcome == "" { // The usage of a live run may yet be corrected downwards, which a counter must never be.
			a.live = float64(t.Runs)
		} else {
			a.tokens += float64(t.Tokens)
			a.cost += t.CostUSD
			all.add("runs_total", "Runs that have ended.", float64(t.Runs), labels{"agent": t.Agent, "outcome": string(t.Outcome)})
		}
		agents[t.Agent] = a
	}
	for name, a := range agents {
		agent := labels{"agent": name}
		all.add("runs_live", "Runs that have not ended.", a.live, agent)
		all.add("tokens_total", "Tokens that ended runs are known to have used.", a.tokens, agent)
		all.add("cost_usd_total", "What ended runs are known to have cost.", a.cost, agent)
		all.add("estimated_usd", "An estimate of what runs, live ones too, have cost and not reported.", max(a.estimate, 0), agent)
	}
	return err
}
