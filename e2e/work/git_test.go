//go:build linux

package work

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
)

func TestSixteenTasksAtOnceGetTheirWorktrees(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh("git remote add origin . && git fetch -q origin")
	const tasks = 16
	var adds []func() rig.Result
	for range tasks {
		args := rig.Script(`tell dirs "$PWD"; await go; echo $MIDWATCH_TASK_ID > id`, "--base", "origin/main")
		_, wait := w.Start("midwatch", append([]string{"add"}, args...)...)
		adds = append(adds, wait)
	}
	ids := map[string]bool{}
	for _, wait := range adds {
		r := wait()
		rig.Equal(w, "the exit code of add: "+r.Stderr, r.Code, 0)
		ids[strings.TrimSpace(r.Stdout)] = true
	}
	rig.Equal(w, "distinct ids", len(ids), tasks)
	w.Eventually("all run at once", func() bool { return w.Count("dirs") == tasks })
	w.Cue("go")
	for id := range ids {
		rig.Equal(w, "the edit", w.File(w.Await(id, "success").Branch, "id"), id)
	}
	rig.Equal(w, "the user's checkout", w.Sh("git status --short --branch; git worktree list | wc -l"), "## main\n1")
}

func TestEditsAndStrayCommitsSurviveACrashAndCleanUp(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`first_run || exit 0
		branch=$(git branch --show-current)
		git checkout -q --detach; git commit -q --allow-empty -m stray; tell stray $(git rev-parse HEAD); git checkout -q $branch
		echo edited > README; echo new > untracked; kill -9 $$`, "--attempts", "1")...)
	blocked := w.Await(id, "failed")
	rig.Equal(w, "the snapshot", w.File(blocked.Snapshot, "README")+" "+w.File(blocked.Snapshot, "untracked"), "edited new")
	rig.Equal(w, "its own index", w.Sh("cd '"+blocked.Workdir+"'; git status --short"), "M README\n?? untracked")

	// Even the loss of the whole worktree loses nothing.
	w.Must(os.RemoveAll(blocked.Workdir))
	w.Midwatch("retry", id)
	rig.Equal(w, "the branch", w.Tree(w.Await(id, "failed success").Branch), "README untracked")
	w.Sh("git reflog expire --expire=now --all; git gc -q --prune=now; git cat-file -e " + w.Heard("stray"))
}

func TestRestoreThatFailsHalfwayIsDoneAgain(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`echo ignored > .gitignore; git add .; git commit -qm ignore; echo copied > ignored`)
	id := w.Add(rig.Script(`first_run && { echo edit > file; exit 1; }; cat ignored set-up >> file`,
		"--copy", "ignored", "--setup", "echo yes > set-up", "--attempts", "1")...)
	w.Must(os.RemoveAll(w.Await(id, "failed").Workdir))

	w.Write("slow/git", "#!/bin/sh"+rig.Prelude+`case "$*" in *read-tree*) exit 128;; esac; exec `+rig.Tools+`/git "$@"`)
	w.Sh(`PATH="$OUT/../slow:$PATH" midwatch retry ` + id)
	w.Await(id, "failed setup_failed")
	w.Midwatch("retry", id)
	rig.Equal(w, "the work", w.File(w.Await(id, "failed setup_failed success").Branch, "file"), "edit\ncopied\nyes")
}

func TestWorktreeStaysIfSavingFails(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`git config filter.broken.clean false; git config filter.broken.required true; echo '*.bin filter=broken' > .git/info/attributes`)
	got := w.Run("blocked", rig.Script(`echo precious > data.bin`)...)
	w.Contains("the reason", got.Reason, "could not be saved")
	rig.Equal(w, "the file", files.Tail(filepath.Join(got.Workdir, "data.bin"), 99), "precious\n")

	failed := w.Run("failed", rig.Script("echo made > data.bin; false", "--attempts", "1")...)
	w.Contains("a failed run's warnings", fmt.Sprint(failed.Runs[0].Warnings), "could not be saved")
}

