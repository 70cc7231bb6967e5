package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
)

// metrics reads all from the store at each scrape, so that no restart resets a counter.
func (s *Server) metrics() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		all, err := measure(r.Context(), s.service)
		if err != nil {
			fail(w, err)
			return
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(all)
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// readings are the metrics of one scrape.
type readings []prometheus.Metric

func (readings) Describe(chan<- *prometheus.Desc) {}

func (all readings) Collect(to chan<- prometheus.Metric) {
	for _, m := range all {
		to <- m
	}
}

func (all *readings) add(name, help string, value float64, labels prometheus.Labels) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	*all = append(*all, prometheus.MustNewConstMetric(prometheus.NewDesc("midwatch_"+name, help, nil, labels), kind, value))
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func measure(ctx context.Context, s *service.Service) (all readings, err error) {
	o, err := s.Overview(ctx)
	if err != nil {
		return nil, err
	}
	all.add("daemon_up", "Whether the daemon's loop ticks.", oneIf(o.Daemon.Running && !o.Daemon.Stalled), nil)
	if at := o.Daemon.LastTickAt; at != nil {
		all.add("last_tick_timestamp_seconds", "When it last did.", float64(at.UnixMilli())/1000, nil)
	}
	all.add("fleet_paused", "Whether the whole fleet is paused.", oneIf(o.Paused), nil)
	for state, n := range o.Counts {
		all.add("tasks", "Tasks in each state.", float64(n), prometheus.Labels{"state": string(state)})
	}
	all.add("gates_open", "Questions that wait for a person.", float64(o.GateCount), nil)
	for _, account := range o.Accounts {
		all.add("account_paused", "Accounts and agents that are paused.", 1, prometheus.Labels{"account": account.Name, "outcome": string(account.Outcome)})
	}
	all.add("run_memory_bytes", "What the live runs hold.", float64(o.Memory), nil)
	if o.FreeMemory != nil {
		all.add("free_memory_bytes", "What the host has left.", float64(*o.FreeMemory), nil)
	}
	return all, errors.Join(all.addNeeds(ctx, s), all.addTotals(ctx, s))
}

func (all *readings) addNeeds(ctx context.Context, s *service.Service) error {
	alerts, err := s.Alerts(ctx, false)
	if err != nil {
		return err
	}
	urgent := map[string]float64{}
	for _, alert := range alerts {
		urgent[alert.Priority]++
	}
	for p := fleet.P0; p <= fleet.P4; p++ {
		all.add("alerts_open", "Alerts that nobody has acknowledged.", urgent[p.String()], prometheus.Labels{"priority": p.String()})
	}
	breakers, err := s.Breakers(ctx)
	all.add("breakers_open", "Breakers that are open.", float64(len(slices.DeleteFunc(breakers, func(b service.Breaker) bool { return !b.Open }))), nil)
	return err
}

func (all *readings) addTotals(ctx context.Context, s *service.Service) error {
	totals, err := s.Totals(ctx)
	type sum struct{ live, tokens, cost float64 }
	agents := map[string]sum{}
	for _, t := range totals {
		a := agents[t.Agent]
		if t.Outcome == "" { // The usage of a live run may yet be corrected downwards, which a counter must never be.
			a.live = float64(t.Runs)
		} else {
			a.tokens, a.cost = a.tokens+float64(t.Tokens), a.cost+t.CostUSD
			all.add("runs_total", "Runs that have ended.", float64(t.Runs), prometheus.Labels{"agent": t.Agent, "outcome": string(t.Outcome)})
		}
		agents[t.Agent] = a
	}
	for name, a := range agents {
		agent := prometheus.Labels{"agent": name}
		all.add("runs_live", "Runs that have not ended.", a.live, agent)
		all.add("tokens_total", "Tokens that ended runs are known to have used.", a.tokens, agent)
		all.add("cost_usd_total", "What ended runs are known to have cost.", a.cost, agent)
	}
	return err
}
