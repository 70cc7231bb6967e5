package adapter

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/edge/acp"
	"github.com/midwatch/midwatch/internal/fleet"
)

// anyACP runs whatever command a profile gives. Package acp's client stands between the keeper and that command.
var anyACP = Adapter{
	Name:    fleet.ACP,
	args:    func(l Launch) []string { return l.Agent.Args },
	client:  func(l Launch) acp.Turn { return acp.Turn{Resume: l.Resume, Model: l.Agent.Model, MCP: l.MCP} },
	feed:    func(Launch) Feed { return Feed{line: acpMessage} },
	decoder: func() decoder { return newACPDecoder().decode },
	wording: acpWording,
}

func acpMessage(words string, notes int) string {
	line, _ := json.Marshal(acp.Message{Text: words, Notes: notes}) // Strings and numbers cannot fail.
	return string(line) + "\n"
}

// clientCommand returns the command line of a client that runs an agent's.
func clientCommand(self string, turn acp.Turn, agent []string) []string {
	argv := []string{self, acp.Command}
	if turn.Resume != "" {
		argv = append(argv, "--resume="+turn.Resume)
	}
	if turn.Model != "" {
		argv = append(argv, "--model="+turn.Model)
	}
	if turn.Login != "" {
		argv = append(argv, "--login="+turn.Login)
	}
	for _, word := range turn.MCP {
		argv = append(argv, "--mcp="+word)
	}
	return slices.Concat(argv, []string{"--"}, agent)
}

// relative is a CLI that has a native adapter, behind a program that speaks ACP.
type relative struct {
	cli  Adapter
	args []string // that the program needs for unattended runs
}

var relatives = map[string]relative{
	"claude-agent-acp": {cli: claude},
	"codex-acp":        {cli: codex},
	"gemini":           {gemini, []string{"--skip-trust"}},
	"opencode":         {opencode, []string{"--print-logs", "--log-level=ERROR"}},
}

// Of returns an agent's adapter. Where a profile gives the generic ACP adapter a program that midwatch
// knows, the adapter gains what is known of that program's files and its standard error.
func Of(agent fleet.Agent) (Adapter, error) {
	if agent.Adapter != fleet.ACP {
		return Named(agent.Adapter)
	}
	for _, word := range agent.Command {
		program := filepath.Base(word)
		if known, found := relatives[program]; found {
			return known.behind(program), nil
		}
		if i := slices.IndexFunc(presets, func(p preset) bool { return p.program == program }); i >= 0 {
			return presets[i].spelledOut(), nil
		}
	}
	return anyACP, nil
}

// OfRun is Of for a run that may be older than its task's choice of agent.
func OfRun(run fleet.Run, agent fleet.Agent) (Adapter, error) {
	agent.Adapter = run.Adapter
	return Of(agent)
}

func (r relative) behind(program string) Adapter {
	a, cli := anyACP, r.cli
	a.Env, a.sandboxedEnv, a.needs, a.ownSandbox = cli.Env, cli.sandboxedEnv, cli.needs, cli.ownSandbox
	a.cloudInSettings = cli.cloudInSettings
	a.ledger, a.mention, a.echo, a.readLogEntry = cli.ledger, cli.mention, cli.echo, cli.readLogEntry
	a.Billing, a.otherLogins, a.mcpEnv = cli.Billing, cli.otherLogins, cli.mcpEnv
	if a.mcpEnv != nil { // Unlike the protocol, the variable can lift the time limit on a tool that waits for a child.
		a.client = func(l Launch) acp.Turn { return acp.Turn{Resume: l.Resume, Model: l.Agent.Model} }
	}
	a.args = func(l Launch) []string { return slices.Concat(unlessGiven(l.Agent, program, r.args), l.Agent.Args) }
	return a
}
