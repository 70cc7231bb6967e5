// Package work tests what the real binary does with a task's work: workspaces, services, checks and landings.
package work
