package daemon

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// openPulls pushes the work that has passed, and opens its pull requests.
func (d *daemon) openPulls(ctx context.Context, t ticks) {
	for t.next(ctx) {
		active, err := d.store.Validating(ctx)
		d.failed(ctx, "read the candidates", err)
		for _, task := range active {
			if task.Publishing() {
				d.failed(ctx, "open the pull request of task "+task.ID.String(), d.openPull(ctx, task.ID))
			}
		}
	}
}

// openPull reads the task again, as it may have been cancelled during another's push.
func (d *daemon) openPull(ctx context.Context, id fleet.TaskID) error {
	dossier, err := d.store.Dossier(ctx, id)
	if err != nil || !rules.MayPublish(dossier, time.Now()) {
		return err
	}
	return d.acting(d.Env).Publish(ctx, dossier.Task, d.treeOf(dossier.Task), d.settings.get())
}
