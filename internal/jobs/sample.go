package jobs

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/base/headroom"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/view"
)

const (
	sampleInterval = 30 * time.Second
	keepSamples    = 7 * 24 * time.Hour
)

// memorySampler records what runs hold while there are any: often at first, so that a short night has a chart too.
type memorySampler struct {
	host      *host.Local
	load      *Load
	busySince time.Time // zero while no run is live
}

func (s *memorySampler) RunOnce(ctx context.Context) (pace Pace, err error) {
	if s.busySince.IsZero() {
		s.busySince = time.Now()
	} else {
		err = s.sample(ctx)
	}
	live := s.load.Runs.Load()
	if live == 0 {
		s.busySince = time.Time{}
		return Pace{}, err
	}
	return after(min(max(time.Since(s.busySince)/10, time.Second, time.Duration(live)*restPerTask), sampleInterval)), err
}

func (s *memorySampler) sample(ctx context.Context) error {
	h := s.host
	_, used, err := view.HeldMemory(ctx, h.Store.Reader, h.Home, func() (proc.Table, error) { return h.Processes.Table(time.Second) })
	if err != nil {
		return err
	}
	return h.Store.AddSample(ctx, h.Name, store.Sample{At: time.Now(), Used: used, Free: headroom.Memory()}, keepSamples)
}
