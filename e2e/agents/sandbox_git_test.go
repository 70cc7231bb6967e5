//go:build linux

package agents

import (
	"fmt"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// plant is a script that has git run `stray` in every way that a repository can ask for.
const plant = `
git config core.fsmonitor 'stray fsmonitor'; git config filter.planted.clean 'stray filter; cat'; git config diff.external 'stray diff'
git config core.pager 'stray pager'; git config alias.st '!stray alias'; echo '* filter=planted' > .git/info/attributes
for hook in pre-commit post-commit post-checkout post-index-change reference-transaction; do
	printf '#!/bin/sh\nstray hook' > .git/hooks/$hook; chmod +x .git/hooks/$hook
done
git init -q inner; git -C inner commit -q --allow-empty -m inner; git add inner 2> /dev/null
git -C inner config core.fsmonitor 'stray submodule'
echo edit >> README
`

func TestWhatAnAgentPlantsInItsRepositoryIsNoWayOut(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	id := w.Add(w.Agent(`init; first_run || { git config filter.planted.clean > "$OUT/setting"; finish; exit; }`+plant+
		`tell planted; await looked; exit 1`, "--attempts", "1", "--into", "main", "--waive", "left_out")...)
	w.Told("planted")
	w.Contains("the diff of the live task", w.Midwatch("diff", id), "+edit")
	w.Cue("looked")
	blocked := w.Await(id, "failed")
	w.Contains("what ran inside the sandbox", w.Heard("strayed"), "filter", "hook")

	w.Sh(fmt.Sprintf(`cd %q; git status; git diff; git st || true; git commit -qam "By a person"; midwatch add -- true`, blocked.Workdir))
	w.Midwatch("retry", id)
	w.Await(id, "failed success")
	rig.Equal(w, "the agent's own setting, in its next run", w.Heard("setting"), "stray filter; cat\n")
	rig.Equal(w, "the harm", w.Heard("harm"), "")
}

func TestLinksInAnAgentsRepositoryLeadMidwatchNowhere(t *testing.T) {
	for name, link := range map[string]string{
		".git":      `mv .git aside; ln -s "$WORLD/repo/.git" .git`,
		"a pointer": `mv .git aside; echo "gitdir: $WORLD/repo/.git" > .git`,
		"files":     `for f in index config info/exclude shallow; do rm -f .git/$f; ln -s ~/notes .git/$f; done`,
		"folders":   `for f in hooks info refs objects; do rm -r .git/$f; ln -s "$WORLD/repo/.git/$f" .git/$f; done`,
		"a key":     `rm .git/index; ln -s ~/.ssh/id_ed25519 .git/index`,
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewSandboxedWorld(t)
			const users = `cat ~/notes .git/config .git/info/exclude; ls .git/hooks .git/objects/info; git status -s; git rev-parse main`
			before := w.Sh(users)
			w.Exits(5, "wait", w.Add(w.Agent(`init; echo edit > README; `+link+`; finish`, "--attempts", "2")...))
			got := w.Show("1")
			rig.Equal(w, "what is the user's", w.Sh(users), before)
			rig.Equal(w, "copies of the key", w.Sh(fmt.Sprintf("grep -rl 'made up' %q || true", got.Workdir)), "")
			rig.Equal(w, "the edit", w.Sh(fmt.Sprintf("cat %q/README", got.Workdir)), "edit")
		})
	}
}

func TestAPushFromASandboxGoesNowhere(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	// The sandbox may write these, so only git's settings are in the way.
	w.Sh(`for name in origin other; do git init -q --bare "$OUT/$name"; done; git remote add origin "$OUT/origin"
		git remote add other "$OUT/origin"; git remote set-url --push other "$OUT/other"`)
	const push = `init; for to in origin other "$OUT/origin"; do git push "$to" HEAD:refs/heads/strayed 2>> "$OUT/said"; done
		git fetch -q origin && finish`
	w.Run("success", w.Agent(push)...)
	w.Run("success", w.Agent(push, "--in-place")...)
	rig.Equal(w, "the remotes", w.Sh(`git ls-remote "$OUT/origin"; git ls-remote "$OUT/other"`), "")
	w.Contains("what git said", w.Heard("said"), "a task in a sandbox cannot push")

	// A project's tests may push between repositories of their own.
	w.Run("success", w.Agent(`init; cd "$TMPDIR"; git init -q --bare b; git clone -q b c; cd c
		git commit -q --allow-empty -m one && git push -q origin HEAD && finish`)...)
}

