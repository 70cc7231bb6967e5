package state

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules"
)

// Decision reads the store, and returns what to change and what to tell the caller. It is made again whenever another
// change comes first.
type Decision[R any] func(store.Reader) (fleet.Change, R, error)

// Replay returns the result that a request had before, if it was made before.
func Replay[R any](ctx context.Context, r store.Reader, key request.Key) (result R, found bool, err error) {
	if key.ID == "" || key.Err != nil {
		return result, false, key.Err
	}
	first, found, err := r.Request(ctx, key.ID)
	switch {
	case !found:
		return result, false, err
	case first.Digest != key.Digest:
		operation := request.Operation(first.Digest)
		return result, false, fleet.Conflict.Errorf("the request id %q was used for a different request (%s)", key.ID, operation).
			Try("choose a new id")
	}
	err = json.Unmarshal([]byte(first.Result), &result)
	return result, true, err
}

// Once commits a decision together with its result, and wakes the daemon. A repeat of the request gets that result,
// and changes nothing.
func Once[R any](ctx context.Context, s *State, key request.Key, decide Decision[R]) (R, error) {
	return commit(ctx, s, s.Store.Update, key, decide)
}

// OnceExclusive is Once under the store's write lock, for a decision that many callers race to make.
func OnceExclusive[R any](ctx context.Context, s *State, key request.Key, decide Decision[R]) (R, error) {
	return commit(ctx, s, s.Store.Exclusive, key, decide)
}

// transaction is one of the store's ways to commit a decision.
type transaction func(context.Context, func(store.Reader) (fleet.Change, error)) error

func commit[R any](ctx context.Context, s *State, within transaction, key request.Key, decide Decision[R]) (result R, err error) {
	if err := s.learnCallers(ctx); err != nil {
		return result, err
	}
	var changed bool
	err = within(ctx, func(r store.Reader) (change fleet.Change, err error) {
		var repeated bool
		if result, repeated, err = Replay[R](ctx, r, key); repeated || err != nil {
			return change, err
		}
		if err := s.mayWrite(ctx, r); err != nil {
			return change, err
		}
		change, result, err = decide(r)
		changed = !change.Empty()
		s.Secrets(ctx, change.Tasks...)
		if err != nil || key.ID == "" {
			return change, err
		}
		return withResult(s, change, key, result)
	})
	if changed { // Waking for nothing would have a job of the daemon's wake itself for ever.
		s.Home.Wake()
	}
	return result, err
}

// withResult has a change remember a request's result.
func withResult[R any](s *State, change fleet.Change, key request.Key, result R) (fleet.Change, error) {
	data, err := json.Marshal(result)
	change.At = cmp.Or(change.At, s.Store.Now())
	change.Request = &fleet.Request{ID: key.ID, Digest: key.Digest, Result: string(data)}
	return change, err
}

// MayWrite refuses a run that can change nothing. Each commit asks again, so this only spares the work before one.
func (s *State) MayWrite(ctx context.Context) error { return s.mayWrite(ctx, s.Store.Reader) }

// mayWrite refuses a run that has lost its task.
func (s *State) mayWrite(ctx context.Context, r store.Reader) error {
	if s.Actor.Kind != fleet.ByRun {
		return nil
	}
	switch own, err := r.Task(ctx, s.Actor.Run.Task); {
	case err != nil:
		return err
	case s.Actor.Run.Lands():
		return fleet.Conflict.Errorf("%s only validates its task, and may change nothing", s.Actor)
	case own.State != fleet.TaskRunning || !own.Live || own.LastRun() != s.Actor.Run:
		return fleet.Conflict.Errorf("%s no longer holds its task", s.Actor)
	}
	return nil
}

// Apply is Once for a decision that has no result but its change.
func (s *State) Apply(ctx context.Context, key request.Key, decide func(store.Reader) (fleet.Change, error)) error {
	_, err := Once(ctx, s, key, func(r store.Reader) (fleet.Change, struct{}, error) {
		change, err := decide(r)
		return change, struct{}{}, err
	})
	return err
}

// TaskRule decides about one task.
type TaskRule func(rules.Moment, fleet.Dossier) (fleet.Change, error)

// Decide is Apply for a rule about one task. Afterwards it removes the environment that the task had, if nothing needs
// that any more.
func (s *State) Decide(ctx context.Context, id fleet.TaskID, key request.Key, rule TaskRule) error {
	var env string
	defer func() { ForgetEnv(ctx, s.Store.Reader, s.Home, env) }()
	return s.Apply(ctx, key, func(r store.Reader) (fleet.Change, error) {
		dossier, err := s.Dossier(ctx, r, id)
		if err != nil {
			return fleet.Change{}, err
		}
		env = dossier.Task.Env
		return rule(s.Moment(), dossier)
	})
}
