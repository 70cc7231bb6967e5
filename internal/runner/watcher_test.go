package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// endsAfter waits for the run to end, a span from now or at most a look later.
func (r *rig) endsAfter(want time.Duration, outcome fleet.Outcome) {
	r.t.Helper()
	from := time.Now()
	if took := r.ends(outcome).EndedAt.Sub(from); took < want || took > want+time.Second {
		r.t.Fatalf("it ended after %s, want %s", took, want)
	}
}

// unwatchedFiles has the working directory vanish, so that the real clock's dates on it count as no change.
func (r *rig) unwatchedFiles(spec fleet.Spec) fleet.Spec {
	spec.Place.Root += "/absent"
	return spec
}

func TestSilenceIsAHangAtTheIdleLimit(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add(r.unwatchedFiles(r.inPlace()))
		agent := r.step("agent")
		for i := range 5 {
			r.pass(limits.Idle - time.Minute)
			agent.prints(fmt.Sprint("line ", i))
		}
		r.endsAfter(limits.Idle, fleet.Hung)
	})
}

func TestAQuietRunIsShownAsQuiet(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add(r.unwatchedFiles(r.inPlace()))
		agent := r.step("agent")
		agent.prints("compiling")
		lastOutput := time.Now()
		r.pass(limits.Idle / 2)
		expect.Equal(r.t, "the pulse", r.lastRun().Pulse, fleet.Pulse{Activity: "compiling", QuietSince: lastOutput})

		agent.prints("linking")
		r.pass(10 * time.Second)
		expect.Equal(r.t, "the pulse", r.lastRun().Pulse, fleet.Pulse{Activity: "linking"})
	})
}

func TestASilentBuildLastsUntilTheBusyLimit(t *testing.T) {
	withRig(t, func(r *rig) {
		r.add(r.unwatchedFiles(r.inPlace()))
		agent := r.step("agent")
		r.executor.locked(func() { agent.busySince = time.Now() })
		r.endsAfter(limits.Busy, fleet.Hung)
	})
}

func TestAPauseStopsTheClocks(t *testing.T) {
	withRig(t, func(r *rig) {
		pause := func(paused bool) {
			r.person(func(m rules.Moment, d fleet.Dossier) (fleet.Change, error) {
				return rules.Pause(m, d, fleet.PauseOrder{Resume: !paused})
			})
		}
		r.add(r.unwatchedFiles(r.inPlace()))
		agent := r.step("agent")
		pause(true)
		r.pass(3 * limits.Idle)
		expect.Equal(r.t, "the run", r.lastRun().State, fleet.RunPaused)
		var frozen bool
		r.executor.locked(func() { frozen = agent.paused })
		expect.Equal(r.t, "its processes are frozen", frozen, true)

		pause(false)
		r.endsAfter(limits.Idle, fleet.Hung)
	})
}

func TestNothingStartsWhileTheFleetIsPaused(t *testing.T) {
	withRig(t, func(r *rig) {
		r.group.Tell(rules.Capacity{Accounts: fleet.Accounts{fleet.FleetRecord: {Pause: &fleet.Pause{}}}})
		r.add(r.unwatchedFiles(r.inPlace()))
		r.pass(2 * limits.Idle)
		expect.Equal(r.t, "starts", r.starts(), 0)

		r.group.Tell(rules.Capacity{})
		r.step("agent").exits(0)
		r.ends(fleet.Success)
	})
}

// callsTool prints Claude Code's lines for one tool call with its result. The response costs 100 tokens.
func (s *fakeStep) callsTool(n int, command, output string) {
	s.prints(fmt.Sprintf(`{"type":"assistant","session_id":"chat","message":{"id":"m%d","usage":{"input_tokens":60,"output_tokens":40},`+
		`"content":[{"type":"tool_use","id":"t%[1]d","name":"Bash","input":{"command":%q}}]}}`, n, command))
	s.prints(fmt.Sprintf(`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t%d","content":%q}]}}`, n, output))
}

func TestAnAgentIsStoppedAtItsBudget(t *testing.T) {
	withRig(t, func(r *rig) {
		spec := r.claude()
		spec.Limits.Budget.Tokens = 250
		r.add(spec)
		agent := r.step("agent")
		for n := range 2 {
			agent.callsTool(n, fmt.Sprint("cat ", n), "text")
		}
		r.pass(time.Minute)
		expect.Equal(r.t, "the run within its budget", r.lastRun().State, fleet.RunRunning)

		agent.callsTool(2, "cat 2", "text")
		r.endsAfter(0, fleet.OverBudget)
		tokens, _ := r.task().Spent.Known()
		expect.Equal(r.t, "its tokens", tokens, 300)
		expect.Mentions(r.t, "the gate's remedy", r.dossier().Gates[0].Remedy, "--max-tokens")
	})
}

func TestRepeatedCallsAreALoopUnlessABuildWorksOnTheSide(t *testing.T) {
	for name, c := range map[string]struct {
		building bool
		want     fleet.Outcome
	}{"nothing else works": {false, fleet.Looping}, "a build works": {true, ""}} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.add(r.unwatchedFiles(r.claude()))
				agent := r.step("agent")
				if c.building {
					r.executor.locked(func() { agent.busySince = time.Now() })
				}
				for n := range 30 {
					agent.callsTool(n, "cat build.log", "still going")
					r.pass(2 * time.Second)
				}
				expect.Equal(r.t, "the outcome", r.lastRun().Outcome(), c.want)
			})
		})
	}
}

func TestALoopThatRewritesTheSameBytesIsALoop(t *testing.T) {
	for content, want := range map[string]fleet.Outcome{"the same%.0s": fleet.Looping, "round %s": ""} {
		t.Run(content, func(t *testing.T) {
			withRig(t, func(r *rig) {
				spec := r.claude()
				r.add(spec)
				agent := r.step("agent")
				path := filepath.Join(spec.Place.Root, "out")
				for n := range 30 {
					written := os.WriteFile(path, fmt.Appendf(nil, content, fmt.Sprint(n)), 0o600)
					expect.Equal(r.t, "the write's error", errors.Join(written, os.Chtimes(path, time.Now(), time.Now())), nil)
					agent.callsTool(n, "make", "error")
					r.pass(2 * time.Second)
				}
				expect.Equal(r.t, "the outcome", r.lastRun().Outcome(), want)
			})
		})
	}
}
