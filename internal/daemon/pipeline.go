package daemon

import (
	"context"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
)

// conduct adds the fixes that pipelines wait for. All else about them follows from their tasks' order.
func (d *daemon) conduct(ctx context.Context, t ticks) {
	for t.next(ctx) {
		pipelines, err := d.store.Mending(ctx)
		d.failed(ctx, "read the pipelines", err)
		for _, id := range pipelines {
			d.failed(ctx, "add a fix", d.acting(d.Env).Mend(ctx, id))
		}
	}
}

// keepSchedules starts each pipeline whose time has come.
func (d *daemon) keepSchedules(ctx context.Context, t ticks) {
	for t.next(ctx) {
		schedules, err := d.store.Schedules(ctx)
		d.failed(ctx, "read the schedules", err)
		for _, s := range schedules {
			if s.Wait.Left(d.store.Now()) == 0 && d.home.Order() == home.Serve && d.mayFire(ctx, s) {
				d.failed(ctx, "start "+s.Formula, d.alone(ctx, "schedule "+s.Key(), func(ctx context.Context) error {
					return d.acting(d.envOf(fleet.Task{Env: s.Env})).Fire(ctx, s)
				}))
			}
		}
	}
}

// mayFire leaves a schedule to the host that has its checkout. While that one is
// away, one with a checkout at the same path stands in; later any does, to raise the alert.
func (d *daemon) mayFire(ctx context.Context, s fleet.Schedule) bool {
	if s.Host == "" || s.Host == d.host {
		return true
	}
	now := d.store.Now()
	if host, err := d.store.Host(ctx, s.Host); host.Present(now) || err != nil && !fleet.NotFound.Of(err) {
		return false
	}
	return files.Exists(s.Root) || now.Sub(s.Wait.Until) > d.lease.Expiry()
}

func (d *daemon) acting(env proc.Env) *service.Service {
	return service.New(state.ForDaemon(d.home, d.store, env))
}

// brief reads what the run's agent is to know of its pipeline.
func (r *driver) brief(ctx context.Context) (b prompt.Brief, err error) {
	if b.Pipeline, err = r.store.Pipeline(ctx, r.task.Spec.Part.Pipeline); err != nil {
		return b, err
	}
	if r.run.AgentStep() == nil { // Afterwards the worktree is the agent's, and its prompt has been read.
		if b.Unmerged, err = r.unmerged(ctx); err != nil {
			return b, err
		}
	}
	if r.task.Spec.Part.Name != prompt.Analyst {
		return b, nil
	}
	var items []fleet.TaskID
	for _, step := range b.Pipeline.Steps {
		if step.FansOut {
			items = append(items, step.Tasks...)
		}
	}
	if b.Work, err = r.store.TasksByID(ctx, items); err != nil {
		return b, err
	}
	others, err := r.store.Tasks(ctx, store.Filter{States: fleet.UnfinishedStates(), Service: b.Pipeline.Service, Last: 200})
	b.Work = append(b.Work, slices.DeleteFunc(others, func(t fleet.Task) bool {
		return t.Spec.Part.Pipeline == b.Pipeline.ID || t.Spec.Part.ReadOnly
	})...)
	return b, err
}

// unmerged returns what a merge step has yet to merge. Any other has nothing.
func (r *driver) unmerged(ctx context.Context) ([]string, error) {
	if !r.task.Spec.Part.Merge || r.task.Spec.Place.InPlace {
		return nil, nil
	}
	predecessors, err := r.store.TasksByID(ctx, r.task.Spec.After)
	if err != nil {
		return nil, err
	}
	return r.tree().Unmerged(ctx, predecessors)
}

// mergeProblem says what keeps a merge step's staged work from being its predecessors', merged.
func (r *driver) mergeProblem(ctx context.Context) (string, error) {
	unmerged, err := r.unmerged(ctx)
	switch {
	case len(unmerged) > 0:
		return "it has not merged " + strings.Join(unmerged, "; "), err
	case err != nil || !r.task.Spec.Part.Merge:
		return "", err
	}
	predecessors, err := r.store.TasksByID(ctx, r.task.Spec.After)
	if err != nil {
		return "", err
	}
	marked, err := r.tree().Marked(ctx, predecessors)
	if len(marked) == 0 {
		return "", err
	}
	return "it has left conflict markers in " + text.List(marked), err
}
