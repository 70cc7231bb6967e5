package formula

import (
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

// FuzzParse checks that a refusal names the file, and that a formula's steps can run in their order.
func FuzzParse(f *testing.F) {
	for _, name := range (Library{}).Names() {
		source, _, err := Library{}.Source(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(source)
	}
	f.Add([]byte("name = 'a'\n[vars.x]\ndefault = '{{y}}'\n[[steps]]\nid = 'a'\ncommand = 'echo \"{{x}}\"'\n" +
		"[[steps]]\nid = 'b'\nneeds = ['a']\non_failure = 'fix'\nreview = true"))
	f.Fuzz(func(t *testing.T, data []byte) {
		formula, err := Parse("fuzzed.toml", data)
		if err != nil {
			if !fleet.Invalid.Of(err) || !strings.Contains(err.Error(), "fuzzed.toml") {
				t.Errorf("its refusal is %v", err)
			}
			return
		}
		var earlier []string
		for _, step := range formula.Steps {
			unmet := func(need string) bool { return !slices.Contains(earlier, need) }
			if slices.Contains(earlier, step.ID) || slices.ContainsFunc(step.Needs, unmet) {
				t.Errorf("the step %q needs %q, after %q", step.ID, step.Needs, earlier)
			}
			earlier = append(earlier, step.ID)
			Shell(step.Command)
			Values{}.Text(step.Description)
		}
		for id := range formula.Loop() {
			if !slices.Contains(earlier, id) {
				t.Errorf("its loop has the step %q, of %q", id, earlier)
			}
		}
	})
}
