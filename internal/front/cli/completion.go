package cli

import (
	"os"

	"github.com/spf13/cobra"
)

// completionCommand replaces cobra's own command, which answers an unknown shell with
// its help and exit status 0.
func completionCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script",
		Example: `  source <(midwatch completion bash)
  midwatch completion zsh > "${fpath[1]}/_midwatch"
  midwatch completion fish > ~/.config/fish/completions/midwatch.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      cobra.MatchAll(wantArgs(1, 1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "zsh":
				return cmd.Root().GenZshCompletion(os.Stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(os.Stdout, true)
			}
			return cmd.Root().GenBashCompletionV2(os.Stdout, true)
		},
	}
}
