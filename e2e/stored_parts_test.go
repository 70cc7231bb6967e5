//go:build linux

package e2e

import (
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
)

// storedPart is work that an archive holds besides the night that they all have. One release leaves it, and every later one finishes it.
type storedPart struct {
	leave, finish func(*world)
	// questions are commands whose answers are stored with it.
	questions []string
	sandboxed bool
}

// partsOf returns the parts of the archive with that name. A new archive gets all of them.
func partsOf(name string) []storedPart {
	underWay := storedPart{leave: leaveWorkUnderWay, finish: finishWorkUnderWay, questions: []string{"show 9", "show 10"}}
	ofSchema3 := storedPart{
		leave: leaveSchema3, finish: finishSchema3, sandboxed: true,
		questions: []string{"show 11", "show 12", "show 13", "show 14", "show 15", "diff 11"},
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
func leaveANight(w *world) {
	night := w.agent(`init; say "Run $MIDWATCH_ATTEMPT."; echo "run $MIDWATCH_ATTEMPT" >> "work.$MIDWATCH_TASK_ID"
		case $MIDWATCH_TASK_ID.$MIDWATCH_ATTEMPT in
		3.*) [ -e "$OUT/mended" ] || exit 1 ;;
		8.1) tell live; await never ;;
		8.2) tell resumed "$*" ;;
		esac
		finish`)
	w.run("success", append(night, "--check", "test -s work.1")...)
	w.await(w.add(append(night, "--into", "main")...), "success")
	w.run("failed failed failed", append(night, "--service", "billing")...)
	w.add(script(`cat work.3 > copy`, "--after", "3")...)
	w.midwatch("cancel", w.add(script("true", "--after", "3")...))
	w.add("For a worker", "--external", "--request-id", "once")
	w.midwatch("memory", "remember", "The tests need TZ=UTC", "--tag", "tests")
	w.midwatch("report", "lesson", "--service", "billing", "--agent", "claude",
		"--problem", "p", "--root-cause", "r", "--fix", "f", "--prevention", "v")
	w.add(script(`tell keeper $PPID; await go; echo unseen > late; echo said`)...)
	w.told("keeper")
}

func finishTheNight(w *world) {
	w.cue("mended")
	w.midwatch("gate", "resolve", "1", "retry")
	w.run("success", script("true")...)
	w.await("3", "failed failed failed success")
	w.contains("the retry's arguments", w.heard("args.4"), "--resume session-3")
	equal(w, "the follower's work", w.file(w.await("4", "success").Branch, "copy"), "run 1\nrun 2\nrun 3\nrun 4")
	equal(w, "the unjudged run's work", w.file(w.await("7", "success").Branch, "late"), "unseen")
	equal(w, "its output", w.midwatch("logs", "--raw", "7"), "said")
}

// leaveWorkUnderWay adds tasks 8 to 10. Task 8's agent has made an edit, and still runs when the world is packed. Task 9's
// landing has passed its check, and waits for the user's edit to go. Task 10 waits for its turn to land.
func leaveWorkUnderWay(w *world) {
	w.add("Write the report")
	w.told("live")
	w.sh("echo mine >> README")
	for _, landing := range []struct{ file, why string }{{"first", "uncommitted changes"}, {"second", "task 9"}} {
		id := w.add(script("echo landed > "+landing.file, "--check", "test -s "+landing.file, "--into", "main")...)
		w.eventually("the landing waits", func() bool { return strings.Contains(w.show(id).Reason, landing.why) })
	}
	equal(w, "the state of task 8's run", w.show("8").Runs[0].State, "running")
}

func finishWorkUnderWay(w *world) {
	// The run's processes are not in the archive, so it is lost, as after a reboot.
	equal(w, "the live run's work", w.file(w.await("8", "lost success").Branch, "work.8"), "run 1\nrun 2")
	w.contains("its next run's arguments", w.heard("resumed"), "--resume session-8")

	w.contains("why the landing waits", w.show("9").Reason, "uncommitted changes")
	equal(w, "the user's edit", w.sh("cat README"), "hello\nmine")
	w.sh("git checkout -q README")
	equal(w, "the landings of the task that waited", outcomes(w.await("9", "success").Landings), "success")
	equal(w, "the commit that passed last", w.await("10", "success").Evidence.Commit, w.sh("git rev-parse main"))
	equal(w, "their work", w.sh("cat first second"), "landed\nlanded")
}

// storedSecret is made up.
const storedSecret = "q7Lm2Xv9Rt4Kp8Zw"

// leaveSchema3 adds tasks 11 to 15, with what schema 3 was the first to store.
func leaveSchema3(w *world) {
	w.run("success", script("echo doubtful > guarded", "--protect", "guarded", "--tag", "stored")...)
	w.midwatch("review", w.run("success", script("echo wrong > rejected", "--tag", "stored")...).ID, "--reject", "--note", "Not this way")
	w.add(script("echo again > repeated", "--cron", "@yearly", "--tag", "yearly")...)
	w.midwatch("pause", "13") // Otherwise the date of the test would decide whether it has an occurrence.

	w.env = w.env.With("DEPLOY_TOKEN=" + storedSecret)
	w.add(script("tell secret "+storedSecret, "--after", "3")...)

	// Until its next run, only the task's own repository and its saved refs have this commit and this branch.
	w.run("failed", script(`if first_run; then
			echo kept > committed; git add committed; git commit -qm kept; git branch aside; echo draft > edited; exit 1
		fi
		git rev-parse --verify aside && cat committed edited > both`, "--attempts", "1", "--sandbox")...)
}

func finishSchema3(w *world) {
	tagged := func(tag string) (ids []string) {
		for _, t := range decode[[]task](w, w.midwatch("ls", "--all", "--tag", tag, "--json")) {
			ids = append(ids, t.ID)
		}
		return ids
	}
	equal(w, "the tagged tasks", strings.Join(tagged("stored"), " "), "11 12")

	w.contains("landing work with a concern", w.exits(2, "land", "11").stderr, "guarded")
	w.midwatch("land", "11", "--accept", "--wait")
	equal(w, "the accepted work", w.sh("cat guarded"), "doubtful")
	w.contains("landing rejected work", w.exits(2, "land", "12").stderr, "rejected")

	w.midwatch("resume", "13")
	w.try("retry", "13") // It is refused if a time has come meanwhile, and so added an occurrence.
	w.eventually("there is an occurrence", func() bool { return len(tagged("yearly")) > 1 })
	equal(w, "the occurrence's work", w.file(w.await(tagged("yearly")[1], "success").Branch, "repeated"), "again")

	w.await("14", "success")
	equal(w, "the secret that the command got", w.heard("secret"), storedSecret+"\n")
	equal(w, "the database has it", strings.Contains(files.Tail(filepath.Join(w.state, "midwatch.db"), 1<<26), storedSecret), false)

	w.midwatch("retry", "15")
	equal(w, "the work in a repository of its own", w.file(w.await("15", "failed success").Branch, "both"), "kept\ndraft")
}
