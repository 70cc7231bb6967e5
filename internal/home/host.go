package home

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/proc"
)

// Host returns the name that this folder's runs are recorded under, once it has
// one. It is kept, because laptops and containers change their host name and must
// still adopt their runs.
func (d Dir) Host() string { return strings.TrimSpace(files.Tail(d.path("host"), 1<<10)) }

// SetHost keeps that name.
func (d Dir) SetHost(name string) error {
	if name == d.Host() {
		return nil
	}
	return files.Write(d.path("host"), []byte(name+"\n"))
}

// ID returns what tells this folder from all others, and makes that if need be.
func (d Dir) ID(ctx context.Context) (string, error) {
	lock, err := files.Acquire(ctx, d.path("id.lock"))
	if err != nil {
		return "", err
	}
	defer lock.Release()
	if id, err := os.ReadFile(d.path("id")); !errors.Is(err, fs.ErrNotExist) {
		return string(id), err
	}
	id := rand.Text()
	return id, files.Write(d.path("id"), []byte(id))
}

// Joined is the shared store that a folder belongs to. Its runs' folders go by
// their tasks' ids, which mean other tasks in any other store.
type Joined struct {
	ID string `json:"id"`
	// URL is for the processes of runs, whose environments lack it.
	URL string `json:"url"`
}

// Joined returns that store, which is zero if there is none.
func (d Dir) Joined() (Joined, error) {
	j, err := files.ReadJSON[Joined](d.JoinedFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return j, err
}

// JoinedFile is where that is kept.
func (d Dir) JoinedFile() string { return d.path("store.json") }

// Join makes the folder a shared store's.
func (d Dir) Join(j Joined) error { return files.WriteJSON(d.JoinedFile(), j) }

// Unjoin undoes Join.
func (d Dir) Unjoin() error { return os.Remove(d.JoinedFile()) }

// Clone is this host's own clone of a project on a remote. The label is for people.
func (d Dir) Clone(project, label string) string {
	sum := sha256.Sum256([]byte(project))
	return d.path("clones", fmt.Sprintf("%s-%x.git", label, sum[:6]))
}

// HostEnv is the file with the environment of the runs whose own is on another host.
func (d Dir) HostEnv() string { return d.path("host.env") }

// Lease is how long a host's runs may go on. Its keepers read it, with or without a daemon.
type Lease struct {
	Term int64 `json:"term"`
	// Until is a proc.Uptime of this Boot. After a further Grace, no process may be left.
	Boot  string        `json:"boot"`
	Until time.Duration `json:"until"`
	Grace time.Duration `json:"grace"`
}

// Left returns how long the runs of a term may go on, which is not above zero once they may not.
func (l Lease) Left(term int64) time.Duration {
	if l.Term != term || l.Boot != proc.Boot() {
		return -l.Grace
	}
	return l.Until - proc.Uptime()
}

// LeaseFile is where that is kept.
func (d Dir) LeaseFile() string { return d.path("lease.json") }

// SetLease records a renewal.
func (d Dir) SetLease(l Lease) error { return files.ReplaceJSON(d.LeaseFile(), l) }
