package view

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Output and edits that only another host has are asked of that host's daemon, through the store.

const (
	// OutputPart is how much output one answer carries.
	OutputPart = 4 * units.MiB
	// relayInterval is the least time between two questions about a live step.
	relayInterval = 500 * time.Millisecond
)

// checkServing fails unless a host can be asked.
func (v Reader) checkServing(ctx context.Context, name string) error {
	host, err := v.state.Store.Hosts().Get(ctx, name)
	if fleet.NotFound.Of(err) || err == nil && !host.Present(v.state.Store.Now()) {
		return fleet.Failure.Errorf("the host %s is not serving", name).Try("`midwatch serve` there, or run this there")
	}
	return err
}

// diffAnywhere asks the host that has the task's worktree, which has the latest edits.
// The remote has all of a task that is done, and what was last saved of any other.
func (v Reader) diffAnywhere(ctx context.Context, t fleet.Task, w io.Writer, form worktree.DiffForm) (fleet.Diffstat, error) {
	travels := t.Spec.Place.Travels()
	if v.state.HasWorkOf(t) || travels && (t.State == fleet.TaskDone || t.Work.Tree == fleet.TreeAbsent) {
		return v.state.Diff(ctx, t, v.state.Tree(t), w, form)
	}
	switch err := v.checkServing(ctx, t.Work.Host); {
	case err != nil && travels && t.Work.Snapshot != "":
		return v.state.Diff(ctx, t, v.state.Tree(t), w, form)
	case err != nil:
		return fleet.Diffstat{}, err
	}
	end, err := v.state.Store.Relay().Ask(ctx, t.Work.Host, store.Question{Task: t.ID, Form: int(form)}, w)
	return end.Changes, err
}

// fetchOutput brings this host's copy of a step's output up to date. The copy lies
// where the step's own folder would, and is pruned as that would be.
func (v Reader) fetchOutput(ctx context.Context, run fleet.Run, name string) error {
	folder := step.Folder(v.state.Home.Step(run.ID, name))
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return err
	}
	if err := v.checkServing(ctx, run.Host); err != nil {
		return err
	}
	q := store.Question{Task: run.ID.Task, Run: run.ID.Number, Step: name}
	err := v.fetchFile(ctx, run.Host, q, folder, folder.Stdout())
	if err == nil && name == string(fleet.StepAgent) {
		q.Stderr = true
		err = v.fetchFile(ctx, run.Host, q, folder, folder.Stderr())
	}
	v.state.Store.Secrets.LearnPrinted(folder) // Another reader may have fetched a part.
	return err
}

// fetchFile adds a part to the copy only once it knows the part's secrets. It writes at offsets, so two readers who fetch
// at once write the same bytes to the same places.
func (v Reader) fetchFile(ctx context.Context, host string, q store.Question, folder step.Folder, path string) (err error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if q.Offset, err = f.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	for {
		var part bytes.Buffer
		if _, err := v.state.Store.Relay().Ask(ctx, host, q, &part); err != nil || part.Len() == 0 {
			return err
		}
		if err := v.fetchSecrets(ctx, host, q, folder); err != nil {
			return err
		}
		if _, err := f.WriteAt(part.Bytes(), q.Offset); err != nil || part.Len() < int(OutputPart) {
			return err
		}
		q.Offset += int64(part.Len())
	}
}

// fetchSecrets learns the secrets in the answer to a question about output.
func (v Reader) fetchSecrets(ctx context.Context, host string, q store.Question, folder step.Folder) error {
	q.Secrets = true
	var answer bytes.Buffer
	if _, err := v.state.Store.Relay().Ask(ctx, host, q, &answer); err != nil {
		return err
	}
	var printed []secret.Secret
	if err := json.Unmarshal(answer.Bytes(), &printed); err != nil {
		return err
	}
	return v.state.Store.Secrets.AddPrinted(folder, printed)
}
