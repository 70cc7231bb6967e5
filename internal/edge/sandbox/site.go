package sandbox

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/login"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// Host is where a machine keeps what is midwatch's own.
type Host struct {
	Env        proc.Env // the daemon's, or that of the command that asks
	Home       home.Dir
	Workspaces string
	Logins     login.Set
}

// Site is all that decides what one command of a task may touch, on one host.
type Site struct {
	Host     Host
	Settings fleet.Sandbox
	// Env is the task's saved environment, with nothing from a project's file or an agent in it.
	Env proc.Env
	// Place is where this host has the task's checkout and repository.
	Place     fleet.Place
	Workspace string
	// Copied has the files of the checkout that the workspace was given copies of.
	Copied []string
	// TempDir, if set, is the task's own. It lies among those of other tasks, which are hidden.
	TempDir string
	// CLI is what the command needs if it is an agent.
	CLI []Rule
	// Login is that of the command's account, if it is an agent whose account has its own.
	Login proc.Env
	// Own is the command's share of what is midwatch's, such as its mailbox.
	Own []Rule
}

// SiteOf returns the site of any command that runs in a task's workspace.
func (h Host) SiteOf(t fleet.Task, saved proc.Env) Site {
	return Site{Host: h, Settings: t.Spec.Sandbox, Env: saved, Place: t.Spec.Place, Workspace: t.Work.Dir}
}

// Private returns the paths that no setting opens.
func (s Site) Private() []string {
	paths := []string{string(s.Host.Home)}
	for _, name := range settingsFiles {
		paths = append(paths, Expand(s.Env, name), Expand(s.Host.Env, name))
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" || path == os.DevNull })
	for i, path := range paths {
		paths[i] = files.Resolve(path)
	}
	return paths
}

// Policy returns what the command may touch, or nil if the task has no sandbox.
func (s Site) Policy() *Policy {
	if !s.Settings.On {
		return nil
	}
	s.Env = withGoSettings(s.Env)
	b := &builder{env: s.Env, workspace: files.Resolve(s.Workspace)}
	b.protect(Read, Expand(s.Env, "~"), Expand(s.Host.Env, "~"), s.Place.Root, s.Place.GitDir, s.Host.Workspaces)
	b.protect(Read, s.Settings.Protect...)
	private := s.Private()
	b.protect(Hidden, private...)
	b.openScratch()
	b.hideCredentials(s.Env)
	if s.Host.Env.Get("HOME") != s.Env.Get("HOME") {
		b.hideCredentials(s.Host.Env)
	}
	for _, other := range s.Host.Logins.Filled(s.Env) {
		b.hideLogin(other)
	}
	b.openLogin(s.Login)
	b.openForDependencies(s.Place)
	for _, rule := range s.CLI {
		b.allow(rule)
	}
	for _, path := range s.Settings.Write {
		b.allow(Rule{Path: s.userPath(path), Access: Write, Make: true})
	}
	for _, name := range logins {
		if login := Expand(s.Env, name); login != "" && !b.allows(writing, files.Resolve(filepath.Dir(login))) {
			b.restrict(Hidden, login)
		}
	}
	b.hideEnvFiles(s.Place, s.Copied)
	for _, path := range s.Settings.Read {
		b.allow(Rule{Path: s.userPath(path), Access: Read})
	}
	for _, path := range s.Settings.Hide {
		b.hideWhole(s.userPath(path))
	}
	for _, path := range private {
		b.hideWhole(path)
	}

	if s.TempDir != "" {
		b.hideWhole(filepath.Dir(s.TempDir))
		b.allow(Rule{Path: s.TempDir, Access: Write})
	}

	// In place, the repository is part of the work. Otherwise the workspace only borrows its objects.
	repository := Rule{Path: s.Place.GitDir, Access: Read}
	if s.Place.InPlace {
		repository.Access = Write
	}
	// A task's own folder was recorded with no link in its path. If it has one now, a parent may have put it there.
	if !s.Place.InPlace || b.workspace == s.Workspace {
		b.allow(repository)
		b.allow(Rule{Path: s.Workspace, Access: Write})
	}
	for _, rule := range s.Own {
		b.allow(rule)
	}
	return &b.Policy
}

// userPath resolves a path from the settings, in which only a leading ~ is special.
func (s Site) userPath(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home := Expand(s.Env, "~"); home != "" {
			return filepath.Join(home, path[1:])
		}
		return ""
	}
	return files.AbsFrom(s.Place.Root, path)
}

// CheckWorkspace refuses a folder to work in that holds something protected. Nothing could be made in it.
func (s Site) CheckWorkspace() error {
	workspace := files.Resolve(s.Workspace)
	obstacle := s.Obstacle(workspace)
	for _, own := range append(s.Private(), s.Host.Workspaces) {
		if within(own, workspace) {
			obstacle = own
		}
	}
	if obstacle == "" {
		return nil
	}
	return fleet.Invalid.Errorf("the sandbox cannot let a task work in place in %s, which holds %s", s.Workspace, obstacle).
		Try("work in a folder below it, or in a repository without --in-place, or give --sandbox=false")
}

// Obstacle names something below a writable folder that stays protected, if there is anything. Under Landlock,
// no new file can then be made directly in that folder. The folder may be a path from the settings.
func (s Site) Obstacle(folder string) string {
	folder = files.Resolve(s.userPath(folder))
	for _, rule := range s.Policy().Rules {
		if allowed, decided := rule.decides(writing); decided && !allowed && within(rule.Path, folder) && files.Exists(rule.Path) {
			return rule.Path
		}
	}
	return ""
}

// withGoSettings adds what `go env -w` has stored, which the environment overrides.
func withGoSettings(env proc.Env) proc.Env {
	path := "$XDG_CONFIG_HOME/go/env"
	if runtime.GOOS == "darwin" {
		path = "~/Library/Application Support/go/env"
	}
	var stored proc.Env
	for line := range strings.Lines(files.Tail(Expand(env, path), 1<<16)) {
		if strings.HasPrefix(line, "GO") {
			stored = append(stored, strings.TrimSpace(line))
		}
	}
	return append(stored, env...)
}
