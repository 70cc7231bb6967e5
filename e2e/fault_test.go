//go:build linux

package e2e

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
)

// untilStatusSays allows status to fail meanwhile.
func untilStatusSays(w *rig.World, words string) {
	w.Helper()
	w.Eventually("status says "+words, func() bool { return strings.Contains(w.Try("status").Stdout, words) })
}

// surviveFault lets a run end, and its follower come due, during a fault of the state folder.
func surviveFault(w *rig.World, cause string, begin, end func()) {
	w.Helper()
	id := w.Add(rig.Script(`echo before > work; echo said; tell agent; await go`, "--check", "test -s work")...)
	follower := w.Add(rig.Script(`cat work > more`, "--after", id)...)
	agent := w.Told("agent")
	daemon := w.Daemon()
	w.FirstKeeper()
	begin()
	untilStatusSays(w, "cannot be written: "+cause)
	w.Contains("a new task", w.Exits(4, "add", "--", "true").Stderr, cause)
	w.Cue("go")
	w.Eventually("the agent has ended", func() bool { return !w.Alive(agent) })
	w.Contains("status", w.Midwatch("status"), "Needs you", cause)
	end()

	rig.Equal(w, "the follower's work", w.File(w.Await(follower, "success").Branch, "more"), "before")
	rig.Equal(w, "the exit code", *w.Await(id, "success").Runs[0].ExitCode, 0)
	rig.Equal(w, "the output", w.Midwatch("logs", "--raw", id), "said")
	rig.Equal(w, "the daemon", w.Daemon(), daemon)
	rig.Equal(w, "tasks", len(w.Tasks()), 2)
	w.Eventually("all is well", func() bool { return !strings.Contains(w.Midwatch("status"), "Needs you") })
}

