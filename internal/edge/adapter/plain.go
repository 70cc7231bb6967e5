package adapter

import "github.com/midwatch/midwatch/internal/fleet"

var plain = Adapter{
	Name: fleet.Plain,
	// Python buffers output that goes to a file, and would look hung.
	Env:  []string{"PYTHONUNBUFFERED=1"},
	args: func(l Launch) []string { return l.Agent.Args },
}

// PlainEnv is what any command that is not an agent CLI gets added to its environment.
func PlainEnv() []string { return plain.Env }
