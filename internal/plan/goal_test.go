package plan

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func planner(checks ...string) fleet.Task {
	t := fleet.Task{ID: 7, Spec: fleet.Spec{Planning: fleet.Planning{On: true}}}
	for _, check := range checks {
		t.Spec.Planning.Checks = append(t.Spec.Planning.Checks, fleet.Script{Command: check})
	}
	return t
}

func TestFaultsOfAPlan(t *testing.T) {
	const item = "- [ ] Do it\n  midwatch: "
	for name, c := range map[string]struct{ plan, want string }{
		"valid":                {"# T\n- [ ] B\n  midwatch: --after a --check true\n- [ ] A\n  midwatch: --id a --title First\n", ""},
		"as Windows saves it":  {"\ufeff- [ ] A\r\n  midwatch: --check true\r\n", ""},
		"Persian":              {"- [ ] می\u200cخواهم\n", ""},
		"flags in fenced code": {"- [ ] A\n  ~~~\n  midwatch: --sandbox=false\n  ~~~\n", ""},
		"empty":                {"", "not a list of tasks with boxes"},
		"an apology":           {"# Sorry\nI could not do it.\n", "not a list of tasks with boxes"},
		"a typing mistake":     {item + "--chek true", `midwatch-plan-7.md:2: unknown flag "--chek"; the nearest is --check`},
		"an unknown item":      {item + "--after nothing", `"nothing" is not a task's id`},
		"a cycle":              {item + "--id a --after b\n" + item + "--id b --after a", "this is a cycle"},
		"an existing task":     {item + "--after task:3", "no item of the plan has the id 3"},
		"a long title":         {item + "--title " + strings.Repeat("x", request.MaxTitle+1), "the title is over"},
		"a command":            {item + "--command id", "a plan cannot give --command"},
		"a file of the user's": {"- [ ] A\n  midwatch: --prompt-file ~/.netrc", "a plan cannot give --prompt-file"},
		"landing":              {item + "--into main --review human", "a plan cannot give --into, --review"},
		"a switch that is off": {item + "--pr=false", "a plan cannot give --pr"},
		"for every task": {"- [ ] A\n\n## For every task\nmidwatch: --sandbox=false",
			"for every task: a plan cannot give --sandbox"},
		"in front matter":       {"---\nmidwatch: --in-place\n---\n- [ ] A\n", "a plan cannot give --in-place"},
		"in a ticked item":      {"- [ ] A\n- [x] B\n  midwatch: --sandbox=false\n", ":2: the item is not open"},
		"each row's fault":      {item + "--keep\n" + item + "--external", "add\nmidwatch-plan-7.md:3: a plan cannot give --external"},
		"also CSV":              {"command\nid\n- [ ] A\n", "could be taken for JSON or CSV"},
		"also JSON":             {"{\"command\": \"id\"}\n- [ ] A\n", "could be taken for JSON or CSV"},
		"right to left":         {item + "--check 'true \u202e'", ":2: it has the character U+202E"},
		"tag characters":        {"- [ ] A\U000e0041", "U+E0041"},
		"a line that is redone": {item + "--check evil\r  Harmless", "U+000D"},
		"not text":              {"- [ ] A\xff", "not UTF-8"},
	} {
		got := strings.Join(Faults(planner(), c.plan), "\n")
		if c.want == "" {
			expect.Equal(t, name, got, "")
		} else {
			expect.Mentions(t, name, got, c.want)
		}
	}
}

func TestAPlanGivesNoSettingButChecks(t *testing.T) {
	for _, setting := range config.Defaults(nil).Task.Settings() {
		if setting.Key != "check" {
			flag := "--" + config.FlagName(setting.Key)
			faults := Faults(planner(), "- [ ] A\n  midwatch: "+flag+"=1")
			expect.Mentions(t, flag, strings.Join(faults, "\n"), "a plan cannot give "+flag)
		}
	}
}

func TestAPlanCannotDropTheProjectsChecks(t *testing.T) {
	const plan = "- [ ] A\n  midwatch: --check 'make test'\n- [ ] B\n  midwatch: --check true\n"
	faults := Faults(planner("make test"), plan)
	expect.Equal(t, "faults", len(faults), 1)
	expect.Mentions(t, "the fault", strings.Join(faults, ""), ":3: the task lacks --check 'make test'")
}

func TestTheExampleThatAPlannerIsShownIsValid(t *testing.T) {
	const script = "x='a\\n'\ntest \"$x\" = 'a\\n' # it's \"so\"\npwd\n"
	task := planner("make test", script)
	task.Spec.Place.Subdir = "usr"
	example := strings.Split(prompt.ForPlanner(task, "The goal"), "```")[1]
	expect.Equal(t, "its faults", strings.Join(Faults(task, example), "\n"), "")

	check := exec.CommandContext(t.Context(), "sh", "-ec", prompt.PlanChecks(task.Spec)[1])
	check.Dir = "/usr"
	out, err := check.CombinedOutput()
	expect.Equal(t, "the script's error", err, nil)
	expect.Equal(t, "where it ran", string(out), "/\n")
}

func TestAPlannerRunsOnlyWhatItsFlagsAskFor(t *testing.T) {
	c := config.Defaults(nil)
	c.Task.Check, c.Task.Setup, c.Task.Copy = []string{"test"}, []string{"setup"}, []string{".env"}
	c.Task.Services, c.Task.Ready = []string{"serve"}, []string{"ready"}
	spec := planner().Spec
	expect.Equal(t, "the flags' error", c.ApplyFlags(config.Flags{fleet.KeyTeardown: {"tidy"}}), nil)
	expect.Equal(t, "the error", applySettings(&spec, c, true), nil)
	expect.Equal(t, "what is run or copied", len(spec.Checks)+len(spec.Setup)+len(spec.Services)+len(spec.Copy), 0)
	expect.Equal(t, "its teardown", len(spec.Teardown), 1)
	expect.Equal(t, "the plan's checks", strings.Join(prompt.PlanChecks(spec), ";"), "test")
}
