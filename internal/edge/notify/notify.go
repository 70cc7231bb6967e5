// Package notify sends messages to people. Each kind of channel has a file of its own.
//
// No error from here holds a secret. Errors are put together from what is known
// to be safe, such as a status code, instead of being scrubbed afterwards.
package notify

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	// deadline bounds one try.
	deadline = 30 * time.Second
	// maxText is in bytes. Slack splits a message above 4,000 characters, and
	// ntfy makes an attachment of one above 4,096 bytes.
	maxText = 3800
)

// note is a message as a webhook or a command gets it.
type note struct {
	ID       string        `json:"id"`
	Key      string        `json:"key"`
	Type     string        `json:"type"`
	Priority string        `json:"priority"`
	Message  string        `json:"message"`
	Task     *fleet.TaskID `json:"task"`
	Host     string        `json:"host"`
	At       time.Time     `json:"at"`
}

func newNote(m fleet.Message, host string) note {
	n := note{
		ID: strconv.FormatInt(m.ID, 10), Key: m.Key, Type: m.Type, Priority: m.Priority.String(),
		Message: wordsOf(m), Host: text.Line(host, 64), At: m.At.UTC(),
	}
	if m.Task != 0 {
		n.Task = &m.Task
	}
	return n
}

// wordsOf ends a gate's message with how to answer it, however much of the rest must be cut.
func wordsOf(m fleet.Message) string {
	var answer string
	if m.Gate != 0 {
		answer = fmt.Sprintf("\nOptions: %s. `midwatch gate resolve %s OPTION` answers.", text.Line(text.List(m.Options), maxText/4),
			m.Gate)
	}
	return text.Head(text.Clean(m.Text), maxText-len(answer)) + answer
}

func (n note) title() string { return "midwatch on " + n.Host }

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

// Send tries once to deliver a message from a host.
func (c Channel) Send(ctx context.Context, m fleet.Message, host string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, fmt.Errorf("it took more than %s", deadline))
	defer cancel()
	err := c.send(ctx, newNote(m, host))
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
