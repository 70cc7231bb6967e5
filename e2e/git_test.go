//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
)

func TestSixteenTasksAtOnceGetTheirWorktrees(t *testing.T) {
	w := newWorld(t)
	w.sh("git remote add origin . && git fetch -q origin")
	const tasks = 16
	var adds []func() result
	for range tasks {
		args := script(`tell dirs "$PWD"; await go; echo $MIDWATCH_TASK_ID > id`, "--base", "origin/main")
		_, wait := w.start("midwatch", append([]string{"add"}, args...)...)
		adds = append(adds, wait)
	}
	ids := map[string]bool{}
	for _, wait := range adds {
		r := wait()
		equal(w, "the exit code of add: "+r.stderr, r.code, 0)
		ids[strings.TrimSpace(r.stdout)] = true
	}
	equal(w, "distinct ids", len(ids), tasks)
	w.eventually("all run at once", func() bool { return w.count("dirs") == tasks })
	w.cue("go")
	for id := range ids {
		equal(w, "the edit", w.file(w.await(id, "success").Branch, "id"), id)
	}
	equal(w, "the user's checkout", w.sh("git status --short --branch; git worktree list | wc -l"), "## main\n1")
}

func TestEditsAndStrayCommitsSurviveACrashAndCleanUp(t *testing.T) {
	w := newWorld(t)
	id := w.add(script(`first_run || exit 0
		branch=$(git branch --show-current)
		git checkout -q --detach; git commit -q --allow-empty -m stray; tell stray $(git rev-parse HEAD); git checkout -q $branch
		echo edited > README; echo new > untracked; kill -9 $$`, "--attempts", "1")...)
	blocked := w.await(id, "failed")
	equal(w, "the snapshot", w.file(blocked.Snapshot, "README")+" "+w.file(blocked.Snapshot, "untracked"), "edited new")
	equal(w, "its own index", w.sh("cd '"+blocked.Workdir+"'; git status --short"), "M README\n?? untracked")

	// Even the loss of the whole worktree loses nothing.
	w.must(os.RemoveAll(blocked.Workdir))
	w.midwatch("retry", id)
	equal(w, "the branch", w.tree(w.await(id, "failed success").Branch), "README untracked")
	w.sh("git reflog expire --expire=now --all; git gc -q --prune=now; git cat-file -e " + w.heard("stray"))
}