func TestWorkOffTheBranch(t *testing.T) {
	w := rig.NewWorld(t)
	ahead := w.Run("success", rig.Script(`git checkout -q -b mine; echo 1 > one; git add .; git commit -qm one; echo 2 > two`)...)
	rig.Equal(w, "the branch", w.Tree(ahead.Branch), "README one two")

	behind := w.Run("check_failed", rig.Script(`echo 1 > one; git add .; git commit -qm one; git checkout -q HEAD~`, "--attempts", "1")...)
	w.Contains("the reason", behind.Reason, "HEAD has left the task's branch")
	rig.Equal(w, "the branch", w.Tree(behind.Branch), "README one")

	merging := w.Run("check_failed", rig.Script(`echo 2 > one; git add .; git commit -qm two; git merge `+ahead.Branch+`; true`,
		"--attempts", "1")...)
	w.Contains("the reason", merging.Reason, "merge is unfinished")
	rig.Equal(w, "its worktree exists", files.Exists(merging.Workdir), true)
}

func TestWorkBesideTheBranchIsNamed(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("success", rig.Script(`git branch own; git update-ref refs/own/x HEAD
		for n in 1 2 3 4 5 6 7 8 9; do echo $n > README; git stash -q; done
		git switch -q --detach; touch left; git add .; git commit -qm left; git rev-parse --short=12 HEAD > "$OUT/left"; git switch -q -
		touch work; git add .; git commit -qm work; echo mended > work; git commit -qa --amend --no-edit`)...)
	warnings := strings.Join(got.Runs[0].Warnings, "\n")
	saved := filepath.Dir(got.Snapshot) + "/saved/"
	w.Contains("the warnings", warnings, "`git for-each-ref "+saved+"`", "lacks: "+strings.TrimSpace(w.Heard("left"))+"; ")
	rig.Equal(w, "the saved refs", w.Sh("git for-each-ref "+saved+" | wc -l"), "11")
}

func TestOnlyOurOwnDeadGitLocksAreBroken(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("repo/.git/hooks/pre-commit", "#!/bin/sh"+rig.Prelude+`[ -z "$HOLD" ] || { tell "$HOLD" $PPID; await "release.$HOLD"; }`)
	_, committed := w.Start("sh", "-c", "echo mine > README; HOLD=user git commit -qam mine")
	w.Told("user")

	id := w.Add(rig.Script(`tables=$(git rev-parse --git-dir)/reftable; first_run || { test ! -e $tables/tables.list.lock; exit; }
		mkdir $tables; touch $tables/tables.list.lock; echo theirs > README; HOLD=agent git commit -qam theirs`)...)
	w.Kill(w.Told("agent"))
	rig.Equal(w, "the edit", w.File(w.Await(id, "failed success").Branch, "README"), "theirs")

	rig.Equal(w, "the user's lock exists", files.Exists(filepath.Join(w.Repo, ".git", "index.lock")), true)
	w.Cue("release.user")
	rig.Equal(w, "the user's commit", committed().Code, 0)
}

func TestSubmodulesAreInitialised(t *testing.T) {
	w := rig.NewWorld(t)
	rig.AddSubmodules(w)
	w.Sh(`cd lib; git checkout -q --detach; git commit -q --allow-empty -m "the user's, on no branch"`)
	config := w.Sh("cat .git/config")
	got := w.Run("success", rig.Script(`cat lib/file lib/deep/file > seen; git -C lib remote get-url origin >> seen`)...)

	rig.Equal(w, "what the agent saw", w.File(got.Branch, "seen"), "lib\ndeep\n"+w.Out+"/lib")
	rig.Equal(w, "why its worktree is kept", got.WorktreeKept, "")
	rig.Equal(w, "its worktree exists", files.Exists(got.Workdir), false)
	rig.Equal(w, "the user's config", w.Sh("cat .git/config"), config)
}

func TestACopiedFileThatTheAgentCommitsGoesBackToIt(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("repo/secret", "key")
	got := w.Run("check_failed success", rig.Script(`echo work > result
		if first_run; then git add -A; git commit -qm all; git rm -q --cached secret; git commit -qm oops
		else git reset -q HEAD~2; fi`, "--copy", "secret")...)
	w.Contains("the reason", got.Runs[0].Reason, "secret (was copied in)")
	rig.Equal(w, "the files in its history", w.Sh("git log --format= --name-only main.."+got.Branch), "result")
}

func TestACopiedFileThatAMergeBringsIntoGitIsNotDeleted(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`git switch -qc theirs; echo shared > settings; git add settings; git commit -qm theirs; git switch -q main; echo mine > settings`)
	got := w.Run("success", rig.Script(`rm settings; git merge -q --no-ff -m merge theirs; echo work > result`, "--copy", "settings")...)
	rig.Equal(w, "the file on its branch", w.File(got.Branch, "settings"), "shared")
}

