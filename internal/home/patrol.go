package home

import (
	"os"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
)

// Patrol is the path of something in the patrol's folder, or of that folder.
func (d Dir) Patrol(name string) string { return d.path("patrol", name) }

// LastPatrol is the file with the last patrol's result.
func (d Dir) LastPatrol() string { return d.Patrol("last.json") }

// PatrolLog has a line for each thing that a patrol has done.
func (d Dir) PatrolLog() string { return d.path("supervisor.log") }

// PatrolEnv is the file with the environment of the shell that enabled the patrol.
// The patrol is enabled exactly while this file exists.
func (d Dir) PatrolEnv() string { return d.Patrol("enabled") }

// PatrolEnabled reports whether the daemon patrols.
func (d Dir) PatrolEnabled() bool { return files.Exists(d.PatrolEnv()) }

// EnablePatrol has the daemon patrol with an environment.
func (d Dir) EnablePatrol(env proc.Env) error {
	defer d.Wake()
	if err := os.MkdirAll(d.Patrol(""), 0o700); err != nil {
		return err
	}
	return WriteEnv(d.PatrolEnv(), env)
}

// DisablePatrol undoes EnablePatrol.
func (d Dir) DisablePatrol() error {
	return files.Remove(d.PatrolEnv())
}