func TestRestoreThatFailsHalfwayIsDoneAgain(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo ignored > .gitignore; git add .; git commit -qm ignore; echo copied > ignored`)
	id := w.add(script(`first_run && { echo edit > file; exit 1; }; cat ignored set-up >> file`,
		"--copy", "ignored", "--setup", "echo yes > set-up", "--attempts", "1")...)
	w.must(os.RemoveAll(w.await(id, "failed").Workdir))

	w.write("slow/git", "#!/bin/sh"+prelude+`case "$*" in *read-tree*) exit 128;; esac; exec `+tools+`/git "$@"`)
	w.sh(`PATH="$OUT/../slow:$PATH" midwatch retry ` + id)
	w.await(id, "failed setup_failed")
	w.midwatch("retry", id)
	equal(w, "the work", w.file(w.await(id, "failed setup_failed success").Branch, "file"), "edit\ncopied\nyes")
}

func TestWorktreeStaysIfSavingFails(t *testing.T) {
	w := newWorld(t)
	w.sh(`git config filter.broken.clean false; git config filter.broken.required true; echo '*.bin filter=broken' > .git/info/attributes`)
	got := w.run("blocked", script(`echo precious > data.bin`)...)
	w.contains("the reason", got.Reason, "could not be saved")
	equal(w, "the file", files.Tail(filepath.Join(got.Workdir, "data.bin"), 99), "precious\n")

	failed := w.run("failed", script("echo made > data.bin; false", "--attempts", "1")...)
	w.contains("a failed run's warnings", fmt.Sprint(failed.Runs[0].Warnings), "could not be saved")
}

func TestWorkOffTheBranch(t *testing.T) {
	w := newWorld(t)
	ahead := w.run("success", script(`git checkout -q -b mine; echo 1 > one; git add .; git commit -qm one; echo 2 > two`)...)
	equal(w, "the branch", w.tree(ahead.Branch), "README one two")

	behind := w.run("check_failed", script(`echo 1 > one; git add .; git commit -qm one; git checkout -q HEAD~`, "--attempts", "1")...)
	w.contains("the reason", behind.Reason, "HEAD has left the task's branch")
	equal(w, "the branch", w.tree(behind.Branch), "README one")

	merging := w.run("check_failed", script(`echo 2 > one; git add .; git commit -qm two; git merge `+ahead.Branch+`; true`,
		"--attempts", "1")...)
	w.contains("the reason", merging.Reason, "merge is unfinished")
	equal(w, "its worktree exists", files.Exists(merging.Workdir), true)
}

func TestWorkBesideTheBranchIsNamed(t *testing.T) {
	w := newWorld(t)
	got := w.run("success", script(`git branch own; git update-ref refs/own/x HEAD
		for n in 1 2 3 4 5 6 7 8 9; do echo $n > README; git stash -q; done
		git switch -q --detach; touch left; git add .; git commit -qm left; git rev-parse --short=12 HEAD > "$OUT/left"; git switch -q -
		touch work; git add .; git commit -qm work; echo mended > work; git commit -qa --amend --no-edit`)...)
	warnings := strings.Join(got.Runs[0].Warnings, "\n")
	saved := filepath.Dir(got.Snapshot) + "/saved/"
	w.contains("the warnings", warnings, "`git for-each-ref "+saved+"`", "lacks: "+strings.TrimSpace(w.heard("left"))+"; ")
	equal(w, "the saved refs", w.sh("git for-each-ref "+saved+" | wc -l"), "11")
}

func TestOnlyOurOwnDeadGitLocksAreBroken(t *testing.T) {
	w := newWorld(t)
	w.write("repo/.git/hooks/pre-commit", "#!/bin/sh"+prelude+`[ -z "$HOLD" ] || { tell "$HOLD" $PPID; await "release.$HOLD"; }`)
	_, committed := w.start("sh", "-c", "echo mine > README; HOLD=user git commit -qam mine")
	w.told("user")

	id := w.add(script(`tables=$(git rev-parse --git-dir)/reftable; first_run || { test ! -e $tables/tables.list.lock; exit; }
		mkdir $tables; touch $tables/tables.list.lock; echo theirs > README; HOLD=agent git commit -qam theirs`)...)
	w.kill(w.told("agent"))
	equal(w, "the edit", w.file(w.await(id, "failed success").Branch, "README"), "theirs")

	equal(w, "the user's lock exists", files.Exists(filepath.Join(w.repo, ".git", "index.lock")), true)
	w.cue("release.user")
	equal(w, "the user's commit", committed().code, 0)
}

// addSubmodules gives the repository lib, which itself has deep. Their origins
// are then removed, as if there were no network.
func addSubmodules(w *world) {
	w.sh(`add() { git -C "$1" -c protocol.file.allow=always submodule -q add "$OUT/$2" "$2"; git -C "$1" commit -qm "$2"; }
		for name in deep lib; do
			git init -q "$OUT/$name"; echo $name > "$OUT/$name/file"; git -C "$OUT/$name" add .; git -C "$OUT/$name" commit -qm first
		done
		add "$OUT/lib" deep; add . lib
		git -c protocol.file.allow=always submodule -q update --init --recursive
		mv "$OUT/lib" "$OUT/lib.away"; mv "$OUT/deep" "$OUT/deep.away"`)
}

func TestSubmodulesAreInitialised(t *testing.T) {
	w := newWorld(t)
	addSubmodules(w)
	w.sh(`cd lib; git checkout -q --detach; git commit -q --allow-empty -m "the user's, on no branch"`)
	config := w.sh("cat .git/config")
	got := w.run("success", script(`cat lib/file lib/deep/file > seen; git -C lib remote get-url origin >> seen`)...)

	equal(w, "what the agent saw", w.file(got.Branch, "seen"), "lib\ndeep\n"+w.out+"/lib")
	equal(w, "why its worktree is kept", got.WorktreeKept, "")
	equal(w, "its worktree exists", files.Exists(got.Workdir), false)
	equal(w, "the user's config", w.sh("cat .git/config"), config)
}

func TestACopiedFileThatTheAgentCommitsGoesBackToIt(t *testing.T) {
	w := newWorld(t)
	w.write("repo/secret", "key")
	got := w.run("check_failed success", script(`echo work > result
		if first_run; then git add -A; git commit -qm all; git rm -q --cached secret; git commit -qm oops
		else git reset -q HEAD~2; fi`, "--copy", "secret")...)
	w.contains("the reason", got.Runs[0].Reason, "secret (was copied in)")
	equal(w, "the files in its history", w.sh("git log --format= --name-only main.."+got.Branch), "result")
}

func TestACopiedFileThatAMergeBringsIntoGitIsNotDeleted(t *testing.T) {
	w := newWorld(t)
	w.sh(`git switch -qc theirs; echo shared > settings; git add settings; git commit -qm theirs; git switch -q main; echo mine > settings`)
	got := w.run("success", script(`rm settings; git merge -q --no-ff -m merge theirs; echo work > result`, "--copy", "settings")...)
	equal(w, "the file on its branch", w.file(got.Branch, "settings"), "shared")
}

func TestSubmoduleThatTheUserLacksIsCloned(t *testing.T) {
	w := newWorld(t)
	addSubmodules(w)
	w.sh(`mv "$OUT/lib.away" "$OUT/lib"; mv "$OUT/deep.away" "$OUT/deep"
		git submodule -q deinit --all; git config --global protocol.file.allow always`)
	got := w.run("success", script(`cat lib/file lib/deep/file > seen`)...)
	equal(w, "what the agent saw", w.file(got.Branch, "seen"), "lib\ndeep")
	equal(w, "its worktree exists", files.Exists(got.Workdir), false)
	equal(w, "the user's submodule", w.sh("git submodule status | cut -c1"), "-")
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
			w := newWorld(t)
			addSubmodules(w)
			got := w.run("success", script(fmt.Sprintf("echo top > top\n%s\ncd %s; echo precious > file\n%s", c.before, c.dir, c.after))...)

			w.contains("why its worktree is kept", got.WorktreeKept, c.why)
			equal(w, "the edit", files.Tail(filepath.Join(got.Workdir, c.dir, "file"), 99), "precious\n")
			equal(w, "the rest of the work", w.file(got.Branch, "top"), "top")
		})
	}
}

func TestCommitIsNotLostToMissingIdentityOrSigning(t *testing.T) {
	w := newWorld(t)
	w.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")
	one := w.run("success", script("echo 1 > one")...)
	two := w.run("success", script("echo 2 > two")...)
	w.contains("the warnings", fmt.Sprint(one.Runs[0].Warnings), "not signed")
	both := w.run("success", script("true", "--after", one.ID, "--after", two.ID)...)
	equal(w, "the follower's branch", w.tree(both.Branch), "README one two")
	equal(w, "the author", w.sh("git log -1 --format=%an "+one.Branch), "midwatch")
}

func TestFilesThatGitWasToldToOverlookAreSaved(t *testing.T) {
	w := newWorld(t)
	w.sh(`mkdir in out far; touch in/a out/b far/c; git add .; git commit -qm more; git sparse-checkout set in`)
	got := w.run("success", script(`mkdir out new; echo 1 > out/b; echo 2 > new/d
		git update-index --assume-unchanged README; echo 3 > README`)...)
	equal(w, "the edits", w.file(got.Branch, "out/b")+w.file(got.Branch, "new/d")+w.file(got.Branch, "README"), "123")
	equal(w, "the branch", w.tree(got.Branch), "README far/c in/a new/d out/b")
}

func TestEditedCopyKeepsTheWorktree(t *testing.T) {
	w := newWorld(t)
	w.write("repo/notes.md", "draft\n")
	equal(w, "with no edit", w.run("success", script("true", "--copy", "notes.md")...).WorktreeKept, "")
	got := w.run("success", script("echo more >> notes.md", "--copy", "notes.md")...)
	equal(w, "why it is kept", got.WorktreeKept, "the copied file notes.md was changed")
	equal(w, "the branch", w.tree(got.Branch), "README")
}

func TestHooksInAnIgnoredFolderRun(t *testing.T) {
	w := newWorld(t)
	w.write("repo/.husky/_/.gitignore", "*\n")
	w.write("repo/.husky/_/pre-commit", "#!/bin/sh\necho not so; exit 1\n")
	w.sh("git config core.hooksPath .husky/_")
	w.contains("the evidence", w.run("check_failed", script("touch file", "--attempts", "1")...).Runs[0].Evidence, "not so")
}
