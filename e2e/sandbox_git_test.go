//go:build linux

package e2e

import (
	"fmt"
	"testing"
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
	w := newSandboxedWorld(t)
	id := w.add(w.agent(`init; first_run || { git config filter.planted.clean > "$OUT/setting"; finish; exit; }`+plant+
		`tell planted; await looked; exit 1`, "--attempts", "1", "--into", "main", "--waive", "left_out")...)
	w.told("planted")
	w.contains("the diff of the live task", w.midwatch("diff", id), "+edit")
	w.cue("looked")
	blocked := w.await(id, "failed")
	w.contains("what ran inside the sandbox", w.heard("strayed"), "filter", "hook")

	w.sh(fmt.Sprintf(`cd %q; git status; git diff; git st || true; git commit -qam "By a person"; midwatch add -- true`, blocked.Workdir))
	w.midwatch("retry", id)
	w.await(id, "failed success")
	equal(w, "the agent's own setting, in its next run", w.heard("setting"), "stray filter; cat\n")
	equal(w, "the harm", w.heard("harm"), "")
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
			w := newSandboxedWorld(t)
			const users = `cat ~/notes .git/config .git/info/exclude; ls .git/hooks .git/objects/info; git status -s; git rev-parse main`
			before := w.sh(users)
			w.exits(5, "wait", w.add(w.agent(`init; echo edit > README; `+link+`; finish`, "--attempts", "2")...))
			got := w.show("1")
			equal(w, "what is the user's", w.sh(users), before)
			equal(w, "copies of the key", w.sh(fmt.Sprintf("grep -rl 'made up' %q || true", got.Workdir)), "")
			equal(w, "the edit", w.sh(fmt.Sprintf("cat %q/README", got.Workdir)), "edit")
		})
	}
}

func TestAPushFromASandboxGoesNowhere(t *testing.T) {
	w := newSandboxedWorld(t)
	// The sandbox may write these, so only git's settings are in the way.
	w.sh(`for name in origin other; do git init -q --bare "$OUT/$name"; done; git remote add origin "$OUT/origin"
		git remote add other "$OUT/origin"; git remote set-url --push other "$OUT/other"`)
	const push = `init; for to in origin other "$OUT/origin"; do git push "$to" HEAD:refs/heads/strayed 2>> "$OUT/said"; done
		git fetch -q origin && finish`
	w.run("success", w.agent(push)...)
	w.run("success", w.agent(push, "--in-place")...)
	equal(w, "the remotes", w.sh(`git ls-remote "$OUT/origin"; git ls-remote "$OUT/other"`), "")
	w.contains("what git said", w.heard("said"), "a task in a sandbox cannot push")

	// A project's tests may push between repositories of their own.
	w.run("success", w.agent(`init; cd "$TMPDIR"; git init -q --bare b; git clone -q b c; cd c
		git commit -q --allow-empty -m one && git push -q origin HEAD && finish`)...)
}

func TestMidwatchSignsItsCommitWithAKeyThatTheSandboxHides(t *testing.T) {
	w := newSandboxedWorld(t)
	w.write("bin/signer", `#!/bin/sh
key=$(cat ~/.ssh/id_ed25519) && cat > /dev/null || exit 1
printf '\n[GNUPG:] SIG_CREATED \n' >&2; printf '%s\n' '-----BEGIN PGP SIGNATURE-----' "$key" '-----END PGP SIGNATURE-----'`)
	w.sh(`git config --global commit.gpgSign true; git config --global gpg.program signer`)
	got := w.run("success", w.agent(`init; git init -q "$TMPDIR/t" && git -C "$TMPDIR/t" commit -q --allow-empty -m "A test's" &&
		git commit -q --allow-empty -m "The agent's" && touch new && finish`)...)
	w.contains("the commit", w.sh("git cat-file commit "+got.Branch), "gpgsig -----BEGIN", "made up", "Write the report", "Tester")
	equal(w, "the branch", w.tree(got.Branch)+" after "+w.sh("git log -1 --format=%s "+got.Branch+"^"), "README new after The agent's")
	equal(w, "warnings", len(got.Runs[0].Warnings), 0)

	// So is all that landings add: a merge and a squash in one batch, an undo, and the commit that brings undone work back.
	squashed := w.run("success", w.agent(`init; touch squashed; finish`)...)
	w.sh("git commit -q --allow-empty -m Meanwhile")
	w.midwatch("pause")
	w.midwatch("land", got.ID)
	w.midwatch("land", squashed.ID, "--squash")
	w.midwatch("resume")
	w.midwatch("wait")
	w.midwatch("land", "--undo", got.ID, "--wait")
	w.midwatch("land", got.ID, "--wait")
	const unsigned = `for c in $(git rev-list --topo-order main)
		do git cat-file commit $c | grep -q ^gpgsig || git log -1 --format=%s $c; done`
	equal(w, "what has landed", w.tree("main"), "README new squashed")
	equal(w, "the unsigned commits", w.sh(unsigned), "The agent's\n"+w.sh("git log --max-parents=0 --format=%s"))

	w.sh("rm ~/.ssh/id_ed25519")
	keyless := w.run("success", w.agent(`init; touch keyless; finish`, "--into", "main", "--squash")...)
	w.contains("the run's warnings", fmt.Sprint(keyless.Runs[0].Warnings), "not signed")
	w.contains("the landing's warnings", fmt.Sprint(keyless.Landings[0].Warnings), "not signed")
}

func TestALinkedWorktreeThatAnAgentHasStagedStaysWhole(t *testing.T) {
	w := newSandboxedWorld(t)
	got := w.run("success", w.agent(`init; git init -q inner; git -C inner commit -q --allow-empty -m inner
		git worktree add -q --detach ours; git -C inner worktree add -q --detach ../theirs; git add ours theirs
		git -C inner config core.fsmonitor 'stray inner'; touch work ours/a theirs/b; finish`)...)
	equal(w, "their edits", w.sh(fmt.Sprintf("cd %q; git -C ours status -s; git -C theirs status -s", got.Workdir)), "?? a\n?? b")
	equal(w, "the harm", w.heard("harm"), "")
}

func TestSubmodulesWorkInASandbox(t *testing.T) {
	w := newSandboxedWorld(t)
	addSubmodules(w)
	got := w.run("success", w.agent(`init; git submodule status --recursive > /dev/null && cat lib/file lib/deep/file > seen; finish`)...)
	equal(w, "what the agent saw", w.file(got.Branch, "seen"), "lib\ndeep")
	equal(w, "why its workspace is kept", got.WorktreeKept, "")
}
