package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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
}

const projectTemplate = `# midwatch's settings for this project. "midwatch config" lists all of them.
# Remove the # before a line to use it.

[task]
# Commands that must pass before a task is done. A failure goes back to the agent.
# check = ["make test"]

# Commands to run once in each new worktree, before the agent starts.
# setup = %s

# Ignored files to bring into each new worktree. They are never committed.
# copy = %s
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
	result := Initialized{Path: config.ProjectFile(checkout.Root), Copy: append([]string{}, needs.Copy...)}
	result.Setup = view.Each(needs.Setup, func(i worktree.Installer) string {
		if i.Dir == "" {
			return i.Command
		}
		return fmt.Sprintf("cd %s && %s", text.Shell("./"+i.Dir), i.Command)
	})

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
	_, err = fmt.Fprintf(f, projectTemplate, config.ListLiteral(result.Setup), config.ListLiteral(result.Copy))
	err = cmp.Or(err, f.Close())
	result.Created = err == nil
	return result, err
}
