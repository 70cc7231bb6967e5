// Package report reads what agents hand to `midwatch report`. Agents guess at a
// syntax, so the package takes every form that can mean only one thing. It refuses
// the rest, and then shows the forms that are valid.
package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Field names a part of a report, as its flag does.
type Field string

// The fields.
const (
	service    Field = "service"
	agent      Field = "agent"
	keyword    Field = "status"
	details    Field = "details"
	category   Field = "category"
	missing    Field = "missing"
	action     Field = "action"
	project    Field = "project"
	state      Field = "state"
	problem    Field = "problem"
	rootCause  Field = "root-cause"
	fix        Field = "fix"
	prevention Field = "prevention"
)

var fieldsOf = map[fleet.ReportKind][]Field{
	fleet.ReportStatus: {keyword, details, category, missing, action, service, agent},
	fleet.ReportReview: {service, agent},
	fleet.ReportStage:  {project, service, state, details, agent},
	fleet.ReportLesson: {problem, rootCause, fix, prevention, service, agent},
}

// Fields lists the fields of a kind of report.
func Fields(kind fleet.ReportKind) []Field { return slices.Clone(fieldsOf[kind]) }

var help = map[Field]string{
	service:    "the service's `NAME`; not needed inside a run",
	agent:      "the agent's `NAME`; not needed inside a run",
	keyword:    "the `KEYWORD`, if it is not the first argument",
	details:    "`TEXT` that says more",
	category:   "the `KIND` of thing that is missing: " + strings.Join(categories, ", "),
	missing:    "`WHAT` is missing",
	action:     "`WHAT` a person must do",
	project:    "the project's `NAME`",
	state:      "the `STATE` that the service has reached",
	problem:    "`WHAT` went wrong",
	rootCause:  "`WHY` it did",
	fix:        "`WHAT` mended it",
	prevention: "`HOW` to keep it from happening again",
}

// Help describes the field as a flag.
func (f Field) Help() string { return help[f] }

var aliases = map[Field]Field{
	"keyword": keyword, "message": details, "detail": details, "reason": details, "summary": details, "stage": state,
	"missing-thing": missing, "action-needed": action, "rootcause": rootCause, "cause": rootCause,
}

// FieldNamed returns the field that a flag or a JSON key stands for.
func FieldNamed(name string) Field {
	field := Field(strings.ReplaceAll(fold(name), "_", "-"))
	return cmp.Or(aliases[field], field)
}

// fold makes the spellings of a name alike: "Root cause" is root_cause.
func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(" \t\r\n-_", r) }), "_")
}

// Form is a report as it was typed.
type Form struct {
	Kind     fleet.ReportKind
	Args     []string
	Flags    map[Field]string
	Document string // JSON
}

// Read makes a valid report of a form. Inside a run, implied is the run's service and agent.
func (f Form) Read(implied fleet.Reporter) (fleet.Report, error) {
	r, err := f.readAndCheck(implied)
	if err != nil {
		return fleet.Report{}, Refuse(f.Kind, err)
	}
	return r, nil
}

func (f Form) readAndCheck(implied fleet.Reporter) (fleet.Report, error) {
	r, err := f.read()
	if err != nil {
		return r, err
	}
	if implied != (fleet.Reporter{}) {
		named := fleet.Reporter{Service: cmp.Or(r.Service, implied.Service), Agent: cmp.Or(r.Agent, implied.Agent)}
		if named != implied {
			return r, invalid("this run reports as service %s and agent %s, and cannot name another", implied.Service, implied.Agent)
		}
		r.Reporter = implied
	}
	return Check(r)
}

func (f Form) read() (fleet.Report, error) {
	v := values{}
	maps.Copy(v, f.Flags)
	if f.Document != "" && f.Kind != fleet.ReportReview {
		if err := v.addJSON(f.Kind, f.Document); err != nil {
			return fleet.Report{}, err
		}
	}
	if err := v.addArgs(f.Kind, f.Args); err != nil {
		return fleet.Report{}, err
	}
	r := fleet.Report{Kind: f.Kind, Reporter: fleet.Reporter{Service: v[service], Agent: v[agent]}}
	switch f.Kind {
	case fleet.ReportStatus:
		r.Status = fleet.Status{
			Keyword: fleet.Keyword(v[keyword]), Details: v[details], Category: v[category], Missing: v[missing], Action: v[action],
		}
	case fleet.ReportReview:
		r.Document = []byte(f.Document)
	case fleet.ReportStage:
		r.Stage = fleet.ServiceStage{Project: v[project], State: v[state], Details: v[details]}
	case fleet.ReportLesson:
		r.Lesson = fleet.Lesson{Problem: v[problem], RootCause: v[rootCause], Fix: v[fix], Prevention: v[prevention]}
	}
	return r, nil
}

// values collects a report's fields from its flags, its JSON and its arguments.
type values map[Field]string

