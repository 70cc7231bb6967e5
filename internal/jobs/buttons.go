package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/notify"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
)

const (
	// lateAnswers is how long a channel is still listened to after its last gate, to tell a late answer what has happened.
	lateAnswers = 10 * time.Minute
	// steadyConnection is how long one must have lasted for the next to be made with no delay.
	steadyConnection = time.Minute
	// buttonsRest is how often a listener looks whether it is still wanted, or tries for the lock that another host has.
	buttonsRest = 5 * time.Second
	// retireRetry is the pause after a channel has failed to replace a message.
	retireRetry = time.Minute
)

func daemonState(h *host.Local) *state.State { return state.ForDaemon(h.Home, h.Store, h.Env) }

func openButtons(h *host.Local, channel string, settings config.Notify) (notify.Buttons, error) {
	buttons, err := notify.OpenButtons(channel, settings, h.Env, h.Name)
	return buttons, explainUnset(err)
}

func hearing(h *host.Local) notify.Hear {
	return func(ctx context.Context, press fleet.Press) (string, error) {
		return service.PressButton(ctx, daemonState(h), press)
	}
}

// answerListener hears the presses of one channel's buttons. One run of it lasts for one connection, which it makes only
// while a press can come, and only if no other host has one.
type answerListener struct {
	host     *host.Local
	stay     stay
	channel  string
	failures int // connections in a row that have not lasted
}

func (l *answerListener) RunOnce(ctx context.Context) (Pace, error) {
	h := l.host
	settings, replaced := h.Settings.Watch()
	wanted, err := l.wanted(ctx, settings.Notify)
	l.stay.ask(wanted)
	if !wanted {
		l.failures = 0
		return Pace{}, err
	}
	buttons, err := openButtons(h, l.channel, settings.Notify)
	if err != nil { // The lock is left to a host that can listen.
		return l.retry(ctx, err), err
	}
	held, release, ok := h.Lease.Lock(ctx, "answers "+l.channel)
	if !ok {
		return after(buttonsRest), nil
	}
	defer release()
	listening, stop := context.WithCancel(held)
	defer stop()
	go func() {
		defer stop()
		l.awaitEnd(listening, settings.Notify, replaced)
	}()

	began := time.Now()
	err = buttons.Listen(listening, hearing(h))
	if listening.Err() != nil {
		l.failures = 0
		return after(0), nil
	}
	if time.Since(began) >= steadyConnection && !errors.Is(err, notify.ErrSilent) {
		l.failures = 0
		h.Log.Info("a long connection has ended", "channel", l.channel, "why", err) // Servers and proxies do that routinely.
		return after(0), nil
	}
	return l.retry(ctx, err), err
}

func (l *answerListener) wanted(ctx context.Context, settings config.Notify) (bool, error) {
	if !settings.HasButtons(l.channel) {
		return false, nil
	}
	return l.host.Store.Ballots().AnyInPlay(ctx, l.channel, l.host.Store.Now().Add(-lateAnswers))
}

// awaitEnd returns when a connection is no longer wanted, or was made with old settings.
func (l *answerListener) awaitEnd(ctx context.Context, settings config.Notify, replaced <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-replaced:
			return
		case <-time.After(buttonsRest):
		}
		if wanted, err := l.wanted(ctx, settings); err == nil && !wanted {
			return
		}
	}
}

func (l *answerListener) retry(ctx context.Context, why error) Pace {
	l.failures++
	delay, warning := rules.Relisten(l.host.Moment(), l.channel, l.failures, why)
	l.host.LogFailure(ctx, "record a warning", l.host.Store.Commit(ctx, warning))
	return after(delay)
}

// buttonRetirer replaces a channel's messages whose buttons are spent, so that the phone shows what became of each gate.
type buttonRetirer struct {
	host    *host.Local
	channel string
}

// RunOnce looks before it takes the lock, since there is seldom anything to do.
func (r buttonRetirer) RunOnce(ctx context.Context) (Pace, error) {
	h := r.host
	settings := h.Settings.Get().Notify
	if !settings.HasButtons(r.channel) {
		return Pace{}, nil
	}
	if due, err := h.Store.Ballots().ToRetire(ctx, r.channel); err != nil || len(due) == 0 {
		return Pace{}, err
	}
	buttons, err := openButtons(h, r.channel, settings)
	if err == nil {
		err = alone(ctx, h.Lease, "retire "+r.channel, func(ctx context.Context) error { return r.retireAll(ctx, buttons) })
	}
	if err != nil {
		return after(retireRetry), err
	}
	return Pace{}, nil
}

func (r buttonRetirer) retireAll(ctx context.Context, buttons notify.Buttons) error {
	due, err := r.host.Store.Ballots().ToRetire(ctx, r.channel)
	for _, ballot := range due {
		if err := r.retire(ctx, buttons, ballot); err != nil {
			return fmt.Errorf("gate %s: %w", ballot.Gate, err)
		}
	}
	return err
}

func (r buttonRetirer) retire(ctx context.Context, buttons notify.Buttons, ballot fleet.Ballot) error {
	h := r.host
	if ballot.Posted != "" {
		gate, held, err := readGate(ctx, h, ballot.Gate)
		if err != nil {
			return err
		}
		err = buttons.Retire(ctx, ballot, rules.Epilogue(gate, held))
		if err != nil && !isFinal(err) {
			return err
		}
		h.LogFailure(ctx, "replace a message", err)
	}
	return editBallot(ctx, h, ballot.ID, func(b *fleet.Ballot) {
		if b.Posted == ballot.Posted { // Otherwise the message has gone out meanwhile, and is yet to be replaced.
			b.RetiredAt = h.Store.Now()
		}
	})
}

func isFinal(err error) bool {
	refusal, _ := errors.AsType[notify.Refusal](err)
	return refusal.Final
}

// readGate returns a gate and the tasks that it holds, as they stand at one moment.
func readGate(ctx context.Context, h *host.Local, id fleet.GateID) (gate fleet.Gate, held []fleet.Task, err error) {
	err = h.Store.View(ctx, func(r store.Reader) (err error) {
		if gate, err = r.Gates().Get(ctx, id); err != nil {
			return err
		}
		held, err = r.TasksByID(ctx, gate.Tasks)
		return err
	})
	return gate, held, err
}

func editBallot(ctx context.Context, h *host.Local, id string, edit func(*fleet.Ballot)) error {
	return updateAndWake(ctx, h, func(r store.Reader) (fleet.Change, error) {
		ballot, found, err := r.Ballots().Get(ctx, id)
		if !found {
			return fleet.Change{}, err
		}
		edit(&ballot)
		return fleet.Change{At: h.Store.Now(), Actor: h.Moment().Actor, Ballots: []fleet.Ballot{ballot}}, nil
	})
}
