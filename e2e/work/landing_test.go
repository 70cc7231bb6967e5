//go:build linux

package work

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/proc"
)

func TestTenBranchesLand(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	const check = `for f in uses-*; do [ ! -e "$f" ] || [ -e "$(cat "$f")" ] || { echo "$f needs $(cat "$f")"; exit 1; }; done
		! grep -q '^<<<<' README`
	w.Sh("touch old && git add . && git commit -qm old")
	resolve := `cat > "$OUT/told.$MIDWATCH_TASK_ID"; git merge main || { echo both > README; git commit -qam resolved; }`
	agents := []string{
		`echo one > README`,
		`if first_run; then echo two > README; else ` + resolve + `; fi`,
		`git mv old new`,
		`if first_run; then echo old > uses-it; else cat > "$OUT/told.4"; test -e new && echo new > uses-it; fi`,
	}
	for n := len(agents); n < 10; n++ {
		agents = append(agents, fmt.Sprintf("echo %d > file-%d", n, n))
	}
	var ids []string
	for _, body := range agents {
		ids = append(ids, w.Add(rig.Script(body, "--check", check)...))
	}
	w.Midwatch("wait")
	rig.Equal(w, "moves of main before it is asked", len(w.Reflog("main")), 2)

	w.Midwatch(append([]string{"land", "--wait"}, ids...)...)

	moves := w.Reflog("main")[2:]
	for _, id := range ids {
		got := w.Show(id)
		rig.Equal(w, "the strikes of "+id, got.Strikes, map[string]int{"4": 1}[id])
		rig.Equal(w, "its evidence is a commit that main pointed to", slices.Contains(moves, got.Evidence.Commit), true)
		rig.Equal(w, "its check's status", *got.Evidence.Checks[0].ExitCode, 0)
	}
	for i, commit := range moves {
		w.Sh(fmt.Sprintf(`git clone -q . "$OUT/at-%d"; cd "$OUT/at-%d"; git checkout -q %s; %s`, i, i, commit, check))
	}
	order := func(id string) int { return slices.Index(moves, w.Show(id).Evidence.Commit) }
	rig.Equal(w, "first in, first out",
		slices.IsSorted([]int{order("1"), order("3"), order("5"), order("6"), order("9"), order("10")}), true)
	w.Contains("what the agent in conflict was told", w.Heard("told.2"), "conflicts with main, in README", "git merge main")
	w.Contains("what the other was told", w.Heard("told.4"), "merged with main", "uses-it needs old")
	rig.Equal(w, "the checkout", w.Sh("cat README uses-it; git status --porcelain"), "both\nnew")
	rig.Equal(w, "worktrees", w.ExtraWorktrees(), "")
}

// crashingGit stands in front of git. Once armed, it kills the daemon before and
// after each call that it has not seen yet in that state of the target.
const crashingGit = `#!/bin/sh
crash_once() {
	key=$({ echo "$1 $nth $call"; "$GIT" -C "$REPO" rev-parse target; } | "$GIT" hash-object --stdin)
	mkdir "$OUT/struck/$key" 2>/dev/null && kill -9 $PPID
}
[ -d "$OUT/struck" ] && grep -q serve /proc/$PPID/cmdline || exec "$GIT" "$@"
call=$(echo "$*" | sed 's/[0-9a-f]\{40\}//g' | tr -d '\n')
echo "$call" >> "$OUT/calls.$PPID"
nth=$(grep -cFx -e "$call" "$OUT/calls.$PPID")
crash_once before
"$GIT" "$@"; status=$?
crash_once after
exit $status
`

// serveUntilKilledOrSettled starts a daemon, and returns once the daemon is dead. If nothing else has killed it by
// the time that the task is done or blocked, this does.
func serveUntilKilledOrSettled(w *rig.World, id string) {
	process, wait := w.Start("sh", "-c", `echo $$ > "$OUT/daemon"; exec midwatch serve >> "$MIDWATCH_HOME/daemon.log" 2>&1`)
	defer wait()
	daemon, _ := proc.Identify(process.Pid)
	polls := 0
	w.Eventually("the daemon dies or the task settles", func() bool {
		polls++
		// Nearly every daemon dies, which is far cheaper to see than the task's state.
		return !w.Alive(daemon) || polls%10 == 0 && slices.Contains([]string{"done", "blocked"}, w.Show(id).State)
	})
	if w.Alive(daemon) {
		w.Kill(daemon)
	}
}

func TestTasksThatChangeOneFileAllLand(t *testing.T) {
	w := rig.NewWorld(t)
	const tasks = 4
	w.Midwatch("pause")
	for range tasks {
		w.Add(rig.Script(`if first_run; then echo "$MIDWATCH_TASK_ID" >> README; else
			git merge main; sed -i '/^[<=>]\{7\}/d' README; git commit -qam merged; fi`, "--into", "main", "--attempts", "1")...)
	}
	w.Midwatch("resume")
	w.Midwatch("wait")
	rig.Equal(w, "the file", w.Sh("git show main:README | sort"), "1\n2\n3\n4\nhello")
	runs := 0
	for id := range tasks {
		runs += len(w.Show(fmt.Sprint(id + 1)).Runs)
	}
	rig.Equal(w, "runs of the agents", runs, 2*tasks-1)
}

