// Package mcp offers the service's operations as tools of the Model Context Protocol.
package mcp

import (
	"context"
	"encoding/json"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

// Serve speaks on standard input and output until the client leaves.
func Serve(ctx context.Context, env proc.Env, version string) error {
	return newServer(env, version).Run(ctx, &sdk.StdioTransport{})
}

// newServer offers a run's tools if env belongs to a run, and otherwise a person's.
func newServer(env proc.Env, version string) *sdk.Server {
	s := server{sdk.NewServer(&sdk.Implementation{Name: "midwatch", Version: version}, nil), env}
	if step, inside := service.Within(env); inside {
		s.offerRunTools(step)
	} else {
		s.offerPersonTools()
	}
	return s.sdk
}

type server struct {
	sdk *sdk.Server
	env proc.Env
}

// offer adds a tool. Its result goes out as JSON in text, which every client shows
// its model, and an error with its remedy, so that the model can correct itself.
func offer[In, Out any](s server, name, description string, call func(context.Context, In) (Out, error)) {
	sdk.AddTool(s.sdk, &sdk.Tool{Name: name, Description: description}, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		out, err := call(ctx, in)
		if _, remedy := fleet.Explain(err); remedy != "" {
			return nil, nil, fmt.Errorf("%w\n%s", err, remedy)
		} else if err != nil {
			return nil, nil, err
		}
		data, err := json.Marshal(out)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(data)}}}, nil, err
	})
}

// offerOnState opens the state for each call: it may not exist when the server
// starts, and may be migrated while the server lives.
func offerOnState[In, Out any](s server, name, description string, call func(context.Context, *service.Service, In) (Out, error)) {
	offer(s, name, description, func(ctx context.Context, in In) (none Out, err error) {
		opened, err := state.Create(ctx, s.env)
		if err != nil {
			return none, err
		}
		defer opened.Close()
		return call(ctx, service.New(opened), in)
	})
}
