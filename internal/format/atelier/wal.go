package atelier

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// commit logs a transaction and carries it out. A logged transaction must be possible
// to finish, so all that could prevent that is checked first.
func (f *folder) commit(t transaction) error {
	t.eventsSize = new(f.eventsSize())
	logged := t.encode()
	if _, err := f.repo.parseTransaction(logged); err != nil {
		return err
	}
	if len(logged) > int(MaxSize) {
		return InvalidTransaction.refuse("the transaction would be over %s", MaxSize)
	}
	for _, w := range t.writes {
		if len(w.data()) > int(MaxSize) {
			return InvalidTransaction.refuse("%s would be over %s", w.name, MaxSize).at(w.name)
		}
	}
	if err := f.checkPlaces(t); err != nil {
		return err
	}
	if err := f.put(walFile, logged); err != nil {
		return err
	}
	if _, err := f.finish(t, t.writes); err != nil {
		return fmt.Errorf("%w; the transaction is logged, and the next tick or commit will finish it", err)
	}
	return nil
}

func (f *folder) checkPlaces(t transaction) error {
	for _, n := range t.names() {
		if err := f.checkPlace(n); err != nil {
			return err
		}
	}
	return nil
}

// finish makes a logged transaction's remaining writes, and its deletes. It returns the files that it changed.
func (f *folder) finish(t transaction, left []write) (changed []name, err error) {
	for _, w := range left {
		if err := f.put(w.name, w.data()); err != nil {
			return nil, err
		}
		changed = append(changed, w.name)
	}
	for _, n := range t.deletes {
		existed, err := f.remove(n)
		if err != nil {
			return nil, err
		}
		if existed {
			changed = append(changed, n)
		}
	}
	f.logEvent(t)
	if _, err := f.remove(walFile); err != nil {
		return nil, err
	}
	return changed, nil
}

// Replay is what was done to finish an interrupted transaction.
type Replay struct {
	Artifacts []string `json:"artifacts"`
	Skipped   []string `json:"skipped"` // written or deleted before the interruption
}

// replay finishes an interrupted transaction, if there is one. Every operation begins with it.
func (f *folder) replay() (*Replay, error) {
	if _, err := f.remove(tempFile); err != nil {
		return nil, err
	}
	logged, err := readFile(f.root, string(walFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var t transaction
	if err == nil {
		t, err = f.parseLogged(logged)
	}
	if err != nil {
		return nil, WALInvalid.refuse("cannot replay %s: %v; mend it, or move it away", walFile, err).at(walFile)
	}

	var left []write
	var skipped []name
	for _, w := range t.writes {
		switch written, err := f.written(w); {
		case err != nil:
			return nil, err
		case written:
			skipped = append(skipped, w.name)
		default:
			left = append(left, w)
		}
	}
	for _, n := range skipped { // The crash may have come between a rename and its sync.
		if err := f.syncAbove(n); err != nil {
			return nil, err
		}
	}
	changed, err := f.finish(t, left)
	for _, n := range t.deletes {
		if !slices.Contains(changed, n) {
			skipped = append(skipped, n)
		}
	}
	return &Replay{paths(changed), paths(skipped)}, err
}

// parseLogged reads the write-ahead file's transaction, and checks that it can still be carried out.
func (f *folder) parseLogged(logged []byte) (transaction, error) {
	t, err := f.repo.parseTransaction(logged)
	if err != nil {
		return t, err
	}
	return t, f.checkPlaces(t)
}

// written reports whether a logged write was done before the interruption. The
// content is compared before the revision, which a writer need not have raised.
func (f *folder) written(w write) (bool, error) {
	if data, err := readFile(f.root, string(w.name)); err == nil && bytes.Equal(data, w.data()) {
		return true, nil
	}
	found, err := f.mismatch(w)
	if found == nil {
		return false, err
	}
	if target := w.revision(); target != nil && found.actual != nil && *target == *found.actual {
		return true, nil
	}
	conflict := ReplayConflict.refuse("cannot replay %s: %s %s; compare them, then move the first away", walFile, w.name, found.describe())
	return false, conflict.at(w.name).comparing(compact(found.expected), compact(found.actual))
}

// mismatch compares a file's revision with the one that a write expects. It returns nil if they agree.
func (f *folder) mismatch(w write) (*mismatch, error) {
	if w.expected == nil {
		return nil, nil
	}
	switch h, err := load[header](f, w.name); {
	case err != nil:
		return nil, err
	case h == nil:
		return &mismatch{expected: *w.expected}, nil
	case h.Revision == nil || *h.Revision != *w.expected:
		return &mismatch{*w.expected, h.Revision}, nil
	}
	return nil, nil
}
