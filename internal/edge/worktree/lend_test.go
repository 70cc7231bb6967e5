package worktree

import (
	"path/filepath"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestARefThatWasLentJustBeforeACrashIsNoStray(t *testing.T) {
	ctx, user := t.Context(), newHistory(t)
	user.commit("README", "read me")
	dir := filepath.Join(t.TempDir(), "one")
	tree := user.treeOf(fleet.Spec{}, fleet.Work{Dir: dir, Branch: "midwatch/1"})
	must(t, tree.Create(ctx, nil))

	user.run("checkout", "-b", "later")
	later := user.commit("more", "more")
	history{t, user.git.in(dir)}.run("update-ref", "refs/heads/later", later) // The interrupted Refresh got this far.
	must(t, tree.Refresh(ctx))
	must(t, tree.Save(ctx, 1))
	expect.Equal(t, "the number of strays", len(tree.Strays), 0)
}
