package watch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// exchange is the nth call of an agent, and its result.
type exchange func(n int) (agent, command, output string)

// calls plays exchanges at a steady pace, and returns how many were made before
// the verdict, or 0 if there was none.
func calls(next exchange, every time.Duration, before ...fleet.Item) int {
	heard := transcript(before...)
	results := 0
	var w LoopWatch
	for n := 1; n <= 200; n++ {
		agent, command, output := next(n)
		id := fmt.Sprint("call", n)
		heard.Add(fleet.Item{Kind: fleet.ItemMessage, Agent: agent, Text: "Attempt " + id})
		heard.Add(fleet.Item{
			Kind: fleet.ItemToolOpened, Agent: agent, ID: id, Name: "Bash", Text: command, Digest: digest(0, command),
		})
		heard.Add(fleet.Item{Kind: fleet.ItemToolClosed, Agent: agent, ID: id, Text: output})
		w.Observe(every, heard.Repetition(), heard.NewResults != results || heard.Waits())
		results = heard.NewResults
		if w.Verdict() != nil {
			return n
		}
	}
	return 0
}

func TestLoopsAndPolling(t *testing.T) {
	same := func(int) (string, string, string) { return "", "grep x", "nothing" }
	const quick = 8 * time.Second
	for name, c := range map[string]struct {
		next   exchange
		every  time.Duration
		before []fleet.Item
		want   int
	}{
		"one call":                   {same, quick, nil, 10},
		"the same, slowly":           {same, time.Minute, nil, 0},
		"the same, with a job":       {same, quick, []fleet.Item{{Kind: fleet.ItemBackground, Pending: 1}}, 0},
		"the same, with a sub-agent": {same, quick, []fleet.Item{{Kind: fleet.ItemBackground, Pending: 1, PendingAgents: 1}}, 10},

		"two calls in turn":     {func(n int) (string, string, string) { return "", fmt.Sprint("ls ", n%2), "" }, quick, nil, 20},
		"an answer that grows":  {func(n int) (string, string, string) { return "", "status", fmt.Sprint(n, "%") }, quick, nil, 0},
		"sleeping and checking": {func(int) (string, string, string) { return "", "sleep 5; status", "busy" }, quick, nil, 0},
		"a test between edits":  {func(n int) (string, string, string) { return "", fmt.Sprint("edit ", n*(n%2)), "" }, quick, nil, 0},

		"a search for a word": {func(int) (string, string, string) { return "", "grep -r wait .", "" }, quick, nil, 10},
		"only the timings differ": {func(n int) (string, string, string) {
			return "", "go test", fmt.Sprintf("FAIL pkg 0.%03ds", n)
		}, quick, nil, 10},
		"a count beside a timing": {func(n int) (string, string, string) {
			return "", "status", fmt.Sprintf("%d done in %dms", n, n)
		}, quick, nil, 0},

		"a sub-agent": {func(int) (string, string, string) { return "sub", "grep x", "" }, quick, nil, 10},
		"two sub-agents, each in its own loop": {func(n int) (string, string, string) {
			return fmt.Sprint("sub", n%2), fmt.Sprint("grep ", n%2), ""
		}, quick, nil, 19},
		"one that polls while another works": {func(n int) (string, string, string) {
			return fmt.Sprint("sub", n%2), fmt.Sprint("read ", n*(n%2)), ""
		}, quick, nil, 0},
	} {
		t.Run(name, func(t *testing.T) { expect.Equal(t, "stopped at call", calls(c.next, c.every, c.before...), c.want) })
	}
}

