package jobs

import (
	"context"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/service"
)

// opsMirror keeps the ops folder up to date, with an alert for as long as it cannot.
type opsMirror struct {
	host     *host.Local
	homeless func() bool
}

func (m opsMirror) RunOnce(ctx context.Context) (Pace, error) {
	finding := rules.Finding{Type: "ops_folder", Priority: fleet.P2}
	if err := m.mirror(ctx); err != nil {
		finding.Message = "The ops folder is out of date: " + err.Error()
	}
	return Pace{}, m.host.Alert(ctx, finding)
}

// Finish mirrors once more, since the end of the last run may be the very reason that the daemon leaves.
func (m opsMirror) Finish(ctx context.Context) error {
	if m.homeless() {
		return nil
	}
	return m.mirror(ctx)
}

func (m opsMirror) mirror(ctx context.Context) error {
	return service.Mirror(ctx, m.host.Store, m.host.Home, m.host.Settings.Get().Ops.Dir)
}
