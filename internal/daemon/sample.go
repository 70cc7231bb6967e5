package daemon

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/headroom"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/view"
)

const (
	sampleInterval = 30 * time.Second
	keepSamples    = 7 * 24 * time.Hour
)

// sampleMemory records what runs hold while there are any: often at first, so that a short night has a chart too.
func (d *daemon) sampleMemory(ctx context.Context, t ticks, live func() int64) {
	for t.next(ctx) {
		for began := time.Now(); live() > 0; {
			if !sleep(ctx, min(max(time.Since(began)/10, time.Second, time.Duration(live())*restPerTask), sampleInterval)) {
				return
			}
			_, used, err := view.HeldMemory(ctx, d.store.Reader, d.home, func() (proc.Table, error) { return d.processes.table(shortWait) })
			if err == nil {
				err = d.store.AddSample(ctx, d.host, store.Sample{At: time.Now(), Used: used, Free: headroom.Memory()}, keepSamples)
			}
			d.failed(ctx, "record the use of memory", err)
		}
	}
}
