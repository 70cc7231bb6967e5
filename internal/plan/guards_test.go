package plan

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func guardsOf(spec fleet.Spec) string { return fmt.Sprint(spec.Protect, spec.Waive, spec.Allow) }

func TestProtectWaiveAndAllowInLayers(t *testing.T) {
	for name, c := range map[string]struct {
		user, project string
		flags         config.Flags
		want          string
	}{
		"layers add":           {"protect = ['a']", "protect = ['b']", config.Flags{"protect": {"c"}}, "[a b c] [] {[] []}"},
		"none takes away":      {"protect = ['a']", "protect = []", config.Flags{"protect": {""}}, "[a] [] {[] []}"},
		"a project's allow":    {"allow = ['a']", "allow = ['b']", config.Flags{"allow": {"c"}}, "{[a c] [b]}"},
		"typed in a folder":    {flags: config.Flags{"protect": {"db/*.sql", "../top"}}, want: "[/sub/db/*.sql /top db/*.sql] ["},
		"outside":              {flags: config.Flags{"protect": {"../../x"}}, want: "outside the repository"},
		"an exception":         {project: "protect = ['!a']", want: `:2: task.protect: "!a" is an exception`},
		"braces":               {flags: config.Flags{"allow": {"*.{a,b}"}}, want: "a glob for each"},
		"Windows's slashes":    {flags: config.Flags{"allow": {`db\schema`}}, want: "write /"},
		"kinds as people type": {flags: config.Flags{"waive": {"Deleted-Tests, protected"}}, want: "[deleted_tests protected]"},
		"an unknown kind":      {flags: config.Flags{"waive": {"skipped_test"}}, want: `the nearest is "skipped_tests"`},
	} {
		root := t.TempDir()
		user := filepath.Join(root, "user.toml")
		for path, keys := range map[string]string{user: c.user, config.ProjectFile(root): c.project} {
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("[task]\n"+keys), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		spec := fleet.Spec{Place: fleet.Place{Root: root, Subdir: "sub"}}
		settings, err := config.Load(nil, proc.Env{config.EnvFile + "=" + user}, root)
		if err == nil {
			err = cmp.Or(settings.ApplyFlags(c.flags), applySettings(&spec, settings, true))
		}
		got := guardsOf(spec)
		if err != nil {
			got = err.Error()
		}
		expect.Mentions(t, name, got, c.want)
	}
}

func TestARetryAddsGlobsOrEmptiesThem(t *testing.T) {
	stored := fleet.Spec{
		Protect: []string{"a"}, Waive: []fleet.ConcernKind{fleet.ConcernEmpty}, Allow: fleet.Allowance{OfPerson: []string{"b"}},
	}
	for want, given := range map[string]request.Settings{
		"[a] [no_changes] {[b c] []}": {"allow": {"c"}},
		"[] [] {[b] []}":              {"protect": {""}, "waive": {""}},
	} {
		amended, err := withFlags(t.Context(), stored, given)
		expect.Equal(t, "the error", err, nil)
		expect.Equal(t, fmt.Sprint(given), guardsOf(amended), want)
	}
}
