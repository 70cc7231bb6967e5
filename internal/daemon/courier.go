package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/notify"
	"github.com/midwatch/midwatch/internal/rules"
)

// lastWord is how long a daemon that is leaving waits for a channel's answer.
// A try that is cut short may have arrived, and is repeated all the same.
const lastWord = 2 * time.Second

// courier takes the outbox's messages to one channel, in order.
type courier struct {
	*daemon
	channel  string
	carrying *atomic.Int64
}

func (c *courier) run(ctx context.Context, t ticks) {
	var last int64
	for t.next(ctx) {
		_, found, err := c.store.UnsentAfter(ctx, last)
		if err == nil && found {
			err = c.alone(ctx, "outbox "+c.channel, func(ctx context.Context) (err error) {
				last, err = c.empty(ctx, t, last)
				return err
			})
		}
		c.failed(ctx, "read the outbox", err)
	}
}

// empty carries the messages after an id, and returns the last that it is through with.
func (c *courier) empty(ctx context.Context, t ticks, last int64) (int64, error) {
	for {
		if on, err := c.channels(ctx); err != nil || slices.Contains(on, c.channel) && !slices.Contains(c.settings.get().Notify.On, c.channel) {
			return last, err // It is another host's channel.
		}
		m, found, err := c.store.UnsentAfter(ctx, last)
		if !found {
			return last, err
		}
		if !slices.Contains(m.Settled, c.channel) {
			c.carry(ctx, t, m)
		}
		if ctx.Err() != nil {
			return last, ctx.Err()
		}
		last = m.ID
	}
}

// channels returns those that this host or any other has configured.
func (c *courier) channels(ctx context.Context) ([]string, error) {
	on := c.settings.get().Notify.On
	if !c.store.Shared() {
		return on, nil
	}
	hosts, err := c.store.Hosts(ctx)
	for _, h := range hosts {
		if h.Name != c.host {
			on = slices.Concat(on, h.Channels)
		}
	}
	return on, err
}

// carry returns when the channel is through with a message, or the daemon leaves.
func (c *courier) carry(ctx context.Context, t ticks, m fleet.Message) {
	c.carrying.Add(1)
	defer c.carrying.Add(-1)
	for tries := 1; ctx.Err() == nil; tries++ {
		settings := c.settings.get()
		err := c.send(ctx, settings.Notify, m)
		if err == nil {
			c.settle(ctx, t, m, fleet.Change{At: c.moment().Now})
			return
		}
		if ctx.Err() != nil {
			return
		}
		c.Log.Warn("cannot notify", "channel", c.channel, "message", m.ID, "error", err)
		refusal, _ := errors.AsType[notify.Refusal](err)
		delay, warning := rules.Redeliver(c.moment(), rules.Undelivered{
			Message: m, Channel: c.channel, Why: err.Error(), Tries: tries, Final: refusal.Final, RetryAfter: refusal.RetryAfter,
		})
		if delay == 0 {
			c.settle(ctx, t, m, warning)
			return
		}
		c.failed(ctx, "record a warning", c.store.Commit(ctx, warning))
		c.rest(ctx, t, delay, settings)
	}
}

// send succeeds at once for a channel that is not configured.
func (c *courier) send(ctx context.Context, settings config.Notify, m fleet.Message) error {
	if !slices.Contains(settings.On, c.channel) {
		return nil
	}
	channel, err := notify.Open(c.channel, settings, c.Env)
	if errors.Is(err, notify.ErrUnset) {
		return fmt.Errorf("%w for the daemon, which has the environment of the command that started it; "+
			"run `midwatch stop`, then start it where that is set", err)
	}
	if err != nil {
		return err
	}
	try, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWord, cancel) })()
	return channel.Send(try, m, c.host)
}

// rest waits out a delay, unless the settings change: they may hold the cure.
func (c *courier) rest(ctx context.Context, t ticks, delay time.Duration, tried *config.Config) {
	ctx, cancel := context.WithTimeout(ctx, delay)
	defer cancel()
	for t.next(ctx) {
		if c.settings.get() != tried {
			return
		}
	}
}

// settle outwaits a store that cannot be written, so that the message is not
// sent again. It also speaks for the channels that are not configured, which
// spares their couriers a commit each.
func (c *courier) settle(ctx context.Context, t ticks, m fleet.Message, why fleet.Change) {
	for {
		on, err := c.channels(context.WithoutCancel(ctx))
		if err == nil {
			through := slices.DeleteFunc(config.Channels(), func(name string) bool { return name != c.channel && slices.Contains(on, name) })
			err = c.store.Settle(context.WithoutCancel(ctx), m.ID, through, config.Channels(), why)
		}
		if !c.failed(ctx, "record a notification", err) || !t.next(ctx) {
			return
		}
	}
}
