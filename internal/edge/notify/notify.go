// Package notify sends messages to people, and hears their answers. Each kind of channel has files of its own.
//
// No error from here holds a secret. Errors are put together from what is known
// to be safe, such as a status code, instead of being scrubbed afterwards.
package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
)

// deadline bounds one request, or one run of a command.
const deadline = 30 * time.Second

// Channel is one way to reach a person.
type Channel struct {
	send sender
}

type sender func(context.Context, note) error

// Open readies a configured channel, with the secrets that env holds for it.
func Open(name string, c config.Notify, env proc.Env) (ch Channel, err error) {
	switch name {
	case config.ChannelSlack:
		ch.send, err = slack(c.Slack, env)
	case config.ChannelNtfy:
		ch.send, err = ntfy(c.Ntfy, env)
	case config.ChannelWebhook:
		ch.send, err = webhook(c.Webhook)
	case config.ChannelCommand:
		ch.send, err = command(c.Command, env)
	default:
		err = fmt.Errorf("there is no channel %q", name)
	}
	return ch, err
}

// Send tries once to deliver a notice, with no buttons.
func (c Channel) Send(ctx context.Context, n Notice) error {
	return inTime(ctx, func(ctx context.Context) error { return c.send(ctx, n.note()) })
}

func inTime(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, fmt.Errorf("it took more than %s", deadline))
	defer cancel()
	err := try(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Refusal is a channel's answer that it has not taken a message. Any other
// error may pass, and is worth another try.
type Refusal struct {
	Why string
	// Final means that another try would fare no better.
	Final bool
	// RetryAfter is how long the channel asked to be left alone.
	RetryAfter time.Duration
}

func (r Refusal) Error() string { return r.Why }

// ErrUnset is the cause when a variable that should hold a secret is empty.
var ErrUnset = errors.New("is not set")

func secret(env proc.Env, variable string) (string, error) {
	value := strings.TrimSpace(env.Get(variable))
	if value == "" {
		return "", fmt.Errorf("%s %w", variable, ErrUnset)
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' }) {
		return "", fmt.Errorf("%s holds a space or a control character", variable)
	}
	return value, nil
}
