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
		for ctx.Err() == nil {
			m, found, err := c.store.UnsentAfter(ctx, last)
			if c.failed(ctx, "read the outbox", err) || !found {
				break
			}
			if !slices.Contains(m.Settled, c.channel) {
				c.carry(ctx, t, m)
			}
			last = m.ID
		}
	}
}

// carry returns when the channel is through with a message, or the daemon leaves.
func (c *courier) carry(ctx context.Context, t ticks, m fleet.Message) {
	c.carrying.Add(1)
	defer c.carrying.Add(-1)
	for tries := 1; ctx.Err() == nil; tries++ {
		settings := c.settings.get()
		err := c.send(ctx, settings.Notify, m)
		if err == nil {
			c.settle(ctx, t, m, fleet.Change{At: moment().Now})
			return
		}
		if ctx.Err() != nil {
			return
		}
		c.Log.Warn("cannot notify", "channel", c.channel, "message", m.ID, "error", err)
		refusal, _ := errors.AsType[notify.Refusal](err)
		delay, warning := rules.Redeliver(moment(), rules.Undelivered{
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
	on := c.settings.get().Notify.On
	through := slices.DeleteFunc(config.Channels(), func(name string) bool { return name != c.channel && slices.Contains(on, name) })
	for {
		err := c.store.Settle(context.WithoutCancel(ctx), m.ID, through, config.Channels(), why)
		if !c.failed(ctx, "record a notification", err) || !t.next(ctx) {
			return
		}
	}
}
