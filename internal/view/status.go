package view

import (
	"cmp"
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// Standing is what every view of the fleet begins with.
type Standing struct {
	Daemon   Daemon                  `json:"daemon"`
	Paused   bool                    `json:"paused"` // the whole fleet
	Counts   map[fleet.TaskState]int `json:"counts"`
	Accounts []Account               `json:"accounts"`
	Alerts   []Alert                 `json:"alerts"`

	PausedUntil *time.Time `json:"paused_until"` // when the fleet's pause ends by itself
}

// PauseEnd says when the fleet's pause ends.
func (s Standing) PauseEnd() string { return Until(s.PausedUntil, "resume") }

// Until says when a pause ends: at its time if it has one, or else with a command.
func Until(end *time.Time, command string) string {
	return rules.Until(*cmp.Or(end, new(time.Time)), time.Now(), command)
}

// Status is the fleet at a glance.
type Status struct {
	Standing
	Remarks
	Gates []Gate `json:"gates"`

	// The latest few tasks of each kind.
	Running  []Task `json:"running"`
	Landing  []Task `json:"landing"`
	Waiting  []Task `json:"waiting"`
	Finished []Task `json:"finished"`
}

func (v Reader) standing(ctx context.Context, r store.Reader) (s Standing, err error) {
	s.Daemon = v.Daemon()
	s.Daemon.Others = v.state.Hosts().OthersServing(ctx, r)
	if s.Counts, err = r.Counts(ctx); err != nil {
		return s, err
	}
	if s.Alerts, err = openAlerts(ctx, r, false); err != nil {
		return s, err
	}
	accounts, err := r.Accounts(ctx)
	if err != nil {
		return s, err
	}
	s.Paused = accounts[fleet.FleetRecord].Pause != nil
	s.PausedUntil = optional(accounts.Get(fleet.FleetRecord).ResumesAt())
	s.Accounts, err = v.accounts(ctx, r)
	return s, err
}

// Status returns the fleet at a glance. It needs no daemon.
func (v Reader) Status(ctx context.Context) (Status, error) {
	var status Status
	err := v.state.Store.View(ctx, func(r store.Reader) (err error) {
		if status.Standing, err = v.standing(ctx, r); err != nil {
			return err
		}
		if status.Remarks, err = readRemarks(ctx, r, time.Now().Add(-warningLife)); err != nil {
			return err
		}
		gates, err := r.Gates().Open(ctx)
		if err != nil {
			return err
		}
		status.Gates = Each(gates, GateOf)
		queue, err := v.queue(ctx, r, v.state.Home.Daemon())
		if err != nil {
			return err
		}
		yesterday := time.Now().Add(-24 * time.Hour)
		for _, group := range []struct {
			into   *[]Task
			filter store.Filter
		}{
			{&status.Running, store.Filter{States: []fleet.TaskState{fleet.TaskRunning}, Last: 30}},
			{&status.Landing, store.Filter{States: fleet.LandingStates(), Last: 10}},
			{&status.Waiting, store.Filter{States: []fleet.TaskState{fleet.TaskPending, fleet.TaskReady}, Last: 10}},
			{&status.Finished, store.Filter{States: []fleet.TaskState{fleet.TaskDone}, MovedSince: yesterday, Last: 10}},
		} {
			tasks, err := r.Tasks(ctx, group.filter)
			if err == nil {
				*group.into, err = describeIn(ctx, r, queue, tasks)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return status, err
}
