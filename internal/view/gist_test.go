package view

import (
	"testing"

	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestAGistKeepsTheMarksThatMeanSomething(t *testing.T) {
	for result, want := range map[string]string{
		"## Summary\n\n---\n- **Fixed** the parser\nMore": "Fixed the parser",
		"> **All done.**":            "All done.",
		"```text\nok\n```":           "ok",
		"-1 is returned now":         "-1 is returned now",
		"`Open` now calls `Close`":   "`Open` now calls `Close`",
		"__init__.py ignores **/*_":  "__init__.py ignores **/*_",
		"2**8 and 2**9 are accepted": "2**8 and 2**9 are accepted",
		"#12 is fixed\nMore":         "#12 is fixed",
		"# Done":                     "# Done",
	} {
		expect.Equal(t, result, Task{Result: result}.Gist(), want)
	}
}
