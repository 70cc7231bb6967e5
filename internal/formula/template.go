package formula

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// Values holds the variables of one pipeline.
type Values map[string]string

// reference matches {{name}}, and {{{{, which stands for two braces.
var reference = text.Pattern(`\{\{\{\{|\{\{\s*\.?([A-Za-z_][\w.-]*)\s*\}\}`)

func checkTemplates(known []string, templates ...string) error {
	for _, template := range templates {
		for _, match := range reference().FindAllStringSubmatch(template, -1) {
			if name := match[1]; name != "" && !slices.Contains(known, name) {
				return unknownVariable(name, known)
			}
		}
	}
	return nil
}

func unknownVariable(name string, known []string) error {
	return fleet.Invalid.Errorf("unknown variable %q; the nearest is %q", name, text.Nearest(name, known)).
		Try("declare it under [vars], before any default that uses it, or write {{{{ for two literal braces")
}

// fill reads a template once, so a value that looks like a reference stays as it is.
func fill(template string, literal func(string), value func(name string) string) string {
	var filled strings.Builder
	from := 0
	for _, m := range reference().FindAllStringSubmatchIndex(template, -1) {
		literal(template[from:m[0]])
		filled.WriteString(template[from:m[0]])
		if from = m[1]; m[2] < 0 {
			filled.WriteString("{{")
		} else {
			filled.WriteString(value(template[m[2]:m[3]]))
		}
	}
	return filled.String() + template[from:]
}

// Text fills a template in.
func (v Values) Text(template string) string {
	return fill(template, func(string) {}, func(name string) string { return v[name] })
}

// Shell turns a template into a script that takes its values from the environment.
// The shell never parses them, so the quoting here only keeps each one word.
func Shell(template string) string {
	var q quoting
	return fill(template, q.scan, func(name string) string {
		switch parameter := "${" + envName(name) + "}"; q.open() {
		case '"', '<':
			return parameter
		case '\'':
			return `'"` + parameter + `"'`
		default:
			return `"` + parameter + `"`
		}
	})
}

// checkScripts refuses a variable where the shell would not fill it in.
func checkScripts(templates ...string) (err error) {
	for _, template := range templates {
		var q quoting
		fill(template, q.scan, func(name string) string {
			if q.open() == '<' && q.hereQuoted {
				err = fleet.Invalid.Errorf("{{%s}} is in a here-document whose delimiter is quoted, where it cannot be filled in", name).Try("write <<%s", q.hereEnd)
			}
			return ""
		})
	}
	return err
}

// quoting follows a script's quotes, command substitutions, comments and here-documents.
type quoting struct {
	stack      []rune
	hereEnd    string // the delimiter of a here-document that is open, or begins on the next line
	hereQuoted bool
	resumed    bool // what is scanned follows a variable, and so begins within a word
}

// arithmetic marks $(( on the stack, within which << is a shift.
const arithmetic = '+'

func (q *quoting) open() rune {
	if len(q.stack) == 0 {
		return 0
	}
	return q.stack[len(q.stack)-1]
}

var hereStart = text.Pattern(`^<<-?\s*(['"\\]?)(\w+)['"]?`)

func (q *quoting) scan(script string) {
	for i := 0; i < len(script); i++ {
		c, open, rest := rune(script[i]), q.open(), script[i:]
		switch {
		case q.closes(open, rest):
			q.stack = q.stack[:len(q.stack)-1]
		case open == '\'' || open == '#' || open == '<' && q.hereQuoted:
		case c == '\\':
			i++
		case strings.HasPrefix(rest, "$(("):
			q.stack, i = append(q.stack, arithmetic, '('), i+2
		case strings.HasPrefix(rest, "$("):
			q.stack, i = append(q.stack, '('), i+1
		case c == '`':
			q.stack = append(q.stack, c)
		case open == '"' || open == '<':
		case c == '"' || c == '\'' || c == '(' || c == '#' && q.beginsWord(script[:i]):
			q.stack = append(q.stack, c)
		case hereStart().MatchString(rest) && !slices.Contains(q.stack, arithmetic):
			m := hereStart().FindStringSubmatch(rest)
			q.hereQuoted, q.hereEnd, i = m[1] != "", m[2], i+len(m[0])-1
		case c == '\n' && q.hereEnd != "":
			q.stack = append(q.stack, '<')
		}
	}
	q.resumed = true
}

func (q *quoting) beginsWord(before string) bool {
	if before == "" {
		return !q.resumed
	}
	return unicode.IsSpace(rune(before[len(before)-1]))
}

func (q *quoting) closes(open rune, rest string) bool {
	if open != '<' {
		return open != 0 && rune(rest[0]) == cmp.Or(map[rune]rune{'(': ')', arithmetic: ')', '#': '\n'}[open], open)
	}
	line, _, _ := strings.Cut(rest[1:], "\n")
	ends := rest[0] == '\n' && strings.TrimSpace(line) == q.hereEnd
	if ends {
		q.hereEnd = ""
	}
	return ends
}

func envName(name string) string { return "MIDWATCH_VAR_" + strings.ToUpper(name) }

// Env returns the values as the scripts of Shell expect them.
func (v Values) Env() (env []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		env = append(env, envName(name)+"="+v[name])
	}
	return env
}

// Off returns those of some variables that are empty, or say no.
func (v Values) Off(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(strings.TrimSpace(v[name])))
	})
}
