//go:build linux

package work

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// gitWords are what the steps are made of. Each piece of work is a line with a token, "work-TASK-RUN-N".
const gitWords = `
n=0
next() { n=$((n + 1)); name=$MIDWATCH_ATTEMPT-$n; export GIT_AUTHOR_DATE="$((1700000000 + MIDWATCH_ATTEMPT * 1000 + n)) +0000"; }
token() { echo "work-$MIDWATCH_TASK_ID-$name"; }
write() { next; token >> "$1"; }
new() { next; [ -d "${1:-.}" ] || mkdir -p "$1"; last=${1:-.}/file-$name; token > "$last"; }
commit() { next; git add -A; git commit -qm "$name" "$@"; }
nest() { git init -q "$1"; new "$1"; git -C "$1" add -A; git -C "$1" commit -qm nested; }
give_up() { [ -f "$last" ] && cat "$last" >> "$OUT/given-up.$MIDWATCH_TASK_ID"; }
home=$(cat "$OUT/branch.$MIDWATCH_TASK_ID" 2> /dev/null) || { home=$(git branch --show-current); tell "branch.$MIDWATCH_TASK_ID" "$home"; }
come_home() { git rebase --abort || git merge --abort || git cherry-pick --abort; git add -u; git switch "$home" || git switch -m "$home"; }
`

// commonSteps and rareSteps are what an agent may do. A step may fail, as an agent's often does. Git ignores build/ and *.log.
var (
	commonSteps = []string{
		`new`, `new src`, `write README`, `write src/main`, `new; git add -A`, `new; commit`, `write README; commit`,
		`new build`, `write notes.log`, `new; git stash -u`, `write README; git stash`, `git stash pop`,
		`next; git switch -c "side-$name"; new; commit`, `git switch "$home"`,
	}
	rareSteps = []string{
		// Branches and other refs
		`git switch -`, `git switch main; new; commit`, `git switch --detach; new; commit`, `git checkout HEAD~`,
		`git switch --detach; new; commit; git switch "$home"`, `next; git branch -m "renamed-$name"`,
		`git switch -c doomed; new; commit; git switch -; git branch -D doomed`, `next; git switch --orphan "orphan-$name"; new; commit`,
		`next; git tag -a -m tag "tag-$name"`, `next; git notes append -m "$(token)"`,
		`git switch -c topic; new; commit; git switch -`, `git branch -m topic topic/one`, `git branch tags; git tag "v$n"`,
		`git merge --no-edit -`, `git rebase -`, `git cherry-pick @{-1}`, `git revert --no-edit HEAD`,
		// Resets and rewriting
		`git reset --hard`, `git reset --hard HEAD~`, `git reset --soft HEAD~`, `git reset HEAD~`, `git reset --hard main`,
		`new; commit --amend`, `git restore .`, `git clean -fd`, `git clean -fdx`, `git gc --prune=now`,
		// Stashes
		`new build; git stash --all`, `git stash apply`, `git stash drop`, `next; git stash branch "unstashed-$name"`,
		`for _ in 1 2 3 4 5 6 7 8 9; do write README; git stash; done`,
		// Files
		`give_up && rm "$last"`, `next; git mv "$last" "moved-$name"`, `new 'a folder/naïve [1]*'`, `new ./-dash`,
		`new; chmod 400 "$last"`, `next; ln -s README "link-$name"`, `new; git add -N "$last"`, `give_up && rm "$last" && new "$last"`,
		`git update-index --assume-unchanged src/main; write src/main`, `git update-index --skip-worktree README; write README`,
		`git sparse-checkout set build; new src`,
		// Ignored files
		`new build; git add -f "$last"`, `new own; echo own >> .gitignore`, `new private; echo private >> .git/info/exclude`,
		`new hidden; echo '*' > hidden/.gitignore`, `rm .gitignore`,
		`give_up && git rm --cached "$last" && echo "${last#./}" >> .gitignore`,
		// Nested repositories
		`nest inner`, `nest build/clone`, `nest build/tagged; git -C build/tagged tag -f v1`, `nest src`, `git init -q empty; new empty`,
		`nest linked; commit`, `nest build/stashing; new build/stashing; git -C build/stashing stash -u`,
		`git worktree add --detach build/tree; new build/tree`,
	}
)

// randomSteps returns the script of one run. A later run often begins by mending what it was sent back for.
func randomSteps(random *rand.Rand, later bool) string {
	var steps []string
	if later && random.IntN(4) > 0 {
		steps = append(steps, "come_home")
	}
	for range 3 + random.IntN(8) {
		from := [][]string{commonSteps, rareSteps}[random.IntN(2)]
		steps = append(steps, from[random.IntN(len(from))])
	}
	return fmt.Sprintf("%s\nfails=%t\n", strings.Join(steps, "\n"), !later && random.IntN(5) == 0)
}
