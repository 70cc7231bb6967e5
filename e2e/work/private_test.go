//go:build linux

package work

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
)

func savedRefs(w *rig.World) string {
	return w.Sh(`git for-each-ref --format='%(refname:lstrip=6) %(subject)' 'refs/midwatch/*/*/saved/**' | sort`)
}

func TestNothingDoneWithGitInAWorkspaceChangesTheUsersRepository(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`git tag old; git branch wip; git remote add origin "$OUT/none"; echo mine > README; git stash -q; git switch -qc elsewhere`)
	const users = `git for-each-ref refs/heads/main refs/heads/wip refs/heads/feature refs/tags/old refs/stash
		cat .git/config; ls .git/hooks; cat .git/info/exclude; git status --short`
	before := w.Sh(users)

	got := w.Run("success", rig.Script(`own=$(git branch --show-current)
		git stash pop && exit 1
		git switch -q main; git commit -q --allow-empty -m "on main"; git tag -f old
		git switch -qc feature; git commit -q --allow-empty -m "on a branch"
		git switch -q "$own"; echo stashed > README; git stash -qm aside
		git branch -D wip; git remote remove origin; git config user.email bot@example.com; git tag -am new v1
		echo 'exit 1' > "$(git rev-parse --git-common-dir)/hooks/pre-push"; echo README >> "$(git rev-parse --git-path info/exclude)"
		git gc -q --prune=now; echo work > result`)...)

	rig.Equal(w, "the user's repository", w.Sh(users), before)
	rig.Equal(w, "the branch", w.Tree(got.Branch), "README result")
	rig.Equal(w, "the command's new tag", w.Sh("git tag -n v1 | tr -s ' '"), "v1 new")
	rig.Equal(w, "what was saved", savedRefs(w), "feature on a branch\nmain on main\nstash On "+got.Branch+": aside\ntags/old on main")
	w.Contains("the warnings", fmt.Sprint(got.Runs[0].Warnings), "saved as", "/feature", "/main")

	w.Sh("git merge -q " + got.Branch)
	w.Contains("clean", w.Exits(2, "clean", got.ID).Stderr, "made commits that only refs/midwatch/", "git branch NAME")
	w.Midwatch("clean", got.ID, "--force")
	rig.Equal(w, "midwatch's refs", w.Sh("git for-each-ref refs/midwatch"), "")
	rig.Equal(w, "its records", w.Sh(`ls "$MIDWATCH_HOME/workspaces"`), "")
}

func TestAnAgentsTagIsSavedAndWhatItOnlyFetchedIsNot(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`git clone -q . "$OUT/origin"; git remote add origin ../out/origin
		cd "$OUT/origin"; git commit -q --allow-empty -m theirs; git tag -am theirs v2`)
	got := w.Run("success", w.Agent(`init; git fetch -q origin; git branch theirs origin/main
		git commit -q --allow-empty -m mine; git tag v3; finish`)...)
	rig.Equal(w, "the user's tags", w.Sh("git tag"), "")
	rig.Equal(w, "what was saved", savedRefs(w), "tags/v3 mine")
	rig.Equal(w, "warnings", len(got.Runs[0].Warnings), 1)
}

func TestNothingDoneWithGitInTheUsersRepositoryHarmsATask(t *testing.T) {
	w := rig.NewWorld(t)
	const purge = `git switch -q main
		git for-each-ref --format='delete %(refname)' refs/heads/doomed refs/heads/midwatch | git update-ref --stdin
		git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now`
	const doom = `git switch -qc doomed; echo %s > %[1]s; git add .; git commit -qm %[1]s`
	w.Midwatch("pause")
	w.Sh(fmt.Sprintf(doom, "base"))
	id := w.Add(rig.Script(`echo one > one; git add one; git commit -qm one; tell working; await purged; git merge -q doomed; git fsck`)...)
	w.Sh(purge)

	w.Sh(fmt.Sprintf(doom, "lent"))
	w.Midwatch("resume")
	w.Told("working")
	w.Sh(purge)
	w.Cue("purged")
	rig.Equal(w, "the branch", w.Tree(w.Await(id, "success").Branch), "README base lent one")
	w.Sh("git fsck --no-dangling")
}

func TestTheUsersSettingsHooksAndExcludesApply(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("home/work.gitconfig", "[user]\nemail = work@example.com\n")
	w.Write("repo/.git/hooks/commit-msg", "#!/bin/sh\necho 'Hooked: yes' >> \"$1\"")
	w.Sh(`git config --global "includeIf.gitdir:$PWD/.path" ~/work.gitconfig; git config core.fileMode false
		echo dump >> .git/info/exclude; echo '*.up filter=upper' > .git/info/attributes
		git config filter.upper.clean 'tr a-z A-Z'; git init -q --bare ../origin; git remote add origin ../origin`)
	got := w.Run("success", rig.Script(`echo x > dump; echo shout > a.up; touch run; chmod +x run
		git push -q origin HEAD:refs/heads/pushed`)...)

	rig.Equal(w, "the branch", w.Tree(got.Branch), "README a.up run")
	rig.Equal(w, "the filtered file", w.File(got.Branch, "a.up"), "SHOUT")
	rig.Equal(w, "the script's mode", w.Sh("git ls-tree "+got.Branch+" run | cut -c1-6"), "100755")
	w.Contains("the commit", w.Sh("git log -1 --format='%ae %B' "+got.Branch), "work@example.com", "Hooked: yes")
	w.Contains("the remote", w.Sh("git ls-remote origin"), "refs/heads/pushed")
}

