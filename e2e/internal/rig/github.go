//go:build linux

package rig

import (
	"fmt"

	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

// gitHubProject is the settings' table for the stand-in, given a checkout and an API.
const gitHubProject = `[projects.app]
checkout = %q
forge = 'github'
api = %q
repo = 'o/app'
intake_interval = '100ms'
`

// NewGitHub pushes the world's main to a stand-in for GitHub, and configures that as a project. Branches go to it by the remote "hub".
func NewGitHub(w *World) *githubtest.Hub {
	h := githubtest.Serve(w)
	w.Sh(fmt.Sprintf("git remote add hub %q && git push -q hub main", h.GitDir))
	w.Env = w.Env.With("GH_TOKEN=" + githubtest.Token)
	w.Configure(fmt.Sprintf(gitHubProject, w.Repo, h.API) + "remote = 'hub'")
	return h
}
