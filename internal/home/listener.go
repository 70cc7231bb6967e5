package home

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
)

// Announce records where this process serves the dashboard, until withdraw is called or the
// process dies. If another process has announced itself first, its address stays.
func (d Dir) Announce(ctx context.Context, url string) (withdraw func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	lock, err := files.Acquire(ctx, d.path("listener.lock"))
	if errors.Is(err, files.ErrLocked) {
		return func() {}, nil
	}
	if err != nil {
		return nil, err
	}
	if err := files.Write(d.path("listener"), []byte(url)); err != nil {
		lock.Release()
		return nil, err
	}
	return lock.Release, nil
}

// Listener returns where the dashboard is served, or nothing if it is not.
func (d Dir) Listener() string {
	if held, _ := files.Held(d.path("listener.lock")); !held {
		return ""
	}
	url, _ := os.ReadFile(d.path("listener"))
	return string(url)
}
