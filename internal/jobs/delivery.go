package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/notify"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/service"
)

// delivery is one message's way to one channel, through however many tries.
type delivery struct {
	host    *host.Local
	channel string
	message fleet.Message

	// The buttons of the last try. Their tokens are nowhere else, so a new daemon issues new ones.
	ballot fleet.Ballot
	tokens []string
}

// try succeeds at once for a channel that is not configured.
func (d *delivery) try(ctx context.Context, settings *config.Config) error {
	if !slices.Contains(settings.Notify.On, d.channel) {
		return nil
	}
	channel, err := notify.Open(d.channel, settings.Notify, d.host.Env)
	if err != nil {
		return explainUnset(err)
	}
	// A daemon that is leaving gives the try a moment more. One that is cut short may have arrived, and is repeated all the same.
	try, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWord, cancel) })()

	notice, err := d.notice(try, settings.Host.GateTimeout)
	if err != nil {
		return err
	}
	if notice.Gate.ID == 0 || !notice.Gate.Open() || !settings.Notify.HasButtons(d.channel) {
		return channel.Send(try, notice)
	}
	whyNot, err := d.offer(try, settings.Notify, notice)
	if whyNot == nil {
		return err
	}
	if err := channel.Send(try, notice); err != nil {
		return err
	}
	warning := rules.WithoutButtons(d.host.Moment(), d.message, d.channel, whyNot)
	d.host.LogFailure(ctx, "record a warning", d.host.Store.Commit(try, warning))
	return nil
}

// notice tells of a gate as it stands now.
func (d *delivery) notice(ctx context.Context, timeout time.Duration) (n notify.Notice, err error) {
	n = notify.Notice{Message: d.message, Host: d.host.Name}
	if d.message.Gate == 0 {
		return n, nil
	}
	n.Gate, n.Held, err = readGate(ctx, d.host, d.message.Gate)
	n.Message.Text = rules.GateWords(d.message, n.Gate, n.Held)
	n.TimesOutAt = rules.TimesOutAt(n.Gate, timeout)
	return n, err
}

// offer sends a gate's notice with buttons. If those are not to be had, it says why not, and the notice can go without.
func (d *delivery) offer(ctx context.Context, settings config.Notify, n notify.Notice) (whyNot, err error) {
	buttons, whyNot := openButtons(d.host, d.channel, settings)
	if whyNot != nil {
		return whyNot, nil
	}
	err = buttons.Vet(ctx)
	if err == nil {
		err = d.post(ctx, buttons, n)
	}
	if errors.Is(err, notify.ErrExposed) || isFinal(err) {
		return err, nil
	}
	return nil, err
}

// post stores the ballot before its message goes, so that no press can come too early.
func (d *delivery) post(ctx context.Context, buttons notify.Buttons, n notify.Notice) error {
	s := daemonState(d.host)
	if edition := service.EditionOf(ctx, s, n.Gate, n.Held); edition != d.ballot.Edition {
		ballot, tokens, err := service.IssueBallot(ctx, s, d.channel, n.Gate, edition)
		if err != nil {
			return err
		}
		d.ballot, d.tokens = ballot, tokens
	}
	posted, err := buttons.Offer(ctx, n, d.ballot.ID, d.tokens)
	if err != nil {
		return err
	}
	// The buttons work without this, which only lets their message be replaced.
	d.host.LogFailure(ctx, "record a message's buttons", editBallot(ctx, d.host, d.ballot.ID, func(b *fleet.Ballot) {
		if b.Posted != posted {
			b.Posted, b.RetiredAt = posted, time.Time{}
		}
	}))
	return nil
}

func explainUnset(err error) error {
	if errors.Is(err, notify.ErrUnset) {
		return fmt.Errorf("%w for the daemon, which has the environment of the command that started it; "+
			"run `midwatch stop`, then start it where that is set", err)
	}
	return err
}
