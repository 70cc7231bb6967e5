package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midwatch/midwatch/agent"
)

func TestIllegalMovesChangeNothing(t *testing.T) {
	ctx := t.Context()
	c := scripted(t, say("Hi"))
	var states []agent.State
	c.OnMove = func(m agent.Move) { states = append(states, m.To) }
	a, err := agent.New(c)
	must(t, err)
	ask := func() error { _, err := a.Ask(ctx, "Hello"); return err }
	initialize := func() error { return a.Initialize(ctx) }
	complete := func() error { return a.Complete(ctx) }

	for _, moves := range [][]func() error{ // All but the last of each are illegal.
		{ask, a.Pause, a.Resume, complete, initialize},
		{initialize, a.Pause, a.Resume, complete, ask},
		{initialize, a.Resume, a.Pause},
		{a.Pause, complete, a.Resume},
		{ask},
		{complete},
		{ask, initialize, complete, func() error { return a.Fail(nil) }, a.Err},
	} {
		for _, illegal := range moves[:len(moves)-1] {
			is(t, illegal(), agent.ErrIllegalMove)
		}
		must(t, moves[len(moves)-1]())
	}
	if got, want := fmt.Sprint(states), "[initializing ready running paused running completing done]"; got != want {
		t.Errorf("the hook saw %s, want %s", got, want)
	}
	contains(t, read(c.StateDir, "sessions/s/state.json"), `"state":"done"`, `"answer":"Hi"`, `"messages":4`)
}

func TestEveryFailureKeepsItsErrorAndReleasesTheSession(t *testing.T) {
	boom := errors.New("boom")
	for _, at := range []agent.State{agent.Initializing, agent.Ready, agent.Running, agent.Completing} {
		c := scripted(t, say("Hi"))
		var a *agent.Agent
		var last agent.Move
		c.OnMove = func(m agent.Move) {
			last = m
			if m.To == at {
				must(t, a.Fail(boom))
			}
		}
		a, _ = agent.New(c)
		_ = a.Initialize(t.Context())
		_, _ = a.Ask(t.Context(), "Hello")
		_ = a.Complete(t.Context())
		is(t, a.Err(), boom)
		if want := (agent.Move{From: at, To: agent.Failed, Err: boom}); last != want {
			t.Errorf("the last move is %v, want %v", last, want)
		}
		c.OnMove = nil
		ready(t, c)
	}
}

func TestPanicAndFailedStartReleaseTheSession(t *testing.T) {
	c := scripted(t, func(context.Context, agent.Request) (agent.Message, error) { panic("bug") })
	a := ready(t, c)
	func() {
		defer func() { _ = recover() }()
		_, _ = a.Ask(t.Context(), "Hello")
	}()
	contains(t, read(c.StateDir, "sessions/s/state.json"), `"state":"failed"`, "panicked")

	broken := c
	broken.Memory = "tape"
	_, err := agent.Run(t.Context(), broken, "Hello")
	contains(t, fmt.Sprint(err), "tape")
	ready(t, c)
}

func TestPauseHoldsTheLoopItsClocksAndItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a *agent.Agent
		pause := func(ctx context.Context, r agent.Request) (agent.Message, error) {
			must(t, a.Pause())
			return call("write_file", `{"path":"f","content":"x"}`)(ctx, r)
		}
		c := scripted(t, call("delegate", `{"prompt":"Write"}`), pause, say("Written"), echo)
		c.Capabilities = []agent.Capability{agent.Files, agent.Delegate}
		a = ready(t, c)
		answers := make(chan string)
		go func() {
			answer, err := a.Ask(t.Context(), "Go")
			answers <- fmt.Sprint(answer, err)
		}()

		time.Sleep(time.Hour) // Past the timeout, and the watchdog's.
		if read(c.Dir, "f") != "" {
			t.Error("it worked while it was paused")
		}
		_, err := agent.Run(t.Context(), c, "Me too")
		is(t, err, agent.ErrSessionHeld)
		must(t, a.Resume())
		if got := <-answers; got != "Written<nil>" || read(c.Dir, "f") != "x" {
			t.Errorf("got %q, and the file has %q", got, read(c.Dir, "f"))
		}
	})
}

func TestSessionReopensAfterACrashAtAnyByte(t *testing.T) {
	two := agent.Message{Calls: []agent.Call{
		{ID: "a", Name: "recall", Input: `{"query":"x"}`},
		{ID: "b", Name: "recall", Input: `{"query":"y"}`},
	}}
	c := scripted(t, reply(two, nil), say("Done"))
	run(t, c, "Look")
	path := filepath.Join(c.StateDir, "sessions/s/transcript.jsonl")
	whole := read(path)

	for n := range len(whole) {
		if n%40 != 0 && whole[n] != '\n' && whole[n-1] != '\n' {
			continue
		}
		write(t, path, whole[:n])
		run(t, c, "Go on")
		a := ready(t, c)
		var asked, answered []string
		for _, m := range a.Session().Transcript {
			if m.Role == agent.FromTool {
				answered = append(answered, m.CallID)
			} else if !slices.Equal(asked, answered) {
				t.Fatalf("cut at %d, the calls %q have the results %q", n, asked, answered)
			}
			for _, call := range m.Calls {
				asked = append(asked, call.ID)
			}
		}
		a.Close()
		contains(t, read(path), "Go on")
	}

	write(t, path, "{broken\n"+whole)
	_, err := agent.Run(t.Context(), c, "Go on")
	is(t, err, agent.ErrNoSession)
	contains(t, read(path), whole)
}

func TestSessionKeepsItsPlace(t *testing.T) {
	c := scripted(t, echo)
	c.Session = ""
	c.Topology = "shared"
	c.Project = "shop"
	a := ready(t, c)
	first := a.Session()
	a.Close()

	c.Session = first.ID
	c.Resume = true
	c.Dir = ""
	c.Topology = ""
	c.Project = ""
	c.IgnoreProjectFile = true
	if got := ready(t, c).Session(); len(got.ID) != 36 || got.Dir != first.Dir || got.Partition != first.Partition {
		t.Errorf("got %+v, want %+v", got, first)
	}
	c.Session = "other"
	_, err := agent.Run(t.Context(), c, "Hello")
	is(t, err, agent.ErrNoSession)
}

func TestSessionIDStaysInItsFolder(t *testing.T) {
	c := scripted(t, echo)
	for _, c.Session = range []string{"..", ".", "../x", "a/b", filepath.Join(c.StateDir, "x"), "a\x00", "a\n"} {
		if _, err := agent.Run(t.Context(), c, "Hello"); err == nil {
			t.Errorf("%q was accepted", c.Session)
		}
	}
	if made, _ := os.ReadDir(c.StateDir); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
}
