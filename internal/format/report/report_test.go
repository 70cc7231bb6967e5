package report

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/midwatch/midwatch/internal/fleet"
)

var dev = fleet.Reporter{Service: "billing", Agent: "dev"}

type flags = map[Field]string

func args(words ...string) []string { return words }

func TestFormsThatMeanTheSame(t *testing.T) {
	done := fleet.Status{Keyword: fleet.StatusDone, Details: "all is well"}
	blocker := fleet.Status{Keyword: fleet.StatusBlockedExternal, Category: "external_api", Missing: "a key", Action: "buy one"}
	inReview := fleet.ServiceStage{Project: "My shop", State: "IN_REVIEW", Details: "round 2"}
	lesson := fleet.Lesson{Problem: "p", RootCause: "r", Fix: "f", Prevention: "v"}
	for name, c := range map[string]struct {
		want  fleet.Report
		forms []Form
	}{
		"a status": {fleet.Report{Kind: fleet.ReportStatus, Status: done}, []Form{
			{Args: args("DONE", "all is well")},
			{Args: args("done", "all", "is", "well")},
			{Args: args("DONE: all is well")},
			{Args: args("billing", "dev", "DONE", "all is well")},
			{Args: args("DONE"), Flags: flags{details: " all is \x1b[31mwell\n", service: "billing"}},
			{Args: args("all is well"), Flags: flags{keyword: "Done"}},
			{Document: `{"Status": "done", "message": "all is well", "agent": "dev", "category": null}`},
		}},
		"a blocker": {fleet.Report{Kind: fleet.ReportStatus, Status: blocker}, []Form{
			{Args: args("BLOCKED_EXTERNAL"), Flags: flags{category: "external API", missing: "a key", action: "buy one"}},
			{Args: args("blocked-external", "EXTERNAL_API", "a key", "buy one")},
			{Document: `{"status": "BLOCKED_EXTERNAL", "category": "external-apis", "missing": "a key", "action_needed": "buy one"}`},
		}},
		"a stage": {fleet.Report{Kind: fleet.ReportStage, Stage: inReview}, []Form{
			{Flags: flags{project: "My shop", state: "IN_REVIEW", details: "round 2"}},
			{Args: args("My shop", "billing", "IN_REVIEW", "round", "2")},
			{Args: args("IN_REVIEW", "round 2"), Flags: flags{project: "My shop", service: "billing"}},
			{Document: "```json\n" + `{"project": "My shop", "stage": "IN_REVIEW", "details": "round 2"}` + "\n```"},
		}},
		"a lesson": {fleet.Report{Kind: fleet.ReportLesson, Lesson: lesson}, []Form{
			{Args: args("p", "r", "f", "v")},
			{Args: args("billing", "dev", "p", "r", "f", "v")},
			{Document: `{"problem": "p", "rootCause": "r", "fix": "f", "prevention": "v"}`},
		}},
	} {
		c.want.Reporter = dev
		for _, form := range c.forms {
			form.Kind = c.want.Kind
			got, err := form.Read(dev)
			if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
				t.Errorf("%s as %+v: %v (-want +got):\n%s", name, form, err, diff)
			}
			if again, err := Check(got); err != nil || !cmp.Equal(again, got) {
				t.Errorf("%s changes when it is checked again: %+v, %v", name, again, err)
			}
		}
	}
}

