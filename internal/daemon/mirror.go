package daemon

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/service"
)

// mirrorOps keeps the ops folder up to date, with an alert for as long as it cannot.
func (d *daemon) mirrorOps(ctx context.Context, t ticks) {
	mirror := func(ctx context.Context) error {
		return service.Mirror(ctx, d.store, d.home, d.settings.get().Ops.Dir)
	}
	for t.next(ctx) {
		finding := rules.Finding{Type: "ops_folder", Priority: fleet.P2}
		if err := mirror(ctx); err != nil {
			finding.Message = "The ops folder is out of date: " + err.Error()
		}
		d.failed(ctx, "say how the ops folder stands", d.alert(ctx, []rules.Finding{finding}))
	}
	// The end of the last run may be the very reason that the daemon leaves.
	if !d.lock.Orphaned() {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		d.failed(last, "bring the ops folder up to date", mirror(last))
	}
}
