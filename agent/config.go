package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/memory"
	"github.com/midwatch/midwatch/watchdog"
)

// Capability is something that an agent may do beside remembering and answering.
type Capability string

// The capabilities.
const (
	// Files is reading and writing below the working directory, which neither a
	// path nor a symlink can leave. Git's own files cannot be written.
	Files Capability = "files"
	// Exec is running shell commands. They can do all that the program can.
	Exec Capability = "exec"
	// Delegate is handing tasks to sub-agents, which have the same capabilities.
	Delegate Capability = "delegate"
)

// Unlimited turns off one of a [Config]'s bounds.
const Unlimited = -1

// Config is an agent's settings.
//
// A field of the first group that is left zero takes its value from the first of
// these that has one: the variable MIDWATCH_BUILTIN_<KEY>; the section [builtin]
// of the project's .midwatch/config.toml; that of the user's config.toml; the
// default. A project's file may not set the keys that have a star.
type Config struct {
	Name         string          // name: "midwatch"
	Model        string          // model: the provider's default, if it has one
	Provider     string          // provider*: "anthropic"
	URL          string          // base_url*: $<PROVIDER>_BASE_URL, or else the provider's own
	KeyEnv       string          // api_key_env*, the variable with the key: <PROVIDER>_API_KEY
	Iterations   int             // iterations, the responses to one input: 10
	Turns        int             // turns, the responses to all inputs and sub-agents: 100
	Timeout      time.Duration   // timeout, for one input, pauses aside: 300 s
	Depth        int             // depth*, the levels of sub-agents: 2
	Dir          string          // dir*, the working directory: the program's
	Memory       string          // memory, a back end of [memory.Open]: "memory"
	Topology     memory.Topology // topology: single
	Capabilities []Capability    // capabilities*: none. Only nil counts as zero.

	// Instructions are added to the system prompt.
	Instructions string
	// Subject is what the work is remembered as, instead of an input's first words.
	Subject string
	// Session is the id of the session to make or reopen, by default a new UUID.
	// A reopened session keeps its Dir, Topology and Project unless they are set here.
	Session string
	// Resume makes it an error for Session not to exist.
	Resume bool
	// Project names the partition of the shared topology. By default it is the
	// path of the repository that Dir is in, or else of Dir.
	Project string
	// IgnoreProjectFile leaves out the settings of the project's file.
	IgnoreProjectFile bool
	// StateDir holds the sessions, and memory.db. By default it is midwatch's own.
	StateDir string
	// Env is the environment for settings, keys and commands. Nil is the program's.
	Env []string

	// Client, if set, is used instead of the provider's.
	Client Model
	// Store, if set, is used instead of the back end, and is left open.
	Store *memory.Store
	// Memories, if set, is used instead of Store and the back end. It suits a memory that another process holds.
	Memories Memories
	// Watchdog watches the sub-agents. Nil is a watchdog with the defaults.
	Watchdog *watchdog.Watchdog

	// OnMove is called after each move of the lifecycle, in order and one at a
	// time. It may use the agent.
	OnMove func(Move)
	// OnEvent is called as the loop works. The loop waits for it to return.
	OnEvent func(Event)
}

// Memories is as much of a memory as an agent uses. A [memory.Store] is one.
type Memories interface {
	Remember(ctx context.Context, p memory.Partition, e memory.Entry) (memory.Entry, error)
	Recall(ctx context.Context, p memory.Partition, q memory.Query) ([]memory.Match, error)
}

func defaults() config.Builtin {
	b := config.SupervisedBuiltin()
	b.Iterations = 10
	b.Turns = 100
	b.Timeout = 300 * time.Second
	b.Memory = "memory"
	b.Topology = string(memory.Single)
	b.Capabilities = nil
	return b
}

// resolved returns the settings in force. A bound that is not positive is off.
func (c Config) resolved() (Config, error) {
	if c.Env == nil {
		c.Env = os.Environ()
	}
	// The working directory says which project's file to read, so it comes first.
	b, err := defaults().Layered(c.Env, "")
	if err != nil {
		return c, err
	}
	if c.Dir, err = filepath.Abs(cmp.Or(c.Dir, b.Dir)); err != nil {
		return c, err
	}
	top := projectTop(c.Dir)
	if !c.IgnoreProjectFile {
		if b, err = defaults().Layered(c.Env, top); err != nil {
			return c, err
		}
	}
	c.fill(b)
	c.Project = cmp.Or(c.Project, top)

	if c.StateDir == "" {
		state, err := home.Find(c.Env)
		if err != nil {
			return c, err
		}
		c.StateDir = string(state)
	}
	if c.Session == "" && !c.Resume {
		c.Session = uuid.NewString()
	}
	return c, c.check()
}

func (c *Config) fill(b config.Builtin) {
	c.Name = cmp.Or(c.Name, b.Name)
	c.Model = cmp.Or(c.Model, b.Model)
	c.Provider = cmp.Or(c.Provider, b.Provider)
	c.URL = cmp.Or(c.URL, b.URL)
	c.KeyEnv = cmp.Or(c.KeyEnv, b.KeyEnv)
	c.Iterations = cmp.Or(c.Iterations, b.Iterations)
	c.Turns = cmp.Or(c.Turns, b.Turns)
	c.Timeout = cmp.Or(c.Timeout, b.Timeout)
	c.Depth = cmp.Or(c.Depth, b.Depth)
	c.Memory = cmp.Or(c.Memory, b.Memory)
	c.Topology = cmp.Or(c.Topology, memory.Topology(b.Topology))
	c.Capabilities = slices.Clone(c.Capabilities)
	if c.Capabilities == nil {
		for _, name := range b.Capabilities {
			c.Capabilities = append(c.Capabilities, Capability(name))
		}
	}
}

func (c Config) check() error {
	for _, capability := range c.Capabilities {
		if !slices.Contains([]Capability{Files, Exec, Delegate}, capability) {
			return fmt.Errorf("unknown capability %q", capability)
		}
	}
	if len(c.Session) > 128 || !sessionID().MatchString(c.Session) {
		const remedy = "use up to 128 letters, digits, underscores, dots and hyphens, with neither of those two first"
		return fmt.Errorf("%.80q cannot be a session's id: %s", c.Session, remedy)
	}
	_, err := c.Topology.Partition(c.Session, c.Project)
	return err
}

// projectTop returns the top of the checkout that dir is in, or else dir.
func projectTop(dir string) string {
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		if files.IsCheckout(top) {
			return top
		}
	}
	return dir
}

// within reports whether there is room for one more under a bound.
func within(used, bound int) bool { return bound <= 0 || used < bound }
