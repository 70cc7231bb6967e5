package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
)

// A task that travels works in its host's own bare clone, and keeps all that is
// saved on the remote. For any other task, the functions here do nothing.

const (
	tracked = "refs/remotes/origin/"
	// fetched holds the remote's private refs apart from the clone's own, which may be newer.
	fetched = "refs/midwatch-fetched/"
)

var (
	// ErrRefused means that a task's remote does not let this host read or write.
	ErrRefused = errors.New("refuses this host")
	errAway    = errors.New("cannot be reached")
)

func (t *Tree) travels() bool { return t.task.Spec.Place.Travels() }

func baseRef(store, commit string) string { return private + store + "/base/" + commit }

func fetchedAs(ref string) string { return fetched + strings.TrimPrefix(ref, private) }

// explain sorts a failure to use the remote. One of the kind Conflict stays as it is.
func (t *Tree) explain(err error) error {
	switch remote := t.task.Spec.Place.Remote; {
	case err == nil || fleet.Conflict.Of(err):
		return err
	case fleet.Invalid.Of(err):
		return fleet.Invalid.Errorf("%s %w: %w", remote, ErrRefused, err).Try("every host's git must be able to fetch from it and push to it, with no prompt")
	default:
		return fmt.Errorf("%s %w: %w", remote, errAway, err)
	}
}

// clone makes the clone, with nothing in it yet, if there is none.
func (t *Tree) clone(ctx context.Context) error {
	place := t.task.Spec.Place
	if !t.travels() || files.Exists(place.GitDir) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(place.GitDir), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(place.GitDir), ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	g, format := t.git.in(draft), "sha1"
	if len(place.Base) == 64 {
		format = "sha256"
	}
	if err := g.do(ctx, "init", "--quiet", "--bare", "--object-format="+format); err != nil {
		return err
	}
	if err := g.with("--git-dir="+draft).do(ctx, "remote", "add", "--", "origin", place.Remote); err != nil {
		return err
	}
	if err := os.Rename(draft, place.GitDir); !files.Exists(place.GitDir) { // Another may have come first.
		return err
	}
	return nil
}

// fetch brings in the remote's branches, and the private refs of the task and of some others.
func (t *Tree) fetch(ctx context.Context, others ...fleet.Task) error {
	if err := t.clone(ctx); err != nil || !t.travels() {
		return err
	}
	place := t.task.Spec.Place
	args := []string{"fetch", "--quiet", "--prune", "--no-write-fetch-head", "--recurse-submodules=no", "--", place.Remote, "+" + heads + "*:" + tracked + "*"}
	// As patterns, since git fails on a plain name that is not there.
	prefixes := []string{t.refs, baseRef(t.store, place.Base)}
	for _, other := range others {
		prefixes = append(prefixes, taskRefs(t.store, other.ID))
	}
	for _, prefix := range prefixes {
		args = append(args, "+"+prefix+"*:"+fetchedAs(prefix)+"*")
	}
	return t.inRepoLock(ctx, func(common, _ git) error { return t.explain(Remote{}.run(ctx, common, args...)) })
}

func (t *Tree) push(ctx context.Context, g git, flags []string, refspecs ...string) error {
	err := Remote{Address: t.task.Spec.Place.Remote}.push(ctx, g, flags, refspecs...)
	if e, ok := errors.AsType[*gitError](err); ok && strings.Contains(e.stderr, "does not appear to be a git repository") {
		return t.explain(e) // It was fetched from before, so its disk is only not mounted.
	}
	return t.explain(err)
}

// lease has a push replace a ref only if that is at a commit.
func lease(ref, commit string) string { return "--force-with-lease=" + ref + ":" + commit }

// share puts a private ref on the remote. Its name has its run's epoch, so a late push harms no later run.
func (t *Tree) share(ctx context.Context, ref string) error {
	if !t.travels() {
		return nil
	}
	return t.push(ctx, t.common, nil, "+"+ref+":"+ref)
}

// Publish moves the remote's branch to Work.Head, which the caller has recorded.
// It replaces no commit but the one that the task put there itself, and otherwise
// fails with an error of the kind Conflict.
func (t *Tree) Publish(ctx context.Context) error {
	if !t.travels() || t.Work.Pushed == t.Work.Head {
		return nil
	}
	refspec := t.Work.Head + ":" + t.branchRef()
	err := t.push(ctx, t.common, nil, refspec)
	if fleet.Conflict.Of(err) && t.Work.Pushed != "" {
		err = t.push(ctx, t.common, []string{lease(t.branchRef(), t.Work.Pushed)}, refspec)
	}
	if err == nil {
		t.Work.Pushed = t.Work.Head
	} else if fleet.Conflict.Of(err) {
		_ = t.fetch(ctx) // For the agent, who can also do that itself.
	}
	return err
}

// lastSnapshot returns the commit of Work.Snapshot: this clone's, or the remote's if that is later.
func (t *Tree) lastSnapshot(ctx context.Context) (string, error) {
	own, err := t.common.commit(ctx, t.Work.Snapshot)
	if err != nil || !t.travels() {
		return own, err
	}
	theirs, err := t.common.commit(ctx, fetchedAs(t.Work.Snapshot))
	if own != "" && theirs != "" {
		if later, _ := t.common.contains(ctx, own, theirs); later {
			return own, nil
		}
	}
	return cmp.Or(theirs, own), err
}

// cleanRemote removes the task's private refs from the remote, and its branch if that is still at tip.
func (t *Tree) cleanRemote(ctx context.Context, tip string) error {
	listed, err := t.common.run(ctx, "for-each-ref", "--format=%(refname)", fetchedAs(t.refs), tracked+t.Work.Branch)
	if err != nil {
		return err
	}
	var flags, refspecs []string
	for ref := range strings.FieldsSeq(listed) {
		if rest, ok := strings.CutPrefix(ref, fetched); ok {
			refspecs = append(refspecs, ":"+private+rest)
		} else if ref == tracked+t.Work.Branch && t.Work.Pushed != "" {
			flags, refspecs = append(flags, lease(t.branchRef(), tip)), append(refspecs, ":"+t.branchRef())
		}
	}
	if len(refspecs) > 0 {
		if err := t.push(ctx, t.common, flags, refspecs...); err != nil {
			return err
		}
	}
	script, err := t.common.run(ctx, "for-each-ref", "--format=delete %(refname)", t.refs, fetchedAs(t.refs), t.branchRef())
	if err != nil || script == "" {
		return err
	}
	g := t.common
	g.stdin = script + "\n"
	return g.do(ctx, "update-ref", "--stdin")
}
