package report

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Limits on a report.
const (
	maxDocument = units.MiB
	maxText     = 16 * units.KiB
	maxLabel    = 100 // characters of a project or a state
	maxFindings = 1000
)

var categories = []string{"credentials", "infrastructure", "deployment", "external_api", "network", "permission"}

// Check returns a report in its canonical spelling, with only the fields of its kind,
// or says why it is invalid. Checking the result again changes nothing.
func Check(r fleet.Report) (fleet.Report, error) {
	var c checker
	checked := fleet.Report{Kind: r.Kind, Reporter: r.Reporter}
	switch r.Kind {
	case fleet.ReportStatus:
		checked.Status = c.status(r.Status)
	case fleet.ReportReview:
		checked.Review, checked.Document, c.err = ParseReview(string(r.Document))
		// Escapes make the document grow, and what passes here must pass again when it is read back.
		if stored, _ := json.Marshal(checked.Document); len(stored) > int(maxDocument) {
			c.refuse("the JSON is over %s, as it is stored", maxDocument)
		}
	case fleet.ReportStage:
		s := r.Stage
		checked.Stage = fleet.ServiceStage{
			Project: c.label(project, s.Project), State: c.label(state, s.State), Details: c.optional(details, s.Details),
		}
	case fleet.ReportLesson:
		l := r.Lesson
		checked.Lesson = fleet.Lesson{
			Problem: c.needed(problem, l.Problem), RootCause: c.needed(rootCause, l.RootCause),
			Fix: c.needed(fix, l.Fix), Prevention: c.needed(prevention, l.Prevention),
		}
	default:
		c.refuse("%q is not a kind of report", text.Line(string(r.Kind), 60))
	}
	c.needed(service, r.Service)
	c.err = cmp.Or(c.err, config.CheckName("a service", r.Service))
	if r.Agent != "" || r.Kind != fleet.ReportStage {
		c.needed(agent, r.Agent)
		c.err = cmp.Or(c.err, config.CheckName("an agent", r.Agent))
	}
	return checked, c.err
}

// checker keeps the first fault that it finds.
type checker struct{ err error }

func (c *checker) refuse(format string, args ...any) {
	c.err = cmp.Or(c.err, invalid(format, args...))
}

func (c *checker) optional(field Field, value string) string {
	switch {
	case len(value) > int(maxText):
		c.refuse("--%s is over %s", field, maxText)
	case !utf8.ValidString(value):
		c.refuse("--%s is not UTF-8 text", field)
	}
	return strings.TrimSpace(text.Clean(value))
}

func (c *checker) needed(field Field, value string) string {
	value = c.optional(field, value)
	if value == "" {
		c.refuse("--%s is missing", field)
	}
	return value
}

func (c *checker) label(field Field, value string) string {
	value = c.needed(field, value)
	if value != text.Line(value, maxLabel) {
		c.refuse("--%s must be one line, of at most %d characters", field, maxLabel)
	}
	return value
}

func (c *checker) status(s fleet.Status) fleet.Status {
	word, known := ParseKeyword(string(s.Keyword))
	checked := fleet.Status{Keyword: word, Details: c.optional(details, s.Details)}
	switch {
	case word == "":
		c.refuse("the status has no keyword")
	case !known:
		c.refuse("%q is not a status; it is one of %s", text.Line(string(s.Keyword), 60), text.List(fleet.Keywords()))
	case word == fleet.StatusBlockedExternal:
		checked.Category = c.category(s.Category)
		checked.Missing = c.needed(missing, s.Missing)
		checked.Action = c.needed(action, s.Action)
	case s.Category+s.Missing+s.Action != "":
		c.refuse("only BLOCKED_EXTERNAL takes --category, --missing and --action")
	}
	return checked
}

func (c *checker) category(given string) string {
	singular := strings.TrimSuffix(fold(c.needed(category, given)), "s")
	i := slices.IndexFunc(categories, func(name string) bool { return strings.TrimSuffix(name, "s") == singular })
	if i < 0 {
		c.refuse("%q is not a category; it is one of %s", text.Line(given, 60), text.List(categories))
		return ""
	}
	return categories[i]
}
