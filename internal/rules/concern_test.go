package rules

import (
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestWhatEndsOnAQuestion(t *testing.T) {
	for words, want := range map[string]bool{
		"The database is down. Which host should I use?":                     true,
		"I stopped.\n\n**Should I drop the table?**\n":                       true,
		"Which one do you mean? Let me know, and I will go on.":              true,
		"Which do you prefer?\n\n1. Keep the name\n2. Rename it":             true,
		"どちらを使いますか？":                                                         true,
		"Why does it fail? I looked.\n\nIt is right as it is.":               false,
		"It calls /users?id=3 and `a?.b`, and both are right.":               false,
		"Nothing is needed:\n\n- the flag exists\n- the docs have it":        false,
		"The pattern `colou?r` matches both spellings, so nothing is amiss.": false,
		"": false,
	} {
		expect.Equal(t, words, endsOnQuestion(words), want)
	}
}

func TestAnAcceptanceHoldsOnlyForTheSameChange(t *testing.T) {
	deleted := fleet.Concern{Kind: fleet.ConcernDeleted, Files: []string{"a_test.go"}, Digest: "one"}
	other := deleted
	other.Digest = "two"
	task := fleet.Task{Spec: fleet.Spec{Waive: []fleet.ConcernKind{fleet.ConcernSkipped}}}
	d := Moment{}.draft()

	raiseConcerns(d, &task, []fleet.Concern{deleted, {Kind: fleet.ConcernSkipped}})
	expect.Equal(t, "with one waived", task.OpenConcerns(), []fleet.Concern{deleted})
	acceptConcerns(&task)
	raiseConcerns(d, &task, []fleet.Concern{deleted})
	expect.Equal(t, "open after the same change", len(task.OpenConcerns()), 0)
	raiseConcerns(d, &task, []fleet.Concern{other})
	expect.Equal(t, "after another", task.OpenConcerns(), []fleet.Concern{other})
}

func TestAPassBesideTheUsersDevServerIsAConcernIfTheCheckNamesItsPort(t *testing.T) {
	for name, c := range map[string]struct {
		command, output    string
		status             int
		waive              []fleet.ConcernKind
		concerns, warnings int
	}{
		"in its command": {command: "curl localhost:3000", concerns: 1},
		"in its output":  {command: "npm test", output: "Port 3000 is in use", concerns: 1},
		"nowhere":        {command: "npm test", warnings: 1},
		"a failure":      {command: "curl localhost:3000", status: 1},
		"waived":         {command: "npm test", waive: []fleet.ConcernKind{fleet.ConcernServer}},
	} {
		j := NewJournal(Moment{}, fleet.Task{Spec: fleet.Spec{Waive: c.waive}}, fleet.Run{})
		exit := fleet.Exit{Code: &c.status}
		j.weighCheck(&fleet.Step{Kind: fleet.StepCheck, Command: c.command, Exit: &exit}, StepResult{
			Ending:  watch.Ending{Exit: exit, Stdout: c.output},
			Company: watch.Company{DevServers: []watch.DevServer{{Program: "node", Port: 3000}}},
		})
		expect.Equal(t, name, [2]int{len(j.run.Concerns), len(j.run.Warnings)}, [2]int{c.concerns, c.warnings})
	}
}
