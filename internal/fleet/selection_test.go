package fleet

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestParseTaskRange(t *testing.T) {
	for typed, want := range map[string]TaskRange{
		"12": {12, 12}, "3-9": {3, 9}, "3–9": {3, 9}, "4-4": {4, 4},
		"9-3": {}, "3-": {}, "-3": {}, "0-2": {}, "3-9-12": {}, "g2": {}, "": {}, "1-99999999999999999999": {},
	} {
		got, err := ParseTaskRange(typed)
		expect.Equal(t, typed+" is refused", err != nil, want == TaskRange{})
		if err == nil {
			expect.Equal(t, typed, got, want)
		}
	}
}

func TestATagIsTheSameHoweverItIsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"Tonight.MD":            "tonight",
		" My  Tasks.csv ":       "my-tasks",
		"b, a,,b":               "a b",
		"c; b\r\na":             "a b c",
		"cafe\u0301":            "caf\u00e9",
		"v1.2":                  "v1.2",
		"red\x1b[31m\u202e":     "red-[31m",
		strings.Repeat("é", 99): strings.Repeat("é", 64),
	} {
		tags := TagsOf(typed)
		expect.Equal(t, typed, strings.Join(tags, " "), want)
		expect.Equal(t, "that again", TagsOf(tags...), tags)
	}
}
