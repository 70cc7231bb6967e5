package web

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

// toneOf is the colour that the table of outcomes implies.
func toneOf(o fleet.Outcome) string {
	switch traits := o.Traits(); {
	case traits.Then == fleet.ThenPass:
		return "good"
	case traits.Forced:
		return "stopped"
	case o.Refused():
		return "warn"
	case traits.Blame == fleet.BlameOutside:
		return "idle"
	}
	return "bad"
}

func TestTheDashboardColoursEachOutcomeAsTheTableImplies(t *testing.T) {
	script, err := dashboard.ReadFile("dashboard/parts.js")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(script), "const TONES = {")
	table, _, _ = strings.Cut(table, "}")
	tones := map[string]string{}
	for _, row := range regexp.MustCompile(`(\w+): (\[[^\]]*\])`).FindAllStringSubmatch(table, -1) {
		var words []string
		if err := json.Unmarshal([]byte(row[2]), &words); err != nil {
			t.Fatal(err)
		}
		for _, word := range words {
			tones[word] = cmp.Or(tones[word], row[1]) // The script takes the first tone that lists a word.
		}
	}
	for _, outcome := range fleet.Outcomes() {
		if got, want := cmp.Or(tones[string(outcome)], "idle"), toneOf(outcome); got != want {
			t.Errorf("parts.js shows %s as %s, and the table of outcomes makes it %s", outcome, got, want)
		}
	}
}
