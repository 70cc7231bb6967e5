package agent_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/midwatch/midwatch/agent"
)

// step is one response of a scripted model.
type step func(context.Context, agent.Request) (agent.Message, error)

func (s step) Respond(ctx context.Context, r agent.Request, _ func(string)) (agent.Message, error) {
	return s(ctx, r)
}

func reply(m agent.Message, err error) step {
	return func(context.Context, agent.Request) (agent.Message, error) { return m, err }
}

func say(text string) step { return reply(agent.Message{Text: text}, nil) }

func call(tool, input string) step {
	return reply(agent.Message{Calls: []agent.Call{{Name: tool, Input: input}}}, nil)
}

// echo answers with the last thing that it was told.
func echo(_ context.Context, r agent.Request) (agent.Message, error) {
	return agent.Message{Text: r.Messages[len(r.Messages)-1].Text}, nil
}

func hang(ctx context.Context, _ agent.Request) (agent.Message, error) {
	<-ctx.Done()
	return agent.Message{}, ctx.Err()
}

// script takes its steps in turn, and the last one ever after.
func script(steps ...step) step {
	var mu sync.Mutex
	return func(ctx context.Context, r agent.Request) (agent.Message, error) {
		mu.Lock()
		next := steps[0]
		if len(steps) > 1 {
			steps = steps[1:]
		}
		mu.Unlock()
		return next(ctx, r)
	}
}

// scripted returns settings that owe nothing to the machine.
func scripted(t *testing.T, steps ...step) agent.Config {
	return agent.Config{
		Client: script(steps...), Session: "s", Dir: t.TempDir(), StateDir: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin"},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%.2000q lacks %q", got, want)
		}
	}
}

func ready(t *testing.T, c agent.Config) *agent.Agent {
	t.Helper()
	a, err := agent.New(c)
	must(t, err)
	t.Cleanup(a.Close)
	must(t, a.Initialize(t.Context()))
	return a
}

func run(t *testing.T, c agent.Config, input string) string {
	t.Helper()
	answer, err := agent.Run(t.Context(), c, input)
	must(t, err)
	return answer
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o700))
}

func read(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return string(data)
}
