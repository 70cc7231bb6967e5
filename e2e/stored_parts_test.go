//go:build linux

package e2e

import (
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
)

// storedPart is work that an archive holds besides the night that they all have. One release leaves it, and every later one finishes it.
type storedPart struct {
	leave, finish func(*rig.World)
	// questions are commands whose answers are stored with it.
	questions []string
	sandboxed bool
}

// partsOf returns the parts of the archive with that name. A new archive gets all of them.
func partsOf(name string) []storedPart {
	underWay := storedPart{leave: leaveWorkUnderWay, finish: finishWorkUnderWay, questions: []string{"show 9", "show 10"}}
	ofSchema3 := storedPart{
		leave: leaveSchema3, finish: finishSchema3, sandboxed: true,
		questions: []string{"show 11", "show 12", "show 13", "show 14", "show 15", "show 16", "diff 11"},
	}
	switch name {
	case "schema-1", "schema-2":
		return nil
	case "schema-2-under-way": // The binary of commit ecaf8e4 wrote it.
		return []storedPart{underWay}
	}
	return []storedPart{underWay, ofSchema3}
}

// leaveANight adds tasks 1 to 7. Task 3 is blocked with edits that it has not committed, and task 7 runs until the cue "go".
func leaveANight(w *rig.World) {
	night := w.Agent(`init; say "Run $MIDWATCH_ATTEMPT."; echo "run $MIDWATCH_ATTEMPT" >> "work.$MIDWATCH_TASK_ID"
		case $MIDWATCH_TASK_ID.$MIDWATCH_ATTEMPT in
		3.*) [ -e "$OUT/mended" ] || exit 1 ;;
		8.1) tell live; await never ;;
		8.2) tell resumed "$*" ;;
		esac
		finish`)
	w.Run("success", append(night, "--check", "test -s work.1")...)
	w.Await(w.Add(append(night, "--into", "main")...), "success")
	w.Run("failed failed failed", append(night, "--service", "billing")...)
	w.Add(rig.Script(`cat work.3 > copy`, "--after", "3")...)
	w.Midwatch("cancel", w.Add(rig.Script("true", "--after", "3")...))
	w.Add("For a worker", "--external", "--request-id", "once")
	w.Midwatch("memory", "remember", "The tests need TZ=UTC", "--tag", "tests")
	w.Midwatch("report", "lesson", "--service", "billing", "--agent", "claude",
		"--problem", "p", "--root-cause", "r", "--fix", "f", "--prevention", "v")
	w.Add(rig.Script(`tell keeper $PPID; await go; echo unseen > late; echo said`)...)
	w.Told("keeper")
}

func finishTheNight(w *rig.World) {
	w.Cue("mended")
	w.Midwatch("gate", "resolve", "1", "retry")
	w.Run("success", rig.Script("true")...)
	w.Await("3", "failed failed failed success")
	w.Contains("the retry's arguments", w.Heard("args.4"), "--resume session-3")
	rig.Equal(w, "the follower's work", w.File(w.Await("4", "success").Branch, "copy"), "run 1\nrun 2\nrun 3\nrun 4")
	rig.Equal(w, "the unjudged run's work", w.File(w.Await("7", "success").Branch, "late"), "unseen")
	rig.Equal(w, "its output", w.Midwatch("logs", "--raw", "7"), "said")
}

// leaveWorkUnderWay adds tasks 8 to 10. Task 8's agent has made an edit, and still runs when the world is packed. Task 9's
// landing has passed its check, and waits for the user's edit to go. Task 10 waits for its turn to land.
func leaveWorkUnderWay(w *rig.World) {
	w.Add("Write the report")
	w.Told("live")
	w.Sh("echo mine >> README")
	for _, landing := range []struct{ file, why string }{{"first", "uncommitted changes"}, {"second", "task 9"}} {
		id := w.Add(rig.Script("echo landed > "+landing.file, "--check", "test -s "+landing.file, "--into", "main")...)
		w.Eventually("the landing waits", func() bool { return strings.Contains(w.Show(id).Reason, landing.why) })
	}
	rig.Equal(w, "the state of task 8's run", w.Show("8").Runs[0].State, "running")
}

