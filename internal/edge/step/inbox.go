package step

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	reporterFile = "reporter.json"
	maxLetters   = 1000           // how many may wait at once
	maxLetter    = 16 * units.MiB // above any valid report, however JSON escapes it
)

// Inbox is where the step's processes leave reports for the daemon. It is all
// of the state folder that a sandbox must let them write.
func (f Folder) Inbox() string { return f.Path("inbox") }

// OpenInbox makes the inbox, and leaves word of the name that the step reports under.
func (f Folder) OpenInbox(by fleet.Reporter) error {
	if err := os.MkdirAll(f.Inbox(), 0o700); err != nil {
		return err
	}
	return files.ReplaceJSON(f.Path(reporterFile), by)
}

// Reporter returns the name that the step reports under.
func (f Folder) Reporter() (fleet.Reporter, error) {
	return files.ReadJSON[fleet.Reporter](f.Path(reporterFile))
}

// Letter is a report in an inbox.
type Letter struct {
	Version int `json:"version"`
	// ID is the same for a request that is repeated, and otherwise unique.
	ID     string       `json:"id"`
	Report fleet.Report `json:"report"`
}

// Send puts a report in the inbox, whole and durably. id may be empty.
func (f Folder) Send(id string, r fleet.Report) error {
	waiting, err := f.Letters()
	if err != nil {
		return err
	}
	if len(waiting) >= maxLetters {
		return fleet.Conflict.Errorf("%d reports of this run are waiting for the daemon", len(waiting)).Try("report again later")
	}
	name := fmt.Sprintf("%020d-%s.json", time.Now().UnixNano(), rand.Text())
	if err := files.WriteJSON(filepath.Join(f.Inbox(), name), Letter{Version, id, r}); err != nil {
		return fleet.Failure.Errorf("cannot leave the report: %w", err).Try("a sandbox must let %s be written", f.Inbox())
	}
	return nil
}

// Letters names what waits in the inbox, oldest first.
func (f Folder) Letters() (names []string, err error) {
	entries, err := os.ReadDir(f.Inbox())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".json") && entry.Type().IsRegular() {
			names = append(names, name)
		}
	}
	return names, err
}

// Letter reads the named letter. If the fault is the letter's own, the error is of kind fleet.Invalid.
func (f Folder) Letter(name string) (Letter, error) {
	path := filepath.Join(f.Inbox(), name)
	if info, err := os.Stat(path); err == nil && info.Size() > int64(maxLetter) {
		return Letter{}, fleet.Invalid.Errorf("it is over %s", maxLetter)
	}
	letter, err := files.ReadJSON[Letter](path)
	if err != nil && (!files.Unreadable(err) || errors.Is(err, fs.ErrPermission)) {
		return Letter{}, fleet.Invalid.Errorf("`midwatch report` did not write it")
	}
	letter.ID = cmp.Or(letter.ID, name)
	return letter, err
}

// Discard removes a letter. If that fails, the letter is recognised by its id when it is read again.
func (f Folder) Discard(name string) { _ = os.Remove(filepath.Join(f.Inbox(), name)) }
