package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestDraftLabelsAndReviewers(t *testing.T) {
	proposed := fleet.Spec{
		Proposal: fleet.Proposal{Forge: fleet.Forge{Repo: "o/app"}}, Presentation: fleet.Presentation{Reviewers: []string{"kept"}},
	}
	for want, c := range map[string]struct {
		spec  fleet.Spec
		given request.Settings
	}{
		"{true [] [kept]}":                   {proposed, request.Settings{"draft": {"true"}}},
		"{false [bug good first] [kept]}":    {proposed, request.Settings{"label": {"bug, good first", "bug"}}},
		"{false [] []}":                      {proposed, request.Settings{"reviewer": {""}}},
		"is not one line":                    {proposed, request.Settings{"label": {"a\nb"}}},
		"at most 100 characters":             {proposed, request.Settings{"label": {strings.Repeat("a", 101)}}},
		"--label is for a pull request, and": {fleet.Spec{}, request.Settings{"label": {"bug"}}},
	} {
		amended, err := withFlags(t.Context(), c.spec, c.given)
		got := fmt.Sprint(amended.Presentation)
		if err != nil {
			got = err.Error()
		}
		expect.Mentions(t, fmt.Sprint(c.given), got, want)
	}
}