func TestWhichCallsWait(t *testing.T) {
	for want, commands := range map[bool][]string{
		true: {
			"sleep 5", "status && /bin/sleep 1", "job &\nwait", "/bin/bash -lc 'wait $pid'", "until up; do sleep .5; done",
			"timeout 9 sleep .5", "kubectl -n x wait pod/a", "midwatch wait 3", "helm install --wait x", "PORT=1 ./wait-for-it.sh db",
			"python -c 'import time; time.sleep(5)'", "status " + strings.Repeat("x", 200) + "; sleep 5",
		},
		false: {
			"grep -r wait .", "grep -c sleep a.go", `/bin/bash -lc 'rg "wait" src'`, "cat internal/wait.go",
			"go test -run Wait ./wait", "waitress-serve",
		},
	} {
		for _, command := range commands {
			expect.Equal(t, command, waitsOnPurpose(opens("1", command)), want)
		}
	}
	for call, want := range map[fleet.Item]bool{
		{Name: "Sleep"}:                             true,
		{Name: "mcp__browser__wait_for"}:            true,
		{Name: "Agent", Text: "wait"}:               true,
		{Name: "Agent", Text: "wait", Spawns: true}: false,
		{Name: "Grep", Text: "wait"}:                false,
		{Name: "Read", Text: "/src/wait.go"}:        false,
	} {
		expect.Equal(t, call.Name+" "+call.Text, waitsOnPurpose(call), want)
	}
}

func TestWhichResultsAreTheSame(t *testing.T) {
	for same, forms := range map[bool][]string{
		true: {
			"FAIL\tpkg\t0.0%ds", "--- FAIL: TestX (%d.00s)", "took %dms", "took %d s", "real 0m0.%ds",
			"1 failed in 0.%d seconds", "%dµs",
		},
		false: {
			"%d%%", "%d/90 in 0.5s", "%d tests", "0.%d steps", "v1.%d", "pod Pending %ds", "elapsed: %d.5s",
			"ETA %d.0s", "%d ns/op",
		},
	} {
		for _, form := range forms {
			heard := transcript(opens("1", "x"), closes("1", fmt.Sprintf(form, 12)))
			progress := heard.Progress
			heard.addAll(items{opens("2", "x"), closes("2", fmt.Sprintf(form, 31))})
			expect.Equal(t, form, heard.NewResults == 1, same)
			expect.Equal(t, "progress of "+form, heard.Progress, progress+1)
		}
	}
}

func TestHowLongACLIMayRetryARefusal(t *testing.T) {
	for name, c := range map[string]struct {
		fault    fleet.Fault
		resetsIn time.Duration
		want     time.Duration
	}{
		"sleeping on a limit": {fleet.Fault{Outcome: fleet.RateLimited, ResetsAt: time.Unix(1e9, 0)}, time.Hour, limitPatience},
		"a monthly quota":     {fleet.Fault{Outcome: fleet.RateLimited, Cause: fleet.Quota}, 0, limitPatience},
		"a retry in 5s": {
			fleet.Fault{Outcome: fleet.RateLimited, Cause: fleet.Quota, ResetsAt: time.Unix(1e9, 0)}, 5 * time.Second, refusalPatience,
		},
		"a bad login":  {fleet.Fault{Outcome: fleet.Auth}, 0, loginPatience},
		"reconnecting": {fleet.Fault{Outcome: fleet.Unavailable}, 0, refusalPatience},
	} {
		t.Run(name, func(t *testing.T) {
			look := Look{CPU: noCPU, Refusal: &fleet.Item{Fault: c.fault}, ResetsIn: c.resetsIn}
			after, stop := endure(&Watch{Limits: limits}, look, false)
			expect.Equal(t, "stopped after it was first seen", after-longestLook, c.want)
			expect.Equal(t, "outcome", stop.Outcome, c.fault.Outcome)
		})
	}
}

func TestAnAnswerEndsARefusal(t *testing.T) {
	limit := fleet.Item{Kind: fleet.ItemLimit, Fault: fleet.Fault{Outcome: fleet.RateLimited}}
	expect.Equal(t, "refused", transcript(limit).Refusal != nil, true)
	expect.Equal(t, "refused after an answer", transcript(limit, fleet.Item{Kind: fleet.ItemMessage, Text: "hi"}).Refusal, nil)
}

func TestPausedTimeDoesNotCount(t *testing.T) {
	w := Watch{Limits: limits}
	for _, look := range []Look{{Elapsed: idle - 1}, {Elapsed: never, Paused: true}, {Elapsed: never}} {
		look.CPU = noCPU
		w.Observe(look)
		expect.Equal(t, "verdict", w.Verdict(""), nil)
	}
	w.Observe(Look{Elapsed: 1, CPU: noCPU})
	expect.Equal(t, "outcome", w.Verdict("").Outcome, fleet.Hung)
}
