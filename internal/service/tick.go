package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
)

// Tick is what one sweep did.
type Tick struct {
	RequestID string    `json:"request_id"`
	Accepted  bool      `json:"accepted"`
	Changed   bool      `json:"changed"`
	At        time.Time `json:"tick_at"`

	Recovered   []Requeued   `json:"recovered"`
	Alerts      []NewAlert   `json:"alerts_created"`
	Escalations []Escalation `json:"escalations"` // new ones
	Standing    []string     `json:"standing"`    // the messages of earlier ticks' alerts that still hold
	Healthy     []string     `json:"healthy"`
}

// Requeued is a task that a tick has sent back.
type Requeued struct {
	Task          string `json:"work_item_id"`
	Action        string `json:"action"`
	Reason        string `json:"reason"`
	Interventions int    `json:"stale_requeue_count"`
}

// NewAlert is an alert that a tick has opened.
type NewAlert struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Task    *string `json:"work_item_id"`
	Message string  `json:"message"`
}

// Escalation is a task that a tick has found to need a person.
type Escalation struct {
	Task   string `json:"work_item_id"`
	Reason string `json:"reason"`
}

// Observe reads what a tick needs of the store.
func Observe(ctx context.Context, r store.Reader, limits fleet.Thresholds) (seen rules.Tick, err error) {
	seen.Limits = limits
	if seen.Tasks, err = r.Watched(ctx); err != nil {
		return seen, err
	}
	if seen.Gates, err = r.OpenGates(ctx); err != nil {
		return seen, err
	}
	if seen.Alerts, err = r.OpenAlerts(ctx); err != nil {
		return seen, err
	}
	if seen.NextAlert, err = r.NextAlertID(ctx); err != nil {
		return seen, err
	}
	accounts, err := r.Accounts(ctx)
	seen.Paused = accounts[fleet.FleetRecord].Pause != nil
	return seen, err
}

// Tick makes one sweep. It needs no daemon, and starts none.
func (s *Service) Tick(ctx context.Context, requestID string) (Tick, error) {
	settings, err := LoadConfig(s.env, "")
	if err = cmp.Or(rules.MayGovern(s.Actor, "tick"), err); err != nil {
		return Tick{}, err
	}
	return once(ctx, s, newRequest(requestID, "tick", ""), func(r store.Reader) (fleet.Change, Tick, error) {
		seen, err := Observe(ctx, r, settings.Watchdog)
		if err == nil {
			err = s.observeKeepers(ctx, r, &seen)
		}
		if err != nil {
			return fleet.Change{}, Tick{}, err
		}
		m := s.moment()
		change, did, err := seen.Decide(m, func(id fleet.TaskID) (fleet.Dossier, error) { return r.Dossier(ctx, id) })
		result := viewTick(did)
		result.RequestID, result.Changed, result.At = cmp.Or(requestID, "tick-"+strings.ToLower(rand.Text()[:12])), !change.Empty(), m.Now
		return change, result, err
	})
}

func (s *Service) observeKeepers(ctx context.Context, r store.Reader, seen *rules.Tick) error {
	daemon := s.Home.Daemon()
	if seen.Served = daemon.Running && !daemon.Stalled(time.Now()); seen.Served {
		return nil
	}
	live, err := r.LiveRuns(ctx, s.Home.Host())
	seen.Keepers = map[fleet.TaskID]rules.Keeper{}
	for _, t := range seen.Tasks {
		if t.Live { // Unless it is here, its host's lease answers for it.
			seen.Keepers[t.ID] = rules.KeeperAlive
		}
	}
	for _, run := range live {
		state := rules.KeeperIdle
		if last := run.LastStep(); last != nil && last.Exit == nil {
			switch phase, _, err := keeper.Folder(s.Home.Step(run.ID, last.Name)).Probe(); {
			case err != nil || phase == keeper.Alive:
				state = rules.KeeperAlive
			case phase == keeper.Lost:
				state = rules.KeeperLost
			}
		}
		seen.Keepers[run.ID.Task] = state
	}
	return err
}

func viewTick(did rules.Ticked) Tick {
	v := Tick{
		Accepted: true, Escalations: []Escalation{}, Healthy: listed(did.Healthy),
		Standing: views(did.Standing, func(a fleet.Alert) string { return a.Message }),
		Recovered: views(did.Recovered, func(t fleet.Task) Requeued {
			action := "requeued"
			if t.State == fleet.TaskBlocked {
				action = "blocked"
			}
			return Requeued{t.ID.String(), action, t.Reason, t.Interventions}
		}),
		Alerts: views(did.Raised, func(a fleet.Alert) NewAlert {
			alert := NewAlert{ID: strconv.FormatInt(a.ID, 10), Type: a.Type, Message: a.Message}
			if a.Task != 0 {
				alert.Task = new(a.Task.String())
			}
			return alert
		}),
	}
	for _, a := range did.Raised {
		if (rules.Concern{Type: a.Type}).Escalates() {
			v.Escalations = append(v.Escalations, Escalation{a.Task.String(), a.Message})
		}
	}
	return v
}
