package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/view"
)

// Initialized tells what Init found and did.
type Initialized struct {
	Path    string   `json:"path"`
	Created bool     `json:"created"`
	Setup   []string `json:"setup"` // suggested
	Copy    []string `json:"copy"`
	Check   []string `json:"check"`
	// Missing lists the programs that are not on PATH, and without which the suggested commands cannot work.
	Missing []string `json:"missing"`
}

const projectTemplate = `# midwatch's settings for this project. To use one, remove the # before it.
# "midwatch config" lists every setting, and "midwatch doctor --task" tries these.
# Editing this file does not change tasks that you have already added.

[task]
# Commands that must pass before a task is done. If one fails, the agent is
# shown its output and tries again.
# check = %s

# Each task works in a fresh checkout, called its workspace. These commands run
# there once, before the agent starts: install your dependencies here.
# setup = %s

# Files that git ignores but a task needs, such as .env. They are copied into
# each workspace, where the agent can read them, and are never committed.
# copy = %s

# Environment variables for a task's commands. Each task has ten ports of its
# own, and $MIDWATCH_PORT is the first.
# env = {PORT = "$MIDWATCH_PORT"}
`

// Init writes a settings file for the project that holds dir, unless it has
// one. Its suggestions are comments: whether agents get the secrets in a .env
// file is for a person to decide.
func Init(ctx context.Context, env proc.Env, dir string) (Initialized, error) {
	checkout, err := worktree.Find(ctx, env, dir)
	if err != nil {
		return Initialized{}, err
	}
	needs := checkout.Needs(ctx)
	result := Initialized{
		Path: config.ProjectFile(checkout.Root), Copy: append([]string{}, needs.Copy...), Missing: []string{},
		Setup: view.Each(needs.Setup, fromRoot), Check: view.Each(needs.Checks, fromRoot),
	}
	for _, s := range slices.Concat(needs.Setup, needs.Checks) {
		if s.Missing != "" && !slices.Contains(result.Missing, s.Missing) {
			result.Missing = append(result.Missing, s.Missing)
		}
	}

	if err := os.MkdirAll(filepath.Dir(result.Path), 0o777); err != nil {
		return result, err
	}
	f, err := os.OpenFile(result.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return result, nil
	}
	if err != nil {
		return result, err
	}
	content := fmt.Sprintf(projectTemplate,
		config.ListLiteral(result.Check), config.ListLiteral(result.Setup), config.ListLiteral(result.Copy))
	if len(result.Missing) > 0 {
		content += fmt.Sprintf("\n# Install %s first: the commands above cannot work without that.\n", text.List(result.Missing))
	}
	_, err = f.WriteString(content)
	err = cmp.Or(err, f.Close())
	result.Created = err == nil
	return result, err
}

// fromRoot writes a command as a settings file must, whose commands run at the root.
func fromRoot(s worktree.Suggestion) string {
	if s.Dir == "" {
		return s.Command
	}
	return fmt.Sprintf("cd %s && %s", text.Shell("./"+s.Dir), s.Command)
}