func TestABatchIsCheckedOnceAndHalvedOnlyForItsCulprit(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	check := []string{"--check", `[ ! -e gate ] || echo >> "$OUT/checked"; ! { [ -e gate ] && [ -e file3 ]; }`}
	for range 6 {
		w.Add(rig.Script(`first_run || exec sleep 600; touch "file$MIDWATCH_TASK_ID"`, check...)...)
	}
	w.Midwatch("wait")
	w.Sh("touch gate; git add .; git commit -qm gate")

	w.Midwatch("land", "1", "2", "--squash", "--wait")
	rig.Equal(w, "runs of the check", w.Count("checked"), 1)
	rig.Equal(w, "the commits of main", w.Sh("git log --format= --name-only -2 main"), "file2\nfile1")
	second := w.Show("2").Evidence
	rig.Equal(w, "the evidence of a member", fmt.Sprint(second.Commit, second.LandedOn, len(second.Checks)),
		w.Sh("git rev-parse main")+"main1")

	w.Midwatch("land", "4", "3", "5", "6")
	w.Midwatch("wait", "4", "5", "6")
	rig.Equal(w, "main", w.Tree("main"), "README file1 file2 file4 file5 file6 gate")
	rig.Equal(w, "the strikes", fmt.Sprint(w.Show("3").Strikes, w.Show("4").Strikes), "1 0")
}

func TestKillingTheDaemonAtEachStepOfALanding(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare string
		flags   []string
	}{
		"a squash by compare-and-swap": {"git branch target", []string{"--squash"}},
		"a merge by fast-forward":      {"git checkout -qb target", nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.Write("bin/git", crashingGit)
			w.Env = w.Env.With("PATH="+filepath.Join(w.Dir, "bin")+":"+rig.Tools, "GIT="+filepath.Join(rig.Tools, "git"), "REPO="+w.Repo)
			const kill = `[ ! -d "$OUT/struck" ] || { echo >> "$OUT/steps"; kill -9 $(cat "$OUT/daemon"); }`
			w.Run("success", rig.Script("echo work >> README", "--setup", kill, "--check", kill)...)
			w.Midwatch("stop")
			w.Configure("autostart = false")
			w.Sh("touch other; git add other; git commit -qm other; " + c.prepare)
			w.Midwatch(append([]string{"land", "1", "--into", "target"}, c.flags...)...)
			w.Sh(`mkdir "$OUT/struck"`)

			var kills int
			for got := w.Show("1"); got.State != "done"; got = w.Show("1") {
				if kills > 200 || got.State == "blocked" {
					w.Fatalf("after %d kills: %+v", kills, got)
				}
				serveUntilKilledOrSettled(w, "1")
				kills++
			}

			got := w.Show("1")
			moves := w.Reflog("target")
			w.Logf("%d kills", kills)
			rig.Equal(w, "it was killed at many steps", kills > 20, true)
			rig.Equal(w, "moves of the target", len(moves), 2)
			rig.Equal(w, "where it points", moves[1], got.Evidence.Commit)
			rig.Equal(w, "its work", w.File("target", "README"), "hello\nwork")
			rig.Equal(w, "its landings", rig.Outcomes(got.Landings), "success")
			rig.Equal(w, "runs of its setup and its check", w.Count("steps"), 2)
			rig.Equal(w, "the checkout", w.Sh("git status --porcelain"), "")
			rig.Equal(w, "worktrees", w.ExtraWorktrees(), "")
		})
	}
}

func TestADirtyCheckoutMakesALandingWait(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ soil, why, mend string }{
		"an edit":                {"echo mine >> README", "uncommitted changes", "git checkout -q README"},
		"a file in the way":      {"echo mine > work", "untracked work", "rm work"},
		"an ignored one":         {"echo work > .git/info/exclude; echo mine > work", "untracked work", "rm work"},
		"a folder in the way":    {"mkdir work; echo mine > work/x", "untracked work/x", "rm -r work"},
		"another branch instead": {"echo mine >> README", "uncommitted changes", "git checkout -qb mine"},
		"a commit instead":       {"echo mine >> README", "uncommitted changes", "git commit -qam mine"},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			w.Run("success", rig.Script("echo work > work")...)
			w.Sh("mkdir -p .git/info; echo notes > notes; " + c.soil)
			w.Midwatch("land", "1")
			second := w.Add(rig.Script("echo more > more", "--into", "main")...)

			w.Eventually("the task says why", func() bool { return strings.Contains(w.Show("1").Reason, c.why) })
			w.Eventually("the second queues", func() bool { return strings.Contains(w.Show(second).Reason, "task 1 has its turn") })
			rig.Equal(w, "moves of main", len(w.Reflog("main")), 1)
			rig.Equal(w, "the alert", w.Status().Alerts[0].Type, "landing_held")
			w.Contains("the person's files", w.Sh("cat README work work/x 2>/dev/null || true"), "mine")

			w.Sh(c.mend)
			w.Midwatch("wait")
			w.Contains("main", w.Tree("main"), "more work")
			rig.Equal(w, "the commit that passed", w.Show(second).Evidence.Commit, w.Sh("git rev-parse main"))
			rig.Equal(w, "an untracked file out of the way", w.Sh("cat notes"), "notes")
			rig.Equal(w, "alerts", len(w.Status().Alerts), 0)
		})
	}
}

