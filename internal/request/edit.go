package request

import (
	"cmp"
	"strings"

	"github.com/midwatch/midwatch/internal/base/vars"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Edit changes tasks that are not running. What it leaves out stays as it is.
type Edit struct {
	Of        Selection       `json:"-"`
	Prompt    *string         `json:"prompt,omitempty"`
	Title     *string         `json:"title,omitempty"`
	Priority  *int            `json:"priority,omitempty"`
	After     *[]fleet.TaskID `json:"after,omitempty" doc:"all the tasks that it is to follow"`
	Tags      *[]string       `json:"tags,omitempty" doc:"all the tags that it is to have"`
	At        Time            `json:"at,omitempty" doc:"its earliest start, as for a new task; of a repeating one, its next time"`
	Cron      Cron            `json:"cron,omitempty" doc:"the new times of a repeating task"`
	Settings  Settings        `json:"settings,omitempty" doc:"keys of [task], to replace its own"`
	UnsetEnv  []string        `json:"unset_env,omitempty" doc:"names of the entries of its env to remove"`
	Reload    bool            `json:"reload,omitempty" doc:"read the settings files again"`
	RequestID string          `json:"-"`
}

// NoTime is the At of an edit that drops the time that a task was given.
const NoTime Time = "none"

// Empty reports whether the edit names nothing to change.
func (e Edit) Empty() bool {
	return e.Prompt == nil && e.Title == nil && e.Priority == nil && e.After == nil && e.Tags == nil && e.At == "" && e.Cron == "" &&
		len(e.Settings) == 0 && len(e.UnsetEnv) == 0 && !e.Reload
}

// Check refuses what is wrong whatever the tasks are.
func (e Edit) Check() error {
	switch {
	case e.Empty():
		return fleet.Invalid.Errorf("the edit names nothing to change")
	case e.Title != nil && strings.TrimSpace(*e.Title) == "":
		return fleet.Invalid.Errorf("the title is empty")
	}
	for _, name := range e.UnsetEnv {
		if !vars.IsName(name) {
			return fleet.Invalid.Errorf("--unset-env: give only a name, of letters, digits and underscores")
		}
	}
	asNew := NewTask{
		Prompt: *cmp.Or(e.Prompt, new("as it is")), Title: *cmp.Or(e.Title, new("")),
		After: *cmp.Or(e.After, new([]fleet.TaskID)), Tags: *cmp.Or(e.Tags, new([]string)),
	}
	return asNew.Check()
}
