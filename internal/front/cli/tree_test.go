package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestACommandBuiltAloneIsTheSame(t *testing.T) {
	help := func(root *cobra.Command, name string) string {
		var out strings.Builder
		root.SetOut(&out)
		root.SetArgs([]string{name, "--help"})
		if err := root.Execute(); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	for _, group := range groups {
		for _, command := range group.commands {
			expect.Equal(t, "the listed name", command.name, command.build(new(app)).Name())
			alone := new(app).rootFor([]string{command.name})
			expect.Equal(t, "the help of "+command.name, help(alone, command.name), help(new(app).root(), command.name))
		}
	}
}
