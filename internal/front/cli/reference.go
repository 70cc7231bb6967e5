package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// referenceCommand prints docs/reference.md, from which a release makes the man page.
func referenceCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "reference",
		Hidden: true,
		Args:   cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			root := cmd.Root()
			fmt.Printf("# Command reference\n\n%s\n\nEvery command takes these flags:\n", root.Long)
			verbatim(os.Stdout, root.PersistentFlags().FlagUsagesWrapped(helpWidth))
			for _, group := range everyCommand() {
				fmt.Printf("\n## %s\n", group.title)
				for _, name := range group.names {
					describeCommand(os.Stdout, subcommand(root, name))
				}
			}
			fmt.Print("\n## Help\n")
			describeCommand(os.Stdout, subcommand(root, "help"))
		},
	}
}

func describeCommand(w io.Writer, cmd *cobra.Command) {
	if cmd.Hidden {
		return
	}
	fmt.Fprintf(w, "\n### %s\n", cmd.CommandPath())
	verbatim(w, cmp.Or(cmd.Long, cmd.Short+".")+"\n\n"+strings.Join(usageSections(cmd, helpWidth), "\n\n"))
	for _, sub := range cmd.Commands() {
		describeCommand(w, sub)
	}
}

func verbatim(w io.Writer, text string) {
	fmt.Fprintf(w, "\n```text\n%s\n```\n", strings.TrimRight(text, "\n"))
}
