package prompt

import (
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// closingWords are those after which a forge closes or reopens the issue that is named next.
const closingWords = `\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)[\s:*_]+)`

// issueName matches "#7", "OWNER/NAME#7", "GH-7" and an issue's address. It captures the repository, in either form, and the number.
const issueName = `(?:([\w.-]+/[\w.-]+)?[#!]|GH-|https?://\S*?([\w.-]+/[\w.-]+)/(?:issues|pulls?)/)(\d+)\b`

var (
	closingKeyword = text.Pattern(`(?i)` + closingWords + `((?:[\w.-]+/[\w.-]+)?[#!]\d|GH-\d|https?://)`)
	closedIssue    = text.Pattern(`(?i)` + closingWords + issueName)
	namedIssue     = text.Pattern(`(?i)(?:[#!]|GH-|/(?:issues|pulls?)/|\b(?:issue|bug|ticket)s? )(\d+)\b`)
)

// defuseClosings rewords "Fixes #2", which a forge obeys at the merge. The agent may be repeating a stranger's words.
func defuseClosings(words string) string {
	return closingKeyword().ReplaceAllString(words, "${1}(see) ${2}")
}

// UnaskedClosings returns a concern if commit messages would close an issue that is neither the task's own nor named by
// the user. asked is the task's prompt, which for a task from an issue is a stranger's text.
func UnaskedClosings(t fleet.Task, asked, messages string) []fleet.Concern {
	own, usersWords := t.Spec.Issue, t.Notes
	if own.Number == 0 {
		usersWords = slices.Concat(usersWords, []string{t.Title, asked})
	}
	named := map[string]bool{}
	for _, m := range namedIssue().FindAllStringSubmatch(strings.Join(usersWords, "\n"), -1) {
		named[m[1]] = true
	}
	atHome := !t.Spec.Proposal.Asked() || own.Forge.Same(t.Spec.Proposal.Forge) // So a bare number is of the issue's repository.
	var others []string
	for _, m := range closedIssue().FindAllStringSubmatch(messages, -1) {
		repo, number := m[2]+m[3], m[4]
		isOwn := number == strconv.Itoa(own.Number) && (repo == "" && atHome || strings.EqualFold(repo, own.Forge.Repo))
		if !isOwn && !named[number] {
			others = append(others, text.Line(repo+"#"+number, 100))
		}
	}
	if len(others) == 0 {
		return nil
	}
	others = slices.Compact(slices.Sorted(slices.Values(others)))
	return []fleet.Concern{{
		Kind: fleet.ConcernCloses, Digest: lineDigest(strings.Join(others, " ")),
		Message: "has a commit whose message would close or reopen an issue that it was not given: " + text.List(others),
	}}
}
