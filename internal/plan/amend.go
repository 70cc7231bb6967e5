package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
)

// Amender works out the new settings that one retry or edit gives stored tasks.
type Amender struct {
	state  *state.State
	survey *survey
	given  request.Settings
	reload bool   // the settings files count as they are now
	env    string // the caller's saved environment
	notes  []string
}

// NewAmender reads what any task's amendment may need of the store.
func NewAmender(ctx context.Context, s *state.State, given request.Settings, reload bool, env string) (*Amender, error) {
	known, err := surveyFor(ctx, s, nil)
	return &Amender{state: s, survey: known, given: given, reload: reload, env: env}, err
}

// Notes returns what `add` would have said of the new settings, each note once.
func (a *Amender) Notes() []string { return a.notes }

func (a *Amender) keepNotes(d *draft) {
	for _, note := range d.notes {
		if !slices.Contains(a.notes, note) {
			a.notes = append(a.notes, note)
		}
	}
}

// Amend returns a task's new settings. The task's commands must be as they were written, and not sealed.
func (a *Amender) Amend(ctx context.Context, t fleet.Task) (amended rules.Amendment, err error) {
	namesAgent := len(a.given["agent"]) > 0
	switch {
	case namesAgent && t.Spec.External:
		return amended, fleet.Conflict.Errorf("task %d is left to outside workers, so it takes no --agent", t.ID)
	case namesAgent && !t.Prompted:
		return amended, fleet.Conflict.Errorf("task %d is a bare command, with no prompt for an agent", t.ID)
	case a.reload:
		amended.Spec, err = a.reloaded(ctx, t)
	default:
		amended.Spec, err = withFlags(ctx, t.Spec, a.given)
		if err == nil && namesAgent {
			amended.Spec, err = a.withAgent(ctx, t, amended.Spec)
		}
	}
	amended.Spec.Given = laidOver(t.Spec.Given, a.given)
	amended.Env = a.env
	amended.NewSetup = len(a.given["setup"])+len(a.given["copy"]) > 0 ||
		!slices.Equal(amended.Spec.Setup, t.Spec.Setup) || !slices.Equal(amended.Spec.Copy, t.Spec.Copy)
	return amended, err
}

// draftOf begins a draft from a stored spec, in the checkout where its task was added.
func (a *Amender) draftOf(ctx context.Context, t fleet.Task, spec fleet.Spec, given request.Settings) (d *draft, err error) {
	d = &draft{spec: spec, survey: a.survey}
	d.asked = request.NewTask{Settings: given, Pool: spec.Pool, On: spec.On, After: spec.After, External: spec.External}
	if d.checkout, err = a.survey.findCheckout(ctx, spec.Place.Root); err != nil {
		return nil, err
	}
	files, err := d.settings(nil)
	switch own := spec.Agent.Name; {
	case err != nil:
		return nil, err
	case files.IsRole(own) && !slices.ContainsFunc(given["agent"], files.IsRole):
		d.role = own
	case own == fleet.Plain && len(a.given["agent"]) == 0 || spec.External:
		d.asked.Command = t.Spec.Agent.Command
	case len(given["agent"]) == 0 && files.Task.Agent == "": // Whatever comes first on this shell's PATH must not replace it.
		d.asked.Settings = request.Settings{"agent": {own}}
		maps.Copy(d.asked.Settings, given)
	}
	return d, d.separateRole()
}

