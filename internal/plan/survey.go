package plan

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
)

// memo asks each question once, and remembers a failure too.
type memo[K comparable, V any] map[K]func() (V, error)

func (m *memo[K, V]) get(key K, ask func() (V, error)) (V, error) {
	if *m == nil {
		*m = memo[K, V]{}
	}
	if (*m)[key] == nil {
		v, err := ask()
		(*m)[key] = func() (V, error) { return v, err }
	}
	return (*m)[key]()
}

// survey is what one request has learnt from git, the disk and the store. With it, any number of tasks cost only as
// much as their distinct folders and programs, and all of them start from the same commit.
type survey struct {
	env     proc.Env
	actor   fleet.Actor
	now     time.Time
	storeID string
	machine func() sandbox.Host

	checkouts memo[string, *surveyedCheckout]
	configs   memo[[2]string, *config.Config]
	programs  memo[[2]string, string]
	probes    memo[struct{}, struct{}]
	sandboxes memo[string, struct{}]
	agents    memo[*config.Config, string]
	parent    fleet.Task // of the run that asks, if one does

	// Of the fleet. The host is this one, and is empty unless the store is shared.
	host     string
	hosts    []fleet.Host
	staying  []string // the repositories whose new tasks cannot travel
	borrowed []string // the programs that only other hosts have
}

func newSurvey(s *state.State) *survey {
	return &survey{env: s.Env, actor: s.Actor, now: s.Store.Now(), storeID: s.Store.ID(), machine: sync.OnceValue(s.SandboxHost)}
}

func (s *survey) findCheckout(ctx context.Context, dir string) (*surveyedCheckout, error) {
	return s.checkouts.get(dir, func() (*surveyedCheckout, error) {
		found, err := worktree.Find(ctx, s.env, dir)
		return &surveyedCheckout{git: found}, err
	})
}

// settings returns a project's settings with a request's laid over them. The result is valid until the next call: tasks
// that give the same keys share a Config, since each task overwrites all that the task before it has set.
func (s *survey) settings(root string, given request.Settings) (*config.Config, error) {
	keys := strings.Join(slices.Sorted(maps.Keys(given)), " ")
	c, err := s.configs.get([2]string{root, keys}, func() (*config.Config, error) { return state.LoadConfig(s.env, root) })
	if err != nil {
		return nil, err
	}
	return c, c.ApplyFlags(given.Flags())
}

func (s *survey) lookPath(program, dir string) (string, error) {
	if program == fleet.Self {
		return program, nil
	}
	return s.programs.get([2]string{program, dir}, func() (string, error) {
		path, err := s.env.LookPath(program, dir)
		if err != nil && s.onAnyHost(program) {
			s.borrowed = append(s.borrowed, program)
			return program, nil
		}
		return path, err
	})
}

func (s *survey) defaultAgent(c *config.Config) (string, error) {
	return s.agents.get(c, func() (string, error) {
		name, err := FirstInstalled(c, s.env)
		if err == nil {
			return name, nil
		}
		for _, a := range adapter.All() {
			if agent, unknown := c.Agent(a.Name); unknown == nil && a.Install != "" && s.onAnyHost(agent.Command[0]) {
				return a.Name, nil
			}
		}
		return "", err
	})
}

// surveyedCheckout is a checkout that remembers its answers.
type surveyedCheckout struct {
	git worktree.Checkout // for the questions that are not worth remembering

	commits   memo[string, string]
	branches  memo[string, string]
	tips      memo[string, string]
	fetched   memo[string, string]
	pushed    memo[string, bool]
	pinned    memo[string, struct{}]
	filters   memo[string, []string]
	excludes  memo[struct{}, string]
	remote    memo[struct{}, [2]string]
	tracked   memo[[2]string, bool]
	untracked memo[string, []string]
	dirty     memo[struct{}, bool]
	needs     memo[struct{}, worktree.Needs]
}

func (c *surveyedCheckout) Resolve(ctx context.Context, ref string) (string, error) {
	return c.commits.get(ref, func() (string, error) { return c.git.Resolve(ctx, ref) })
}

func (c *surveyedCheckout) BranchOf(ctx context.Context, ref string) string {
	branch, _ := c.branches.get(ref, func() (string, error) { return c.git.BranchOf(ctx, ref), nil })
	return branch
}

func (c *surveyedCheckout) BranchTip(ctx context.Context, name string) (string, error) {
	return c.tips.get(name, func() (string, error) { return c.git.BranchTip(ctx, name) })
}

func (c *surveyedCheckout) Tracks(ctx context.Context, commit, path string) bool {
	tracks, _ := c.tracked.get([2]string{commit, path}, func() (bool, error) { return c.git.Tracks(ctx, commit, path), nil })
	return tracks
}

func (c *surveyedCheckout) Untracked(ctx context.Context, globs []string) ([]string, error) {
	return c.untracked.get(strings.Join(globs, "\x00"), func() ([]string, error) { return c.git.Untracked(ctx, globs) })
}

func (c *surveyedCheckout) Dirty(ctx context.Context) (bool, error) {
	return c.dirty.get(struct{}{}, func() (bool, error) { return c.git.Dirty(ctx) })
}

func (c *surveyedCheckout) Needs(ctx context.Context) worktree.Needs {
	needs, _ := c.needs.get(struct{}{}, func() (worktree.Needs, error) { return c.git.Needs(ctx), nil })
	return needs
}

func (c *surveyedCheckout) Shared(ctx context.Context) (address, name string) {
	remote, _ := c.remote.get(struct{}{}, func() ([2]string, error) {
		address, name := c.git.SharedRemote(ctx)
		return [2]string{address, name}, nil
	})
	return remote[0], remote[1]
}

func (c *surveyedCheckout) Filters(ctx context.Context, commit string) []string {
	names, _ := c.filters.get(commit, func() ([]string, error) { return c.git.Filters(ctx, commit), nil })
	return names
}

func (c *surveyedCheckout) Excludes(ctx context.Context) string {
	patterns, _ := c.excludes.get(struct{}{}, func() (string, error) { return c.git.Excludes(ctx), nil })
	return patterns
}