func TestRefusalsGiveTheCauseAndTheForms(t *testing.T) {
	const status, review, stage, lesson = fleet.ReportStatus, fleet.ReportReview, fleet.ReportStage, fleet.ReportLesson
	escaped := strings.Repeat("<", 1<<18)
	findings := `"a"` + strings.Repeat(`,"a"`, 1000)
	for want, form := range map[string]Form{
		"no keyword":                   {Kind: status},
		`"PASS" is not a status`:       {Kind: status, Args: args("PASS")},
		`"ALL_PASS" is not a status`:   {Kind: status, Args: args("billing", "dev", "ALL_PASS")},
		`"not" is not a status`:        {Kind: status, Args: args("not", "DONE")},
		"cannot name another":          {Kind: status, Args: args("DONE"), Flags: flags{agent: "security"}},
		"status is given twice":        {Kind: status, Args: args("DONE"), Flags: flags{keyword: "FAILED"}},
		"is one too many":              {Kind: status, Args: args("DONE", "a"), Flags: flags{details: "b"}},
		"only BLOCKED_EXTERNAL":        {Kind: status, Args: args("BLOCKED"), Flags: flags{missing: "a key"}},
		"--category is missing":        {Kind: status, Args: args("BLOCKED_EXTERNAL", "no key")},
		`"luck" is not a category`:     {Kind: status, Args: args("BLOCKED_EXTERNAL", "luck", "a", "b")},
		"--action is missing":          {Kind: status, Args: args("BLOCKED_EXTERNAL", "network", "a", " ")},
		"--details is over 16":         {Kind: status, Args: args("DONE", strings.Repeat("x", 16<<10+1))},
		"--details is not UTF-8":       {Kind: status, Args: args("DONE", "\xff")},
		`has no field "passed"`:        {Kind: status, Document: `{"status": "DONE", "passed": false}`},
		"--project is missing":         {Kind: stage, Flags: flags{state: "built"}},
		"--state must be one line":     {Kind: stage, Flags: flags{project: "shop", state: "a\nb"}},
		"--prevention is missing":      {Kind: lesson, Args: args("p", "r", "f")},
		"no JSON":                      {Kind: review, Document: " \n"},
		"not valid JSON, at line 2":    {Kind: review, Document: "{\"verdict\": \"pass\",\n}"},
		"after top-level value":        {Kind: review, Document: `{"verdict": "pass"} {"verdict": "fail"}`},
		"not an object":                {Kind: review, Document: `["pass"]`},
		"no verdict":                   {Kind: review, Document: `{"status": "done", "findings": []}`},
		"neither pass nor fail":        {Kind: review, Document: `{"verdict": "pass with concerns"}`},
		"and the status fail disagree": {Kind: review, Document: `{"verdict": "pass", "status": "fail"}`},
		"the verdict pass disagree":    {Kind: review, Document: `{"verdict": "fail", "verdict": "pass"}`},
		"is not a list":                {Kind: review, Document: `{"verdict": "pass", "findings": "none"}`},
		"item 2":                       {Kind: review, Document: `{"verdict": "fail", "findings": ["a", 3]}`},
		"at most 1000 findings":        {Kind: review, Document: `{"verdict": "fail", "findings": [` + findings + `]}`},
		"as it is stored":              {Kind: review, Document: `{"verdict": "pass", "log": "` + escaped + `"}`},
		"the JSON is over 1":           {Kind: review, Document: `{"verdict": "pass"}` + strings.Repeat(" ", 1<<20)},
	} {
		_, err := form.Read(dev)
		kind, remedy := fleet.Explain(err)
		showsForms := strings.Contains(remedy, "midwatch report "+string(form.Kind))
		if kind != fleet.Invalid || !strings.Contains(err.Error(), want) || !showsForms {
			t.Errorf("got %v (%s), want %q and the forms", err, remedy, want)
		}
	}
}

func TestReviews(t *testing.T) {
	const detailed = `{"fix": "redact it", "message": "It is logged", "line": 12, "file": "pay.go", "severity": "high", "cwe": [532]}`
	for document, want := range map[string]fleet.Review{
		`{"verdict": "PASS"}`:                                         {Passed: true},
		`{"Status": "Approved.", "findings": null}`:                   {Passed: true},
		`{"verdict": "lgtm", "status": "ok", "summary": "Fine."}`:     {Passed: true, Summary: "Fine."},
		`{"verdict": "Changes requested", "status": "completed"}`:     {},
		`{"status": "fail", "issues": ["one", "", {"title": "two"}]}`: {Findings: []string{"one", "two"}},
		`{"verdict": "fail", "findings": [` + detailed + `]}`: {
			Findings: []string{"[high] pay.go:12: It is logged (fix: redact it; cwe: [532])"},
		},
	} {
		got, _, err := ParseReview(document)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", document, err, diff)
		}
	}
}
