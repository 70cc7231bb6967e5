package formula

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

func TestBundledFormulasLoad(t *testing.T) {
	if names := (Library{}).Names(); !slices.Equal(names, []string{"audit", "delivery", "review"}) {
		t.Fatalf("got %v", names)
	}
	for _, name := range (Library{}).Names() {
		if f, err := (Library{}).Load(name); err != nil || f.Name != name {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRefusalsGiveTheirLine(t *testing.T) {
	const step = "[[steps]]\nid = 'a'\ntitle = 'A'\n"
	const needsA = "[[steps]]\nid = 'b'\ntitle = 'B'\nneeds = ['a']"
	for source, want := range map[string]string{
		"name = 'x'":                                "f.toml:1: the formula has no [[steps]]",
		"nam = 'x'":                                 `f.toml:1: unknown key "nam" in the formula; the nearest is "name"`,
		"\nevery = 'often'":                         "f.toml:2: every:",
		"[steps]":                                   "f.toml:1: each step begins with [[steps]]",
		"[[step]]":                                  "f.toml:1: unknown section [step]",
		"\n[[steps]]\ntitle = 'A'":                  "f.toml:2: this step has no id",
		"[[steps]]\nid = 'a'":                       "f.toml:1: the step a has nothing to do",
		"[[steps]]\nid = '../a'\ntitle = 'A'":       `f.toml:2: "../a" cannot name a step`,
		step + step:                                 `f.toml:5: the step at f.toml:1 has the id "a" too`,
		step + "need = ['b']":                       `f.toml:4: unknown key "need" in a step; the nearest is "needs"`,
		step + "needs = ['b']":                      `f.toml:4: unknown step "b"`,
		step + "needs = 'a'":                        "f.toml:4: these steps need each other in a cycle: a → a",
		step + "timeout = 'long'":                   "f.toml:4: timeout:",
		step + "on_failure = 'panic'":               "f.toml:4: on_failure:",
		step + "agent = 'dev'\ncommand = 'true'":    "f.toml:5: a step has an agent or a command",
		step + "command = 'echo {{servce}}'":        `f.toml:4: unknown variable "servce"; the nearest is "service"`,
		step + "checks = ['true', '{{ .task }}']":   `f.toml:4: unknown variable "task"`,
		step + "on_failure = 'fix'":                 "f.toml:4: an agent that edits",
		step + `command = "cat <<'E'\n{{repo}}\nE"`: "f.toml:4: {{repo}} is in a here-document",
		step + "when = ['never']":                   `f.toml:4: unknown variable "never"`,
		step + "for_each = 'files'":                 `f.toml:4: unknown variable "files"`,
		"[vars]\na = '{{b}}'\nb = ''\n" + step:      `f.toml:2: unknown variable "b"`,
		"[vars]\nservice = 'mine'\n" + step:         `f.toml:2: "service" cannot name a variable`,
		"[context]\nfiles = ['{{nope}}']\n" + step:  `f.toml:2: unknown variable "nope"`,
		step + "needs = ['b']\n" + needsA:           "f.toml:8: these steps need each other in a cycle: a → b → a",
	} {
		if _, err := Parse("f.toml", []byte(source)); !fleet.Invalid.Of(err) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", source, err, want)
		}
	}
}

func TestTheLoopIsAllBetweenTheStepsThatCallForAFix(t *testing.T) {
	var source []byte
	for _, step := range []string{"last:review:", "dev::", "test:dev:fix", "build:test:", "review:build:fix", "aside:test:"} {
		parts := strings.Split(step, ":")
		source = fmt.Appendf(source, "[[steps]]\nid = %q\ncommand = 'true'\nneeds = %q\non_failure = %q\n", parts[0], parts[1], parts[2])
	}
	f, err := Parse("f.toml", source)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range f.Steps {
		got = append(got, fmt.Sprint(s.ID, ":", f.Loop()[s.ID]))
	}
	if want := "dev:false test:true build:true review:true last:false aside:false"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestValuesStayTextInAShell(t *testing.T) {
	const value = "a  b'; touch hit; '\"; touch hit; \" $(touch hit) `touch hit` * {{v}}\nEOF\ntouch hit\n\\"
	for script, want := range map[string]string{
		`printf %s {{v}}`:                             value,
		`printf %s "<{{v}}>"`:                         "<" + value + ">",
		`printf %s '<{{ v }}>'`:                       "<" + value + ">",
		`printf %s "it's" \"{{v}}`:                    `it's"` + value,
		`printf %s "$(printf %s {{v}})"`:              value,
		"# it's a comment\nprintf %s {{v}}":           value,
		"cat <<EOF\nit's {{v}}\nEOF\nprintf %s {{v}}": "it's " + value + "\n" + value,
		"cat <<'EOF'\nit's $(\nEOF\nprintf %s {{v}}":  "it's $(\n" + value,
		"printf %s \"`printf %s {{v}}`\"":             value,
		`printf %s {{v}}#'{{v}}'`:                     value + "#" + value,
		"printf %s $((1<<2))\nprintf %s {{v}}":        "4" + value,
		`printf %s '{{{{.State}}'`:                    "{{.State}}",
	} {
		cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", Shell(script))
		cmd.Dir = t.TempDir()
		cmd.Env = append(Values{"v": value}.Env(), "PATH="+os.Getenv("PATH"))
		got, err := cmd.Output()
		if made, _ := os.ReadDir(cmd.Dir); err != nil || string(got) != want || len(made) > 0 {
			t.Errorf("%s\nas %s\ngave %q and made %v (%v)", script, Shell(script), got, made, err)
		}
	}
}
