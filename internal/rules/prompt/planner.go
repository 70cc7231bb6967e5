package prompt

import (
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

const planExample = `# A short title

- [ ] Parse the new option
  What to change and where, what to leave alone, and how to tell that it is done.
  midwatch: --id parse --check 'go test ./config'
- [ ] Use the option in the server
  More lines, lists and fenced code are a part of the task if they are indented.
  midwatch: --id server --after parse --check 'go test ./server' --check 'go vet ./server'

## For every task

Text here is added to the prompt of each task.`

const planRules = `- Each task goes to an agent that works unattended. It sees only that task's text, the text for every task,
  and the repository. So name the files, functions and conventions that you have found, and state the goal for every task.
- A task should be one change that can be reviewed by itself. Prefer few tasks to many.
- Each task has a branch of its own. One that is --after others starts from their work, merged; the rest run side by side.
  So order the tasks that need each other's work or edit the same lines, and no others.
- Give each task checks: shell commands that must pass when it is done, and that would fail if it were not. They run in the folder
  that you are in, in a fresh checkout. Use the project's own tools.
- The only flags are --id, --title, --after and --check. They stand on one line that begins with "midwatch:", quoted as in a shell.`

// ForPlanner turns a goal into the task of writing a plan for it.
func ForPlanner(t fleet.Task, goal string) string {
	const lead = "Plan the work for the goal below, and do none of it. Read the repository, and then write the plan to the file %s " +
		"in your working directory. Nothing else that you change is kept. Add no tasks: a person will read the file, edit it and queue it."
	example, rules := planExample, planRules
	if checks := PlanChecks(t.Spec); len(checks) > 0 {
		example += "\nmidwatch:"
		for _, check := range checks {
			example += " --check " + text.Shell(check)
		}
		rules += "\n- The example's last flags are this project's real checks. Keep them as they are; a task's own are added to them."
	}
	return text.Paragraphs(
		fmt.Sprintf(lead, t.PlanFile()),
		"The file is Markdown, in this form:", "```\n"+example+"\n```", rules,
		"When you end your turn the file is validated, and any errors come back to you.",
		"The goal:", strings.TrimSpace(goal),
	)
}

// PlanChecks returns the checks that each task of a plan must have, as they are typed in the planner's working directory.
func PlanChecks(s fleet.Spec) []string {
	commands := make([]string, len(s.Planning.Checks))
	for i, check := range s.Planning.Checks {
		commands[i] = onOneLine(strings.TrimSpace(check.Command))
		if check.Dir != s.Place.Subdir { // It runs at the root.
			commands[i] = "cd " + strings.Repeat("../", strings.Count(s.Place.Subdir, "/")) + ".. && " + commands[i]
		}
	}
	return commands
}

// onOneLine returns a script that does the same, and fits in a task file's line of flags.
func onOneLine(script string) string {
	if !strings.Contains(script, "\n") {
		return script
	}
	escaped := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`).Replace(script)
	return `eval "$(printf %b ` + text.Shell(escaped) + `)"`
}
