package view

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestAPassageKeepsTheLastLinesAndCountsTheRest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var story Passage
	written := 0
	for range 1000 {
		later := Passage{Omitted: max(random.IntN(10)-6, 0)}
		written += later.Omitted
		for range random.IntN(8) {
			later.Lines = append(later.Lines, Line{Text: strconv.Itoa(written)})
			written++
		}
		story.Append(later, 5)
		if len(story.Lines) > 5 || len(story.Lines) < min(len(later.Lines), 5) || story.Omitted+len(story.Lines) != written {
			t.Fatalf("after %d lines: %+v", written, story)
		}
		for i, line := range story.Lines {
			if line.Text != strconv.Itoa(story.Omitted+i) {
				t.Fatalf("there is a gap in %+v", story)
			}
		}
	}
}

// The reasons here are as the first release stored them.
func TestStoredEventsAreToldAsBefore(t *testing.T) {
	step := func(to, reason string) fleet.Event { return fleet.Event{Kind: fleet.EventStep, To: to, Reason: reason} }
	retry := fleet.Event{Kind: fleet.EventTask, From: "running", To: "ready", Reason: "strike 1 of 3: the check failed: exit status 1"}
	for _, c := range []struct {
		event fleet.Event
		kind  LineKind
		words string
	}{
		{step(fleet.StepStarted, "check-2: go test: ./..."), LineNote, "check: go test: ./..."},
		{step(fleet.StepStarted, "commit: git commit"), LineNote, "commit: git commit"},
		{step(fleet.StepStarted, "agent: claude -p"), "", ""},
		{step(fleet.StepEnded, "check-2: exited with 1"), "", ""},
		{retry, LineWatch, "it will be retried (strike 1 of 3)"},
	} {
		if kind, words := narrate(eventOf(c.event)); kind != c.kind || words != c.words {
			t.Errorf("%q is told as %s %q, want %s %q", c.event.Reason, kind, words, c.kind, c.words)
		}
	}
}
