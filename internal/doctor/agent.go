package doctor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// The word is in no file, so only the conversation can give it back.
const (
	firstPrompt  = "Create the file hello.txt with the single line: hi\nRemember the word %s, but write it nowhere. Then say: done"
	secondPrompt = "Which word were you to remember? Say only that word, and use no tool."
)

// TryAgent has the agent that is given make one small edit in a scratch repository, and then answer one reply. It spends
// a few responses of the agent's model, on each of its accounts. An error means that the agent could not be tried.
func TryAgent(ctx context.Context, env proc.Env, given request.Settings, progress func(string)) (checks []Check, err error) {
	c, err := state.LoadConfig(env, "")
	if err == nil {
		err = c.ApplyFlags(given.Flags())
	}
	if err != nil {
		return nil, err
	}
	agent, _ := c.Agent(c.Task.Agent) // Adding the task reports a name that is no agent's.
	if len(agent.Accounts) < 2 {
		return tryAccount(ctx, env, given, progress)
	}
	for _, account := range agent.Accounts {
		own, err := tryAccount(ctx, env.With(config.AccountVariable(agent.Name)+"="+account), given, progress)
		for _, check := range own {
			check.Name += " (" + account + ")"
			checks = append(checks, check)
		}
		if err != nil {
			return checks, err
		}
	}
	return checks, nil
}

func tryAccount(ctx context.Context, env proc.Env, given request.Settings, progress func(string)) (checks []Check, err error) {
	s, err := newScratch(ctx, env, "", given)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.remove(context.WithoutCancel(ctx))) }()
	repo, err := s.makeRepository(ctx, env)
	if err != nil {
		return nil, err
	}

	word := fmt.Sprintf("kiwi%04d", rand.N(10000)) //nolint:gosec // It only has to be hard for a model to guess.
	task := request.NewTask{Title: "doctor", Prompt: fmt.Sprintf(firstPrompt, word), Repo: repo, Settings: s.flags}
	task.Settings["check"], task.Settings["idle"], task.Settings["timeout"] = []string{"test -s hello.txt"}, []string{"2m"}, []string{"5m"}
	t, err := s.run(ctx, task, progress)
	if err != nil {
		return nil, err
	}
	first := t.Runs[0]
	if first.Turns == 0 && first.Outcome != fleet.Success && first.Outcome != fleet.CheckFailed {
		return []Check{failureOf("starting", first)}, nil
	}
	checks = []Check{checkOfStart(first), checkOfEdit(t)}
	if t.State == fleet.TaskDone && first.SessionID != "" {
		if _, err := s.user.Reply(ctx, request.Reply{Of: request.Only(t.ID), Text: secondPrompt}); err != nil {
			return checks, err
		}
		if t, err = s.awaitRun(ctx, 2, progress); err != nil {
			return checks, err
		}
	}
	return append(checks, checkOfResuming(t, word), checkOfUsage(first)), nil
}

func failureOf(name string, run view.Run) Check {
	return Check{Name: name, Status: Broken, Message: run.Reason, Output: run.Evidence, Remedy: deniedOf(run)}
}

func checkOfStart(run view.Run) Check {
	check := Check{Name: "starting", Status: Healthy, Message: run.Agent + " has started, and its model has answered"}
	if run.Model != "" {
		check.Message += " (" + run.Model + ")"
	}
	return check
}

func checkOfEdit(t view.Detail) Check {
	switch {
	case t.State != fleet.TaskDone:
		return failureOf("editing", t.Runs[0])
	case !t.Sandbox:
		return Check{Name: "editing", Status: Warning, Message: "it has made a file, but not in midwatch's sandbox"}
	}
	return Check{Name: "editing", Status: Healthy, Message: "it has made a file in its sandbox", Remedy: deniedOf(t.Runs[0])}
}

func checkOfResuming(t view.Detail, word string) Check {
	const name = "resuming"
	switch last := t.Runs[len(t.Runs)-1]; {
	case last.SessionID == "" && len(t.Runs) == 1:
		return Check{Name: name, Status: Warning, Message: "it has no conversation to resume, so each run starts afresh"}
	case len(t.Runs) == 1:
		return Check{Name: name, Status: Warning, Message: "not tried, as its first run has failed"}
	case last.Outcome != fleet.Success:
		return failureOf(name, last)
	case !strings.Contains(strings.ToLower(t.Result), word):
		return Check{Name: name, Status: Broken, Message: "a second run had forgotten the first", Output: text.Line(t.Result, 200)}
	}
	return Check{Name: name, Status: Healthy, Message: "a second run knew what the first was told"}
}

func checkOfUsage(run view.Run) Check {
	check := Check{Name: "usage", Status: Healthy}
	switch {
	case run.Tokens == nil:
		check.Status, check.Message = Warning, "it reports none, so max_tokens and max_cost_usd cannot hold it; max_turns and timeout can"
	case run.CostUSD != nil:
		check.Message = fmt.Sprintf("its first run used %d tokens, which it says cost $%.4f", *run.Tokens, *run.CostUSD)
	default:
		check.Message = fmt.Sprintf("its first run used %d tokens; it reports no cost, so that is estimated", *run.Tokens)
	}
	return check
}
