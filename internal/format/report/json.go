package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/midwatch/midwatch/internal/base/text"
)

// member is one member of a JSON object. They are kept in a list, since a map would hide a name that is given twice.
type member struct {
	name  string
	value json.RawMessage
}

var fenced = text.Pattern("(?s)\\A```\\w*\\s(.*)```\\z")

// readObject reads a JSON object, which a model may have put in a code fence.
// It returns the bare object too.
func readObject(document string) ([]member, json.RawMessage, error) {
	if len(document) > int(maxDocument) {
		return nil, nil, invalid("the JSON is over %s", maxDocument)
	}
	document = fenced().ReplaceAllString(strings.TrimSpace(document), "$1")
	var object json.RawMessage
	err := json.Unmarshal([]byte(document), &object)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case document == "":
		return nil, nil, invalid("no JSON was given")
	case !utf8.ValidString(document) || strings.ContainsRune(document, 0):
		return nil, nil, invalid("the JSON is not UTF-8 text")
	case malformed:
		return nil, nil, invalid("this is not valid JSON, at line %d: %w", 1+strings.Count(document[:syntax.Offset], "\n"), err)
	case err != nil || object[0] != '{':
		return nil, nil, invalid("the JSON is not an object")
	}
	return members(object), object, nil
}

// members lists the members of a valid JSON object, in their order.
func members(object json.RawMessage) (all []member) {
	d := json.NewDecoder(bytes.NewReader(object))
	_, err := d.Token() // The opening brace.
	for err == nil && d.More() {
		token, _ := d.Token()
		var m member
		m.name, _ = token.(string)
		err = d.Decode(&m.value)
		all = append(all, m)
	}
	return all
}

// words returns a string's text, nothing for null, and any other value as compact JSON.
func words(value json.RawMessage) string {
	var s string
	if json.Unmarshal(value, &s) != nil {
		var compact bytes.Buffer
		_ = json.Compact(&compact, value) // The value is part of a valid document.
		s = compact.String()
	}
	return strings.TrimSpace(text.Clean(s))
}

// Members yields the name, in lower case, and the text of each member of a JSON
// object. For any other document it yields nothing.
func Members(document string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		all, _, _ := readObject(document)
		for _, m := range all {
			if !yield(fold(m.name), words(m.value)) {
				return
			}
		}
	}
}
