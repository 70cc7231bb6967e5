package agent_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/midwatch/midwatch/agent"
)

// parrot stands in for a provider's model.
type parrot struct{}

func (parrot) Respond(_ context.Context, r agent.Request, _ func(string)) (agent.Message, error) {
	return agent.Message{Text: r.Messages[len(r.Messages)-1].Text}, nil
}

func ExampleRun() {
	state, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(state)

	answer, err := agent.Run(context.Background(), agent.Config{
		Client:       parrot{}, // Or import a provider, and leave this out.
		Capabilities: []agent.Capability{agent.Files},
		Timeout:      time.Minute,
		StateDir:     state,
		Env:          []string{}, // No settings but these.
	}, "Tidy the README")
	fmt.Println(answer, err)
	// Output: Tidy the README <nil>
}

func ExampleAgent() {
	state, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(state)
	ctx := context.Background()

	a, err := agent.New(agent.Config{
		Client: parrot{}, Session: "planning", StateDir: state, Env: []string{},
		OnMove: func(m agent.Move) { fmt.Println(m.From, "→", m.To) },
		OnEvent: func(e agent.Event) {
			if m := e.Message; m.Role == agent.FromUser {
				fmt.Printf("%s, recalling %q\n", m.Intent, m.Recalled)
			}
		},
	})
	if err != nil {
		log.Print(err)
		return
	}
	defer a.Close()

	// After an error the later calls are refused, and Err keeps the first.
	_ = a.Initialize(ctx)
	_, _ = a.Ask(ctx, "Remember that we deploy on Tuesdays")
	_, _ = a.Ask(ctx, "When is the next deploy?")
	_ = a.Complete(ctx)
	fmt.Println(len(a.Session().Transcript), "messages; error:", a.Err())
	// Output:
	// created → initializing
	// initializing → ready
	// ready → running
	// knowledge, recalling []
	// question, recalling ["we deploy on Tuesdays"]
	// running → completing
	// completing → done
	// 4 messages; error: <nil>
}

func ExampleCommand() {
	result, err := agent.Command{
		Args:    []string{"sh", "-c", "sleep 600 & echo started; exit 3"}, // The sleep ends with it.
		Timeout: time.Minute,
	}.Run(context.Background())
	fmt.Printf("%q %d %v\n", result.Stdout, result.ExitCode, err)
	// Output: "started\n" 3 <nil>
}
