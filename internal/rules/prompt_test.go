package rules

import (
	"regexp"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestPrompt(t *testing.T) {
	fresh := fleet.Task{Spec: fleet.Spec{Agent: fleet.Agent{Prompt: "ROLE"}}}
	retried := fleet.Task{Spec: fresh.Spec, Setback: "SETBACK", Advice: "ADVICE"}
	long := "TASK " + strings.Repeat("x", longestReminder)
	parts := regexp.MustCompile(`ROLE|TASK|SETBACK|ADVICE`)
	for name, c := range map[string]struct{ prompt, want string }{
		"first run":            {Prompt(fresh, "TASK", false), "ROLE TASK"},
		"started afresh":       {Prompt(retried, long, false), "ROLE TASK SETBACK ADVICE"},
		"resumed":              {Prompt(retried, "TASK", true), "SETBACK ADVICE TASK"},
		"resumed, a long task": {Prompt(retried, long, true), "SETBACK ADVICE"},
	} {
		equal(t, name, strings.Join(parts.FindAllString(c.prompt, -1), " "), c.want)
	}
	equal(t, "with nothing to add", Prompt(fleet.Task{}, " as typed\n", false), " as typed\n")

	bare := fleet.Task{Spec: fleet.Spec{Agent: fleet.Agent{Adapter: fleet.Plain}}, Setback: "SETBACK", Advice: "y"}
	equal(t, "a bare command", Prompt(bare, "", false), "y")
}

func TestASetbackCarriesItsEvidence(t *testing.T) {
	for outcome, lead := range map[fleet.Outcome]string{
		fleet.Failed: "failed", fleet.CheckFailed: "needs fixing", fleet.Hung: "stopped", fleet.Lost: "no fault of yours",
	} {
		mentions(t, string(outcome), setback(fleet.Verdict{Outcome: outcome, Reason: "why.", Detail: "output"}), lead+": why.\n\noutput")
	}
}