func TestATargetThatMovesIsMergedAndCheckedAgain(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh("git branch release; echo .env > .gitignore; git add .; git commit -qm ignore; echo secret > .env")
	check := rig.Prelude + `test -e .env && test -e built && git rev-parse HEAD >> "$OUT/checked" &&
		case $MIDWATCH_RUN_ID in *L1) tell checking; await go; esac`
	id := w.Add(rig.Script("echo work > work", "--into", "release", "--copy", ".env", "--setup", "touch built", "--check", check)...)
	follower := w.Add(rig.Script("test -e work && test -e .gitignore", "--after", id)...)
	w.Told("checking")
	rig.Equal(w, "the follower", w.Show(follower).State, "pending")
	w.Sh("git branch -f release main")
	w.Cue("go")

	got := w.Await(id, "success")
	rig.Equal(w, "its landings", rig.Outcomes(got.Landings), "success success")
	rig.Equal(w, "its strikes", got.Strikes, 0)
	rig.Equal(w, "the last commit checked", strings.HasSuffix(w.Heard("checked"), w.Sh("git rev-parse release")+"\n"), true)
	rig.Equal(w, "the checkout", w.Sh("git branch --show-current; ls"), "main\nREADME")
	w.Await(follower, "success")
}

func TestReviews(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("critic", "#!/bin/sh"+rig.Prelude+`cat > "$OUT/review"; echo edit >> README; init; say Reading
result() { printf '%s\n' '{"type":"result","subtype":"success","is_error":false,"result":"'"$1"'"}'; }
case $MIDWATCH_RUN_ID in
*L1) result 'I am not sure.' ;;
*L2) result 'It lacks a test.\n\n**VERDICT: REJECT**' ;;
*) result 'VERDICT: APPROVE' ;;
esac`)
	w.Configure(fmt.Sprintf("[agents.critic]\nadapter = 'claude'\ncommand = [%q]", filepath.Join(w.Dir, "critic")))
	id := w.Add(w.Agent(`init; say Working; echo $MIDWATCH_ATTEMPT > work; finish`, "--into", "main", "--review", "critic,human")...)
	approve := func(outcomes string) {
		w.Exits(5, "wait", id)
		got := w.Show(id)
		rig.Equal(w, "its runs", got.Outcomes(), outcomes)
		rig.Equal(w, "its gate", got.Gates[0].Kind, "review")
		w.Midwatch("gate", "resolve", got.Gates[0].ID, "approve")
	}

	w.Exits(5, "wait", id)
	w.Run("success", rig.Script("touch other", "--into", "main")...) // A person's review holds no slot.
	w.Midwatch("gate", "resolve", w.Show(id).Gates[0].ID, "reject", "--note", "Name it better")
	approve("success success")
	approve("success success success")
	got := w.Await(id, "success success success")

	rig.Equal(w, "its landings", rig.Outcomes(got.Landings), "failed rejected success")
	rig.Equal(w, "its strikes", got.Strikes, 1)
	rig.Equal(w, "its reviewer", got.Evidence.Reviewer, "critic")
	w.Contains("the second prompt", w.Heard("prompt.2"), "Name it better")
	w.Contains("the third", w.Heard("prompt.3"), "It lacks a test.")
	w.Contains("the reviewer's", w.Heard("review"), "Write the report", "git diff", "Name it better")
	rig.Equal(w, "main", w.Sh("cat README work"), "hello\n3")
}

func TestAnAdoptedReviewerIsStoppedThoughItsTaskHasOtherChecksByThen(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("critic", "#!/bin/sh"+rig.Prelude+`init; [ -e "$OUT/critic" ] || { tell critic; await never; }
echo '{"type":"result","subtype":"success","is_error":false,"result":"VERDICT: APPROVE"}'`)
	w.Configure(fmt.Sprintf("[agents.critic]\nadapter = 'claude'\ncommand = [%q]", filepath.Join(w.Dir, "critic")))
	id := w.Add(rig.Script("touch work", "--into", "main", "--review", "critic")...)
	critic := w.Told("critic")
	w.Kill(w.Daemon())

	unserved := *w
	unserved.Env = w.Env.With("MIDWATCH_HOST_AUTOSTART=false")
	unserved.Midwatch("retry", id, "--rollback", "--check", "true")
	rig.Equal(w, "the reviewer lives", w.Alive(critic), true)
	w.Midwatch("wait", id)
	rig.Equal(w, "the reviewer lives", w.Alive(critic), false)
}
