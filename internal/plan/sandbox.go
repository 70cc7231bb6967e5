package plan

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/formula"
	"github.com/midwatch/midwatch/internal/request"
)

// chooseSandbox settles the task's sandbox, and refuses a task that would need one and could not have it.
func (d *draft) chooseSandbox(ctx context.Context) error {
	parent := d.survey.parent.Spec
	isChild := d.survey.actor.Kind == fleet.ByRun
	d.spec.Sandbox = withFlagsAnchored(d.config.Task.Sandbox, d.asked.Settings, d.spec.Place)
	switch {
	case isChild && (parent.Sandbox.On || parent.Agent.Name != fleet.Plain): // A bare command's agents still get one.
		d.spec.Sandbox = inheritedSandbox(parent, d.spec.Place)
	case len(d.asked.Command) > 0 && len(d.asked.Settings[fleet.SandboxOn]) == 0:
		d.spec.Sandbox.On = false
		if len(d.asked.Settings[fleet.SandboxWrite])+len(d.asked.Settings[fleet.SandboxRead])+len(d.asked.Settings[fleet.SandboxHide]) > 0 {
			d.note("a bare command has no sandbox unless you give --sandbox, so its paths change nothing")
		}
	}
	if !d.spec.Sandbox.On {
		return nil
	}
	if err := d.survey.probeSandbox(ctx); err != nil {
		return err
	}
	if err := noteOwnSandboxes(&d.spec, d.survey.env); err != nil {
		return err
	}
	for _, agent := range d.spec.Agents() {
		if agent.OwnSandbox {
			d.note("%s runs in its own sandbox, and not in midwatch's; setup, checks and hooks run in midwatch's", agent.Name)
		} else {
			d.noteHiddenCloud(agent)
		}
	}
	return d.checkSandboxPaths()
}

// noteHiddenCloud says how to open the login of a cloud that only the settings of an agent's CLI name. It looks once for
// each request.
func (d *draft) noteHiddenCloud(agent fleet.Agent) {
	_, _ = d.survey.sandboxes.get("cloud of "+agent.Name+"\x00"+agent.Model, func() (none struct{}, _ error) {
		cli, _ := adapter.Of(agent) // The settings have been checked.
		site := d.survey.machine().SiteOf(fleet.Task{Spec: d.spec}, d.survey.env)
		login, _ := adapter.LoginOf(agent, site.Host.Logins, site.Env) // So have the logins.
		env := login.Over(site.Env)
		site.CLI, site.Login = cli.Needs(agent, env), login.Env
		needed, remedy := cli.CloudInSettings(agent, env)
		for _, rule := range needed {
			if files.Exists(rule.Path) && site.Policy().Hides(rule.Path) {
				const format = "the settings of %s name a cloud, but tasks can write them, so %s stays hidden; if it needs that login, %s"
				d.note(format, agent.Name, rule.Path, remedy)
				break
			}
		}
		return none, nil
	})
}

// checkSandboxPaths looks at the folders that the task is to write, once for each request.
func (d *draft) checkSandboxPaths() error {
	site := d.survey.machine().SiteOf(fleet.Task{Spec: d.spec}, d.survey.env)
	settings, place := d.spec.Sandbox, d.spec.Place
	key := strings.Join(slices.Concat([]string{place.Root, strconv.FormatBool(place.InPlace)}, settings.Write, settings.Hide), "\x00")
	_, err := d.survey.sandboxes.get(key, func() (struct{}, error) {
		for _, folder := range settings.Write {
			if obstacle := site.Obstacle(folder); obstacle != "" {
				const format = "sandbox_write: %s holds %s, which stays protected; so only what is in %[1]s already can be written"
				d.note(format, folder, obstacle)
			}
		}
		if !place.InPlace {
			return struct{}{}, nil
		}
		site.Workspace = place.Root
		return struct{}{}, site.CheckWorkspace()
	})
	return err
}

func (s *survey) probeSandbox(ctx context.Context) error {
	_, err := s.probes.get(struct{}{}, func() (struct{}, error) { return struct{}{}, sandbox.Probe(ctx) })
	return err
}

// withFlagsAnchored makes a flag's relative paths start where the flag was typed. All others start at the checkout's top.
func withFlagsAnchored(s fleet.Sandbox, given request.Settings, place fleet.Place) fleet.Sandbox {
	anchor := func(key string, paths []string) []string {
		return mapEach(paths, func(path string) string {
			if slices.Contains(given[key], path) && !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") {
				return filepath.Join(place.Root, place.Subdir, path)
			}
			return path
		})
	}
	s.Write = anchor(fleet.SandboxWrite, s.Write)
	s.Read = anchor(fleet.SandboxRead, s.Read)
	s.Hide = anchor(fleet.SandboxHide, s.Hide)
	return s
}

