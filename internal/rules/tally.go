package rules

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// keptFindings is how many fingerprints, and how many claims, a task's record keeps.
const keptFindings = 20

// clockedTally returns a task's tally with its clock started or stopped. The clock stops at a gate, in a
// pause, and in midwatch's own queues, where a task waits for a quota or for other tasks.
func clockedTally(t fleet.Task, now time.Time) fleet.Tally {
	tally := t.Tally
	atWork := t.State == fleet.TaskRunning || t.State == fleet.TaskValidating || t.State == fleet.TaskReviewing
	betweenWorkers := t.State == fleet.TaskReady && t.StartedByOthers() && tally.Handoffs > 0
	running := (atWork || betweenWorkers) && !t.Paused && t.Candidate.Hold == ""
	switch {
	case running && tally.Since.IsZero():
		tally.Since = now
	case !running:
		tally.Ran = tally.Age(now)
		tally.Since = time.Time{}
	}
	return tally
}

// countAttempt counts an attempt that has failed, and its finding if it has one.
func countAttempt(t *fleet.Task, fingerprint string) {
	t.Tally.Attempts++
	if fingerprint != "" {
		t.Tally.Findings = appendLast(t.Tally.Findings, fingerprint, keptFindings)
	}
}

// appendLast appends an item to a copy of items, and keeps only the last n.
func appendLast[T any](items []T, item T, n int) []T {
	return append(slices.Clone(items[max(len(items)+1-n, 0):]), item)
}

// incidentals matches what differs between two runs of a check that fails in the same way.
var incidentals = text.Pattern(strings.Join([]string{
	`\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:Z|[-+]\d\d:?\d\d))?)?`,
	`\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\w{3} +\d{1,2}|\d{1,2} \w{3})\b`,
	`\b\d{1,2}:\d\d:\d\d(?:[.,]\d+)?\b`,
	`\b1\d{9}(?:\.?\d{3,9})?\b`, // Unix times
	`\b(?:\d+(?:[.,]\d+)? ?(?:[nuµm]?s|(?:milli)?sec(?:ond)?s?|m(?:in(?:ute)?s?)?|h))+\b`,
	`\b0x[[:xdigit:]]{4,}\b|@[[:xdigit:]]{6,}\b`,
	`(?:\b\d{1,3}(?:\.\d{1,3}){3}|\[[[:xdigit:]:]{2,}\]|\blocalhost)(?::\d+)?`,
	`\b(?:goroutine|pid|PID)[ =:]+\d+`,
	`(?:/tmp|/var/folders)/[^\s:'"]+`,
	`\(cached\)`, // what go test prints in place of a time
}, "|"))

// downloads matches the lines that only the first run of go prints, which fills its cache of modules.
var downloads = text.Pattern(`(?m)^go: downloading .*\n`)

// Fingerprint names a check's failure by its command and the end of its output,
// less times, addresses and the path of the worktree that it ran in.
func Fingerprint(v fleet.Verdict, worktree string) string {
	if v.Outcome != fleet.CheckFailed {
		return ""
	}
	const lastLines = 40
	lines := strings.Split(downloads().ReplaceAllString(v.Detail, ""), "\n")
	// Output that fills the evidence was cut, and where its first line was cut depends on the incidentals.
	if len(v.Detail) > fleet.MaxEvidence-256 && len(lines) > 1 {
		lines = lines[1:]
	}
	output := strings.Join(lines[max(len(lines)-lastLines, 0):], "\n")
	if worktree != "" {
		output = strings.NewReplacer(worktree+scratchSuffix, "#", worktree+trialSuffix, "#", worktree, "#").Replace(output)
	}
	reason := incidentals().ReplaceAllString(v.Reason, "#")
	output = strings.Join(strings.Fields(incidentals().ReplaceAllString(output, "#")), " ")
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(output)) // A hash never fails to write.
	return fmt.Sprintf("%s (%08x)", reason, uint32(hash.Sum64()))
}
