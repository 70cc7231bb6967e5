// Package login holds the variables that give an account a login of its own.
//
// A login is read from the user's settings on the host that needs it, and goes only into the environment of an agent's CLI.
// No record holds one, and no error of this package quotes a value.
package login

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/vars"
)

// Login is variables by name, as the user wrote them. A value may begin with ~/, and may refer to other variables.
type Login map[string]string

// Names returns the names of the variables, in order.
func (l Login) Names() []string { return slices.Sorted(maps.Keys(l)) }

// Fill returns the variables with their references to env filled in. A reference to nothing is an error, since a CLI
// takes an empty key or folder for none, and would go on with some other login. The other variables are returned all the same.
func (l Login) Fill(env proc.Env) (filled proc.Env, err error) {
	values := vars.Fill(l, env.Get)
	for _, name := range l.Names() {
		unset := slices.ContainsFunc(References(l[name]), func(ref vars.Reference) bool {
			definedHere := ref.Name != name && values[ref.Name] != ""
			return !ref.Optional && !definedHere && env.Get(ref.Name) == ""
		})
		if unset {
			err = fmt.Errorf("%s refers to a variable that is not set", name)
			continue
		}
		value := values[name]
		if strings.HasPrefix(l[name], "~/") {
			value = env.Get("HOME") + value[1:]
		}
		filled = append(filled, name+"="+value)
	}
	return filled, err
}

// References returns the variables that a value refers to.
func References(value string) (refs []vars.Reference) {
	_, _ = vars.Expand(value, func(ref vars.Reference) string { // Reading the settings has found any fault.
		refs = append(refs, ref)
		return ""
	})
	return refs
}

// Set is the logins of a host, by account.
type Set map[string]Login

// Filled returns each login as far as env can fill it in, in the order of the accounts' names.
func (s Set) Filled(env proc.Env) (all []proc.Env) {
	for _, account := range slices.Sorted(maps.Keys(s)) {
		filled, _ := s[account].Fill(env) // What is missing is neither a secret nor a folder.
		all = append(all, filled)
	}
	return all
}
