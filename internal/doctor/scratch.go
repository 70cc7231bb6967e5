package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

// scratch is a state folder for one task, with a daemon of its own. It has the user's settings for tasks, and none by which
// that daemon could reach a shared store, a forge or a person.
type scratch struct {
	// dir holds the state folder and the workspace. It lies among the user's workspaces, so that paths are like a real task's.
	dir string
	// found is the nearest folder above dir that was there already.
	found string
	// user has the user's environment, for the task and for git. daemon has next to none.
	user, daemon *service.Service
	flags        request.Settings // for its task
}

// forTasks reports whether a setting, such as "task.check", bears on how a task runs and on nothing else.
func forTasks(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	sections := []string{"task", "agents", "builtin", "vars", "pools", "prices"}
	return slices.Contains(sections, section) || key == "host.cgroup" || key == "host.git_timeout"
}

// newScratch makes one for a task with some flags, which reads the settings of a checkout, if root names one.
func newScratch(ctx context.Context, env proc.Env, root string, given request.Settings) (*scratch, error) {
	c, err := state.LoadConfig(env, root)
	if err == nil {
		err = c.ApplyFlags(given.Flags())
	}
	if err != nil {
		return nil, err
	}
	s := &scratch{found: files.NearestExisting(c.Host.Workspaces), flags: scratchSettings(env, c, given)}
	err = os.MkdirAll(c.Host.Workspaces, 0o700)
	if err == nil {
		s.dir, err = os.MkdirTemp(c.Host.Workspaces, "doctor")
	}
	if err != nil {
		return nil, fmt.Errorf("make a scratch state folder: %w", err)
	}
	if err := s.open(ctx, env, c); err != nil {
		return nil, errors.Join(err, s.remove(ctx))
	}
	return s, nil
}

func (s *scratch) open(ctx context.Context, env proc.Env, c *config.Config) error {
	file := filepath.Join(s.dir, "config.toml")
	if err := writeSettings(file, env, s.dir); err != nil {
		return err
	}
	own := []string{home.EnvHome + "=" + filepath.Join(s.dir, "state"), config.EnvFile + "=" + file}
	forTask := slices.DeleteFunc(c.Conceal(state.OwnEnv(env)).Without("OPS_REPO_ROOT"), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		setting, isSetting := strings.CutPrefix(name, "MIDWATCH_")
		return isSetting && !forTasks(strings.Replace(strings.ToLower(setting), "_", ".", 1))
	})
	opened, err := state.Create(ctx, forTask.With(own...))
	if err != nil {
		return err
	}
	s.user = service.New(opened)
	if opened, err = state.Open(ctx, proc.Env{"HOME=" + env.Get("HOME"), "PATH=" + env.Get("PATH")}.With(own...)); err != nil {
		return err
	}
	s.daemon = service.New(opened)
	return nil
}

// writeSettings copies what the user's own file says of tasks. The other layers are read as they always are.
func writeSettings(path string, env proc.Env, workspaces string) error {
	user, err := config.LoadUserFile(adapter.Known(), env)
	if err != nil {
		return err
	}
	var settings []byte
	for _, e := range user.Entries() {
		// Every account keeps its login, and none its limits, for which the scratch task would wait.
		isLogin := strings.HasPrefix(e.Key, "accounts.") && strings.HasSuffix(e.Key, "."+fleet.KeyEnv)
		if !isLogin && (e.Source.Layer != config.User || !forTasks(e.Key)) {
			continue
		}
		line, err := toml.Marshal(map[string]any{"value": config.Written(e.Value)})
		if err != nil {
			return err
		}
		settings = fmt.Appendf(settings, "%s%s", quoteKey(e.Key), strings.TrimPrefix(string(line), "value"))
	}
	// The doctor's other checks speak for the host, and this task must not wait for it.
	settings = fmt.Appendf(settings, "host.workspaces = %q\nhost.keep_awake = false\n"+
		"host.min_free_memory = 0\nhost.critical_free_memory = 0\nhost.min_free_disk = 0\n", workspaces)
	return os.WriteFile(path, settings, 0o600)
}

// quoteKey writes a full key for a file. The name of a profile or a pool may have dots.
func quoteKey(key string) string {
	section, rest, _ := strings.Cut(key, ".")
	if last := strings.LastIndexByte(rest, '.'); last >= 0 && section != "vars" {
		return fmt.Sprintf("%s.%q.%s", section, rest[:last], rest[last+1:])
	}
	return fmt.Sprintf("%s.%q", section, rest)
}

// remove ends what still runs, and removes all that the task has made, in the repository too.
func (s *scratch) remove(ctx context.Context) (err error) {
	if s.daemon != nil {
		err = s.endTasks(ctx)
		s.daemon.State.Close()
	}
	if s.user != nil {
		s.user.State.Close()
	}
	if err != nil {
		return fmt.Errorf("the scratch task could not be removed from %s: %w", s.dir, err)
	}
	err = files.RemoveTree(s.dir)
	for above := filepath.Dir(s.dir); above != s.found; above = filepath.Dir(above) {
		_ = os.Remove(above) // Only if it is empty.
	}
	return err
}

func (s *scratch) endTasks(ctx context.Context) error {
	if _, err := s.daemon.Cancel(ctx, request.Only(scratchTask), ""); err != nil && !fleet.Conflict.Of(err) && !fleet.NotFound.Of(err) {
		return err
	}
	if _, err := s.daemon.Stop(ctx, service.CancelRuns); err != nil {
		return err
	}
	cleaned, err := s.user.Clean(ctx, request.Cleanup{Force: true})
	for _, c := range cleaned {
		if !c.Removed {
			err = errors.Join(err, errors.New(c.Reason))
		}
	}
	return err
}
