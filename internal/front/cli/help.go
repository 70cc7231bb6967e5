package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
)

// This file lays out the help. The words are each command's own.

// helpWidth is where the flags' descriptions wrap, unless a terminal is narrower.
const helpWidth = 110

// topic is a heading of the help, with the names of the commands or flags below it.
type topic struct {
	title string
	names []string
}

// ordinaryNight has the commands that `midwatch --help` lists, in the order in which a person uses them.
var ordinaryNight = []topic{
	{"In the evening", []string{"doctor", "init", "run", "add"}},
	{"While the agents work", []string{"status", "ui", "logs", "cancel"}},
	{"In the morning", []string{"summary", "gate", "review", "land"}},
}

// helper prints the help.
type helper struct{ listAll bool }

// addCommand gives the root cobra's own help command, with our words and --all.
func (h *helper) addCommand(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help := subcommand(root, "help")
	help.Use = "help [COMMAND | --all]"
	help.Short = "Explain a command, or list the commands"
	help.Long = "Explain a command. With no COMMAND, list the commands of an ordinary night."
	help.Flags().BoolVar(&h.listAll, "all", false, "list every command")
	help.Args = namesCommand
}

// unknownCommand is the error of asking for help on a command that there is not. It has the words of cobra's error for
// running such a command, so that both get the same guess.
type unknownCommand struct {
	parent *cobra.Command
	name   string
}

func (e unknownCommand) Error() string {
	return fmt.Sprintf("unknown command %q for %q", e.name, e.parent.CommandPath())
}

// namesCommand accepts the name of a command, which that command's own arguments may follow.
func namesCommand(help *cobra.Command, args []string) error {
	cmd, rest, _ := help.Root().Find(args) // It fails only where rest is left over.
	if len(rest) > 0 && cmd.HasSubCommands() {
		return unknownCommand{cmd, rest[0]}
	}
	return nil
}

// subcommand returns the command with a name, which the parent must have.
func subcommand(parent *cobra.Command, name string) *cobra.Command {
	commands := parent.Commands()
	return commands[slices.IndexFunc(commands, func(cmd *cobra.Command) bool { return cmd.Name() == name })]
}

// printUsage prints the part of the help that follows a command's description.
func (h *helper) printUsage(cmd *cobra.Command) error {
	width := helpWidth
	if columns, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil {
		width = min(width, columns)
	}
	var sections []string
	switch {
	case cmd.HasParent():
		sections = append(usageSections(cmd, width), flagSection("Global flags", cmd.InheritedFlags(), width))
	case h.listAll:
		sections = append(commandSections(cmd, everyCommand()),
			flagSection("Flags", cmd.LocalFlags(), width),
			section("Examples", cmd.Example),
			`"midwatch help COMMAND" explains a command.`)
	default:
		sections = append(commandSections(cmd, ordinaryNight),
			`"midwatch help --all" lists every command; "midwatch help COMMAND" explains one.`)
	}
	_, err := fmt.Fprintln(cmd.OutOrStderr(), strings.Join(sections, "\n\n"))
	return err
}

// everyCommand returns the groups of commands as topics.
func everyCommand() (topics []topic) {
	for _, group := range groups {
		var names []string
		for _, command := range group.commands {
			names = append(names, command.name)
		}
		topics = append(topics, topic{group.title, names})
	}
	return topics
}

// usageSections says how to call any command but the root.
func usageSections(cmd *cobra.Command, width int) []string {
	usage := "  " + cmd.UseLine()
	if cmd.HasAvailableSubCommands() {
		usage += "\n  " + cmd.CommandPath() + " COMMAND"
	}
	sections := []string{section("Usage", usage)}
	if cmd.HasExample() {
		sections = append(sections, section("Examples", cmd.Example))
	}
	if cmd.HasAvailableSubCommands() {
		commands := topic{title: "Commands"}
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				commands.names = append(commands.names, sub.Name())
			}
		}
		sections = append(sections, commandSections(cmd, []topic{commands})...)
	}
	return append(sections, flagSections(cmd, width)...)
}

func commandSections(parent *cobra.Command, topics []topic) (sections []string) {
	longest := 0
	for _, t := range topics {
		for _, name := range t.names {
			longest = max(longest, len(name))
		}
	}
	for _, t := range topics {
		var lines strings.Builder
		for _, name := range t.names {
			fmt.Fprintf(&lines, "  %-*s  %s\n", longest, name, subcommand(parent, name).Short)
		}
		sections = append(sections, section(t.title, lines.String()))
	}
	return sections
}

// mostFlagsInOneList is how many flags a command may have before its help sorts them by topic.
const mostFlagsInOneList = 15

// flagTopics sorts a long list of flags. A flag that is named nowhere here is particular to its command, and leads the first topic.
var flagTopics = []topic{
	{"Everyday flags", []string{
		"check", "agent", "model", "setup", "copy", "after", "into", "pr", "max-cost-usd", "prompt-file", "title", "tag", "state",
	}},
	{"When and where a task runs", []string{"at", "cron", "priority", "repo", "base", "in-place", "keep", "pool", "on", "external"}},
	{"Limits and retries", []string{
		"timeout", "idle", "busy", "attempts", "backoff", "service",
		"max-tokens", "max-turns", "max-memory", "max-cpu", "max-output", "grace",
	}},
	{"Variables and background services", []string{"env", "services", "ready", "ready-timeout", "teardown"}},
	{"Reviewing and merging", []string{"review", "squash", "protect", "waive", "allow"}},
	{"Issues and pull requests", []string{
		"issue", "draft", "label", "reviewer", "auto-merge", "follow", "follow-rounds", "follow-quiet", "follow-timeout", "review-bot",
	}},
	{"The sandbox", []string{"sandbox", "sandbox-write", "sandbox-read", "sandbox-hide"}},
	{"Input files and scripts", []string{"format", "encoding", "request-id"}},
}

// flagSections lists a command's own flags, but for --help.
func flagSections(cmd *cobra.Command, width int) (sections []string) {
	own := cmd.LocalFlags()
	var names []string
	own.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "help" {
			names = append(names, flag.Name)
		}
	})
	topics := []topic{{"Flags", names}}
	if len(names) > mostFlagsInOneList {
		topics = byTopic(names)
	}
	for _, t := range topics {
		flags := pflag.NewFlagSet(t.title, pflag.ContinueOnError)
		flags.SortFlags = false
		for _, name := range t.names {
			if flag := own.Lookup(name); flag != nil {
				flags.AddFlag(flag)
			}
		}
		if flags.HasAvailableFlags() {
			sections = append(sections, flagSection(t.title, flags, width))
		}
	}
	return sections
}

// byTopic returns flagTopics, led by those of a command's flags that have no topic.
func byTopic(names []string) []topic {
	particular := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(flagTopics, func(t topic) bool { return slices.Contains(t.names, name) })
	})
	topics := slices.Clone(flagTopics)
	topics[0].names = append(particular, topics[0].names...)
	return topics
}

func flagSection(title string, flags *pflag.FlagSet, width int) string {
	return section(title, flags.FlagUsagesWrapped(width))
}

func section(title, body string) string {
	return title + ":\n" + strings.TrimRight(body, "\n")
}
