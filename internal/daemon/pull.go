package daemon

import (
	"context"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// openPulls pushes the work that has passed, and opens its pull requests.
func (d *daemon) openPulls(ctx context.Context, t ticks) {
	for t.next(ctx) {
		active, err := d.store.Validating(ctx)
		d.failed(ctx, "read the candidates", err)
		for _, task := range active {
			if task.Publishing() && d.minds(task) && d.mayUse(task, task.Spec.Proposal.Forge) {
				d.failed(ctx, "open the pull request of task "+task.ID.String(), d.alone(ctx, "pull "+task.ID.String(), func(ctx context.Context) error { return d.openPull(ctx, task.ID) }))
			}
		}
	}
}

// openPull reads the task again, as it may have been cancelled during another's push.
func (d *daemon) openPull(ctx context.Context, id fleet.TaskID) error {
	dossier, err := d.store.Dossier(ctx, id)
	if err != nil || !rules.MayPublish(dossier, d.store.Now()) {
		return err
	}
	return d.acting(d.Env).Publish(ctx, dossier.Task, d.treeOf(dossier.Task), d.settings.get())
}

// mayUse leaves a forge to the hosts that have its token, and to the task's first, which says so if it has none.
func (d *daemon) mayUse(t fleet.Task, on fleet.Forge) bool {
	return t.Spec.Place.Host == "" || t.Spec.Place.Host == d.host || on.TokenEnv == "" || d.Env.Get(on.TokenEnv) != ""
}
