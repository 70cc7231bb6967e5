package doctor

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/notify"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/state"
)

// TryChannels sends a test message through each channel, with the caller's environment, and tries the way back.
// The message does not go through the outbox.
func TryChannels(ctx context.Context, env proc.Env) []Check {
	d := &doctor{env: env}
	c, err := state.LoadConfig(env, "")
	if err != nil {
		d.report("settings", Broken, err, "")
		return d.checks
	}
	if len(c.Notify.On) == 0 {
		d.report("notify", Broken, fleet.Failure.Errorf("no channel is configured, so nothing was sent").
			Try("add [notify.slack], [notify.ntfy], [notify.webhook] or [notify.command] to %s", config.UserFile(env)), "")
	}
	host, _ := os.Hostname() // A test is as good with no host name.
	const words = "This is a test from `midwatch doctor --notify`."
	test := fleet.Message{Key: "test", Type: "test", Priority: fleet.P3, At: time.Now(), Text: words}
	for _, name := range c.Notify.On {
		channel, err := d.open(name, c)
		if err == nil {
			err = channel.Send(ctx, notify.Notice{Message: test, Host: host})
		}
		d.report("notify."+name, Broken, err, "it took a test message")
		if c.Notify.HasButtons(name) {
			d.report("notify."+name+".buttons", Broken, d.tryButtons(ctx, name, c, host), "the way back for answers is open")
		}
	}
	return d.checks
}

func (d *doctor) tryButtons(ctx context.Context, name string, c *config.Config, host string) error {
	buttons, err := notify.OpenButtons(name, c.Notify, state.OwnEnv(d.env), host)
	if err != nil {
		return explainUnset(err)
	}
	if err := buttons.Vet(ctx); err != nil {
		return err
	}
	return buttons.TryWayBack(ctx)
}

// channels checks what can be known without sending anything.
func (d *doctor) channels(c *config.Config) {
	for _, name := range c.Notify.On {
		_, err := d.open(name, c)
		if err == nil && c.Notify.HasButtons(name) {
			_, err = notify.OpenButtons(name, c.Notify, state.OwnEnv(d.env), "")
			err = explainUnset(err)
		}
		d.report("notify."+name, Warning, err, "configured; `midwatch doctor --notify` sends a test")
	}
}

func (d *doctor) open(name string, c *config.Config) (notify.Channel, error) {
	channel, err := notify.Open(name, c.Notify, state.OwnEnv(d.env))
	return channel, explainUnset(err)
}

func explainUnset(err error) error {
	if errors.Is(err, notify.ErrUnset) {
		return fleet.Failure.Errorf("%w", err).
			Try("export it before the daemon starts, which has the environment of the command that started it")
	}
	return err
}
