package daemon

import (
	"context"
	"os"
	"path/filepath"
	"time"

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
	s.argv = cli.Argv(adapter.Launch{Agent: r.task.Spec.Agent, Resume: r.task.Conversation.ID, AsRoot: os.Geteuid() == 0})
	s.dir, s.env = filepath.Join(r.task.Work.Dir, r.task.Spec.Place.Subdir), cli.Env
	s.stdin = rules.Prompt(r.task, prompt, r.run.Resumed)
	if cli.Structured() {
		s.cli, s.stream = cli, cli.Stream(s.folder.Stdout())
		s.transcript.Earlier = r.task.Conversation
	}

	ending, err := s.perform(ctx)
	if err != nil {
		return err
	}
	v := rules.JudgeCommand(ending)
	if cli.Structured() {
		if err := s.stream.Finish(ctx, s.transcript.Add); err != nil {
			return err
		}
		ending.Fault = cli.Fault(ending.Stderr, time.Now(), nil)
		v = rules.JudgeAgent(ending, &s.transcript)
	}
	return r.record(ctx, func(j *rules.Journal) {
		j.Hear(&s.transcript)
		j.Judged(v)
	})
}
