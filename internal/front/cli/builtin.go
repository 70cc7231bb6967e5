package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/front/builtin"
)

func builtinCommand(a *app) *cobra.Command {
	in := builtin.Invocation{Env: a.env}
	var interactive bool
	cmd := &cobra.Command{
		Use:    fleet.Builtin,
		Short:  "Run the built-in agent on the prompt from standard input",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interactive {
				return in.Converse(cmd.Context(), os.Stdin, os.Stdout)
			}
			prompt, err := io.ReadAll(os.Stdin)
			if err != nil {
				return err
			}
			return in.Work(cmd.Context(), string(prompt), os.Stdout)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&in.Resume, "resume", "", "go on with the session that has this `ID`")
	flags.StringVar(&in.Instructions, "instructions", "", "add `TEXT` to the system prompt")
	flags.StringVar(&in.Subject, "subject", "", "remember the work under this `TEXT`")
	flags.BoolVar(&interactive, "interactive", false, "talk with a person instead")
	// A project's profile can pass flags, so none of them chooses the endpoint.
	for _, key := range append(config.ProjectBuiltinKeys(), "capabilities") {
		flags.Func(key, "overrule builtin."+key, func(value string) error {
			if key == "capabilities" && value == "" { // An empty variable would leave it all of them.
				value = "[]"
			}
			in.Settings = append(in.Settings, config.BuiltinVariable(key)+"="+value)
			return nil
		})
	}
	return cmd
}
