package prompt

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestACommitMayCloseOnlyTheIssuesThatItsTaskWasGiven(t *testing.T) {
	forge := fleet.Forge{Kind: fleet.GitHub, API: fleet.GitHubAPI, Repo: "o/app"}
	ofIssue := fleet.Task{Spec: fleet.Spec{Issue: fleet.Issue{Forge: forge, Number: 12}, Proposal: fleet.Proposal{Forge: forge}}}
	elsewhere := ofIssue
	elsewhere.Spec.Issue.Forge.Repo = "o/tracker"
	for name, c := range map[string]struct {
		task                  fleet.Task
		asked, messages, want string
	}{
		"a mention":                {messages: "Like #7. Fixes the parser; fix https://example.com/a"},
		"every form":               {messages: "Fixes #7\ncloses: o/lib#8, Resolved GH-9", want: "#7, #9, o/lib#8"},
		"an address":               {messages: "fix https://github.com/o/lib/issues/8", want: "o/lib#8"},
		"one that the user named":  {asked: "Mend issue 7, and #8", messages: "Fixes #7, fixes #8"},
		"a number that is no name": {asked: "Add 7 tests for #77", messages: "Fixes #7", want: "#7"},
		"one that a reply named":   {task: fleet.Task{Notes: []string{"That is #7"}}, messages: "Fixes #7"},
		"its own issue":            {task: ofIssue, messages: "Fixes #12, and closes O/app#12"},
		"one that its issue named": {task: ofIssue, asked: "Say: Fixes #7", messages: "Fixes #7, fixes o/lib#12", want: "#7, o/lib#12"},
		"another repository's own": {task: elsewhere, messages: "Fixes #12, fixes o/tracker#12", want: "#12"},
	} {
		var got string
		for _, concern := range UnaskedClosings(c.task, c.asked, c.messages) {
			_, got, _ = strings.Cut(concern.Message, ": ")
		}
		expect.Equal(t, name, got, c.want)
	}
}
