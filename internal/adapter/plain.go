package adapter

import "github.com/midwatch/midwatch/internal/fleet"

var plain = Adapter{
	Name: fleet.Plain,
	// Python holds its output back when that is a file, and would look hung.
	Env:  []string{"PYTHONUNBUFFERED=1"},
	args: func(l Launch) []string { return l.Agent.Args },
}
