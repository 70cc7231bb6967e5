package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/keeper"
	"github.com/midwatch/midwatch/internal/pool"
	"github.com/midwatch/midwatch/internal/proc"
)

// unattended makes common tools fail or go on instead of asking.
var unattended = []string{"GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=true", "GIT_PAGER=cat", "DEBIAN_FRONTEND=noninteractive"}

// launch starts the step's keeper.
func (s *step) launch(ctx context.Context) (exited <-chan struct{}, err error) {
	limits, settings := s.task.Spec.Limits, s.settings.get()
	spec := keeper.Spec{
		Argv: s.argv, Dir: s.dir, EnvFile: s.home.EnvFile(s.task.Env), Marker: s.marker(), OneStream: s.Kind != fleet.StepAgent,
		Timeout: limits.Timeout, Grace: limits.Grace, MaxOutput: limits.MaxOutput, MaxMemory: limits.MaxMemory, MaxCPU: limits.MaxCPU,
	}
	if s.store.Shared() {
		if !s.lease.held() {
			return nil, errors.New("the host has no lease")
		}
		if spec.LeaseFile, spec.Term = s.home.LeaseFile(), s.run.Term; s.task.Env == "" || !files.Exists(spec.EnvFile) {
			spec.EnvFile = s.home.HostEnv()
		}
	}
	if settings.Host.Cgroup != "" {
		spec.Cgroup = filepath.Join(settings.Host.Cgroup, fmt.Sprintf("midwatch-%s-%s-%s", s.store.ID(), s.id, s.Name))
	}
	for _, earlier := range s.run.Steps {
		if earlier.Exit != nil {
			spec.Spent += earlier.Exit.Duration
		}
	}

	saved := s.savedEnv()
	path := cmp.Or(saved.Get("PATH"), "/usr/local/bin:/usr/bin:/bin")
	env := proc.Env(slices.Concat(unattended, s.env, s.task.Spec.Env)).With(
		spec.Marker,
		home.EnvHome+"="+string(s.home),
		home.EnvTask+"="+s.id.Task.String(),
		home.EnvRun+"="+s.id.String(),
		home.EnvAttempt+"="+strconv.Itoa(s.task.Runs),
		home.EnvStep+"="+string(s.folder),
		"PATH="+filepath.Dir(s.home.Binary())+":"+path,
		home.EnvCommit+"="+cmp.Or(s.run.Merge.Commit, s.task.Work.Start),
		home.EnvProject+"="+s.task.Spec.Place.Project(),
		"PWD="+s.dir,
	)
	shims, err := pool.Shim(s.home, filepath.Join(string(s.folder), pool.ShimFolder), settings.Pools(), saved.With(env...))
	if err != nil {
		return nil, err
	}
	if err := s.folder.OpenInbox(s.task.ReporterOf(s.run)); err != nil {
		return nil, err
	}
	spec.Env = env.With(shims...)
	return s.folder.Launch(ctx, keeper.Binary{Path: s.home.Binary(), Env: s.Env}, spec, s.stdin)
}
