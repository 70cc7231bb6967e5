package config

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/proc"
)

const (
	sectionOps = "ops"
	keyOpsDir  = "ops.dir"
	envOpsDir  = "MIDWATCH_OPS_DIR"
	envOpsRoot = "OPS_REPO_ROOT" // what teams' own scripts go by
)

// Ops is the section [ops].
type Ops struct {
	Dir string // absolute, or empty for none
}

func (o *Ops) settings() []Setting {
	return []Setting{{"dir", "the folder that statuses, reviews, stages and lessons are mirrored to", word{&o.Dir}}}
}

// resolveOps makes the folder absolute. A path in a file starts at that file's folder.
func (c *Config) resolveOps(env proc.Env) (err error) {
	if c.Source(keyOpsDir).Layer == Default && env.Get(envOpsRoot) != "" {
		c.Ops.Dir, c.sources[keyOpsDir] = env.Get(envOpsRoot), Source{Environment, envOpsRoot}
	}
	dir, from := c.Ops.Dir, c.Source(keyOpsDir)
	switch {
	case dir == "":
		return nil
	case inHome(dir) && env.Get("HOME") == "":
		return from.Blame(fmt.Errorf("%s begins with ~, and HOME is not set", keyOpsDir))
	case inHome(dir):
		dir = filepath.Join(env.Get("HOME"), dir[1:])
	case from.Layer == User && !filepath.IsAbs(dir):
		dir = filepath.Join(filepath.Dir(UserFile(env)), dir)
	}
	c.Ops.Dir, err = filepath.Abs(dir)
	return err
}

func inHome(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// AnchorOps makes env name the same ops folder from any working directory.
func AnchorOps(env proc.Env) proc.Env {
	for _, name := range []string{envOpsDir, envOpsRoot} {
		if dir := env.Get(name); dir != "" && !inHome(dir) {
			if dir, err := filepath.Abs(dir); err == nil {
				env = env.With(name + "=" + dir)
			}
		}
	}
	return env
}
