package adapter

import (
	"runtime"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/acp"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

// preset is what sets one ACP agent apart from the others.
type preset struct {
	name, program, install string

	args    []string // that start it as an ACP agent
	env     []string
	markers []string
	reopen  []string
	keys    []string // the variables that it may prefer to the login in its folder
	// state lists the folders that it writes, and macState those that it also writes on macOS.
	state, macState []folder

	login     string // the method to authenticate with, for an agent that needs that even when it is logged in
	modelFlag string // if the protocol cannot choose its model by name
	// mcpArgs returns the arguments that name an MCP server, if the protocol cannot. It may be nil.
	mcpArgs func(command []string) []string
	// logEntry reads its standard error, as Adapter.readLogEntry does. It may be nil.
	logEntry func(line string) (fleet.Item, bool)
	// ledger is as Adapter's. It may be nil.
	ledger func(env proc.Env, session string, began time.Time) Ledger
}

// folder lists the places where one folder may be. The first whose variables are set is the one.
type folder []string

func (p preset) adapter() Adapter {
	a := anyACP
	a.Name, a.Program, a.Install, a.Env, a.Markers = p.name, p.program, p.install, p.env, p.markers
	a.reopenArgs, a.readLogEntry, a.ledger, a.otherLogins = p.reopen, p.logEntry, p.ledger, p.keys
	a.args, a.client, a.needs = p.arguments, p.turn, p.needs
	return a
}

// spelledOut returns the adapter for a profile whose own command starts the program as an ACP agent.
func (p preset) spelledOut() Adapter {
	p.name, p.args = fleet.ACP, nil
	return p.adapter()
}

func (p preset) arguments(l Launch) []string {
	args := slices.Clone(p.args)
	if p.modelFlag != "" && l.Agent.Model != "" {
		args = append(args, p.modelFlag+"="+l.Agent.Model)
	}
	if p.mcpArgs != nil && l.MCP != nil {
		args = append(args, p.mcpArgs(l.MCP)...)
	}
	return append(args, l.Agent.Args...)
}

// turn leaves to the client what the arguments have not said.
func (p preset) turn(l Launch) acp.Turn {
	turn := anyACP.client(l)
	turn.Login = p.login
	if p.modelFlag != "" {
		turn.Model = ""
	}
	if p.mcpArgs != nil {
		turn.MCP = nil
	}
	return turn
}

func (p preset) needs(_ fleet.Agent, env proc.Env) (rules []sandbox.Rule) {
	folders := p.state
	if runtime.GOOS == "darwin" {
		folders = slices.Concat(folders, p.macState)
	}
	for _, places := range folders {
		if i := slices.IndexFunc(places, func(place string) bool { return sandbox.Expand(env, place) != "" }); i >= 0 {
			rules = append(rules, ownFolders(sandbox.Expand(env, places[i]))...)
		}
	}
	return rules
}
