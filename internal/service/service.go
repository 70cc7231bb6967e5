// Package service has the commands that every front end calls. A command writes to the store and wakes the daemon, so
// it works while the daemon is dead. A command that is given a request id is carried out once, and a repeat gets the
// first result.
package service

import (
	"context"

	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// Service carries out one caller's commands.
type Service struct {
	State *state.State
	// View reads the same state, for a front end that shows what a command has done.
	View view.Reader
}

// New returns the service for an open state.
func New(s *state.State) *Service { return &Service{State: s, View: view.Of(s)} }

// forgetEnv removes a saved environment, unless something has come to need it.
func (s *Service) forgetEnv(ctx context.Context, name string) {
	state.ForgetEnv(ctx, s.State.Store.Reader, s.State.Home, name)
}
