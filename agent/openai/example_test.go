package openai_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/agent/openai"
)

func ExampleNew() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":{"message":"That key is unknown."}}`, http.StatusUnauthorized)
	}))
	defer server.Close()

	// This is what agent.Config.Client takes.
	model, err := openai.New(agent.Endpoint{Model: "small", URL: server.URL, Key: "dummy"})
	if err != nil {
		log.Print(err)
		return
	}
	request := agent.Request{Messages: []agent.Message{{Role: agent.FromUser, Text: "Hello"}}}
	_, err = model.Respond(context.Background(), request, func(text string) { fmt.Print(text) })
	fmt.Println(err)
	// Output: the model's provider refused (401): That key is unknown.
}