func (v values) set(field Field, value string) error {
	if v[field] != "" && value != "" && v[field] != value {
		return invalid("the %s is given twice", field)
	}
	v[field] = cmp.Or(v[field], value)
	return nil
}

func (v values) addJSON(kind fleet.ReportKind, document string) error {
	members, _, err := readObject(document)
	if err != nil {
		return err
	}
	for _, m := range members {
		field := FieldNamed(m.name)
		if !slices.Contains(fieldsOf[kind], field) {
			return invalid("a %s has no field %q", kind, text.Line(m.name, 60))
		}
		if err := v.set(field, words(m.value)); err != nil {
			return err
		}
	}
	return nil
}

// addArgs gives the arguments to the fields that are still empty, in the order of the kind's form.
func (v values) addArgs(kind fleet.ReportKind, args []string) error {
	var order []Field
	var err error
	switch kind {
	case fleet.ReportStatus:
		if args, err = v.addKeyword(args); err != nil {
			return err
		}
		if word, _ := ParseKeyword(v[keyword]); word == fleet.StatusBlockedExternal && len(args) >= 3 {
			order = []Field{category, missing, action}
		}
		order = append(order, details)
	case fleet.ReportReview:
		order = []Field{service, agent}
	case fleet.ReportStage:
		order = []Field{project, service, state, details}
	case fleet.ReportLesson:
		order = []Field{problem, rootCause, fix, prevention}
		if len(args) == len(order)+2 {
			order = append([]Field{service, agent}, order...)
		}
	}
	for _, field := range order {
		switch {
		case len(args) == 0 || v[field] != "":
		case field == details: // The details may have lost their quotes, so they take all the rest.
			v[field] = strings.Join(args, " ")
			args = nil
		default:
			v[field] = args[0]
			args = args[1:]
		}
	}
	if len(args) > 0 {
		return invalid("the argument %q is one too many", text.Line(args[0], 60))
	}
	return nil
}

// addKeyword takes a status's keyword, and any service and agent before it, and returns the rest.
func (v values) addKeyword(args []string) ([]string, error) {
	isKeyword := func(i int) bool {
		_, ok := ParseKeyword(args[i])
		return ok
	}
	switch {
	case len(args) == 0 || v[keyword] != "" && !isKeyword(0):
		return args, nil
	case len(args) >= 3 && !isKeyword(0) && (isKeyword(2) || inCapitals(args[2]) && !inCapitals(args[0])):
		return args[3:], cmp.Or(v.set(service, args[0]), v.set(agent, args[1]), v.set(keyword, args[2]))
	}
	if word, rest, cut := strings.Cut(args[0], ":"); cut { // "DONE: all is well"
		return append([]string{rest}, args[1:]...), v.set(keyword, word)
	}
	return args[1:], v.set(keyword, args[0])
}

// inCapitals reports whether a word is in capitals, as an invented keyword is.
func inCapitals(word string) bool {
	return word == strings.ToUpper(word) && word != strings.ToLower(word)
}

// ParseKeyword reads a status's keyword, in any case.
func ParseKeyword(word string) (fleet.Keyword, bool) {
	k := fleet.Keyword(strings.ToUpper(fold(word)))
	return k, slices.Contains(fleet.Keywords(), k)
}

func invalid(format string, args ...any) error { return fleet.Invalid.Errorf(format, args...) }

// Refuse turns an error in a report into a refusal, whose remedy lists the valid forms.
func Refuse(kind fleet.ReportKind, err error) error {
	return fleet.Invalid.Errorf("%w", err).Try("the valid forms are:\n%s\n"+
		"  Inside a run, service and agent are implied. Outside one, add --service NAME and --agent NAME.", Forms(kind))
}

var forms = []struct {
	kind fleet.ReportKind
	form string
}{
	{fleet.ReportStatus, `midwatch report status DONE|FAILED|RUNNING|BLOCKED "DETAILS"`},
	{fleet.ReportStatus, `midwatch report status BLOCKED_EXTERNAL --category ` + strings.Join(categories, "|") +
		` --missing "WHAT" --action "WHAT A PERSON MUST DO"`},
	{fleet.ReportReview, `midwatch report review '{"verdict": "pass", "summary": "…", "findings": []}'`},
	{fleet.ReportReview,
		`midwatch report review '{"verdict": "fail", "findings": [{"severity": "high", "file": "…", "line": 1, "message": "…"}]}'`},
	{fleet.ReportReview, `midwatch report review FILE    # or the JSON on standard input`},
	{fleet.ReportStage, `midwatch report stage --project NAME --service NAME --state STATE --details "…"`},
	{fleet.ReportLesson, `midwatch report lesson --problem "…" --root-cause "…" --fix "…" --prevention "…"`},
}

// Forms lists the valid forms of a kind of report, or of all kinds if kind is empty.
func Forms(kind fleet.ReportKind) string {
	var lines []string
	for _, f := range forms {
		if kind == "" || kind == f.kind {
			lines = append(lines, "    "+f.form)
		}
	}
	return strings.Join(lines, "\n")
}
