package patrol

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
)

const redacted = "[redacted]"

var (
	secretName = text.Pattern(`(?i)TOKEN|SECRET|PASSW|CREDENTIAL|WEBHOOK|(API|ACCESS|PRIVATE)_?KEY`)
	userInfo   = text.Pattern(`://[^/\s@]+@`)
	// Each shape's first group is what stays.
	secretShapes = []func() *regexp.Regexp{
		text.Pattern(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*-----|$)`),
		text.Pattern(`(?i)(authorization["']?\s*[:=]\s*["']?(?:\w+ +)?|\bbearer +)[\w.~+/=-]{8,}`),
		text.Pattern(`(?i)((?:token|secret|password|passwd|(?:api|access|private)[_-]?key)(?:["']? *=|["'] *:) *)` +
			`("[^"]*"|'[^']*'|[^\s&]+)`),
		text.Pattern(`(?i)((?:token|secret|password|passwd|(?:api|access|private)[_-]?key):? +)[\w.~+/=-]*\d[\w.~+/=-]{7,}`),
		text.Pattern(`()\b(gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|sk-[\w-]{20,}|` +
			`xox[a-z]-[\w-]{10,}|AKIA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)`),
	}
)

// redactor hides the secrets of an environment, and whatever looks like one.
type redactor []string

func newRedactor(env proc.Env, settings *config.Config) (secrets redactor) {
	const shortest = 6 // Hiding "1" or "true" everywhere would tell more than it hid.
	open := settings.Conceal(env)
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		secret := secretName().MatchString(name) && !strings.HasSuffix(name, "_ENV") || open.Get(name) == ""
		value = strings.TrimSpace(value)
		if secret && len(value) >= shortest {
			secrets = append(secrets, value)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // One secret may hold another.
	return secrets
}

// redact cleans first, or an escape sequence within a secret would hide it.
func (r redactor) redact(s string) string {
	s = text.Clean(s)
	for _, secret := range r {
		s = strings.ReplaceAll(s, secret, redacted)
	}
	for _, shape := range secretShapes {
		s = shape().ReplaceAllString(s, "${1}"+redacted)
	}
	return userInfo().ReplaceAllString(s, "://"+redacted+"@")
}
