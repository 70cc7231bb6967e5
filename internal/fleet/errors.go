package fleet

import (
	"errors"
	"fmt"
)

// ErrorKind sorts errors by what the caller can do about them.
type ErrorKind string

// The kinds of error.
const (
	Invalid  ErrorKind = "invalid"   // bad usage or input
	Conflict ErrorKind = "conflict"  // stale revision, lost lease, wrong state
	NotFound ErrorKind = "not_found" // no such thing, or no state yet
	Failure  ErrorKind = "failure"   // anything else
)

// Error names a thing, a cause and, where there is one, a remedy.
type Error struct {
	Kind   ErrorKind
	Remedy string
	cause  error
}

// Errorf makes an error of kind k. It wraps as fmt.Errorf does.
func (k ErrorKind) Errorf(format string, args ...any) *Error {
	return &Error{Kind: k, cause: fmt.Errorf(format, args...)}
}

// Of reports whether err is an error of kind k.
func (k ErrorKind) Of(err error) bool {
	kind, _ := Explain(err)
	return err != nil && kind == k
}

// Try adds the remedy.
func (e *Error) Try(format string, args ...any) *Error {
	e.Remedy = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// Explain returns the kind and the remedy of any error.
func Explain(err error) (kind ErrorKind, remedy string) {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind, e.Remedy
	}
	return Failure, ""
}
