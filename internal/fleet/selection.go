package fleet

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// TaskRange is the tasks from First to Last. In JSON it is "3-9", or "3" if it has one.
type TaskRange struct{ First, Last TaskID }

// ParseTaskRange reads an id such as "12", or a range such as "3-9".
func ParseTaskRange(s string) (r TaskRange, err error) {
	first, last, isRange := strings.Cut(strings.Replace(s, "–", "-", 1), "-")
	if !isRange || first == "" {
		r.First, err = ParseTaskID(s)
		r.Last = r.First
		return r, err
	}
	r.First, _ = ParseTaskID(first)
	r.Last, _ = ParseTaskID(last)
	if r.First == 0 || r.Last < r.First {
		return r, Invalid.Errorf("%.60q is not a range of tasks", s).Try("give the lower id first, as in 3-9")
	}
	return r, nil
}

// ParseTaskRanges reads ids and ranges, given apart or with commas.
func ParseTaskRanges(args ...string) (ranges []TaskRange, err error) {
	for _, arg := range args {
		for word := range strings.SplitSeq(arg, ",") {
			span, err := ParseTaskRange(strings.TrimSpace(word))
			if err != nil {
				return nil, err
			}
			ranges = append(ranges, span)
		}
	}
	return ranges, nil
}

// MarshalText implements encoding.TextMarshaler.
func (r TaskRange) MarshalText() ([]byte, error) {
	if r.First == r.Last {
		return r.First.MarshalText()
	}
	return []byte(r.First.String() + "-" + r.Last.String()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *TaskRange) UnmarshalText(b []byte) (err error) {
	*r, err = ParseTaskRange(string(b))
	return err
}

// MaxTags is how many tags a task can have.
const MaxTags = 100

// TagsOf returns the distinct tags that some words name, in order. A comma, a semicolon or a line's end parts two tags.
// A tag has no capitals and no spaces, and a list's file name means the same with its extension as without.
func TagsOf(words ...string) (tags []string) {
	const longest = 64 // characters
	apart := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
	between := func(r rune) bool { return strings.ContainsRune(",;\n", r) }
	for tag := range strings.FieldsFuncSeq(norm.NFC.String(strings.ToLower(strings.Join(words, ","))), between) {
		tag = strings.Join(strings.FieldsFunc(tag, apart), "-")
		for slices.Contains([]string{".md", ".markdown", ".txt", ".csv", ".tsv", ".json", ".jsonl"}, path.Ext(tag)) {
			tag = strings.TrimSuffix(tag, path.Ext(tag))
		}
		if letters := []rune(tag); len(letters) > 0 {
			tags = append(tags, string(letters[:min(len(letters), longest)]))
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}
