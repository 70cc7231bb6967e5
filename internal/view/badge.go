package view

import (
	"cmp"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Badge is how something stands, in a word or a few, with the colour that goes with them.
type Badge struct {
	Words string `json:"words"`
	Tone  Tone   `json:"tone" doc:"good, live, bad, stopped, warn or idle"`
}

// Tone is a colour, named for what it means.
type Tone string

// The tones.
const (
	ToneGood    Tone = "good"
	ToneLive    Tone = "live"
	ToneBad     Tone = "bad"
	ToneStopped Tone = "stopped" // by midwatch
	ToneWarn    Tone = "warn"    // it waits for a person, or for a provider
	ToneIdle    Tone = "idle"
)

// spoken turns a name of the JSON into words.
func spoken[S ~string](name S) string { return strings.ReplaceAll(string(name), "_", " ") }

func stateBadge(state fleet.TaskState) Badge {
	tones := map[fleet.TaskState]Tone{
		fleet.TaskDone: ToneGood, fleet.TaskBlocked: ToneBad,
		fleet.TaskRunning: ToneLive, fleet.TaskValidating: ToneLive, fleet.TaskReviewing: ToneLive,
	}
	return Badge{string(state), cmp.Or(tones[state], ToneIdle)}
}

// badge is the task's Standing, but that a pause comes first, and that a pull request has a badge of its own.
func (t Task) badge() Badge {
	b := stateBadge(t.State)
	switch {
	case t.Paused && t.State != fleet.TaskBlocked:
		return Badge{"paused", ToneWarn}
	case t.Cron != "" && t.State == fleet.TaskPending:
		return Badge{"repeats", ToneIdle}
	case t.Failed():
		b.Tone = ToneBad
	case t.ReviewState == Unreviewed, t.AwaitsApproval:
		b.Tone = ToneWarn
	case t.UndoneBy != nil, t.ReviewState == ReviewState(fleet.RulingRejected):
		b.Tone = ToneIdle
	case t.PullRequest != "":
		return b
	}
	b.Words = t.Standing()
	return b
}

// outcomeBadge follows from the table of outcomes. No outcome means that the work goes on.
func outcomeBadge(o fleet.Outcome) Badge {
	tone := ToneBad
	switch traits := o.Traits(); {
	case o == "":
		return Badge{"running", ToneLive}
	case traits.Then == fleet.ThenPass:
		tone = ToneGood
	case traits.Forced:
		tone = ToneStopped
	case o.Refused():
		tone = ToneWarn
	case traits.Blame == fleet.BlameOutside, o == fleet.Blocked:
		tone = ToneIdle
	}
	return Badge{spoken(o), tone}
}

func runBadge(r fleet.Run) Badge {
	switch {
	case r.State.Ended():
		return outcomeBadge(r.Verdict.Outcome)
	case r.State == fleet.RunPaused:
		return Badge{"paused", ToneWarn}
	}
	return Badge{spoken(r.State), ToneLive}
}

// pullBadge returns nil if there is no pull request.
func pullBadge(state fleet.PullState) *Badge {
	if state == "" {
		return nil
	}
	tones := map[fleet.PullState]Tone{
		fleet.PullMerged: ToneGood, fleet.PullReady: ToneGood, fleet.PullPending: ToneLive,
		fleet.PullRed: ToneBad, fleet.PullConflicted: ToneBad, fleet.PullChanges: ToneWarn,
	}
	return &Badge{strings.Replace(spoken(state), "ci ", "CI ", 1), cmp.Or(tones[state], ToneIdle)}
}

// groupBadge is for the tasks of a pipeline or of one step, which together are in some state.
func groupBadge(state fleet.TaskState, tasks []Task) Badge {
	var failed, live, stuck bool
	var held *Badge
	for _, t := range tasks {
		failed = failed || t.Failed()
		live = live || t.Mark.Tone == ToneLive
		stuck = stuck || t.State == fleet.TaskBlocked && t.Mark.Tone == ToneBad
		if t.Mark.Tone == ToneWarn && t.State != fleet.TaskDone {
			held = cmp.Or(held, &t.Mark)
		}
	}
	switch {
	case state == fleet.TaskDone && failed:
		return Badge{"failed", ToneBad}
	case state.Finished() || stuck:
	case live:
		return stateBadge(fleet.TaskRunning)
	case held != nil:
		return *held
	case state == fleet.TaskRunning:
		return Badge{"waiting", ToneIdle}
	}
	return stateBadge(state)
}
