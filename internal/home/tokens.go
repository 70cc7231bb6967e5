package home

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"io/fs"
	"os"

	"github.com/midwatch/midwatch/internal/base/files"
)

// Scope says what a token for the HTTP API may do. The folder has one token for each.
type Scope string

// The scopes.
const (
	Full   Scope = "full"
	Read   Scope = "read"
	Worker Scope = "worker"
	// Ticket is good for one sign-in, so that a command line that others can read may carry it.
	Ticket Scope = "ticket"
)

// Token returns a scope's token. It makes a new token if the scope has none, or if replace is set.
func (d Dir) Token(ctx context.Context, scope Scope, replace bool) (string, error) {
	lock, err := files.Acquire(ctx, d.path("token.lock"))
	if err != nil {
		return "", err
	}
	defer lock.Release()
	old, err := os.ReadFile(d.token(scope))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if len(old) > 0 && !replace {
		return string(old), nil
	}
	token := rand.Text()
	return token, files.Write(d.token(scope), []byte(token))
}

// Grants reports whether token is the scope's token, and uses a ticket up. It reads the
// file each time, so that a token that has been replaced fails at once.
func (d Dir) Grants(scope Scope, token string) bool {
	want, err := os.ReadFile(d.token(scope))
	if err != nil || len(want) == 0 || subtle.ConstantTimeCompare(want, []byte(token)) != 1 {
		return false
	}
	return scope != Ticket || os.Remove(d.token(scope)) == nil
}

func (d Dir) token(scope Scope) string { return d.path("token." + string(scope)) }
