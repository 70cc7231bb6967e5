package worktree

import (
	"path/filepath"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

func TestCatchingUpLeavesUncommittedEditsAsTheyAre(t *testing.T) {
	for name, c := range map[string]struct {
		committed, mended string // the file that the agent's commit changes, if there is one, and the file that main's does
		merges            bool
	}{
		"no commit of its own":       {"", "other", true},
		"a commit of its own":        {"own", "other", true},
		"a commit that conflicts":    {"other", "other", false},
		"a staged edit in the way":   {"own", "staged", false},
		"an edit in the way":         {"", "unstaged", false},
		"a new file in the way":      {"", "new", false},
		"an ignored file in the way": {"", "ignored", false},
	} {
		t.Run(name, func(t *testing.T) {
			user := newHistory(t)
			user.commit("staged", "old", "unstaged", "old", ".gitignore", "ignored")
			dir := filepath.Join(t.TempDir(), "workspace")
			tree := user.treeOf(fleet.Spec{}, fleet.Work{Dir: dir, Branch: "midwatch/1"})
			must(t, tree.Create(t.Context(), nil))

			agent := history{t, newGit(user.git.env, dir).asMidwatch()}
			if c.committed != "" {
				if _, err := agent.git.run(t.Context(), "merge-tree", "--write-tree", "HEAD", "HEAD"); err != nil {
					testneed.Skip(t, "git 2.38")
				}
				agent.commit(c.committed, "the agent's")
			}
			agent.write("staged", "edit", "unstaged", "edit", "new", "edit", "ignored", "edit")
			agent.run("add", "staged")
			edits := func() string {
				return agent.run("status", "--porcelain") + agent.run("hash-object", "staged", "unstaged", "new", "ignored")
			}
			before := edits()

			user.write(c.mended, "the user's")
			user.run("add", "--force", c.mended)
			mend := user.commit()
			tree.Work.Target = "main"
			must(t, tree.CatchUp(t.Context()))

			merged, err := agent.git.contains(t.Context(), "HEAD", mend)
			must(t, err)
			expect.Equal(t, "whether main is merged", merged, c.merges)
			expect.Equal(t, "the edits", edits(), before)
		})
	}
}
