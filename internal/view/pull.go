package view

import (
	"cmp"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Following is how a task's pull request is being followed.
type Following struct {
	AutoMerge bool         `json:"auto_merge"`
	Until     *time.Time   `json:"until"`
	Rounds    fleet.Rounds `json:"rounds"` // that its agent has had
	MaxRounds int          `json:"max_rounds"`
}

func followingOf(t fleet.Task) *Following {
	if !t.Followed() {
		return nil
	}
	asked, follow := t.Spec.Following, t.Pull.Follow
	shown := &Following{AutoMerge: asked.AutoMerge, Rounds: follow.Rounds, MaxRounds: asked.Rounds}
	if asked.Timeout > 0 {
		shown.Until = new(follow.Since.Add(asked.Timeout))
	}
	return shown
}

// PullRequest is a pull request that is followed.
type PullRequest struct {
	Task  fleet.TaskID    `json:"task"`
	Title string          `json:"title"`
	URL   string          `json:"pull_request"`
	State fleet.PullState `json:"pull_request_state"`
	Mark  Badge           `json:"mark"`
	// NeedsYou says that it only waits for a person to review or merge it. Anything worse is an alert or a gate.
	NeedsYou bool `json:"needs_you"`
}

func pullRequestOf(t fleet.Task) PullRequest {
	return PullRequest{t.ID, t.Title, t.Pull.URL, t.PullState(), *cmp.Or(pullBadge(t.PullState()), new(Badge)), t.PullAwaitsPerson()}
}

// Line words a pull request that needs a person.
func (p PullRequest) Line() string {
	return fmt.Sprintf("The pull request of task %d (%s) %s: %s", p.Task, text.Line(p.Title, 40), p.State.Phrase(), p.URL)
}