func TestMidwatchSignsItsCommitWithAKeyThatTheSandboxHides(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	w.Write("bin/signer", `#!/bin/sh
key=$(cat ~/.ssh/id_ed25519) && cat > /dev/null || exit 1
printf '\n[GNUPG:] SIG_CREATED \n' >&2; printf '%s\n' '-----BEGIN PGP SIGNATURE-----' "$key" '-----END PGP SIGNATURE-----'`)
	w.Sh(`git config --global commit.gpgSign true; git config --global gpg.program signer`)
	got := w.Run("success", w.Agent(`init; git init -q "$TMPDIR/t" && git -C "$TMPDIR/t" commit -q --allow-empty -m "A test's" &&
		git commit -q --allow-empty -m "The agent's" && touch new && finish`)...)
	w.Contains("the commit", w.Sh("git cat-file commit "+got.Branch), "gpgsig -----BEGIN", "made up", "Write the report", "Tester")
	rig.Equal(w, "the branch", w.Tree(got.Branch)+" after "+w.Sh("git log -1 --format=%s "+got.Branch+"^"), "README new after The agent's")
	rig.Equal(w, "warnings", len(got.Runs[0].Warnings), 0)

	// So is all that landings add: a merge and a squash in one batch, an undo, and the commit that brings undone work back.
	squashed := w.Run("success", w.Agent(`init; touch squashed; finish`)...)
	w.Sh("git commit -q --allow-empty -m Meanwhile")
	w.Midwatch("pause")
	w.Midwatch("land", got.ID)
	w.Midwatch("land", squashed.ID, "--squash")
	w.Midwatch("resume")
	w.Midwatch("wait")
	w.Midwatch("land", "--undo", got.ID, "--wait")
	w.Midwatch("land", got.ID, "--wait")
	const unsigned = `for c in $(git rev-list --topo-order main)
		do git cat-file commit $c | grep -q ^gpgsig || git log -1 --format=%s $c; done`
	rig.Equal(w, "what has landed", w.Tree("main"), "README new squashed")
	rig.Equal(w, "the unsigned commits", w.Sh(unsigned), "The agent's\n"+w.Sh("git log --max-parents=0 --format=%s"))

	w.Sh("rm ~/.ssh/id_ed25519")
	keyless := w.Run("success", w.Agent(`init; touch keyless; finish`, "--into", "main", "--squash")...)
	w.Contains("the run's warnings", fmt.Sprint(keyless.Runs[0].Warnings), "not signed")
	w.Contains("the landing's warnings", fmt.Sprint(keyless.Landings[0].Warnings), "not signed")
}

func TestALinkedWorktreeThatAnAgentHasStagedStaysWhole(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	got := w.Run("success", w.Agent(`init; git init -q inner; git -C inner commit -q --allow-empty -m inner
		git worktree add -q --detach ours; git -C inner worktree add -q --detach ../theirs; git add ours theirs
		git -C inner config core.fsmonitor 'stray inner'; touch work ours/a theirs/b; finish`)...)
	rig.Equal(w, "their edits", w.Sh(fmt.Sprintf("cd %q; git -C ours status -s; git -C theirs status -s", got.Workdir)), "?? a\n?? b")
	rig.Equal(w, "the harm", w.Heard("harm"), "")
}

func TestSubmodulesWorkInASandbox(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	rig.AddSubmodules(w)
	got := w.Run("success", w.Agent(`init; git submodule status --recursive > /dev/null && cat lib/file lib/deep/file > seen; finish`)...)
	rig.Equal(w, "what the agent saw", w.File(got.Branch, "seen"), "lib\ndeep")
	rig.Equal(w, "why its workspace is kept", got.WorktreeKept, "")
}
