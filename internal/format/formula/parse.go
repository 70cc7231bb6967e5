package formula

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Parse reads a formula. An error gives the name, and the line that is at fault.
func Parse(name string, data []byte) (*Formula, error) {
	f := &Formula{Path: name, place: place{at: config.Source{Where: name + ":1"}}}
	f.Fix = Step{Agent: "dev", place: f.place}
	f.Vars = []Var{{Name: "spec", File: true, place: f.place}, {Name: "tasks", File: true, place: f.place}}
	if err := config.Walk(name, data, config.Project, document{f}); err != nil {
		return nil, err
	}
	f.Name = cmp.Or(f.Name, strings.TrimSuffix(filepath.Base(name), ".toml"))
	return f, f.check()
}

// document fills in a formula as config.Walk reads its file.
type document struct{ formula *Formula }

func (d document) Table(path []string, many bool, at config.Source) error {
	f := d.formula
	switch name := strings.Join(path, "."); {
	case name == "steps" && many && len(f.Steps) < MaxSteps:
		f.Steps = append(f.Steps, Step{Settings: config.Flags{}, place: place{at: at}})
	case name == "steps" && many:
		return fmt.Errorf("a formula can have at most %d steps", MaxSteps)
	case name == "steps":
		return errors.New("each step begins with [[steps]], in two pairs of brackets")
	case !many && len(path) == 2 && path[0] == "vars":
		f.variable(path[1], at)
	case name == "steps."+fleet.KeyEnv && !many && len(f.Steps) > 0:
	case many || !slices.Contains([]string{"context", "vars", "fix"}, name):
		return fmt.Errorf("unknown section [%s]; a formula has [context], [vars], [fix] and [[steps]]", name)
	}
	return nil
}

func (d document) Set(path []string, in config.Input, at config.Source) error {
	f := d.formula
	table, key := path[:len(path)-1], path[len(path)-1]
	switch name := strings.Join(table, "."); {
	case name == "" && key == "steps", name == "steps" && len(f.Steps) == 0:
		return errors.New("each step begins with a line [[steps]]")
	case name == "":
		return assign(&f.place, f.settings(), "the formula", key, in, at)
	case name == "context":
		return assign(&f.place, []config.Setting{{Key: "files", Value: config.List(&f.Context)}}, "[context]", key, in, at)
	case name == "fix":
		fix := []config.Setting{
			{Key: "agent", Value: config.Text(&f.Fix.Agent)},
			{Key: "description", Value: config.Text(&f.Fix.Description)},
		}
		return assign(&f.Fix.place, fix, "[fix]", key, in, at)
	case name == "steps":
		return f.Steps[len(f.Steps)-1].set(key, in, at)
	case name == "steps."+fleet.KeyEnv && len(f.Steps) > 0:
		entry, err := config.VariableInput([]string{key}, in)
		if err != nil {
			return err
		}
		step := &f.Steps[len(f.Steps)-1]
		return step.set(fleet.KeyEnv, config.Input{Words: slices.Concat(step.Settings[fleet.KeyEnv], entry.Words), List: true}, at)
	case name == "vars":
		return d.Set([]string{name, key, "default"}, in, at)
	case len(table) == 2 && table[0] == "vars":
		v := f.variable(table[1], at)
		return assign(&v.place, v.settings(), "["+name+"]", key, in, at)
	default:
		return fmt.Errorf("a formula has no key %s", strings.Join(path, "."))
	}
}

// assign sets one of a table's settings, and notes its line in the table's place.
func assign(p *place, settings []config.Setting, table, key string, in config.Input, at config.Source) error {
	setting, err := config.Find(settings, table, key)
	if err != nil {
		return err
	}
	if err := setting.Assign(in); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	p.noteKey(key, at)
	return nil
}

func (f *Formula) settings() []config.Setting {
	return []config.Setting{
		{Key: "name", Value: config.Text(&f.Name)},
		{Key: "description", Value: config.Text(&f.Description)},
		{Key: "version", Value: config.Scalar(&f.Version)},
		{Key: "model", Value: config.Text(&f.Model)},
		{Key: "cron", Value: config.Text(&f.Cron)},
		{Key: "every", Value: config.Duration(&f.Every)},
	}
}

// variable returns the variable with a name, and declares it if it is new.
func (f *Formula) variable(name string, at config.Source) *Var {
	i := slices.IndexFunc(f.Vars, func(v Var) bool { return v.Name == name })
	if i < 0 {
		i = len(f.Vars)
		f.Vars = append(f.Vars, Var{Name: name})
	}
	if f.Vars[i].keys == nil {
		f.Vars[i].at = at
	}
	return &f.Vars[i]
}

func (v *Var) settings() []config.Setting {
	return []config.Setting{
		{Key: "description", Value: config.Text(&v.Description)},
		{Key: "default", Value: config.Scalar(&v.Default)},
		{Key: "required", Value: config.Switch(&v.Required)},
		{Key: "file", Value: config.Switch(&v.File)},
	}
}

func (s *Step) set(key string, in config.Input, at config.Source) error {
	own := []config.Setting{
		{Key: "id", Value: config.Text(&s.ID)},
		{Key: "title", Value: config.Text(&s.Title)},
		{Key: "description", Value: config.Text(&s.Description)},
		{Key: "needs", Value: config.List(&s.Needs)},
		{Key: "agent", Value: config.Text(&s.Agent)},
		{Key: "command", Value: config.Text(&s.Command)},
		{Key: "pool", Value: config.Text(&s.Pool)},
		{Key: "into", Value: config.Text(&s.Into)},
		{Key: "gate", Value: config.Scalar(&s.Gate)},
		{Key: "for_each", Value: config.Text(&s.ForEach)},
		{Key: "when", Value: config.List(&s.When)},
		{Key: "on_failure", Value: config.Text((*string)(&s.OnFailure))},
		{Key: "review", Value: config.Switch(&s.Review)},
		{Key: "read_only", Value: config.Switch(&s.ReadOnly)},
		{Key: "merge", Value: config.Switch(&s.Merge)},
	}
	if key == "checks" {
		key = "check"
	}
	// The keys of [task] are tried here, where their line is known, and kept as flags.
	if !slices.ContainsFunc(own, func(setting config.Setting) bool { return setting.Key == key }) {
		s.Settings[key] = append([]string{}, in.Words...)
	}
	return assign(&s.place, append(own, config.Defaults(nil).Task.Settings()...), "a step", key, in, at)
}
