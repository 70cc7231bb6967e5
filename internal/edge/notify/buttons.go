package notify

import (
	"context"
	"errors"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Buttons is a channel through which a person can answer a gate. Presses come back over a connection that the host
// makes, so no port is open.
type Buttons interface {
	// Vet returns ErrExposed if an agent could get at the buttons, which must then not be sent.
	Vet(ctx context.Context) error
	// Offer tries once to deliver a gate's notice, with a button for each of a ballot's tokens. It returns the
	// channel's name for the message.
	Offer(ctx context.Context, n Notice, ballot string, tokens []string) (posted string, err error)
	// Retire replaces a ballot's message with words that have no buttons.
	Retire(ctx context.Context, b fleet.Ballot, words string) error

	// Listen passes on the presses that the channel has kept, and then those that come, for as long as one connection
	// lasts. It returns nil if the channel has asked for a new one.
	Listen(ctx context.Context, hear Hear) error
	// CatchUp passes on only the presses that the channel has kept.
	CatchUp(ctx context.Context, hear Hear) error
	// TryWayBack checks that a press would arrive, as far as that can be done with no person.
	TryWayBack(ctx context.Context) error
}

// Hear deals with a press, and returns what to tell whoever made it, if anything. It may be given a press twice.
// Its error is fleet.NotFound for a token of no ballot.
type Hear func(context.Context, fleet.Press) (reply string, err error)

// ErrExposed is the cause when a channel's messages could be read by an agent.
var ErrExposed = errors.New("an agent could read the buttons")

// ErrSilent is the cause when a connection has stayed open and carried nothing, as through a proxy that buffers.
var ErrSilent = errors.New("it was silent")

// tokenShape spares the store all that is plainly no token.
var tokenShape = text.Pattern(`^[A-Z2-7]{1,64}\.[A-Z2-7]{1,64}$`)

// OpenButtons readies a channel that has buttons, for a host.
func OpenButtons(name string, c config.Notify, env proc.Env, host string) (Buttons, error) {
	switch {
	case !c.HasButtons(name):
		return nil, errors.New("it has no buttons")
	case name == config.ChannelSlack:
		return openSlackButtons(c.Slack, env, host)
	}
	return openNtfyButtons(c.Ntfy, env, host)
}
