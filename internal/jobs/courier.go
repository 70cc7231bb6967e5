package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/notify"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// courier takes the outbox's messages to one channel, in order. One run of it lasts until the outbox is
// empty, and keeps the channel's lock through its retries, so that no other host sends the same message.
type courier struct {
	host    *host.Local
	load    *Load
	channel string
	through int64 // the id of the last message that the channel is through with
}

func (c *courier) RunOnce(ctx context.Context) (Pace, error) {
	if _, found, err := c.host.Store.UnsentAfter(ctx, c.through); err != nil || !found {
		return Pace{}, err
	}
	return Pace{}, alone(ctx, c.host.Lease, "outbox "+c.channel, c.empty)
}

func (c *courier) empty(ctx context.Context) error {
	for {
		inUse, err := c.channelsInUse(ctx)
		if err != nil {
			return err
		}
		if slices.Contains(inUse, c.channel) && !slices.Contains(c.host.Settings.Get().Notify.On, c.channel) {
			return nil // The channel is another host's.
		}
		m, found, err := c.host.Store.UnsentAfter(ctx, c.through)
		if !found {
			return err
		}
		if !slices.Contains(m.Settled, c.channel) {
			c.carry(ctx, m)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c.through = m.ID
	}
}

// channelsInUse returns those that this host or any other has configured.
func (c *courier) channelsInUse(ctx context.Context) ([]string, error) {
	inUse := c.host.Settings.Get().Notify.On
	if !c.host.Store.Shared() {
		return inUse, nil
	}
	hosts, err := c.host.Store.Hosts().All(ctx)
	for _, h := range hosts {
		if h.Name != c.host.Name {
			inUse = slices.Concat(inUse, h.Channels)
		}
	}
	return inUse, err
}

// carry returns when the channel is through with a message, or the daemon leaves.
func (c *courier) carry(ctx context.Context, m fleet.Message) {
	c.load.Messages.Add(1)
	defer c.load.Messages.Add(-1)
	way := delivery{host: c.host, channel: c.channel, message: m}
	for tries := 1; ctx.Err() == nil; tries++ {
		settings, replaced := c.host.Settings.Watch()
		err := way.try(ctx, settings)
		if err == nil {
			c.settle(ctx, m, fleet.Change{At: c.host.Store.Now()})
			return
		}
		if ctx.Err() != nil {
			return
		}
		c.host.Log.Warn("cannot notify", "channel", c.channel, "message", m.ID, "error", err)
		refusal, _ := errors.AsType[notify.Refusal](err)
		delay, warning := rules.Redeliver(c.host.Moment(), rules.Undelivered{
			Message: m, Channel: c.channel, Why: err.Error(), Tries: tries, Final: refusal.Final, RetryAfter: refusal.RetryAfter,
		})
		if delay == 0 {
			c.settle(ctx, m, warning)
			return
		}
		c.host.LogFailure(ctx, "record a warning", c.host.Store.Commit(ctx, warning))
		select {
		case <-time.After(delay):
		case <-replaced: // New settings may hold the cure.
		case <-ctx.Done():
		}
	}
}

// settle records that the channel is through with a message. It waits out a store that cannot be written, so that the
// message is not sent again. It also speaks for the channels that nobody uses, which spares their couriers a commit each.
func (c *courier) settle(ctx context.Context, m fleet.Message, why fleet.Change) {
	for {
		inUse, err := c.channelsInUse(context.WithoutCancel(ctx))
		if err == nil {
			hasOwnCourier := func(name string) bool { return name != c.channel && slices.Contains(inUse, name) }
			through := slices.DeleteFunc(config.Channels(), hasOwnCourier)
			err = c.host.Store.Settle(context.WithoutCancel(ctx), m.ID, through, config.Channels(), why)
		}
		c.host.LogFailure(ctx, "record a notification", err)
		if err == nil || !sleep(ctx, time.Second) {
			return
		}
	}
}