func TestAPersonAndATaskShareItsBranch(t *testing.T) {
	w := rig.NewWorld(t)
	id := w.Add(rig.Script(`echo $MIDWATCH_ATTEMPT > run; git add run; git commit -qm run; tell "run.$MIDWATCH_ATTEMPT"
		await "end.$MIDWATCH_ATTEMPT"`, "--keep")...)
	w.Told("run.1")
	branch := w.Show(id).Branch
	w.Sh("git switch -q " + branch + "; touch meanwhile; git add .; git commit -qm meanwhile; git switch -q main")
	w.Cue("end.1")

	w.Told("run.2")
	w.Sh("git switch -q " + branch)
	w.Cue("end.2")
	blocked := w.Await(id, "check_failed blocked")
	w.Contains("the first reason", blocked.Runs[0].Reason, "was moved to")
	w.Contains("the second", blocked.Reason, "is checked out in")
	rig.Equal(w, "the checkout", w.Sh("git status --short; ls"), "README\nmeanwhile")

	w.Sh("git switch -q main")
	w.Cue("end.3")
	w.Midwatch("retry", id)
	done := w.Await(id, "check_failed blocked success")
	rig.Equal(w, "the branch", w.Tree(branch)+" "+w.File(branch, "run"), "README meanwhile run 3")

	w.Sh(fmt.Sprintf("cd %q; touch by-hand; git add .; git commit -qm 'by hand'", done.Workdir))
	w.Midwatch("land", id)
	w.Midwatch("wait", id)
	rig.Equal(w, "what landed", w.Tree("main"), "README by-hand meanwhile run")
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
			w := rig.NewWorld(t)
			w.Sh(prepare)
			before := w.Sh("git rev-parse main --  | head -1")
			w.Midwatch("pause")
			first := w.Add(w.Agent(`init; git log -p > /dev/null && echo 1 > one && git add -A && git commit -qm one && finish`,
				"--into", "main")...)
			second := w.Add(rig.Script(`git status --short > status`, "--into", "main")...)
			w.Midwatch("resume")
			w.Await(first, "success")
			w.Await(second, "success")
			rig.Equal(w, "what changed", w.Sh("git diff --name-only "+before+" main --"), "one\nstatus")
			rig.Equal(w, "the status in a new workspace", w.File("main", "status"), "?? status")
		})
	}
}

func TestWhatAFilterLeavesRunningIsEnded(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("smudge", "#!/bin/sh"+rig.Prelude+`setsid sleep 600 < /dev/null > /dev/null 2>&1 & tell smudged $!; exec cat`)
	w.Sh(`echo '*.x filter=x' > .gitattributes; touch a.x; git add .; git commit -qm x
		git config filter.x.clean cat; git config filter.x.smudge "$OUT/../smudge"`)
	w.Run("success", rig.Script(`echo new > b.x`, "--into", "main")...)
	rig.Equal(w, "the filter ran", w.Count("smudged") > 2, true)
	for _, p := range w.Processes() {
		rig.Equal(w, "a process that is left is the filter's", p.Name == "sleep", false)
	}
}

func TestRemovalNeverCrossesAMount(t *testing.T) {
	rig.Confined(t, func() {
		w := rig.WorldIn(t, t.TempDir())
		w.Write("dataset/precious", "data")
		w.Sh(`echo data > .git/info/exclude`)
		id := w.Add(rig.Script(`mkdir data; echo work > result; tell made; await mounted`)...)
		w.Told("made")
		mount := filepath.Join(w.Show(id).Workdir, "data")
		if err := syscall.Mount(filepath.Join(w.Dir, "dataset"), mount, "", syscall.MS_BIND, ""); err != nil {
			t.Skipf("needs to mount a folder: %v", err)
		}
		defer func() { w.Must(syscall.Unmount(mount, 0)) }()
		w.Cue("mounted")

		w.Contains("the warnings", fmt.Sprint(w.Await(id, "success").Runs[0].Warnings), "data", "is a mount")
		rig.Equal(w, "the dataset", files.Tail(filepath.Join(w.Dir, "dataset", "precious"), 99), "data")
	})
}

func TestAWorkspaceOutlivesItsRecord(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("repo/secret", "key")
	id := w.Run("failed", rig.Script(`first_run && echo 1 > one && git add one && git commit -qm one && echo 2 > two && exit 1; true`,
		"--copy", "secret", "--attempts", "1")...).ID
	records, _ := filepath.Glob(filepath.Join(w.State, "workspaces", "*.json"))
	w.Must(os.Truncate(records[0], 0)) // A power cut can leave it so.
	w.Midwatch("retry", id)
	rig.Equal(w, "the branch", w.Tree(w.Await(id, "failed success").Branch), "README one two")
}

func TestAParentMergesItsChildsBranch(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("success", w.Agent(`init; echo 1 > parent; git add .; git commit -qm parent
		child=$(midwatch add --title child -- sh -c 'cat parent > child') && midwatch wait "$child" > /dev/null &&
		git merge -q "midwatch/$child-child" && finish`)...)
	rig.Equal(w, "the parent's branch", w.Tree(got.Branch), "README child parent")
	rig.Equal(w, "the child's repository", w.Show("2").Repo, files.Resolve(w.Repo))
	rig.Equal(w, "warnings", strings.Join(got.Runs[0].Warnings, ""), "")
}