func TestSubmoduleThatTheUserLacksIsCloned(t *testing.T) {
	w := rig.NewWorld(t)
	rig.AddSubmodules(w)
	w.Sh(`mv "$OUT/lib.away" "$OUT/lib"; mv "$OUT/deep.away" "$OUT/deep"
		git submodule -q deinit --all; git config --global protocol.file.allow always`)
	got := w.Run("success", rig.Script(`cat lib/file lib/deep/file > seen`)...)
	rig.Equal(w, "what the agent saw", w.File(got.Branch, "seen"), "lib\ndeep")
	rig.Equal(w, "its worktree exists", files.Exists(got.Workdir), false)
	rig.Equal(w, "the user's submodule", w.Sh("git submodule status | cut -c1"), "-")
}

func TestWhatASnapshotCannotHoldKeepsTheWorktree(t *testing.T) {
	const commit = `git add .; git commit -qm precious`
	for name, c := range map[string]struct{ dir, before, after, why string }{
		"an edit in a submodule":        {"lib", "", "", "submodule lib has uncommitted changes"},
		"an edit in a nested submodule": {"lib/deep", "", "", "submodule lib/deep has uncommitted changes"},
		"a commit in a submodule":       {"lib", "", commit, "submodule lib has commits"},
		"a nested repository":           {"new", "git init -q new", commit, "new is a repository of its own"},
		"one with no commit":            {"new", "git init -q new", "", "new is a repository of its own"},
		"one that the agent added":      {"new", "git init -q new", commit + "; cd ..; git add new", "submodule new has commits"},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			rig.AddSubmodules(w)
			got := w.Run("success",
				rig.Script(fmt.Sprintf("echo top > top\n%s\ncd %s; echo precious > file\n%s", c.before, c.dir, c.after))...)

			w.Contains("why its worktree is kept", got.WorktreeKept, c.why)
			rig.Equal(w, "the edit", files.Tail(filepath.Join(got.Workdir, c.dir, "file"), 99), "precious\n")
			rig.Equal(w, "the rest of the work", w.File(got.Branch, "top"), "top")
		})
	}
}

func TestCommitIsNotLostToMissingIdentityOrSigning(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("home/.gitconfig", "[user]\nuseConfigOnly = true\n[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")
	one := w.Run("success", rig.Script("echo 1 > one")...)
	two := w.Run("success", rig.Script("echo 2 > two")...)
	w.Contains("the warnings", fmt.Sprint(one.Runs[0].Warnings), "not signed")
	both := w.Run("success", rig.Script("true", "--after", one.ID, "--after", two.ID)...)
	rig.Equal(w, "the follower's branch", w.Tree(both.Branch), "README one two")
	rig.Equal(w, "the author", w.Sh("git log -1 --format=%an "+one.Branch), "midwatch")
}

func TestFilesThatGitWasToldToOverlookAreSaved(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`mkdir in out far; touch in/a out/b far/c; git add .; git commit -qm more; git sparse-checkout set in`)
	got := w.Run("success", rig.Script(`mkdir out new; echo 1 > out/b; echo 2 > new/d
		git update-index --assume-unchanged README; echo 3 > README`)...)
	rig.Equal(w, "the edits", w.File(got.Branch, "out/b")+w.File(got.Branch, "new/d")+w.File(got.Branch, "README"), "123")
	rig.Equal(w, "the branch", w.Tree(got.Branch), "README far/c in/a new/d out/b")
}

func TestEditedCopyKeepsTheWorktree(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("repo/notes.md", "draft\n")
	rig.Equal(w, "with no edit", w.Run("success", rig.Script("true", "--copy", "notes.md")...).WorktreeKept, "")
	got := w.Run("success", rig.Script("echo more >> notes.md", "--copy", "notes.md")...)
	rig.Equal(w, "why it is kept", got.WorktreeKept, "the copied file notes.md was changed")
	rig.Equal(w, "the branch", w.Tree(got.Branch), "README")
}

func TestHooksInAnIgnoredFolderRun(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("repo/.husky/_/.gitignore", "*\n")
	w.Write("repo/.husky/_/pre-commit", "#!/bin/sh\necho not so; exit 1\n")
	w.Sh("git config core.hooksPath .husky/_")
	w.Contains("the evidence", w.Run("check_failed", rig.Script("touch file", "--attempts", "1")...).Runs[0].Evidence, "not so")
}
