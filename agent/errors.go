package agent

import "errors"

// These are returned wrapped. Test for them with [errors.Is].
var (
	// ErrIllegalMove means that the agent's state does not allow a method, or that
	// another is under way. The agent is unchanged.
	ErrIllegalMove = errors.New("illegal move")
	// ErrClosed is the error of an agent that was closed before it was complete.
	ErrClosed = errors.New("closed before it was complete")
	// ErrNoKey means that there is no API key for the provider's own endpoint.
	ErrNoKey = errors.New("no API key")

	// The bounds of the loop. ErrTimeout is also a [Command]'s.
	ErrIterations = errors.New("out of iterations")
	ErrTurns      = errors.New("out of turns")
	ErrTimeout    = errors.New("out of time")

	// ErrInterrupted means that the program got SIGINT or SIGTERM while a [Command] ran.
	ErrInterrupted = errors.New("interrupted")

	// ErrNoSession means that the session to resume does not exist, or is damaged.
	ErrNoSession = errors.New("no such session")
	// ErrSessionHeld means that another agent, in any process, has the session open.
	ErrSessionHeld = errors.New("another agent holds the session")
)
