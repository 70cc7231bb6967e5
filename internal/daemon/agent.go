package daemon

import (
	"context"
	"os"
	"path/filepath"

	"github.com/midwatch/midwatch/internal/adapter"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// runAgent runs the agent's step and judges it.
func (r *driver) runAgent(ctx context.Context) error {
	cli, err := adapter.Named(r.task.Spec.Agent.Adapter)
	if err != nil {
		return err
	}
	prompt, err := r.store.Prompt(ctx, r.task.ID)
	if err != nil {
		return err
	}
	s := r.newStep(string(fleet.StepAgent), fleet.StepAgent)
	s.argv = cli.Argv(adapter.Launch{
		Agent: r.task.Spec.Agent, Resume: r.task.Conversation.ID, AsRoot: os.Geteuid() == 0,
		MaxTurns: r.task.Spec.Limits.MaxTurns, MaxCostUSD: rules.CostLeft(r.task),
	})
	s.dir, s.env = filepath.Join(r.task.Work.Dir, r.task.Spec.Place.Subdir), cli.Env
	s.stdin = rules.Prompt(r.task, prompt, r.run.Resumed)
	if cli.Structured() {
		s.listener = newListener(cli, s.folder, r.savedEnv())
		s.transcript.Earlier = r.task.Conversation
	}

	ending, err := s.perform(ctx)
	if err != nil {
		return err
	}
	v := rules.JudgeCommand(ending)
	if cli.Structured() {
		if err := s.listen(ctx, true); err != nil {
			return err
		}
		ending.Fault = cli.Fault(ending.Stderr, modified(s.folder.Stderr()), s.zone)
		v = rules.JudgeAgent(ending, &s.transcript)
	}
	return r.record(ctx, func(j *rules.Journal) {
		s.report(j)
		j.Judged(v)
	})
}
