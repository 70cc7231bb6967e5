package report

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

var (
	passes = strings.Fields("pass passed passing approve approved accept accepted ok lgtm success succeeded")
	fails  = strings.Fields(`fail failed failing failure reject rejected
		request_changes changes_requested changes_required needs_changes needs_work`)
	// As a review's status, these words say that the review has ended, but not how.
	ended = strings.Fields("done complete completed finished")
)

// Verdict reads one of the usual words for a review's result, in any case.
func Verdict(word string) (passed, known bool) {
	word = strings.TrimSuffix(fold(word), ".")
	passed = slices.Contains(passes, word)
	return passed, passed || slices.Contains(fails, word)
}

// ParseReview reads a review, and returns the bare JSON too.
func ParseReview(document string) (review fleet.Review, object json.RawMessage, err error) {
	all, object, err := readObject(document)
	if err != nil {
		return review, nil, err
	}
	if review.Passed, err = verdictOf(all); err != nil {
		return review, nil, err
	}
	for _, m := range all {
		switch fold(m.name) {
		case "summary", "details":
			review.Summary = cmp.Or(review.Summary, text.Head(words(m.value), int(maxText)))
		case "findings", "issues":
			var list []json.RawMessage
			if json.Unmarshal(m.value, &list) != nil {
				return review, nil, invalid("%q is not a list", m.name)
			}
			for i, item := range list {
				if item[0] != '"' && item[0] != '{' {
					return review, nil, invalid("item %d of %q is neither a string nor an object", i+1, m.name)
				}
				if f := finding(item); f != "" {
					review.Findings = append(review.Findings, text.Head(f, int(maxText)))
				}
			}
		}
	}
	if len(review.Findings) > maxFindings {
		return review, nil, invalid("a review can have at most %d findings", maxFindings)
	}
	return review, object, nil
}

// verdictOf returns a review's verdict. All the members that state a result must agree.
func verdictOf(all []member) (passed bool, err error) {
	var first string
	for _, m := range all {
		name := fold(m.name)
		if name != "verdict" && name != "status" {
			continue
		}
		word := words(m.value)
		if word == "" || name == "status" && slices.Contains(ended, fold(word)) {
			continue
		}
		switch says, known := Verdict(word); {
		case !known:
			return false, invalid("the %s %q is neither pass nor fail", name, text.Line(word, 60))
		case first == "":
			first = name + " " + word
			passed = says
		case says != passed:
			return false, invalid("the %s and the %s %s disagree", first, name, word)
		}
	}
	if first == "" {
		return false, invalid("the review has no verdict of pass or fail")
	}
	return passed, nil
}

// finding puts a finding in words for a person or a model, and drops none of its fields:
// "[high] pay.go:12: The key is logged (fix: redact it)".
func finding(item json.RawMessage) string {
	if item[0] == '"' {
		return words(item)
	}
	var severity, file, line, message string
	var rest []string
	for _, m := range members(item) {
		switch name, value := fold(m.name), words(m.value); {
		case value == "":
		case severity == "" && name == "severity":
			severity = "[" + value + "]"
		case file == "" && (name == "file" || name == "path" || name == "location"):
			file = value
		case line == "" && name == "line":
			line = value
		case message == "" && (name == "message" || name == "description" || name == "title" || name == "issue"):
			message = value
		default:
			rest = append(rest, text.Line(m.name, 60)+": "+value)
		}
	}
	var place, more string
	switch {
	case file != "" && line != "":
		place = file + ":" + line + ":"
	case file != "":
		place = file + ":"
	case line != "":
		place = "line " + line + ":"
	}
	if len(rest) > 0 {
		more = "(" + strings.Join(rest, "; ") + ")"
	}
	return strings.Join(slices.DeleteFunc([]string{severity, place, message, more}, func(s string) bool { return s == "" }), " ")
}
