//go:build linux

package work

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

func needTool(w *rig.World, name string) {
	w.Helper()
	if !files.Exists(filepath.Join(rig.Tools, name)) {
		testneed.Skip(w, name)
	}
}

func useGitCrypt(w *rig.World) {
	needTool(w, "git-crypt")
	w.Sh(`git-crypt init 2> /dev/null; echo 'secrets/** filter=git-crypt' > .gitattributes; mkdir secrets; echo old > secrets/old
		git add .; git commit -qm crypt`)
}

// holds reports whether any object in the cluster's remote has some words in it.
func holds(c *rig.Cluster, words string) bool {
	return strings.Contains(c.Remote("cat-file --batch-all-objects --batch"), words)
}

func TestEncryptedFilesStayEncrypted(t *testing.T) {
	w := rig.NewWorld(t)
	useGitCrypt(w)
	got := w.Run("check_failed success", w.Agent(`init; cat secrets/old > seen; echo CANARY > secrets/new; touch secrets/empty
		if first_run; then git -c filter.git-crypt.clean=cat add .; git commit -qm plain; else git reset -q HEAD~; fi
		finish`, "--into", "main")...)
	w.Contains("the reason", got.Runs[0].Reason, "secrets/new was stored without the git filter git-crypt")
	rig.Equal(w, "the checkout", w.Sh("cat seen secrets/new"), "old\nCANARY")
	rig.Equal(w, "plain text on a branch", strings.Contains(w.Sh("git log -p --text --branches"), "CANARY"), false)
}

func TestAMissingFilterIsRefusedOnlyForItsFiles(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`echo '*.enc filter=cipher' > .gitattributes; git add .; git commit -qm attributes`)
	w.Run("success", rig.Script("touch other")...)
	got := w.Run("blocked", rig.Script("echo canary > a.enc")...)
	w.Contains("the reason", got.Reason, "a.enc needs the git filter cipher")
	rig.Equal(w, "the branch", w.Tree(got.Branch), ".gitattributes README")

	w.Sh(`git config filter.cipher.clean 'tr a-z b-za'; git config filter.cipher.smudge 'tr b-za a-z'`)
	w.Midwatch("retry", got.ID)
	rig.Equal(w, "the file", w.File(w.Await(got.ID, "blocked success").Branch, "a.enc"), "dbobsz")
}

func TestNoHostPushesPlainTextACopiedFileOrAnExcludedOne(t *testing.T) {
	c := rig.NewCluster(t)
	useGitCrypt(c.World)
	c.Sh("git push -q origin main; echo dump >> .git/info/exclude; echo KEY=COPIED > local.env")
	c.Serve()
	c.Serving("far")

	added := c.Exits(0, append([]string{"add"}, rig.Script(`cat secrets/old > seen; echo ENCRYPTED > secrets/new`, "--into", "main")...)...)
	c.Contains("the notes", added.Stderr, "needs the git filter git-crypt")
	rig.Equal(c.World, "its hosts", c.Await("1", "success").Hosts(), "desk")
	rig.Equal(c.World, "what it read", c.Remote("show main:seen"), "old")

	c.Run("check_failed success", rig.Script(`echo w > w; if first_run; then git add -A; git commit -qm all; else git reset -q HEAD~; fi`,
		"--copy", "local.env")...)

	// The other host has no checkout at that path.
	c.Midwatch("pause")
	refused := c.Add(rig.Script(`echo ENCRYPTED > secrets/other`, "--on", "far")...)
	excluded := c.Add(rig.Script(`echo EXCLUDED > dump; touch v`, "--on", "far")...)
	c.Sh("mv .git ../moved.git")
	c.Midwatch("resume")
	c.Contains("the reason", c.Await(refused, "blocked").Reason, "secrets/other needs the git filter git-crypt")
	c.Await(excluded, "success")

	for _, words := range []string{"ENCRYPTED", "COPIED", "EXCLUDED"} {
		rig.Equal(c.World, "the remote has "+words, holds(c, words), false)
	}
	rig.Equal(c.World, "the remote has what is no secret", holds(c, "hello"), true)
}

const useLFS = `git lfs install > /dev/null; git lfs track '*.bin' > /dev/null; echo old > old.bin; git add .; git commit -qm lfs`

func TestLFSObjectsComeBackAndGoWithAPullRequest(t *testing.T) {
	w := rig.NewWorld(t)
	needTool(w, "git-lfs")
	h := rig.NewGitHub(w)
	w.Sh(useLFS + "; git push -q hub main")
	got := w.Run("success", w.Agent(`init; cat old.bin > new.bin; echo new >> new.bin; finish`, "--pr")...)

	w.Contains("the stored file", w.File(got.Branch, "new.bin"), "oid sha256:")
	w.Sh(fmt.Sprintf(`git clone -qb %s "file://%s" ../fresh`, got.Branch, h.GitDir))
	rig.Equal(w, "a fresh clone", w.Sh("cat ../fresh/new.bin"), "old\nnew")
	rig.Equal(w, "the checkout", w.Sh("git remote remove hub; git merge -q "+got.Branch+"; cat new.bin"), "old\nnew")
}

func TestLFSObjectsTravelBetweenHosts(t *testing.T) {
	c := rig.NewCluster(t)
	needTool(c.World, "git-lfs")
	c.Sh(useLFS) // The commit is not pushed, so its object must go with the task's base.
	c.Serving("a")
	c.Serving("b")
	first := c.Add(rig.Script(`cat old.bin > new.bin; echo new >> new.bin`, "--on", "a")...)
	c.Run("success", rig.Script(`cat new.bin > last.bin`, "--on", "b", "--after", first, "--into", "main",
		"--check", "grep -q new last.bin")...)
	rig.Equal(c.World, "a fresh clone", c.Sh(`git clone -q "file://$OUT/../remote.git" ../fresh; cat ../fresh/last.bin`), "old\nnew")
}
