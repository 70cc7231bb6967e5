package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/edge/adapter"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/prompt"
)

// command is what a step runs.
type command struct {
	argv, env  []string
	dir, stdin string
	feed       adapter.Feed
	login      adapter.Login
}

func (r *runner) commandOf(ctx context.Context, a rules.Action) command {
	task := r.records.task
	switch a.Step.Kind {
	case fleet.StepAgent:
		return r.briefing.command
	case fleet.StepCommit:
		argv, env := r.tree().CommitCommand(ctx, a.Sign)
		message := r.host.Store.Secrets.Mask(prompt.CommitMessage(task, r.records.run.Verdict.Result))
		return command{argv: argv, env: env, dir: task.Work.Dir, stdin: message}
	}
	argv := []string{"/bin/sh", "-c", a.Step.Command}
	switch {
	case a.Step.Kind == fleet.StepReady:
		argv = []string{"/bin/sh", "-c", untilReady, "ready", a.Step.Command}
	case a.Step.Kind == fleet.StepService && !task.Spec.Place.InPlace:
		argv = []string{"/bin/sh", "-c", worktree.MarkAsServed + "; " + a.Step.Command}
	}
	return command{argv: argv, env: adapter.PlainEnv(), dir: filepath.Join(r.workdir(), a.Dir)}
}

// launch starts a step that has never run.
func (r *runner) launch(ctx context.Context, a rules.Action, folder step.Folder) (exited <-chan struct{}, err error) {
	if !r.host.Lease.Held() {
		return nil, errors.New("the host has no lease")
	}
	if err := r.beforeStep(ctx, a.Step); err != nil {
		return nil, err
	}
	cmd := r.commandOf(ctx, a)
	if err := r.warnOfUnopened(ctx, cmd); err != nil {
		return nil, err
	}
	spec := r.specOf(a.Step, cmd)
	if spec.Env, spec.Variables, err = r.environment(a.Step, cmd, spec.Withheld); err != nil {
		return nil, err
	}
	if err := r.makeTemp(); err != nil {
		return nil, err
	}
	site := r.sandboxOf(a.Step, spec)
	spec.Sandbox = site.Policy()
	if spec.Sandbox != nil {
		spec.Env = slices.Concat(spec.Env, sandbox.Env(site.Env), []string{r.tree().Guard().Env(ctx)})
	}
	if err := folder.OpenInbox(r.records.task.ReporterOf(r.records.run)); err != nil {
		return nil, err
	}
	return r.group.executor.Start(ctx, folder, spec, cmd.stdin)
}

func (r *runner) specOf(s fleet.Step, cmd command) step.Spec {
	task, run, dir := r.records.task, r.records.run, r.host.Home
	limits := task.Spec.Limits
	spec := step.Spec{
		Argv: cmd.argv, Dir: cmd.dir, EnvFile: dir.EnvFile(task.Env), Marker: r.marker(s.Name), OneStream: s.Kind != fleet.StepAgent,
		Grace: limits.Grace, MaxOutput: limits.MaxOutput, MaxMemory: limits.MaxMemory, MaxCPU: limits.MaxCPU,
	}
	spec.Login = cmd.login.Env
	logins := adapter.LoginSources(r.host.Settings.Get().Logins(), r.host.SavedEnv(task.Env))
	spec.Withheld = slices.Concat(logins, cmd.login.Withheld, adapter.ForgeTokens(task.Spec, run.Adapter))
	if cmd.feed.Open() {
		spec.Feed = &cmd.feed.End
	}
	switch s.Kind {
	case fleet.StepService: // It lasts as long as the other steps do.
	case fleet.StepReady:
		spec.Timeout, spec.TimeoutName = limits.ReadyTimeout, "ready_timeout"
	case fleet.StepTeardown:
		spec.Timeout, spec.TimeoutName = fleet.TeardownTimeout, "limit"
	default:
		spec.Timeout, spec.Spent = limits.Timeout, rules.TimeSpent(run, s)
		if s.Kind.Judges() {
			spec.TimeoutName = "checks' timeout"
		}
	}
	if r.host.Store.Shared() {
		spec.LeaseFile, spec.Term = dir.LeaseFile(), run.Term
		if task.Env == "" || !files.Exists(spec.EnvFile) {
			spec.EnvFile = dir.HostEnv()
		}
	}
	if parent := r.host.Settings.Get().Host.Cgroup; parent != "" {
		spec.Cgroup = filepath.Join(parent, fmt.Sprintf("midwatch-%s-%s-%s", r.host.Store.ID(), run.ID, s.Name))
	}
	return spec
}
