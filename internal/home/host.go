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

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
)

// Host returns the name that this folder's runs are recorded under, or "" before SetHost.
// The name is stored, because laptops and containers change their host name and must
// still adopt their runs.
func (d Dir) Host() string { return strings.TrimSpace(files.Tail(d.path("host"), 1<<10)) }

// SetHost stores the name that Host returns.
func (d Dir) SetHost(name string) error {
	if name == d.Host() {
		return nil
	}
	return files.Write(d.path("host"), []byte(name+"\n"))
}

// ID returns the random id that tells this folder from all others. The first call makes it.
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

// Joined is the shared store that a folder belongs to. A folder can belong to only one, since
// its runs' folders are named by tasks' ids, which mean other tasks in any other store.
type Joined struct {
	ID string `json:"id"`
	// URL is for the processes of runs, whose environments lack it.
	URL string `json:"url"`
}

// Joined returns the shared store that the folder belongs to, which is zero if there is none.
func (d Dir) Joined() (Joined, error) {
	j, err := files.ReadJSON[Joined](d.JoinedFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return j, err
}

// JoinedFile is the file that Join writes.
func (d Dir) JoinedFile() string { return d.path("store.json") }

// Join records that the folder belongs to a shared store.
func (d Dir) Join(j Joined) error { return files.WriteJSON(d.JoinedFile(), j) }

// Unjoin undoes Join.
func (d Dir) Unjoin() error { return os.Remove(d.JoinedFile()) }

// Clone is this host's own clone of a project on a remote. The label is for people.
func (d Dir) Clone(project, label string) string {
	sum := sha256.Sum256([]byte(project))
	return d.path("clones", fmt.Sprintf("%s-%x.git", label, sum[:6]))
}

// HostEnv is the file with the environment for tasks whose saved environment is on another host.
func (d Dir) HostEnv() string { return d.path("host.env") }

// Lease is how long a host's runs may go on. Its keepers read it, with or without a daemon.
type Lease struct {
	Term int64 `json:"term"`
	// Until is a proc.Uptime within this Boot. After a further Grace, no process of a run may be left.
	Boot  string        `json:"boot"`
	Until time.Duration `json:"until"`
	Grace time.Duration `json:"grace"`
}

// Left returns how long the runs of a term may go on. It is zero or less once they must stop.
func (l Lease) Left(term int64) time.Duration {
	if l.Term != term || l.Boot != proc.Boot() {
		return -l.Grace
	}
	return l.Until - proc.Uptime()
}

// LeaseFile is the file that SetLease writes.
func (d Dir) LeaseFile() string { return d.path("lease.json") }

// SetLease records a renewal.
func (d Dir) SetLease(l Lease) error { return files.ReplaceJSON(d.LeaseFile(), l) }
