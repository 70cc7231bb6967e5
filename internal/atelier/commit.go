package atelier

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Committed is the result of a commit.
type Committed struct {
	Committed bool     `json:"committed"`
	Changed   bool     `json:"changed"`
	Replayed  bool     `json:"replayed,omitempty"`
	RequestID string   `json:"request_id,omitempty"`
	Artifacts []string `json:"artifacts"`
	Skipped   []string `json:"skipped,omitzero"`

	Promoted []string `json:"auto_transitioned,omitempty"`     // items whose last dependency it finished
	Unproven []string `json:"done_without_evidence,omitempty"` // items that it finished
	Repaired *Replay  `json:"wal_replayed,omitempty"`          // before it began
}

// Commit carries out the transaction or the verb that it reads. The request's id may be empty, or stand in the input.
func (r Repo) Commit(ctx context.Context, input io.Reader, requestID string) (Committed, error) {
	o, err := readOrder(input, requestID)
	if err != nil {
		return Committed{}, err
	}
	if o.verb == nil { // A transaction may write the first file.
		if err := os.Mkdir(filepath.Join(r.Root, folderName), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return Committed{}, err
		}
	}
	f, err := r.open(ctx, TargetFileMissing)
	if err != nil {
		return Committed{}, err
	}
	defer f.close()
	repaired, err := f.replay()
	if err != nil {
		return Committed{}, err
	}
	result, err := f.obey(o)
	result.Repaired = repaired
	return result, err
}

// Replay finishes the interrupted transaction.
func (r Repo) Replay(ctx context.Context, requestID string) (Committed, error) {
	q, err := newRequest(requestID, "replay", nil)
	if err != nil {
		return Committed{}, err
	}
	f, err := r.open(ctx, WALMissing)
	if err != nil {
		return Committed{}, err
	}
	defer f.close()
	if first, err := recall[Committed](f, q); first != nil || err != nil {
		return first.again(), err
	}
	did, err := f.replay()
	if did == nil || err != nil {
		return Committed{}, cmp.Or[error](err, WALMissing.refuse("there is no %s, so nothing was interrupted", walFile).at(walFile))
	}
	result := Committed{Committed: true, Changed: len(did.Artifacts) > 0, Replayed: true, RequestID: q.id, Artifacts: did.Artifacts, Skipped: did.Skipped}
	return result, answer(f, q, transaction{}, result)
}

// again is the result for a repeat of the request.
func (c *Committed) again() (repeat Committed) {
	if c != nil {
		repeat = *c
		repeat.Changed, repeat.Replayed = false, true
	}
	return repeat
}

// order is a commit's input: a verb, or else a transaction.
type order struct {
	request     request
	verb        *verb
	transaction transaction
}

func readOrder(input io.Reader, id string) (o order, err error) {
	var whole object
	data, err := readAll(input)
	if err == nil {
		err = decode(data, &whole)
	}
	if err != nil {
		return o, InvalidTransaction.refuse("cannot read the transaction: %v", err)
	}
	var own string
	if written := whole.values["request_id"]; written != nil && json.Unmarshal(written, &own) != nil {
		return o, InvalidTransaction.refuse("request_id must be a string")
	}
	if id != "" && own != "" && id != own {
		return o, InvalidTransaction.refuse("the request has two ids, %q and %q", id, own)
	}
	whole.keys = slices.DeleteFunc(whole.keys, func(key string) bool { return key == "request_id" })
	data = unescaped(compact(whole))
	if o.request, err = newRequest(cmp.Or(id, own), "commit", canonical(data)); err != nil {
		return o, err
	}
	if whole.values["verb"] != nil {
		o.verb, err = parseVerb(data)
		return o, err
	}
	if o.transaction, err = parseTransaction(data); err != nil {
		return o, err
	}
	for _, n := range o.transaction.names() {
		if n.within(journalDir) {
			return o, InvalidPath.refuse("%s is reserved for the journal of requests", journalDir).at(n)
		}
	}
	return o, nil
}

func (f *folder) obey(o order) (result Committed, err error) {
	if first, err := recall[Committed](f, o.request); first != nil || err != nil {
		return first.again(), err
	}
	t := o.transaction
	if o.verb != nil {
		if t, err = f.expand(o.verb); err != nil {
			return result, err
		}
	}
	if err := f.checkPlaces(t); err != nil {
		return result, err
	}
	for _, w := range t.writes {
		if found, err := f.mismatch(w); err != nil {
			return result, err
		} else if found != nil {
			return result, stale(w.name, found)
		}
	}
	result = Committed{Committed: true, Changed: true, RequestID: o.request.id, Artifacts: paths(t.names())}
	if err := f.vet(t, &result); err != nil {
		return Committed{}, err
	}
	return result, answer(f, o.request, t, result)
}

func stale(n name, found *Mismatch) *Refusal {
	r := StaleRevision.refuse("%s %s; read it again", n, found.describe()).at(n)
	r.Mismatch = found
	return r
}

// vet checks what a transaction makes of the stores, and adds the promotions that follow from it.
func (f *folder) vet(t transaction, result *Committed) error {
	_, _, jobsErr := versions[watchdogJobs](f, t, jobsFile)
	oldLoop, loop, loopErr := versions[loopState](f, t, loopFile)
	oldItems, items, itemsErr := versions[workItems](f, t, itemsFile)
	if err := cmp.Or(jobsErr, loopErr, itemsErr); err != nil {
		return err
	}
	if loop != nil && loop.Mode == implementMode && oldLoop.Mode != implementMode {
		if err := f.checkPlan(loop, items); err != nil {
			return err
		}
	}
	if items == nil {
		return nil
	}
	if err := items.checkCycles(oldItems); err != nil {
		return err
	}
	finished := items.finishedSince(oldItems)
	for _, it := range finished {
		if !f.proven(it) {
			result.Unproven = append(result.Unproven, it.ID)
		}
	}
	if len(finished) > 0 {
		if result.Promoted = items.promote(); len(result.Promoted) > 0 {
			t.writeTo(itemsFile).content = compact(items)
		}
	}
	return nil
}

// versions returns a store before and after a transaction. Both are nil if it does not write the store.
func versions[T any](f *folder, t transaction, n name) (before, after *T, err error) {
	w := t.writeTo(n)
	if w == nil {
		return nil, nil, nil
	}
	after = new(T)
	if err := decode(w.data(), after); err != nil {
		return nil, nil, InvalidTransaction.refuse("no tick could read the content for %s: %v", n, err).at(n)
	}
	before, err = load[T](f, n)
	return cmp.Or(before, new(T)), after, err
}
