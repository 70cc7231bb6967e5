// Package loginkeys finds the secrets in logins. It is apart from package login, which a keeper imports and must find light.
package loginkeys

import (
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/login"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/base/text"
)

// In returns the secrets in all the logins.
func In(s login.Set, env proc.Env) []secret.Secret { return secretsIn(slices.Concat(s.Filled(env)...)) }

// Sources names the variables of env from which the logins take their secrets.
func Sources(s login.Set, env proc.Env) (names []string) {
	for _, l := range s {
		for name, value := range l {
			for _, ref := range login.References(value) {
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
