package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/store"
)

// request is an operation under the id that its caller chose, if it chose one.
type request struct {
	id, digest string
	// contended says that many callers race for the same record.
	contended bool
	err       error // with the id; it is reported when the request is made
}

// newRequest tells one operation from another by its name and all that is asked.
func newRequest[T any](id, operation string, asked T) request {
	const maxID = 200
	if len(id) > maxID {
		return request{err: fleet.Invalid.Errorf("the request id is over %d bytes", maxID)}
	}
	if id == "" {
		return request{}
	}
	data, err := json.Marshal(asked)
	return request{id: id, digest: fmt.Sprintf("%s %x", operation, sha256.Sum256(data)), err: cmp.Or(checkText("the request id", id), err)}
}

// replay returns the result that a request had before, if it had one.
func replay[R any](ctx context.Context, r store.Reader, q request) (result R, found bool, err error) {
	if q.id == "" || q.err != nil {
		return result, false, q.err
	}
	first, found, err := r.Request(ctx, q.id)
	switch {
	case !found:
		return result, false, err
	case first.Digest != q.digest:
		operation, _, _ := strings.Cut(first.Digest, " ")
		return result, false, fleet.Conflict.Errorf("the request id %q was used for a different request (%s)", q.id, operation).Try("choose a new id")
	}
	return result, true, json.Unmarshal([]byte(first.Result), &result)
}

// once commits a decision together with its result, which a repeat of the request gets instead.
func once[R any](ctx context.Context, s *Service, q request, decide func(store.Reader) (fleet.Change, R, error)) (result R, err error) {
	var wrote bool // A wake for nothing would have a chore of the daemon's wake itself for ever.
	defer func() {
		if wrote {
			s.Home.Wake()
		}
	}()
	update := s.store.Update
	if q.contended {
		update = s.store.Exclusive
	}
	err = update(ctx, func(r store.Reader) (change fleet.Change, err error) {
		var found bool
		if result, found, err = replay[R](ctx, r, q); found || err != nil {
			return change, err
		}
		if err := s.mayWrite(ctx, r); err != nil {
			return change, err
		}
		change, result, err = decide(r)
		if wrote = !change.Empty(); err != nil || q.id == "" {
			return change, err
		}
		data, err := json.Marshal(result)
		change.At, change.Request = cmp.Or(change.At, s.moment().Now), &fleet.Request{ID: q.id, Digest: q.digest, Result: string(data)}
		return change, err
	})
	return result, err
}

// apply is once for a decision that has no result but its change.
func (s *Service) apply(ctx context.Context, q request, decide func(store.Reader) (fleet.Change, error)) error {
	_, err := once(ctx, s, q, func(r store.Reader) (fleet.Change, struct{}, error) {
		change, err := decide(r)
		return change, struct{}{}, err
	})
	return err
}
