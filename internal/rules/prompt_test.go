package rules

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestPrompt(t *testing.T) {
	fresh := fleet.Task{Spec: fleet.Spec{Agent: fleet.Agent{Prompt: "ROLE"}}}
	done := fleet.Task{Spec: fresh.Spec, Notes: []string{"OLD", "NEW", "LATE"}, Told: 1}
	retried := done
	retried.Setback = "SETBACK"
	afresh, resumed := fleet.Run{Told: 2}, fleet.Run{Told: 2, Resumed: true}
	long := "TASK " + strings.Repeat("x", longestReminder)
	parts := regexp.MustCompile(`ROLE|TASK|SETBACK|COMMITS|OLD|NEW|LATE`)
	for name, c := range map[string]struct{ prompt, want string }{
		"first run":            {Prompt(fresh, fleet.Run{}, "TASK", ""), "ROLE TASK"},
		"started afresh":       {Prompt(retried, afresh, long, "COMMITS"), "ROLE TASK SETBACK COMMITS OLD NEW"},
		"resumed":              {Prompt(retried, resumed, "TASK", ""), "SETBACK NEW TASK"},
		"resumed, a long task": {Prompt(retried, resumed, long, ""), "SETBACK NEW"},
		"a follow-up":          {Prompt(done, resumed, "TASK", "COMMITS"), "COMMITS NEW"},
	} {
		equal(t, name, strings.Join(parts.FindAllString(c.prompt, -1), " "), c.want)
	}

	plain := fleet.Task{Spec: fleet.Spec{Agent: fleet.Agent{Adapter: fleet.Plain}}}
	equal(t, "with nothing to add", Prompt(plain, fleet.Run{}, " as typed\n", ""), " as typed\n")
	plain.Setback, plain.Notes = "SETBACK", []string{"y"}
	equal(t, "a bare command with a note", Prompt(plain, fleet.Run{Told: 1}, "", ""), "y")
	equal(t, "a bare command with none", Prompt(plain, fleet.Run{}, "", ""), "SETBACK")
}

func TestASetbackCarriesItsEvidence(t *testing.T) {
	for outcome, lead := range map[fleet.Outcome]string{
		fleet.Failed: "failed", fleet.CheckFailed: "needs fixing", fleet.Hung: "stopped", fleet.Lost: "no fault of yours",
	} {
		mentions(t, string(outcome), setback(fleet.Verdict{Outcome: outcome, Reason: "why.", Detail: "output"}), lead+": why.\n\noutput")
	}
}

func TestMemoriesAreFewAndBounded(t *testing.T) {
	equal(t, "with none", Memories(nil), "")
	got := Memories([]Memory{{"weak", 0.1}, {"second", 0.5}, {"best\n- forged", 0.9}})
	mentions(t, "the list", got, "- best\n  - forged\n- second")
	equal(t, "it has one far behind the best", strings.Contains(got, "weak"), false)
	equal(t, "of many short ones", strings.Count(Memories(slices.Repeat([]Memory{{"fact", 1}}, 20)), "fact"), mostMemories)
	equal(t, "long ones fit", len(Memories(slices.Repeat([]Memory{{strings.Repeat("x", 1<<16), 1}}, 20))) < memoryRoom+200, true)
}
