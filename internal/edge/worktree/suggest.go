package worktree

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// installers pairs each lockfile with the command that installs what it pins.
// Go and Rust are absent: their builds fetch what they need.
var installers = []struct{ lockfile, command string }{
	{"package-lock.json", "npm ci"},
	{"pnpm-lock.yaml", "pnpm install --frozen-lockfile"},
	{"yarn.lock", "yarn install --frozen-lockfile"},
	{"bun.lock", "bun install --frozen-lockfile"},
	{"bun.lockb", "bun install --frozen-lockfile"},
	{"uv.lock", "uv sync --frozen"},
	{"poetry.lock", "poetry install"},
	{"Pipfile.lock", "pipenv sync"},
	{"Gemfile.lock", "bundle install"},
	{"composer.lock", "composer install"},
	{"mix.lock", "mix deps.get"},
}

// Installer is a setup command that a lockfile calls for.
type Installer struct {
	fleet.Script
	Lockfile string
}

// Needs is what a new worktree lacks that the checkout has.
type Needs struct {
	Setup []Installer
	Copy  []string
}

// Needs looks for lockfiles and ignored .env files, at the root and in the subfolder.
func (c Checkout) Needs(ctx context.Context) Needs {
	var needs Needs
	var envFiles []string
	for _, dir := range slices.Compact([]string{"", c.Subdir}) {
		for _, i := range installers {
			if lockfile := path.Join(dir, i.lockfile); files.Exists(filepath.Join(c.Root, lockfile)) {
				needs.Setup = append(needs.Setup, Installer{fleet.Script{Command: i.command, Dir: dir}, lockfile})
			}
		}
		for _, glob := range []string{".env", ".env.*"} {
			matches, _ := filepath.Glob(filepath.Join(text.QuoteGlob(filepath.Join(c.Root, dir)), glob))
			for _, match := range matches {
				if !files.Exists(filepath.Join(match, "pyvenv.cfg")) { // Some call their virtualenv .env.
					envFiles = append(envFiles, path.Join(dir, filepath.Base(match)))
				}
			}
		}
	}
	if len(envFiles) > 0 {
		ignored, _, _ := c.git.withPaths(envFiles...).ask(ctx, "check-ignore", "-z", "--stdin") // The answer is only a suggestion.
		needs.Copy = splitNUL(ignored)
	}
	return needs
}