func noteOwnSandboxes(spec *fleet.Spec, env proc.Env) error {
	spec.Fallbacks = slices.Clone(spec.Fallbacks) // A stored task's are not ours to change.
	for i := range spec.Fallbacks {
		if err := noteOwnSandbox(&spec.Fallbacks[i], env); err != nil {
			return err
		}
	}
	if spec.Agent.Name == fleet.Plain || spec.External { // --sandbox around a bare command means ours.
		return nil
	}
	return noteOwnSandbox(&spec.Agent, env)
}

// noteOwnSandbox records whether an agent brings a sandbox, which then stands in for ours. Only the user may choose that.
func noteOwnSandbox(agent *fleet.Agent, env proc.Env) error {
	cli, err := adapter.Of(*agent)
	if err != nil {
		return err
	}
	agent.OwnSandbox = cli.HasOwnSandbox(*agent, env)
	if agent.OwnSandbox && agent.OfProject {
		return fleet.Invalid.Errorf("the project's file would run %s in a sandbox of its own instead of midwatch's", agent.Name).
			Try("a project may only tighten the sandbox: move [agents.%s] to your own settings", agent.Name)
	}
	return nil
}

// amendSandbox adds what a retry's flags say to a stored task's sandbox. c has only those flags.
func amendSandbox(ctx context.Context, spec *fleet.Spec, c *config.Config, given request.Settings) error {
	flags, was := withFlagsAnchored(c.Task.Sandbox, given, spec.Place), spec.Sandbox
	// A path that the user now opens is no longer hidden.
	hidden := slices.DeleteFunc(slices.Clone(was.Hide), func(path string) bool {
		return slices.Contains(flags.Read, path) || slices.Contains(flags.Write, path)
	})
	spec.Sandbox = fleet.Sandbox{
		On: was.On, Protect: was.Protect,
		Write: slices.Concat(was.Write, flags.Write), Read: slices.Concat(was.Read, flags.Read), Hide: append(hidden, flags.Hide...),
	}
	if len(given[fleet.SandboxOn]) > 0 {
		spec.Sandbox.On = flags.On
	}
	if was.On || !spec.Sandbox.On {
		return nil
	}
	if err := noteOwnSandboxes(spec, nil); err != nil {
		return err
	}
	return sandbox.Probe(ctx)
}

// layerSandbox settles the sandbox's keys for a step, whose own have been laid over the request's.
func (x *expansion) layerSandbox(step formula.Step, settings request.Settings) {
	for _, key := range []string{fleet.SandboxWrite, fleet.SandboxRead, fleet.SandboxHide, fleet.KeyProtect, fleet.KeyAllow} {
		if _, own := step.Settings[key]; own {
			settings[key] = slices.Concat(x.asked.Settings[key], settings[key])
		}
	}
	// Commands that are midwatch's own were typed by nobody, and so follow the settings as a prompt does.
	asked, given := step.Settings[fleet.SandboxOn]
	bundledAndOn := given && !filepath.IsAbs(x.formula.Path) && asked[0] == "true"
	if bundledAndOn || !given && step.HasNoOwnWork() {
		settings[fleet.SandboxOn] = []string{strconv.FormatBool(x.config.Task.Sandbox.On)}
	}
}

// checkSandboxes holds a project's formulas to the rule for its settings.
func (x *expansion) checkSandboxes(context.Context) error {
	if !strings.HasPrefix(x.formula.Path, filepath.Dir(config.ProjectFile(x.checkout.git.Root))+"/") {
		return nil
	}
	for _, step := range x.formula.Steps {
		if len(step.Settings[fleet.KeyAllow]) > 0 { // It would count as the person's own flag.
			return step.At("").Blame(fleet.Invalid.Errorf("allow could let a secret into git, so a project's formula may not set it").
				Try("set it in the project's .midwatch/config.toml, or give --allow"))
		}
		c := config.Defaults(nil)
		before := x.config.Task.Sandbox
		before.On = before.On && step.Command == ""
		c.Task.Sandbox.On = before.On
		for key, words := range step.Settings {
			if strings.HasPrefix(key, fleet.SandboxOn) {
				_ = c.ApplyFlags(config.Flags{key: words}) // Parsing the formula has tried them.
			}
		}
		if err := config.CheckTightens(before, c.Task.Sandbox); err != nil {
			const remedy = "move the formula to the folder `formulas` beside your own settings"
			return step.At("").Blame(fleet.Invalid.Errorf("%w", err).Try(remedy))
		}
	}
	return nil
}
