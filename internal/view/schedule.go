package view

import (
	"context"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/base/clock"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Schedule is a formula that is started again and again.
type Schedule struct {
	Formula string    `json:"formula"`
	Service string    `json:"service"`
	Repo    string    `json:"repo"`
	Every   string    `json:"every"` // empty if it has a Cron
	Cron    string    `json:"cron"`
	NextAt  time.Time `json:"next_at"`
	Last    string    `json:"last_pipeline"`
}

// ScheduleOf shows a schedule.
func ScheduleOf(s fleet.Schedule) Schedule {
	shown := Schedule{Formula: s.Formula, Service: s.Service, Repo: s.Root, Cron: s.Cron, NextAt: s.Wait.Until}
	if s.Cron == "" {
		shown.Every = units.Duration(s.Every)
	}
	if s.Last != 0 {
		shown.Last = strconv.FormatInt(s.Last, 10)
	}
	return shown
}

// When says how often the formula runs, and when next.
func (s Schedule) When() string {
	often := "every " + s.Every
	if s.Cron != "" {
		often = "at " + s.Cron
	}
	return often + ", next " + clock.Say(s.NextAt, time.Now())
}

// Schedules returns the schedules that are active.
func (v Reader) Schedules(ctx context.Context) ([]Schedule, error) {
	schedules, err := v.state.Store.Schedules().Active(ctx)
	return Each(schedules, ScheduleOf), err
}
