package fleet

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestEveryOutcomeIsInTheTable(t *testing.T) {
	source, err := os.ReadFile("outcome.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared []Outcome
	for _, match := range regexp.MustCompile(`Outcome = "(\w+)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, Outcome(match[1]))
	}
	slices.Sort(declared)
	if !slices.Equal(declared, Outcomes()) {
		t.Errorf("declared: %v\nin the table: %v", declared, Outcomes())
	}
}

func TestOnlyATasksOwnFaultCostsAStrike(t *testing.T) {
	for _, o := range append(Outcomes(), "", "from_a_newer_version") {
		if o.Traits().Then == ThenStrike && !o.AtFault() {
			t.Errorf("%q costs a strike, though the task is not to blame", o)
		}
		if paused := o.Traits().Then == ThenPause; paused != o.Refused() {
			t.Errorf("%q: refused is %v, but paused is %v", o, o.Refused(), paused)
		}
	}
}
