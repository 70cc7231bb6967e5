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
			verbatim(os.Stdout, root.PersistentFlags().FlagUsagesWrapped(referenceWidth))
			for _, group := range root.Groups() {
				fmt.Printf("\n## %s\n", strings.TrimSuffix(group.Title, ":"))
				for _, cmd := range root.Commands() {
					if cmd.GroupID == group.ID {
						describeCommand(os.Stdout, cmd)
					}
				}
			}
		},
	}
}

const referenceWidth = 110

func describeCommand(w io.Writer, cmd *cobra.Command) {
	if !cmd.IsAvailableCommand() {
		return
	}
	fmt.Fprintf(w, "\n### %s\n", cmd.CommandPath())
	help := []string{cmp.Or(cmd.Long, cmd.Short+"."), "Usage:\n  " + cmd.UseLine()}
	if flags := cmd.NonInheritedFlags(); flags.HasAvailableFlags() {
		help = append(help, "Flags:\n"+strings.TrimRight(flags.FlagUsagesWrapped(referenceWidth), "\n"))
	}
	if cmd.HasExample() {
		help = append(help, "Examples:\n"+cmd.Example)
	}
	verbatim(w, strings.Join(help, "\n\n"))
	for _, sub := range cmd.Commands() {
		describeCommand(w, sub)
	}
}

func verbatim(w io.Writer, text string) {
	fmt.Fprintf(w, "\n```text\n%s\n```\n", strings.TrimRight(text, "\n"))
}
