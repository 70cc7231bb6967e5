//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
)

// These tests use bare commands with no sandbox, so that only the task's own repository protects the user's.

func savedRefs(w *world) string {
	return w.sh(`git for-each-ref --format='%(refname:lstrip=6) %(subject)' 'refs/midwatch/*/*/saved/**' | sort`)
}

func TestNothingDoneWithGitInAWorkspaceChangesTheUsersRepository(t *testing.T) {
	w := newWorld(t)
	w.sh(`git tag old; git branch wip; git remote add origin "$OUT/none"; echo mine > README; git stash -q; git switch -qc elsewhere`)
	const users = `git for-each-ref refs/heads/main refs/heads/wip refs/heads/feature refs/tags/old refs/stash
		cat .git/config; ls .git/hooks; cat .git/info/exclude; git status --short`
	before := w.sh(users)

	got := w.run("success", script(`own=$(git branch --show-current)
		git stash pop && exit 1
		git switch -q main; git commit -q --allow-empty -m "on main"; git tag -f old
		git switch -qc feature; git commit -q --allow-empty -m "on a branch"
		git switch -q "$own"; echo stashed > README; git stash -qm aside
		git branch -D wip; git remote remove origin; git config user.email bot@example.com; git tag -am new v1
		echo 'exit 1' > "$(git rev-parse --git-common-dir)/hooks/pre-push"; echo README >> "$(git rev-parse --git-path info/exclude)"
		git gc -q --prune=now; echo work > result`)...)

	equal(w, "the user's repository", w.sh(users), before)
	equal(w, "the branch", w.tree(got.Branch), "README result")
	equal(w, "the command's new tag", w.sh("git tag -n v1 | tr -s ' '"), "v1 new")
	equal(w, "what was saved", savedRefs(w), "feature on a branch\nmain on main\nstash On "+got.Branch+": aside\ntags/old on main")
	w.contains("the warnings", fmt.Sprint(got.Runs[0].Warnings), "saved as", "/feature", "/main")

	w.sh("git merge -q " + got.Branch)
	w.contains("clean", w.exits(2, "clean", got.ID).stderr, "made commits that only refs/midwatch/", "git branch NAME")
	w.midwatch("clean", got.ID, "--force")
	equal(w, "midwatch's refs", w.sh("git for-each-ref refs/midwatch"), "")
	equal(w, "its records", w.sh(`ls "$MIDWATCH_HOME/workspaces"`), "")
}

func TestAnAgentsTagIsSavedAndWhatItOnlyFetchedIsNot(t *testing.T) {
	w := newWorld(t)
	w.sh(`git clone -q . "$OUT/origin"; git remote add origin ../out/origin
		cd "$OUT/origin"; git commit -q --allow-empty -m theirs; git tag -am theirs v2`)
	got := w.run("success", w.agent(`init; git fetch -q origin; git branch theirs origin/main
		git commit -q --allow-empty -m mine; git tag v3; finish`)...)
	equal(w, "the user's tags", w.sh("git tag"), "")
	equal(w, "what was saved", savedRefs(w), "tags/v3 mine")
	equal(w, "warnings", len(got.Runs[0].Warnings), 1)
}

func TestNothingDoneWithGitInTheUsersRepositoryHarmsATask(t *testing.T) {
	w := newWorld(t)
	const purge = `git switch -q main
		git for-each-ref --format='delete %(refname)' refs/heads/doomed refs/heads/midwatch | git update-ref --stdin
		git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now`
	const doom = `git switch -qc doomed; echo %s > %[1]s; git add .; git commit -qm %[1]s`
	w.midwatch("pause")
	w.sh(fmt.Sprintf(doom, "base"))
	id := w.add(script(`echo one > one; git add one; git commit -qm one; tell working; await purged; git merge -q doomed; git fsck`)...)
	w.sh(purge)

	w.sh(fmt.Sprintf(doom, "lent"))
	w.midwatch("resume")
	w.told("working")
	w.sh(purge)
	w.cue("purged")
	equal(w, "the branch", w.tree(w.await(id, "success").Branch), "README base lent one")
	w.sh("git fsck --no-dangling")
}

