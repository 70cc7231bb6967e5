package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/midwatch/midwatch/internal/testkit/golden"
)

// withDescendants returns a command and all the commands below it, hidden or not.
func withDescendants(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, withDescendants(sub)...)
	}
	return all
}

// Hidden commands and flags are pinned too: live runs keep calling them after an upgrade.
func TestEveryCommandAndFlagIsPinned(t *testing.T) {
	var listing strings.Builder
	for _, cmd := range withDescendants(new(app).root()) {
		listing.WriteString(cmd.CommandPath())
		for _, alias := range cmd.Aliases {
			listing.WriteString(", or " + alias)
		}
		if cmd.Hidden {
			listing.WriteString(" (hidden)")
		}
		listing.WriteString("\n")
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { fmt.Fprintf(&listing, "\t%s\n", flagSignature(flag)) })
	}
	golden.Check(t, "testdata/commands.txt", listing.String())
}

func flagSignature(flag *pflag.Flag) string {
	signature := "--" + flag.Name
	if flag.Shorthand != "" {
		signature += ", -" + flag.Shorthand
	}
	signature += " " + flag.Value.Type()
	if flag.DefValue != "" {
		signature += " = " + flag.DefValue
	}
	if flag.Hidden {
		signature += " (hidden)"
	}
	return signature
}

func TestTheReferenceCoversEveryVisibleCommandAndFlag(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	parts := strings.Split(string(page), "\n### ")
	sections := map[string]string{"midwatch": parts[0]}
	for _, part := range parts[1:] {
		heading, body, _ := strings.Cut(part, "\n")
		sections[heading] = body
	}
	for _, cmd := range withDescendants(new(app).root()) {
		if cmd.Hidden {
			continue
		}
		section, found := sections[cmd.CommandPath()]
		if !found {
			t.Errorf("the reference lacks `%s`", cmd.CommandPath())
			continue
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(section, " --"+flag.Name+" ") {
				t.Errorf("the reference lacks `%s --%s`", cmd.CommandPath(), flag.Name)
			}
		})
	}
}