// reloaded returns the spec that a task would get if it were added now, in the same place and with the same flags.
func (a *Amender) reloaded(ctx context.Context, t fleet.Task) (fleet.Spec, error) {
	const remedy = "give the new settings as flags"
	switch {
	case t.Parent != 0 || t.Spec.Undoes != 0:
		return t.Spec, fleet.Conflict.Errorf("task %d has the settings of task %d, and not those of a file", t.ID,
			cmp.Or(t.Parent, t.Spec.Undoes)).Try(remedy)
	case t.Spec.Given == nil:
		return t.Spec, fleet.Conflict.Errorf("task %d is from an earlier release, which did not record which of its settings were flags",
			t.ID).Try(remedy)
	}
	spec := t.Spec
	spec.Variables, spec.Protect, spec.Allow = nil, nil, fleet.Allowance{} // These are added to.
	d, err := a.draftOf(ctx, t, spec, laidOver(spec.Given, a.given))
	if err != nil {
		return spec, err
	}
	if err := d.configure(); err != nil {
		return spec, err
	}
	if err := cmp.Or(applyPresentation(&d.spec, d.config, true), applyFollowing(&d.spec, d.config), d.equipAgent(ctx)); err != nil {
		return spec, err
	}
	err = d.chooseSandbox(ctx)
	d.showProjectCommands()
	if !spec.External {
		d.adviseOnAgent()
		d.adviseOnChecks()
	}
	a.keepNotes(d)
	return d.spec, err
}

// withAgent returns a spec with the agent that the request names. Only its profile is read from the files.
func (a *Amender) withAgent(ctx context.Context, t fleet.Task, spec fleet.Spec) (_ fleet.Spec, err error) {
	d, err := a.draftOf(ctx, t, spec, a.given)
	if err != nil {
		return spec, err
	}
	if d.config, err = d.settings(d.asked.Settings); err != nil {
		return spec, err
	}
	if d.spec.Agent, err = d.chooseAgent(); err != nil {
		return spec, err
	}
	if err := d.equipAgent(ctx); err != nil {
		return spec, err
	}
	if t.Spec.Agent.Name == fleet.Plain && !spec.Sandbox.On { // Unlike a command, an agent has a sandbox unasked.
		err = d.chooseSandbox(ctx)
	} else if spec.Sandbox.On {
		err = noteOwnSandboxes(&d.spec, a.survey.env)
	}
	d.adviseOnAgent()
	a.keepNotes(d)
	return d.spec, err
}

// equipAgent finds the program and the fallbacks of an agent that has replaced a stored task's.
func (d *draft) equipAgent(ctx context.Context) error {
	if err := d.findProgram(ctx); err != nil {
		return err
	}
	d.spec.Fallbacks = nil
	err := d.choosePoolAndFallback()
	d.noteBorrowed()
	return err
}

// laidOver returns a task's flags after a later command has given more. With no record of the first, there is none of all.
func laidOver(earlier, later request.Settings) request.Settings {
	if earlier == nil || len(later) == 0 {
		return earlier
	}
	all := maps.Clone(earlier)
	if len(later["agent"]) > 0 { // A model is one agent's.
		delete(all, "model")
	}
	for _, setting := range config.Defaults(nil).Task.Settings() {
		words, given := later[setting.Key]
		switch {
		case !given:
		case setting.Key == fleet.KeyEnv && strings.Join(words, "") == "": // Unlike other lists, env is not emptied so.
		case setting.Key == fleet.KeyEnv, config.Accumulates(setting.Value) && !slices.Contains(words, ""):
			all[setting.Key] = slices.Concat(earlier[setting.Key], words)
		default:
			all[setting.Key] = words
		}
	}
	return recorded(all)
}

// recorded returns flags as a spec keeps them: never nil, and with no value of a variable that a later one replaces.
// Such a value is not known as a secret, and so would be stored as it is.
func recorded(given request.Settings) request.Settings {
	if given == nil {
		return request.Settings{}
	}
	entries := given[fleet.KeyEnv]
	if len(entries) < 2 {
		return given
	}
	given = maps.Clone(given)
	given[fleet.KeyEnv] = nil
	for i, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		if !slices.ContainsFunc(entries[i+1:], func(later string) bool { return strings.HasPrefix(later, name+"=") }) {
			given[fleet.KeyEnv] = append(given[fleet.KeyEnv], entry)
		}
	}
	return given
}