func TestTheUsersSettingsHooksAndExcludesApply(t *testing.T) {
	w := newWorld(t)
	w.write("home/work.gitconfig", "[user]\nemail = work@example.com\n")
	w.write("repo/.git/hooks/commit-msg", "#!/bin/sh\necho 'Hooked: yes' >> \"$1\"")
	w.sh(`git config --global "includeIf.gitdir:$PWD/.path" ~/work.gitconfig; git config core.fileMode false
		echo dump >> .git/info/exclude; echo '*.up filter=upper' > .git/info/attributes
		git config filter.upper.clean 'tr a-z A-Z'; git init -q --bare ../origin; git remote add origin ../origin`)
	got := w.run("success", script(`echo x > dump; echo shout > a.up; touch run; chmod +x run
		git push -q origin HEAD:refs/heads/pushed`)...)

	equal(w, "the branch", w.tree(got.Branch), "README a.up run")
	equal(w, "the filtered file", w.file(got.Branch, "a.up"), "SHOUT")
	equal(w, "the script's mode", w.sh("git ls-tree "+got.Branch+" run | cut -c1-6"), "100755")
	w.contains("the commit", w.sh("git log -1 --format='%ae %B' "+got.Branch), "work@example.com", "Hooked: yes")
	w.contains("the remote", w.sh("git ls-remote origin"), "refs/heads/pushed")
}

func TestAPersonAndATaskShareItsBranch(t *testing.T) {
	w := newWorld(t)
	id := w.add(script(`echo $MIDWATCH_ATTEMPT > run; git add run; git commit -qm run; tell "run.$MIDWATCH_ATTEMPT"
		await "end.$MIDWATCH_ATTEMPT"`, "--keep")...)
	w.told("run.1")
	branch := w.show(id).Branch
	w.sh("git switch -q " + branch + "; touch meanwhile; git add .; git commit -qm meanwhile; git switch -q main")
	w.cue("end.1")

	w.told("run.2")
	w.sh("git switch -q " + branch)
	w.cue("end.2")
	blocked := w.await(id, "check_failed blocked")
	w.contains("the first reason", blocked.Runs[0].Reason, "was moved to")
	w.contains("the second", blocked.Reason, "is checked out in")
	equal(w, "the checkout", w.sh("git status --short; ls"), "README\nmeanwhile")

	w.sh("git switch -q main")
	w.cue("end.3")
	w.midwatch("retry", id)
	done := w.await(id, "check_failed blocked success")
	equal(w, "the branch", w.tree(branch)+" "+w.file(branch, "run"), "README meanwhile run 3")

	w.sh(fmt.Sprintf("cd %q; touch by-hand; git add .; git commit -qm 'by hand'", done.Workdir))
	w.midwatch("land", id)
	w.midwatch("wait", id)
	equal(w, "what landed", w.tree("main"), "README by-hand meanwhile run")
}

