package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/base/login"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/vars"
	"github.com/midwatch/midwatch/internal/fleet"
)

// maxChoices bounds an agent's accounts, and its fallbacks.
const maxChoices = 16

// account is a section [accounts.NAME].
type account struct {
	maxRuns int
	stopAt  float64
	login   login.Login
}

func accountSettings(a *account) []Setting {
	return []Setting{
		{"max_runs", "how many of its runs may be live at once", count{&a.maxRuns}},
		{"stop_at", "the share of any window of its quota at which it starts no more runs", percent{&a.stopAt}},
		{fleet.KeyEnv, "variables that give it a login of its own", loginValue{&a.login}},
	}
}

// AccountLimits returns the max_runs of each account that has one.
func (c *Config) AccountLimits() map[string]int {
	limits := map[string]int{}
	for name, a := range c.accounts {
		limits[name] = a.maxRuns
	}
	return limits
}

// StopAt returns the stop_at of each account that has one, in percent.
func (c *Config) StopAt() map[string]float64 {
	shares := map[string]float64{}
	for name, a := range c.accounts {
		if a.stopAt > 0 {
			shares[name] = a.stopAt
		}
	}
	return shares
}

// Logins returns the login of each account that has its own.
func (c *Config) Logins() login.Set {
	logins := login.Set{}
	for name, a := range c.accounts {
		if len(a.login) > 0 {
			logins[name] = a.login
		}
	}
	return logins
}

// ListedAccounts names the accounts that some agent chooses among.
func (c *Config) ListedAccounts() (names []string) {
	for _, profile := range c.agents {
		names = append(names, profile.Accounts...)
	}
	return names
}

// AccountVariable returns the variable that sets an agent's account.
func AccountVariable(agent string) string {
	return "MIDWATCH_AGENTS_" + strings.ToUpper(envSpelling(agent)) + "_ACCOUNT"
}

// withAccounts gives an agent the accounts of a section of [agents], if that has any. Of account and accounts, the higher layer's counts.
func (c *Config) withAccounts(a fleet.Agent, section string) fleet.Agent {
	given, key := c.agents[section], sectionAgents+"."+section
	switch {
	case given == nil:
	case len(given.Accounts) > 0 && !c.Source(key+".account").Layer.Above(c.Source(key+".accounts").Layer):
		a.Account, a.Accounts = given.Accounts[0], given.Accounts
	case given.Account != "":
		a.Account, a.Accounts = given.Account, nil
	}
	a.OwnLogins = nil
	for _, name := range a.AllAccounts() {
		if c.hasLogin(name) {
			a.OwnLogins = append(a.OwnLogins, name)
		}
	}
	return a
}

func (c *Config) hasLogin(name string) bool {
	return c.accounts[name] != nil && len(c.accounts[name].login) > 0
}

