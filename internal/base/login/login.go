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
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/base/text"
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
		unset := slices.ContainsFunc(references(l[name]), func(ref vars.Reference) bool {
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

func references(value string) (refs []vars.Reference) {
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

// Secrets returns the secrets in all the logins.
func (s Set) Secrets(env proc.Env) []secret.Secret { return secretsIn(slices.Concat(s.Filled(env)...)) }

// Sources names the variables of env from which the logins take their secrets.
func (s Set) Sources(env proc.Env) (names []string) {
	for _, l := range s {
		for name, value := range l {
			for _, ref := range references(value) {
				if len(secretsIn(proc.Env{name + "=" + env.Get(ref.Name)})) > 0 {
					names = append(names, ref.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

const shortestKey = 8

var (
	// secretName needs no word to stand by itself, since a login's variables have few other uses.
	secretName = text.Pattern(`KEY|TOKEN|SECRET|PASS|AUTH`)
	// settingName is that of a variable which says where a login is used. To mask its value would garble reports.
	settingName = text.Pattern(`MODEL|URL|PROXY|REGION|LOCATION|PROFILE|PROJECT|PATH|FILE|DIR|HOME|MAX_`)
)

// secretsIn is quicker to take a value for a secret than it would be in a shell's environment.
func secretsIn(filled proc.Env) []secret.Secret {
	secrets := secret.InEnv(filled)
	for _, entry := range filled {
		name, value, _ := strings.Cut(entry, "=")
		if settingName().MatchString(name) {
			continue
		}
		// A value with no digit may be the plain word that a local server takes for a key.
		keyLike := len(value) >= shortestKey && value[0] != '/' && strings.ContainsAny(value, "0123456789")
		if keyLike && secretName().MatchString(name) || len(secret.InEnv([]string{"TOKEN=" + value})) > 0 {
			secrets = append(secrets, secret.Secret{Name: name, Value: value})
		}
	}
	return secrets
}