func finishWorkUnderWay(w *rig.World) {
	// The run's processes are not in the archive, so it is lost, as after a reboot.
	rig.Equal(w, "the live run's work", w.File(w.Await("8", "lost success").Branch, "work.8"), "run 1\nrun 2")
	w.Contains("its next run's arguments", w.Heard("resumed"), "--resume session-8")

	w.Contains("why the landing waits", w.Show("9").Reason, "uncommitted changes")
	rig.Equal(w, "the user's edit", w.Sh("cat README"), "hello\nmine")
	w.Sh("git checkout -q README")
	rig.Equal(w, "the landings of the task that waited", rig.Outcomes(w.Await("9", "success").Landings), "success")
	rig.Equal(w, "the commit that passed last", w.Await("10", "success").Evidence.Commit, w.Sh("git rev-parse main"))
	rig.Equal(w, "their work", w.Sh("cat first second"), "landed\nlanded")
}

// storedSecret is made up.
const storedSecret = "q7Lm2Xv9Rt4Kp8Zw"

// leaveSchema3 adds tasks 11 to 16, with what schema 3 was the first to store.
func leaveSchema3(w *rig.World) {
	w.Run("success", rig.Script("echo doubtful > guarded", "--protect", "guarded", "--tag", "stored")...)
	w.Midwatch("review", w.Run("success", rig.Script("echo wrong > rejected", "--tag", "stored")...).ID,
		"--reject", "--note", "Not this way")
	w.Add(rig.Script("echo again > repeated", "--cron", "@yearly", "--tag", "yearly")...)
	w.Midwatch("pause", "13") // Otherwise the date of the test would decide whether it has an occurrence.

	w.Env = w.Env.With("DEPLOY_TOKEN=" + storedSecret)
	w.Add(rig.Script("tell secret "+storedSecret, "--after", "3")...)

	// Until its next run, only the task's own repository and its saved refs have this commit and this branch.
	w.Run("failed", rig.Script(`if first_run; then
			echo kept > committed; git add committed; git commit -qm kept; git branch aside; echo draft > edited; exit 1
		fi
		git rev-parse --verify aside && cat committed edited > both`, "--attempts", "1", "--sandbox")...)

	// This work is refused, so no ref leads to it.
	w.Run("check_failed", rig.Script(`echo "$DEPLOY_TOKEN" > leaked`, "--attempts", "1")...)
}

func finishSchema3(w *rig.World) {
	tagged := func(tag string) (ids []string) {
		for _, t := range rig.Decode[[]rig.Task](w, w.Midwatch("ls", "--all", "--tag", tag, "--json")) {
			ids = append(ids, t.ID)
		}
		return ids
	}
	rig.Equal(w, "the tagged tasks", strings.Join(tagged("stored"), " "), "11 12")

	w.Contains("landing work with a concern", w.Exits(2, "land", "11").Stderr, "guarded")
	w.Midwatch("land", "11", "--accept", "--wait")
	rig.Equal(w, "the accepted work", w.Sh("cat guarded"), "doubtful")
	w.Contains("landing rejected work", w.Exits(2, "land", "12").Stderr, "rejected")

	w.Midwatch("resume", "13")
	w.Try("retry", "13") // It is refused if a time has come meanwhile, and so added an occurrence.
	w.Eventually("there is an occurrence", func() bool { return len(tagged("yearly")) > 1 })
	rig.Equal(w, "the occurrence's work", w.File(w.Await(tagged("yearly")[1], "success").Branch, "repeated"), "again")

	w.Await("14", "success")
	rig.Equal(w, "the secret that the command got", w.Heard("secret"), storedSecret+"\n")
	rig.Equal(w, "the database has it", strings.Contains(files.Tail(filepath.Join(w.State, "midwatch.db"), 1<<26), storedSecret), false)

	w.Midwatch("retry", "15")
	rig.Equal(w, "the work in a repository of its own", w.File(w.Await("15", "failed success").Branch, "both"), "kept\ndraft")

	w.Sh("git gc --quiet --prune=now")
	rig.Equal(w, "the refused work", w.File(w.Show("16").Snapshot, "leaked"), storedSecret)
	rig.Equal(w, "its commits that a push could find", w.Sh("git log --all --format=%s -- leaked"), "")
}
