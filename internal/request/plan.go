package request

import (
	"maps"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// NewPlan asks for an agent to write a task file for a goal.
type NewPlan struct {
	Goal     string   `json:"goal"`
	Repo     string   `json:"repo,omitempty" doc:"a folder on the server; by default, where the server was started"`
	Base     string   `json:"base,omitempty"`
	On       string   `json:"on,omitempty" doc:"a host's name or label"`
	Settings Settings `json:"settings,omitempty" doc:"keys of [task] for the planner; check is what each planned task must have"`

	RequestID string `json:"-"`
}

// NotForPlanners lists the keys of [task] that are about a commit or a pull request, of which a planner makes none.
func NotForPlanners() []string {
	return append(fleet.PresentationKeys(), fleet.KeyProtect, fleet.KeyWaive, fleet.KeyAllow,
		config.KeyAutoMerge, "follow", "follow_rounds", "follow_quiet", "follow_timeout", "review_bot")
}

// Check refuses what is wrong with it, besides what would be wrong with its Task.
func (p NewPlan) Check() error {
	if strings.TrimSpace(p.Goal) == "" {
		return fleet.Invalid.Errorf("the goal is empty").Try("say what the tasks are to achieve")
	}
	for _, key := range slices.Sorted(maps.Keys(p.Settings)) {
		if slices.Contains(NotForPlanners(), key) {
			return fleet.Invalid.Errorf("%s means nothing to a planner, which makes no commit", key).Try("give it when you add the plan")
		}
	}
	return nil
}

// Task returns the request for the planner.
func (p NewPlan) Task() NewTask {
	n := NewTask{Prompt: p.Goal, Repo: p.Repo, Base: p.Base, On: p.On, Settings: p.Settings, AtOnce: true}
	n.Title = "Plan: " + n.Headline()
	return n
}
