package runner

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/state"
)

// briefing is how a run's agent, or a landing's reviewer, is started and heard.
type briefing struct {
	command  command
	listener *listener   // nil for a command with no stream
	noLogin  *fleet.Stop // set if the agent must not start
}

// brief composes the briefing. It only reads, so an adopted run gets one too, and needs just its listener.
func (r *runner) brief(ctx context.Context) (result rules.Result, err error) {
	task, run := r.records.task, r.records.run
	asked, err := r.host.Store.Prompt(ctx, task.ID)
	if err != nil {
		return result, err
	}
	asked = r.host.Store.Secrets.Open(asked)

	folder := r.folder(string(fleet.StepAgent))
	launch := adapter.Launch{
		Self: r.host.Home.Binary(), AsRoot: os.Geteuid() == 0, Inbox: folder.Inbox(), Session: state.BuiltinSession(task, run),
		MaxTurns: task.Spec.Limits.MaxTurns, MaxCostUSD: rules.CostLeft(task),
	}
	var earlier fleet.Conversation
	if run.ID.Lands() {
		launch.Agent = task.NextAgent()
		launch.Prompt = prompt.ForReviewer(task, asked, run.Merge)
	} else {
		earlier = task.Conversation
		launch.Agent, launch.Resume = task.Spec.Agent, earlier.ID
		launch.Guide = prompt.Guide + prompt.Beside(task.Spec.Services)
		if launch.Prompt, result.Unmerged, err = r.agentPrompt(ctx, asked); err != nil {
			return result, err
		}
	}
	launch.Own = prompt.Own(task, launch.Agent, asked)
	confinement, _ := task.AgentSandbox(run.ID)
	launch.Sandboxed = confinement.On
	if launch.Sandboxed && launch.Guide != "" {
		launch.Guide += prompt.Sandboxed
	}
	if launch.Resume != "" || task.Spec.Issue.Number != 0 {
		launch.Subject = task.Title
	}
	if !launch.Agent.NoMCP {
		launch.MCP = []string{launch.Self, "mcp", "--step", string(folder)}
	}

	cli, err := adapter.OfRun(run, launch.Agent)
	if err != nil {
		return result, err
	}
	saved := r.host.SavedEnv(task.Env)
	login, noLogin := logIn(r, launch.Agent, saved)
	saved = login.Over(saved)
	argv, stdin := cli.Command(launch)
	r.briefing = briefing{noLogin: noLogin, command: command{
		argv: argv, stdin: stdin, feed: cli.Feed(launch), env: cli.Environment(launch, saved),
		dir: filepath.Join(r.workdir(), task.Spec.Place.Subdir), login: login,
	}}
	if cli.Structured() {
		r.briefing.listener = newListener(cli, folder, adapter.EnvOf(launch.Agent, saved), r.host.Store.Secrets, earlier)
		r.briefing.listener.began = run.StartedAt
		r.briefing.listener.transcript.Pricing = r.pricing(launch.Agent)
		if launch.Sandboxed && run.Adapter == fleet.Builtin {
			r.briefing.listener.onlySession = launch.Session
		}
	}
	result.Command, result.OpenInput = text.Shell(argv...), r.briefing.command.feed.Open()
	return result, nil
}

// pricing goes by the host's settings, which no project can change.
func (r *runner) pricing(agent fleet.Agent) watch.Pricing {
	settings := r.host.Settings.Get()
	capped := r.records.task.Spec.Limits.Budget.CostUSD > 0 || settings.Host.Daily.CostUSD > 0
	return watch.Pricing{Prices: settings.Prices(), Model: agent.Model, Capped: capped}
}

// agentPrompt adds what the pipeline, the memory and the branch have to say to what the task asks.
func (r *runner) agentPrompt(ctx context.Context, asked string) (words string, unmerged []string, err error) {
	task := r.records.task
	memories := r.recall(ctx, asked)
	if task.Spec.Planning.On {
		asked = prompt.ForPlanner(task, asked)
	}
	if task.Spec.Part.Pipeline != 0 {
		brief, err := r.pipelineBrief(ctx)
		if err != nil {
			return "", nil, err
		}
		unmerged = brief.Unmerged
		if asked != "" {
			asked = strings.TrimSpace(asked + "\n\n" + brief.For(task))
		}
	}
	var commits string
	if task.Runs > 1 && !task.Spec.Place.InPlace {
		commits = r.tree().NewCommits(ctx)
	}
	words = prompt.ForAgent(task, r.records.run, text.Paragraphs(asked, memories), commits)
	if len(task.ToTake()) > 0 && task.Prompted && r.records.run.AgentStep() == nil {
		unmerged, err = r.tree().Unmerged(ctx, nil)
		words = text.Paragraphs(words, prompt.ToMerge(unmerged))
	}
	return words, unmerged, err
}

// recall returns the memories for a new conversation. A run does not depend on them.
func (r *runner) recall(ctx context.Context, asked string) string {
	run := r.records.run
	if asked == "" || run.Resumed || run.Adapter == fleet.Builtin { // The built-in agent recalls for itself.
		return ""
	}
	recalled, err := state.Relevant(ctx, r.host.Home, r.records.task, asked)
	r.host.LogFailure(ctx, "recall memories", err)
	return prompt.Memories(recalled)
}

// pipelineBrief reads what the run's agent is to know of its pipeline.
func (r *runner) pipelineBrief(ctx context.Context) (b prompt.Brief, err error) {
	spec := r.records.task.Spec
	if b.Pipeline, err = r.host.Store.Pipelines().Get(ctx, spec.Part.Pipeline); err != nil {
		return b, err
	}
	// Once the agent has begun, the worktree is the agent's, and its prompt has been read.
	if spec.Part.Merge && !spec.Place.InPlace && r.records.run.AgentStep() == nil {
		predecessors, err := r.predecessors(ctx)
		if err != nil {
			return b, err
		}
		if b.Unmerged, err = r.tree().Unmerged(ctx, predecessors); err != nil {
			return b, err
		}
	}
	if spec.Part.Name == prompt.Analyst {
		b.Work, err = r.serviceWork(ctx, b.Pipeline)
	}
	return b, err
}

// serviceWork returns the items of a pipeline's task lists, and its service's other unfinished tasks.
func (r *runner) serviceWork(ctx context.Context, p fleet.Pipeline) ([]fleet.Task, error) {
	var ids []fleet.TaskID
	for _, step := range p.Steps {
		if step.FansOut {
			ids = append(ids, step.Tasks...)
		}
	}
	items, err := r.host.Store.TasksByID(ctx, ids)
	if err != nil {
		return nil, err
	}
	others, err := r.host.Store.Tasks(ctx, store.Filter{States: fleet.UnfinishedStates(), Service: p.Service, Last: 200})
	others = slices.DeleteFunc(others, func(t fleet.Task) bool { return t.Spec.Part.Pipeline == p.ID || t.Spec.Part.ReadOnly })
	return append(items, others...), err
}
