package watch

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	longestRepetition = 4 // calls
	// A repetition is suspect after half of loopRepeats, and a loop after all of them.
	loopRepeats = 10
	// Calls that come further apart than this are polling, which the busy limit bounds.
	quickCall = 30 * time.Second
	// A suspect repetition is on trial at least this long, to see whether anything else is at work.
	loopTrial = time.Second
	// Work on the side excuses a repetition for this long at most.
	loopMemory = 5 * time.Minute
)

// Repetition is the calls and results that an agent has been repeating.
type Repetition struct {
	Times int
	Calls int    // in all Times together
	Last  string // the latest call
}

// repeats finds a repetition in one agent's calls, each digested with its result.
type repeats struct {
	latest     [longestRepetition]uint64 // newest first
	matches    [longestRepetition]int    // how many in a row were the same as 1, 2, … calls before
	repetition Repetition
}

var (
	waitTool  = text.Pattern(`(?i)(^|[^a-z])(sleep|a?wait)`)
	shellTool = text.Pattern(`(?i)bash|shell|exec|command|terminal|monitor`)
	// Quotes are not parsed, since missing a wait costs more than missing a loop.
	waitCommand = text.Pattern(`(?i)` + commandStart + `[\s'"]*(\w+=\S*\s+)*(\S*/)?(start-)?(sleep|wait)\b` +
		`|\b(kubectl|oc|docker|podman|aws|az|gcloud|midwatch|ssh|timeout|env|xargs)\s[^;&|\n]*\b(sleep|wait)\b` +
		`|\s--wait\b|\b(sleep|wait)\(|\bsleep\s+[\d$]`)
)

const commandStart = `(^|[;&|({\n\x60]|(^|[\s/\x27"])(do|then|else|if|while|until|time|exec|command|sudo|run|bash|sh)\s|sh\s+-\w*c\s)`

// hasAny is a cheap test that spares most calls the patterns, which cost far more.
func hasAny(s string, words ...string) bool {
	s = strings.ToLower(s)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(s, word) })
}

// mayHaveTiming is a cheap test before timing: it reports whether a line has a digit that a unit of time may follow.
func mayHaveTiming(line string) bool {
	for i := 1; i < len(line); i++ {
		if before := line[i-1]; before >= '0' && before <= '9' {
			const unitStarts = "smun\xc2" // The last byte begins µ.
			if rest := strings.TrimPrefix(line[i:], " "); rest != "" && strings.IndexByte(unitStarts, rest[0]) >= 0 {
				return true
			}
		}
	}
	return false
}

// waitsOnPurpose reports whether a call waits, rather than only mentions waiting.
func waitsOnPurpose(call fleet.Item) bool {
	input := text.Head(call.Text, maxResult)
	if !hasAny(call.Name, "sleep", "wait") && !hasAny(input, "sleep", "wait") {
		return false
	}
	if call.Name == "Agent" && !call.Spawns { // The text of such a call says what is done with a sub-agent.
		return waitTool().MatchString(call.Text)
	}
	return waitTool().MatchString(call.Name) || shellTool().MatchString(call.Name) && waitCommand().MatchString(input)
}

var (
	// Whole seconds and longer are more often the age of a job that is polled.
	timing = text.Pattern(`\b(\d+\.\d+ ?(s|secs?|seconds)|\d+(\.\d+)? ?[mµun]s|\d+m\d+\.\d+s|took \d+ ?(s|secs?|seconds))\b`)
	// On such a line the time is the news: a job's clock, or a benchmark's.
	timeIsNews = text.Pattern(`(?i)\b(elapsed|eta|remaining|left|ago|running|waiting|uptime)\b|s/(op|it)`)
)

// withoutTimings returns a call's result without the times that things took, which differ whenever the
// call is repeated. A very long result is not worth the search.
func withoutTimings(result string) string {
	if len(result) > maxResult {
		return result
	}
	var rest strings.Builder
	for line := range strings.Lines(result) {
		if mayHaveTiming(line) && timing().MatchString(line) && !timeIsNews().MatchString(line) {
			line = timing().ReplaceAllString(line, "")
		}
		rest.WriteString(line)
	}
	return rest.String()
}

func (r *repeats) add(digest uint64, c call) {
	if c.waits {
		*r = repeats{}
		return
	}
	r.repetition = Repetition{}
	for i, earlier := range r.latest {
		if earlier == digest {
			r.matches[i]++
		} else {
			r.matches[i] = 0
		}
		length := i + 1
		if times := r.matches[i]/length + 1; times > max(r.repetition.Times, 1) {
			r.repetition = Repetition{times, r.matches[i] + length, c.title}
		}
	}
	copy(r.latest[1:], r.latest[:])
	r.latest[0] = digest
}

// LoopWatch tells a loop from polling.
type LoopWatch struct {
	// Age is how long the repetition has been seen to go on.
	Age time.Duration

	repetition Repetition
	atTrial    Repetition // the repetition when its trial began, or zero if there is no trial
	trial      time.Duration
}

// Observe takes in the agent's repetition at a look. elsewhere says that something
// new was done since the last look, or that a background job is pending. It
// reports whether a trial begins.
func (w *LoopWatch) Observe(elapsed time.Duration, repetition Repetition, elsewhere bool) (suspect bool) {
	if repetition.Times < w.repetition.Times || w.repetition.Times == 0 {
		*w = LoopWatch{}
	} else {
		w.Age = min(w.Age+elapsed, loopMemory)
		w.trial += elapsed
	}
	w.repetition = repetition
	if elsewhere {
		w.Excuse()
		return false
	}
	suspect = !w.OnTrial() && repetition.Times >= loopRepeats/2
	if suspect {
		w.atTrial = repetition
		w.trial = 0
	}
	return suspect
}

// OnTrial reports whether a repetition is suspect.
func (w *LoopWatch) OnTrial() bool { return w.atTrial.Times > 0 }

// Excuse ends the trial, because something else works or changes.
func (w *LoopWatch) Excuse() { w.atTrial = Repetition{} }

// Verdict returns the stop for a loop, or nil. The caller may still Excuse the loop instead of stopping it.
func (w *LoopWatch) Verdict() *fleet.Stop {
	if !w.OnTrial() || w.trial < loopTrial {
		return nil
	}
	repeatedEnough := w.repetition.Times >= max(loopRepeats, w.atTrial.Times+2)
	polling := w.trial > time.Duration(w.repetition.Calls-w.atTrial.Calls)*quickCall
	if !repeatedEnough || polling {
		return nil
	}
	const format = "looping: the same calls gave the same results %d times in %s, while nothing else changed; the last was %s"
	return &fleet.Stop{Outcome: fleet.Looping, Reason: fmt.Sprintf(format, w.repetition.Times, units.About(w.Age), w.repetition.Last)}
}

// Working reports whether a process that used some CPU over a span is at work.
func Working(cpu, span time.Duration) bool {
	return cpu >= max(workingCPU, time.Duration(workingShare*float64(span)))
}
