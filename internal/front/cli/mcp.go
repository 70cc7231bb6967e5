package cli

import (
	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/keeper"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/front/mcp"
	"github.com/midwatch/midwatch/internal/request"
)

func mcpCommand(a *app) *cobra.Command {
	var folder string
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let your assistant use midwatch, as an MCP server",
		Long: `Serve the Model Context Protocol (MCP) on standard input and output. Your own
assistant then has tools to add, list, show, wait for and cancel tasks.

An agent that midwatch runs gets tools for its own run instead. You need not set
that up: midwatch does.`,
		Example: "  claude mcp add midwatch -- midwatch mcp",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			env := a.env
			if folder != "" {
				if env, err = keeper.Env(step.Folder(folder)); err != nil {
					return fleet.NotFound.Errorf("%s is no step of a live run: %w", folder, err)
				}
			}
			return mcp.Serve(cmd.Context(), env, version())
		},
	}
	// Some CLIs start a server with next to none of their environment.
	cmd.Flags().StringVar(&folder, "step", "", "act for the run whose step has this folder")
	_ = cmd.Flags().MarkHidden("step") // The flag exists.
	return cmd
}

// toolCommand is a clerk's part of a call of one of a run's tools.
func toolCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:    mcp.ToolCommand + " NAME",
		Hidden: true,
		Args:   wantArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := request.ReadText(a.files, text.Encoding{}, "the tool's arguments", "-")
			if err != nil {
				return err
			}
			if len(arguments) > int(request.MaxPrompt) {
				return fleet.Invalid.Errorf("the tool's arguments are over %s", request.MaxPrompt)
			}
			result, err := mcp.CallTool(cmd.Context(), a.env, args[0], []byte(arguments))
			return printUnless(err, a.out, result)
		},
	}
}
