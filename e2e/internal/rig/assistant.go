//go:build linux

package rig

import (
	"context"
	"encoding/json"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Assistant is a client of `midwatch mcp`.
type Assistant struct {
	w       *World
	session *sdk.ClientSession
}

// NewAssistant connects to a server, until the test ends.
func NewAssistant(w *World, transport sdk.Transport) Assistant {
	w.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	w.Cleanup(cancel)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(ctx, transport, nil)
	w.Must(err)
	w.Cleanup(func() { _ = session.Close() })
	return Assistant{w, session}
}

// Tools names the server's tools, with spaces between.
func (a Assistant) Tools() string {
	listed, err := a.session.ListTools(a.w.Context(), nil)
	a.w.Must(err)
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// Call returns what a tool says, which begins with "error: " if it refuses.
func (a Assistant) Call(name, input string) string {
	a.w.Helper()
	result, err := a.session.CallTool(a.w.Context(), &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(input)})
	a.w.Must(err)
	said, _ := result.Content[0].(*sdk.TextContent)
	if result.IsError {
		return "error: " + said.Text
	}
	return said.Text
}

// Close hangs up before the test ends.
func (a Assistant) Close() { a.w.Must(a.session.Close()) }
