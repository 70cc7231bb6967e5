package view

import (
	"math/rand/v2"
	"strconv"
	"testing"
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