func TestUnusualRepositoriesWork(t *testing.T) {
	const clone = `git commit -q --allow-empty -m second; git config uploadpack.allowFilter true; mv ../repo ../origin
		git clone -q %s "file://$OUT/../origin" ../repo`
	for name, prepare := range map[string]string{
		"a file named HEAD": `touch HEAD; git add .; git commit -qm head`,
		"shallow":           fmt.Sprintf(clone, "--depth 1"),
		"partial":           `echo later > README; git commit -qam later; ` + fmt.Sprintf(clone, "--filter=blob:none"),
		"SHA-256":           `rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first`,
		"a linked checkout": `git clone -q --bare . ../bare.git; rm -rf .git README; git -C ../bare.git worktree add -q "$PWD" main`,
		"CRLF from before its attribute": `printf 'a\r\n' > old.txt; touch -d 2020-01-01 old.txt; git add .; git commit -qm old
			echo '*.txt text' > .gitattributes; git add .gitattributes; git commit -qm attributes`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(prepare)
			before := w.sh("git rev-parse main --  | head -1")
			w.midwatch("pause")
			first := w.add(w.agent(`init; git log -p > /dev/null && echo 1 > one && git add -A && git commit -qm one && finish`,
				"--into", "main")...)
			second := w.add(script(`git status --short > status`, "--into", "main")...)
			w.midwatch("resume")
			w.await(first, "success")
			w.await(second, "success")
			equal(w, "what changed", w.sh("git diff --name-only "+before+" main --"), "one\nstatus")
			equal(w, "the status in a new workspace", w.file("main", "status"), "?? status")
		})
	}
}

func TestWhatAFilterLeavesRunningIsEnded(t *testing.T) {
	w := newWorld(t)
	w.write("smudge", "#!/bin/sh"+prelude+`setsid sleep 600 < /dev/null > /dev/null 2>&1 & tell smudged $!; exec cat`)
	w.sh(`echo '*.x filter=x' > .gitattributes; touch a.x; git add .; git commit -qm x
		git config filter.x.clean cat; git config filter.x.smudge "$OUT/../smudge"`)
	w.run("success", script(`echo new > b.x`, "--into", "main")...)
	equal(w, "the filter ran", w.count("smudged") > 2, true)
	for _, p := range w.processes() {
		equal(w, "a process that is left is the filter's", p.Name == "sleep", false)
	}
}

func TestRemovalNeverCrossesAMount(t *testing.T) {
	confined(t, func() {
		w := worldIn(t, t.TempDir())
		w.write("dataset/precious", "data")
		w.sh(`echo data > .git/info/exclude`)
		id := w.add(script(`mkdir data; echo work > result; tell made; await mounted`)...)
		w.told("made")
		mount := filepath.Join(w.show(id).Workdir, "data")
		if err := syscall.Mount(filepath.Join(w.dir, "dataset"), mount, "", syscall.MS_BIND, ""); err != nil {
			t.Skipf("needs to mount a folder: %v", err)
		}
		defer func() { w.must(syscall.Unmount(mount, 0)) }()
		w.cue("mounted")

		w.contains("the warnings", fmt.Sprint(w.await(id, "success").Runs[0].Warnings), "data", "is a mount")
		equal(w, "the dataset", files.Tail(filepath.Join(w.dir, "dataset", "precious"), 99), "data")
	})
}

func TestAWorkspaceOutlivesItsRecord(t *testing.T) {
	w := newWorld(t)
	w.write("repo/secret", "key")
	id := w.run("failed", script(`first_run && echo 1 > one && git add one && git commit -qm one && echo 2 > two && exit 1; true`,
		"--copy", "secret", "--attempts", "1")...).ID
	records, _ := filepath.Glob(filepath.Join(w.state, "workspaces", "*.json"))
	w.must(os.Truncate(records[0], 0)) // A power cut can leave it so.
	w.midwatch("retry", id)
	equal(w, "the branch", w.tree(w.await(id, "failed success").Branch), "README one two")
}

func TestAParentMergesItsChildsBranch(t *testing.T) {
	w := newWorld(t)
	got := w.run("success", w.agent(`init; echo 1 > parent; git add .; git commit -qm parent
		child=$(midwatch add --title child -- sh -c 'cat parent > child') && midwatch wait "$child" > /dev/null &&
		git merge -q "midwatch/$child-child" && finish`)...)
	equal(w, "the parent's branch", w.tree(got.Branch), "README child parent")
	equal(w, "the child's repository", w.show("2").Repo, files.Resolve(w.repo))
	equal(w, "warnings", strings.Join(got.Runs[0].Warnings, ""), "")
}