func TestAFullDiskIsNamedAndOutlasted(t *testing.T) {
	rig.Confined(t, func() {
		dir := t.TempDir()
		disk := filepath.Join(dir, "disk")
		if err := errors.Join(os.Mkdir(disk, 0o700), syscall.Mount("none", disk, "tmpfs", 0, "size=200m")); err != nil {
			t.Skipf("needs a disk of its own: %v", err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
		w := rig.WorldIn(t, dir)
		ballast := filepath.Join(disk, "ballast")
		w.State = filepath.Join(disk, "state")
		w.Env = w.Env.With("MIDWATCH_HOME=" + w.State)
		const notify = "[notify.command]\ncommand = 'cat >> \"$OUT/notified\"'\n"
		w.Write("home/.config/midwatch/config.toml", strings.Replace(rig.Settings, "min_free_disk = 0", "min_free_disk = '2MB'", 1)+notify)
		surviveFault(w, "no space left on device", func() {
			w.Eventually("the disk is full", func() bool {
				f, err := os.OpenFile(ballast, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
				w.Must(err)
				defer f.Close()
				for err == nil {
					_, err = f.Write(make([]byte, 1<<20))
				}
				return strings.Contains(w.Try("status").Stdout, "no space")
			})
		}, func() {
			w.Eventually("a person is told", func() bool { return strings.Contains(files.Tail(w.Out+"/notified", 9999), "min_free_disk") })
			w.Must(os.Remove(ballast))
		})
	})
}

func TestASetupThatFindsNoSpaceStartsAfreshWithNoStrike(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("lost success", rig.Script("touch work", "--attempts", "1",
		"--setup", `test ! -e half || exit 2; [ $MIDWATCH_RUN_ID != 1.1 ] || { touch half; cat README > /dev/full; }`)...)
	rig.Equal(w, "its strikes", got.Strikes, 0)
	rig.Equal(w, "its branch", w.Tree(got.Branch), "README work")
}

func TestAReadOnlyStateFolderIsNamedAndOutlasted(t *testing.T) {
	rig.Confined(t, func() {
		w := rig.WorldIn(t, t.TempDir())
		// The binary is shared with other tests.
		chmod := func(mode string) func() {
			return func() {
				w.Sh(`cd "$MIDWATCH_HOME"; chmod ` + mode + ` .; chmod -Rf ` + mode + ` $(ls | grep -v bin) || :`)
			}
		}
		defer chmod("u+w")()
		surviveFault(w, "permission denied", chmod("a-w"), chmod("u+w"))
	})
}

func TestAGitThatNeverReturnsIsNamedAndTriedAgain(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure(`git_timeout = "5s"`)
	w.Write("slow/git", "#!/bin/sh"+rig.Prelude+`for command in reset write-tree; do case " $* " in *" $command "*)
		[ -e "$OUT/$command" ] || { tell "hung.$command"; exec sleep 600; };; esac; done; exec `+rig.Tools+`/git "$@"`)
	w.Run("success", rig.Script("true", "--in-place")...)
	healthy := w.Env
	w.Env = w.Env.With("PATH=" + filepath.Join(w.Dir, "slow") + ":" + rig.Tools)
	id := w.Add(rig.Script("tell agent; echo work > result")...)
	w.Env = healthy

	for _, command := range []string{"reset", "write-tree"} {
		git := w.Told("hung." + command)
		w.Run("success", rig.Script("true", "--in-place")...)
		untilStatusSays(w, "git "+command+" did not finish: git_timeout is 5s")
		rig.Equal(w, "that git is alive", w.Alive(git), false)
		w.Cue(command)
	}
	rig.Equal(w, "its work", w.File(w.Await(id, "success").Branch, "result"), "work")
	rig.Equal(w, "starts", w.Count("agent"), 1)
}

func TestAGitThatIsKilledIsTriedAgain(t *testing.T) {
	w := rig.NewWorld(t)
	w.Write("frail/git",
		"#!/bin/sh"+rig.Prelude+`case " $* " in *" write-tree "*) [ -e "$OUT/killed" ] || { tell killed; kill -9 $$; };; esac
		exec `+rig.Tools+`/git "$@"`)
	w.Env = w.Env.With("PATH=" + filepath.Join(w.Dir, "frail") + ":" + rig.Tools)
	rig.Equal(w, "its work", w.File(w.Run("success", rig.Script("echo work > result")...).Branch, "result"), "work")
	rig.Equal(w, "kills", w.Count("killed"), 1)
}

// stepClock leaves the state as a step of the clock would: no test may set the
// machine's, so all that was recorded before moves the other way.
func stepClock(w *rig.World, step time.Duration) {
	w.Helper()
	db, err := sql.Open("sqlite", filepath.Join(w.State, "midwatch.db")+"?_pragma=busy_timeout(60000)&_txlock=immediate")
	w.Must(err)
	defer func() { w.Must(db.Close()) }()
	tx, err := db.BeginTx(w.Context(), nil)
	w.Must(err)
	stamp := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	timeColumns := map[string]string{"tasks": "wait_since wait_until moved_at", "runs": "started_at ended_at", "accounts": ""}
	for table, columns := range timeColumns {
		for row := 1; ; row++ {
			var body string
			err := tx.QueryRowContext(w.Context(), `SELECT body FROM `+table+` WHERE rowid = ?`, row).Scan(&body)
			if errors.Is(err, sql.ErrNoRows) {
				break
			}
			body = stamp.ReplaceAllStringFunc(body, func(s string) string {
				at, err := time.Parse(time.RFC3339, s)
				w.Must(err)
				return at.Add(-step).Format(time.RFC3339Nano)
			})
			_, err = tx.ExecContext(w.Context(), `UPDATE `+table+` SET body = ?, rev = rev + 1 WHERE rowid = ?`, body, row)
			w.Must(err)
		}
		for column := range strings.FieldsSeq(columns) {
			_, err = tx.ExecContext(w.Context(), `UPDATE `+table+` SET `+column+` = `+column+` - ? WHERE `+column+` > 0`, step)
			w.Must(err)
		}
	}
	w.Must(tx.Commit())
	w.Must(filepath.WalkDir(w.State, func(path string, entry fs.DirEntry, err error) error {
		if info, _ := os.Lstat(path); err == nil && info != nil && entry.Name() != "midwatch" {
			_ = os.Chtimes(path, time.Time{}, info.ModTime().Add(-step)) // The file may be gone by now.
		}
		return nil
	}))
}

func TestASteppedClockKillsNothingAndStrandsNothing(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, step := range map[string]time.Duration{"back": -year, "forward": year} {
		t.Run(name, func(t *testing.T) {
			w := rig.NewWorld(t)
			healthy := w.Add(rig.Script(`echo begun; tell healthy; await go; echo work > result`)...)
			delayed := w.Add(rig.Script(`! first_run`, "--backoff", "5m")...)
			limited := w.Add(w.Agent(`first_run || { finish; exit; }
				echo '{"type":"result","is_error":true,"result":"Claude AI usage limit reached|` + rig.InAnHour() + `"}'; exit 1`)...)
			w.Told("healthy")
			w.AwaitPause("claude")
			w.Eventually("the task backs off", func() bool { return strings.Contains(w.Show(delayed).Reason, "retries in") })
			hanging := w.Add(rig.Script(`first_run || exit 0; echo begun; tell hanging; exec sleep 600`, "--idle", "3s")...)
			w.Told("hanging")

			stepClock(w, step)
			w.Await(hanging, "hung success")
			w.Await(delayed, "failed success")
			w.Await(limited, "rate_limited success")
			w.Cue("go")
			rig.Equal(w, "the healthy run's work", w.File(w.Await(healthy, "success").Branch, "result"), "work")
		})
	}
}
