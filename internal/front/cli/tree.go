package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/edge/pool"
	"github.com/midwatch/midwatch/internal/front/builtin"
	"github.com/midwatch/midwatch/internal/front/mcp"
)

// listing is a command that has not been built yet.
type listing struct {
	name  string
	build func(*app) *cobra.Command
}

// groups has the commands that `help --all` and the reference list, in their order.
var groups = []struct {
	title    string
	commands []listing
}{
	{"Setting up", []listing{
		{"drill", drillCommand}, {"doctor", doctorCommand}, {"init", initCommand}, {"config", configCommand},
		{"completion", completionCommand}, {"version", versionCommand},
	}},
	{"Starting work", []listing{
		{"run", runCommand}, {"add", addCommand}, {"plan", planCommand}, {"pipeline", pipelineCommand},
	}},
	{"Seeing how tasks stand", []listing{
		{"status", statusCommand}, {"ls", lsCommand}, {"show", showCommand}, {"logs", logsCommand}, {"diff", diffCommand},
		{"events", eventsCommand}, {"wait", waitCommand}, {"top", topCommand}, {"ui", uiCommand},
	}},
	{"Steering tasks", []listing{
		{"reply", replyCommand}, {"edit", editCommand}, {"pause", pauseCommand}, {"resume", resumeCommand}, {"cancel", cancelCommand},
		{"retry", retryCommand}, {"takeover", takeoverCommand},
	}},
	{"Questions and warnings", []listing{
		{"gate", gateCommand}, {"alert", alertCommand}, {"breaker", breakerCommand},
	}},
	{"Finished work", []listing{
		{"summary", summaryCommand}, {"review", reviewCommand}, {"land", landCommand}, {"clean", cleanCommand},
	}},
	{"The daemon and health checks", []listing{
		{"serve", serveCommand}, {"stop", stopCommand}, {"tick", tickCommand}, {"patrol", patrolCommand},
	}},
	{"Several machines", []listing{
		{"hosts", hostsCommand}, {"store", storeCommand},
	}},
	{"For agents and assistants", []listing{
		{"report", reportCommand}, {"memory", memoryCommand}, {"lock", lockCommand}, {"mcp", mcpCommand},
	}},
	{"For scripts and workers outside midwatch", []listing{
		{"claim", claimCommand}, {"heartbeat", heartbeatCommand}, {"submit", submitCommand},
		{"requeue", requeueCommand}, {"token", tokenCommand},
	}},
	{"Status files and other tools' folders", []listing{
		{"ops", opsCommand}, {"atelier", atelierCommand},
	}},
}

// hidden has the commands that midwatch itself runs often.
var hidden = []listing{
	{pool.ShimCommand, shimCommand}, {slotCommandName, slotCommand}, {mcp.ToolCommand, toolCommand}, {builtin.ErrandCommand, errandCommand},
}

// synonyms are what other tools call a command.
var synonyms = map[string][]string{
	"add":    {"queue"},
	"cancel": {"kill", "abort", "rm"},
	"clean":  {"rm", "remove", "prune"},
	"land":   {"merge"},
	"ls":     {"list", "ps"},
}

// rootFor returns a tree that can run a command line. Building every command's flags would take a tenth
// of a short command's time, so a line that begins with a command's name gets that command alone.
func (a *app) rootFor(args []string) *cobra.Command {
	if len(args) == 0 || args[0] == "completion" { // Its scripts describe all the commands.
		return a.root()
	}
	commands := slices.Clone(hidden)
	for _, group := range groups {
		commands = append(commands, group.commands...)
	}
	for _, command := range commands {
		if command.name == args[0] {
			root := a.bareRoot()
			root.AddCommand(command.build(a))
			return root
		}
	}
	return a.root()
}

// root returns the whole tree of commands.
func (a *app) root() *cobra.Command {
	root := a.bareRoot()
	root.Version = version()
	for _, group := range groups {
		for _, command := range group.commands {
			cmd := command.build(a)
			cmd.SuggestFor = append(cmd.SuggestFor, synonyms[command.name]...)
			root.AddCommand(cmd)
		}
	}
	a.help.addCommand(root)
	for _, command := range hidden {
		root.AddCommand(command.build(a))
	}
	root.AddCommand(standInCommand(a), builtinCommand(a), acpCommand(), referenceCommand())
	return root
}

func (a *app) bareRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "midwatch",
		Short: "Supervise unattended coding agents",
		Long: `midwatch runs coding agents while you are away. Each task gets its own checkout
and branch. An agent that hangs or crashes is restarted where its conversation
left off. No work is lost, even if midwatch itself is killed.`,
		Example: `  midwatch run "Fix the flaky login test" --check "go test ./..."
  midwatch drill    # watch it survive a bad night; needs no API key`,
		DisableSuggestions: true, // Function guess makes them.
		SilenceUsage:       true,
		SilenceErrors:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.began = true
			return a.route(cmd)
		},
	}
	root.SetUsageFunc(a.help.printUsage)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON: one document, or one line for each item of a stream")
	return root
}
