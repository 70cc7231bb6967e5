package worktree

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/home"
)

// looseLimit is the number of objects from which they arrive as a pack, as in git's own fetch.
const looseLimit = 100

// export copies objects, with all that they lead to, into the user's repository. It is the only way in which anything
// of git's leaves a workspace: the workspace's git writes a pack, which the repository's git reads and checks.
func (w *workspace) export(ctx context.Context, ids ...string) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" || id == w.rec.Start })
	if w.linked || len(ids) == 0 {
		return nil
	}
	revisions := fmt.Sprintf("%s\n^%s\n^%[2]s^{tree}\n", strings.Join(ids, "\n"), w.rec.Start)
	pack, err := packOf(ctx, w.git, w.tree.site.Home, revisions)
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := w.repo.receive(ctx, pack); err != nil {
		return err
	}
	checker := w.repo.git
	checker.stdin = revisions
	if err := checker.do(ctx, "rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin"); err != nil {
		return err
	}
	return w.meta.exportLFS()
}

// packOf returns a nameless file, ready to be read, with a pack of the objects that some revisions select.
func packOf(ctx context.Context, g git, state home.Dir, revisions string) (*os.File, error) {
	pack, err := scratchFile(state)
	if err != nil {
		return nil, err
	}
	g.stdin = revisions
	g.stdout = struct{ io.Writer }{pack} // Git then gets a pipe, and no file of the state folder's.
	err = g.do(ctx, "pack-objects", "--quiet", "--revs", "--local", "--stdout", "--window=0", "--compression=1",
		"--missing=allow-promisor")
	if err == nil {
		_, err = pack.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = pack.Close()
		return nil, err
	}
	return pack, nil
}

func (w *workspace) exportHead(ctx context.Context) (commit string, err error) {
	if commit, err = w.git.commit(ctx, "HEAD"); err != nil {
		return "", err
	}
	return commit, w.export(ctx, commit)
}

func (r repository) receive(ctx context.Context, pack *os.File) error {
	var header [12]byte // "PACK", the version, and the number of objects
	if _, err := pack.ReadAt(header[:], 0); err != nil {
		return fmt.Errorf("read the workspace's objects: %w", err)
	}
	g := r.git
	g.input = pack
	switch count := binary.BigEndian.Uint32(header[8:]); {
	case count == 0:
		return nil
	case count < looseLimit:
		return g.do(ctx, "unpack-objects", "-q")
	}
	return g.do(ctx, "index-pack", "--stdin")
}
