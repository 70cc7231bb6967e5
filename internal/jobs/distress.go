package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/midwatch/midwatch/internal/host"
)

// distressCaller sends an urgent alert that the store cannot take, as when the disk is full, past the outbox.
// Each channel gets it once for as long as the trouble lasts.
type distressCaller struct {
	host *host.Local
	load *Load
	told map[string]bool // by channel
}

func (d *distressCaller) RunOnce(ctx context.Context) (_ Pace, failed error) {
	m := d.load.Unstored.Load()
	if m == nil {
		d.told = nil
		return Pace{}, nil
	}
	if d.told == nil {
		d.told = map[string]bool{}
	}
	settings := d.host.Settings.Get()
	for _, channel := range settings.Notify.On {
		if !d.told[channel] {
			err := (&delivery{host: d.host, channel: channel, message: *m}).try(ctx, settings)
			d.told[channel] = err == nil
			failed = errors.Join(failed, about(channel, err))
		}
	}
	if failed != nil {
		return after(distressRetry), failed
	}
	return Pace{}, nil
}

const distressRetry = 30 * time.Second
