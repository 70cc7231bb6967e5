// This program is built in a module of its own. It answers each of its arguments
// in a new session, and then says what its project remembers.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/midwatch/midwatch/agent"
	_ "github.com/midwatch/midwatch/agent/anthropic"
	_ "github.com/midwatch/midwatch/agent/openai"
	"github.com/midwatch/midwatch/memory"
	"github.com/midwatch/midwatch/memory/sqlite"
	"github.com/midwatch/midwatch/watchdog"
)

func main() {
	ctx := context.Background()
	dog := watchdog.New(watchdog.Config{})
	for _, input := range os.Args[1:] {
		answer, err := watchdog.Delegate(ctx, dog, input, func(ctx context.Context, input string) (string, error) {
			return agent.Run(ctx, agent.Config{
				Memory: "sqlite", Topology: memory.Shared, Project: "shop", Capabilities: []agent.Capability{agent.Files, agent.Delegate},
			}, input)
		})
		check(err)
		fmt.Println(answer)
	}

	store, err := sqlite.Open(ctx, filepath.Join(os.Getenv("MIDWATCH_HOME"), "memory.db"))
	check(err)
	matches, err := store.Recall(ctx, memory.Project("shop"), memory.Query{Text: "staging", Type: memory.Semantic})
	check(err)
	for _, match := range matches {
		fmt.Println("remembered:", match.Content)
	}
	check(store.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
