package daemon

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/watch"
)

// work runs the task's agent, unless a person has done its part.
func (r *driver) work(ctx context.Context) error {
	if r.run.ByHand != "" {
		return r.record(ctx, func(j *rules.Journal) {
			j.Judged(fleet.Verdict{Outcome: fleet.Success, Reason: "a person finished it"})
		})
	}
	asked, err := r.store.Prompt(ctx, r.task.ID)
	if err != nil {
		return err
	}
	memories := r.recall(ctx, asked)
	if r.task.Spec.Part.Pipeline != 0 {
		brief, err := r.brief(ctx)
		if err != nil {
			return err
		}
		if r.task.Spec.Part.Merge && len(brief.Unmerged) == 0 && r.task.Setback == "" && r.run.Told == r.task.Told && r.run.AgentStep() == nil {
			return r.record(ctx, func(j *rules.Journal) {
				j.Judged(fleet.Verdict{Outcome: fleet.Success, Reason: "it all merged, with no agent needed"})
			})
		}
		if asked != "" {
			asked = strings.TrimSpace(asked + "\n\n" + brief.For(r.task))
		}
	}
	if memories != "" {
		asked += "\n\n" + memories
	}
	var commits string
	if r.task.Runs > 1 && !r.task.Spec.Place.InPlace {
		commits = r.tree().NewCommits(ctx)
	}
	return r.runAgent(ctx, adapter.Launch{Agent: r.task.Spec.Agent, Prompt: prompt.ForAgent(r.task, r.run, asked, commits), Guide: prompt.Guide}, r.task.Conversation)
}

// recall returns the memories for a new conversation. A run does not depend on them.
func (r *driver) recall(ctx context.Context, asked string) string {
	if asked == "" || r.run.Resumed || r.run.Adapter == fleet.Builtin { // That one recalls for itself.
		return ""
	}
	recalled, err := state.Relevant(ctx, r.home, r.task, asked)
	r.failed(ctx, "recall memories", err)
	return prompt.Memories(recalled)
}

// runAgent runs the step of an agent or a reviewer, and judges it.
func (r *driver) runAgent(ctx context.Context, l adapter.Launch, earlier fleet.Conversation) error {
	cli, err := adapter.Named(r.run.Adapter)
	if err != nil {
		return err
	}
	s := r.newStep(string(fleet.StepAgent), fleet.StepAgent)
	l.Resume, l.AsRoot, l.Inbox = earlier.ID, os.Geteuid() == 0, s.folder.Inbox()
	l.MaxTurns, l.MaxCostUSD = r.task.Spec.Limits.MaxTurns, rules.CostLeft(r.task)
	if l.Resume != "" || r.task.Spec.Issue.Number != 0 {
		l.Subject = r.task.Title
	}
	if !l.Agent.NoMCP {
		l.MCP = []string{r.home.Binary(), "mcp", "--step", string(s.folder)}
	}
	s.argv, s.stdin = cli.Command(l)
	s.dir, s.env = filepath.Join(r.workdir(), r.task.Spec.Place.Subdir), cli.Environment(l, r.savedEnv())
	if cli.Structured() {
		s.listener = newListener(cli, s.folder, r.savedEnv())
		s.transcript.Earlier = earlier
	}

	if r.task.Spec.Place.Travels() && !r.id.Lands() {
		r.checkpoints.follow(r.tree(), r.run.Epoch, s.folder)
	}
	ending, err := s.perform(ctx)
	if err != nil {
		return err
	}
	v := watch.JudgeCommand(ending)
	if cli.Structured() {
		if err := s.listen(ctx, true); err != nil {
			return err
		}
		ending.Fault = cli.Fault(ending.Stderr, modified(s.folder.Stderr()), s.zone)
		v = watch.JudgeAgent(ending, &s.transcript)
	}
	if r.id.Lands() && r.run.Review == nil {
		v = watch.JudgeReview(r.run.Agent, v, ending, cli.Structured())
	}
	return r.record(ctx, func(j *rules.Journal) {
		s.report(j)
		j.Judged(v)
	})
}
