package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/pool"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// unattended makes common tools fail or go on instead of asking.
var unattended = []string{"GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true", "GIT_PAGER=cat", "DEBIAN_FRONTEND=noninteractive"}

// environment returns what a step gets on top of its task's saved environment, and writes the pools' shims for it.
// The task's variables are left for the keeper to fill in, since what they refer to may be secret.
func (r *runner) environment(s fleet.Step, cmd command, withheld []string) (env proc.Env, variables []fleet.Variable, err error) {
	task, run, dir, folder := r.records.task, r.records.run, r.host.Home, r.folder(s.Name)
	saved := r.host.SavedEnv(task.Env).Without(withheld...)
	env = proc.Env(slices.Concat(unattended, cmd.env, task.Spec.Env)).With(
		r.marker(s.Name),
		home.EnvHome+"="+string(dir),
		home.EnvTask+"="+task.ID.String(),
		home.EnvRun+"="+run.ID.String(),
		home.EnvAttempt+"="+strconv.Itoa(task.Runs),
		home.EnvStep+"="+string(folder),
		home.EnvCommit+"="+cmp.Or(run.Merge.Commit, task.Work.Start),
		home.EnvProject+"="+task.Spec.Place.Project(),
		"PWD="+cmd.dir,
	)
	if r.allotment.Port != 0 { // A run that an earlier release began has none.
		env = env.With(home.EnvPort+"="+strconv.Itoa(r.allotment.Port), "TMPDIR="+r.tempDir())
	}
	if task.Role(run.ID, s.Kind) == fleet.StepCheck && !saved.Has("CI") {
		env = env.With("CI=true")
	}
	variables = task.VariablesOf(run.ID)
	if s.Kind == fleet.StepAgent {
		variables = task.AgentVariables(run.ID)
	}

	// PATH alone is settled here, so that midwatch and the shims come first on it.
	whole := step.Spec{Env: env, Variables: variables}.Environment(saved)
	variables = slices.DeleteFunc(slices.Clone(variables), func(v fleet.Variable) bool {
		return v.Name == "PATH" || slices.Contains(cmd.login.Withheld, v.Name)
	})
	path := "PATH=" + home.StepPath(filepath.Dir(dir.Binary()), whole)
	shims, err := pool.WriteShims(dir, folder, r.host.Settings.Get().Pools(), whole.With(path))
	return env.With(path).With(shims...), variables, err
}

// makeTemp makes the run's temporary folder before each step, since an earlier step may have removed it.
func (r *runner) makeTemp() error {
	if r.allotment.TempDir == "" {
		return nil
	}
	return os.MkdirAll(r.tempDir(), 0o700)
}

// tempDir is the TMPDIR of the run's steps. A trial is set up anew, and so needs an empty one.
func (r *runner) tempDir() string {
	if r.records.run.Trial() != nil {
		return filepath.Join(r.allotment.TempDir, "trial")
	}
	return r.allotment.TempDir
}

// releaseTemp removes the temporary folder of a run that has ended, unless the task's next run inherits it.
func (r *runner) releaseTemp(ctx context.Context) {
	if dir := r.allotment.TempDir; dir != "" && dir != r.records.task.KeptAllotment(r.host.Name).TempDir {
		r.host.LogFailure(ctx, "remove a temporary folder", files.RemoveTree(dir))
	}
}
