package rules

import (
	"regexp"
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