// checkAccounts finds what is wrong with the accounts that the sections of [agents] name.
func (c *Config) checkAccounts() error {
	for _, name := range slices.Sorted(maps.Keys(c.agents)) {
		given, key := c.agents[name], sectionAgents+"."+name
		one, several := c.Source(key+".account"), c.Source(key+".accounts")
		if given.Account != "" && len(given.Accounts) > 0 && one.Layer == several.Layer {
			return several.Blame(fmt.Errorf("[%s] has both account and accounts; keep one", key))
		}
		if err := c.checkChoice(one, given.Account); err != nil {
			return err
		}
		for _, listed := range given.Accounts {
			// A misspelt name must not quietly become an account, with whatever login the shell has.
			if _, isUsual := c.adapter(listed); c.accounts[listed] == nil && !isUsual && listed != name {
				hint := text.Hint(listed, slices.Sorted(maps.Keys(c.accounts)))
				return several.Blame(fleet.Invalid.Errorf("unknown account %q%s", listed, hint).
					Try("an [accounts.NAME] section in your own settings file adds one"))
			}
			if err := c.checkChoice(several, listed); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkChoice keeps a project from choosing which of the user's logins an agent gets.
func (c *Config) checkChoice(from Source, account string) error {
	if from.Layer != Project || !c.hasLogin(account) {
		return nil
	}
	return from.Blame(fleet.Invalid.Errorf("the account %s has a login of its own, which is not a project's to give out", account).
		Try("move the line to your own file; `midwatch config` shows where that is"))
}

// names is a list of the names of accounts or of agents.
type names struct{ list }

func (v names) set(in Input) error {
	if err := v.list.set(in); err != nil {
		return err
	}
	if len(*v.field) > maxChoices {
		return fmt.Errorf("it takes at most %d names", maxChoices)
	}
	for i, name := range *v.field {
		if !validName().MatchString(name) {
			return fmt.Errorf(`%q is no name; write several as ["one", "two"]`, text.Head(name, 80))
		}
		if slices.Index(*v.field, name) < i {
			return fmt.Errorf("it has %s twice", name)
		}
	}
	return nil
}

// percent is a share, or 0 for none. The sign is required, since 0.7 could mean either of two shares.
type percent struct{ field *float64 }

func (percent) Kind() string { return "string" }

func (v percent) Get() any {
	if *v.field == 0 {
		return ""
	}
	return fmt.Sprintf("%g%%", *v.field)
}

func (v percent) set(in Input) error {
	return parse(v.field, in, func(s string) (float64, error) {
		digits, signed := strings.CutSuffix(strings.TrimSpace(s), "%")
		n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		if inRange := n > 0 && n <= 100; s != "" && (err != nil || !signed || !inRange) {
			return 0, fmt.Errorf(`%q is not a share above 0%% and up to 100%%, such as "70%%"`, s)
		}
		return n, nil
	})
}

// loginValue is a list of NAME=value, to which each key of the table env adds. Neither it nor its errors show a value.
type loginValue struct{ field *login.Login }

func (loginValue) Kind() string { return KindList }

func (v loginValue) Get() any {
	shown := []string{}
	for _, name := range v.field.Names() {
		shown = append(shown, name+"=…")
	}
	return shown
}

func (v loginValue) set(in Input) error {
	if *v.field == nil {
		*v.field = login.Login{}
	}
	for _, entry := range in.Words {
		name, value, found := strings.Cut(entry, "=")
		name = strings.TrimSpace(name)
		// What stands before the = of a bare key is that key, so a name is quoted only once it looks like one.
		if !found || !vars.IsName(name) || strings.Trim(value, "=") == "" && name != strings.ToUpper(name) {
			return errors.New(`it takes a table of variables, such as { CLAUDE_CONFIG_DIR = "~/.claude-work" }`)
		}
		value = strings.TrimSpace(value)
		if err := checkLoginVariable(name, value); err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
		(*v.field)[name] = value
	}
	if len(*v.field) > fleet.MaxVariables {
		return fmt.Errorf("it takes at most %d variables", fleet.MaxVariables)
	}
	return nil
}

var folderVariable = text.Pattern(`(^|_)(DIR|HOME)$`)

func checkLoginVariable(name, value string) error {
	_, err := vars.Expand(value, func(vars.Reference) string { return "" })
	anchored := strings.HasPrefix(value, "/") || strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "$")
	switch {
	case strings.HasPrefix(name, "MIDWATCH_") || name == "PWD" || name == "PATH" || name == "TMPDIR":
		return errors.New("is midwatch's to set")
	case len(value) > int(maxVariable):
		return fmt.Errorf("is over %s", maxVariable)
	case err != nil:
		return errors.New("has a $ that begins none of $NAME, ${NAME} and ${NAME:-fallback}; $$ stands for a dollar sign")
	case folderVariable().MatchString(name) && !anchored: // It would be a new folder in each workspace.
		return errors.New("must begin with / or ~/")
	}
	return nil
}

// Written returns a value as a file would have it, for a copy of the user's file. Unlike Get, it hides no login.
func Written(v Value) any {
	if l, isLogin := v.(loginValue); isLogin {
		entries := []string{}
		for _, name := range l.field.Names() {
			entries = append(entries, name+"="+(*l.field)[name])
		}
		return entries
	}
	return v.Get()
}
