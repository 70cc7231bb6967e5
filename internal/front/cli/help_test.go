package cli

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/midwatch/midwatch/internal/testkit/expect"
	"github.com/midwatch/midwatch/internal/testkit/golden"
)

// printedBy returns what a command line prints through cobra.
func printedBy(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	root := new(app).rootFor(args)
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would take the test's own arguments.
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheFirstHelpFitsOneScreen(t *testing.T) {
	help := printedBy(t, "--help")
	golden.Check(t, "testdata/help.txt", help)
	expect.Equal(t, "the help with no arguments", printedBy(t), help)
	expect.Equal(t, "the help command", printedBy(t, "help"), help)
	if lines := strings.Count(help, "\n"); lines > 23 {
		t.Errorf("the help has %d lines, and a screen of 24 needs one for the prompt", lines)
	}
	for line := range strings.SplitSeq(help, "\n") {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("this line is over 80 columns: %s", line)
		}
	}
}

func TestTheFullHelpAndCompletionHaveEveryCommand(t *testing.T) {
	help, completions := printedBy(t, "help", "--all"), "\n"+printedBy(t, "__complete", "")
	for _, cmd := range new(app).root().Commands() {
		expect.Equal(t, "whether completion offers "+cmd.Name(), strings.Contains(completions, "\n"+cmd.Name()+"\t"), !cmd.Hidden)
		expect.Equal(t, "whether the help lists "+cmd.Name(), strings.Contains(help, "\n  "+cmd.Name()+" "), cmd.IsAvailableCommand())
	}
}

func TestEachCommandsHelpListsEachOfItsFlagsOnce(t *testing.T) {
	for _, cmd := range withDescendants(new(app).root())[1:] {
		if cmd.Hidden {
			continue
		}
		help := printedBy(t, append(strings.Fields(cmd.CommandPath())[1:], "--help")...)
		var listed []string
		for line := range strings.Lines(help) {
			if strings.HasPrefix(line, "      --") || strings.HasPrefix(line, "  -") {
				_, rest, _ := strings.Cut(line, "--")
				listed = append(listed, strings.Fields(rest)[0])
			}
		}
		var flags []string
		for _, set := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			set.VisitAll(func(flag *pflag.Flag) {
				if !flag.Hidden {
					flags = append(flags, flag.Name)
				}
			})
		}
		slices.Sort(listed)
		slices.Sort(flags)
		expect.Equal(t, "the flags of "+cmd.CommandPath(), strings.Join(listed, " "), strings.Join(flags, " "))
	}
}

func TestHelpOnACommandThatThereIsNotIsAnErrorOfUsage(t *testing.T) {
	for line, want := range map[string]string{
		"help bogus":      "\"bogus\" for \"midwatch\"\n  see `midwatch --help`\n",
		"help gate bogus": "\"bogus\" for \"midwatch gate\"\n  see `midwatch gate --help`\n",
		"help merge":      "\"merge\" for \"midwatch\"\n  for that there is `midwatch land`; see `midwatch --help`\n",
	} {
		code, printed := newShell(t).run(strings.Fields(line)...)
		expect.Equal(t, "the exit code of "+line, code, exitUsage)
		expect.Equal(t, "the output of "+line, printed, "midwatch: unknown command "+want)
	}
	expect.Equal(t, "the help with an argument of the command's", printedBy(t, "help", "show", "12"), printedBy(t, "show", "--help"))
}
