//go:build linux

package fronts

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// requireNoSecret looks at what commands print and at the state folder, less the
// saved environments, which by design are whole copies of the shell's.
func requireNoSecret(w *rig.World) {
	w.Helper()
	check := func(where, content string) {
		if strings.Contains(content, rig.Secret) {
			w.Errorf("the secret is in %s", where)
		}
	}
	for _, command := range []string{"config", "config --json", "events", "status --json", "doctor", "doctor --notify"} {
		r := w.Try(strings.Fields(command)...)
		check(command, r.Stdout+r.Stderr)
	}
	w.Midwatch("stop")
	w.Must(filepath.WalkDir(w.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			check(path, string(content))
		}
		return err
	}))
}

func TestAnOpenBreakerIsToldOnceAndAsText(t *testing.T) {
	w := rig.NewWorld(t)
	slack := rig.NewReceiver(w, 200)
	webhook := w.Channel("webhook", 200)
	w.Configure(fmt.Sprintf("[notify.slack]\ntoken_env = 'BOT'\nchannel = 'C1'\nurl = '%s'", slack.URL))
	w.Configure(`[notify.command]` + "\n" + `command = 'echo $MIDWATCH_MESSAGE >> "$OUT/hook"'`)
	w.Env = w.Env.With("BOT=xoxb-" + rig.Secret)
	const hostile = `<!channel> $(touch $OUT/ran)`
	w.Run("failed failed", rig.Script(`echo '`+hostile+`' >&2; exit 3`, "--service", "billing", "--attempts", "2")...)

	notes := webhook.Until("drained")
	rig.Equal(w, "the webhook's messages", len(notes), 2)
	note := rig.Decode[struct{ Type, Priority, Task, Message string }](w, notes[0])
	rig.Equal(w, "the first", note.Type+" "+note.Priority+" "+note.Task, "breaker_open P1 1")
	w.Contains("it", note.Message, "service billing", "agent plain", hostile, "`midwatch gate resolve g1 OPTION`")

	posts := slack.Until("drained")
	rig.Equal(w, "Slack's messages", len(posts), 2)
	w.Contains("Slack's text", rig.Decode[struct{ Text string }](w, posts[0]).Text, "&lt;!channel&gt;")

	w.Eventually("the hook has both", func() bool { return w.Count("hook") == 2 })
	w.Contains("what the hook heard", w.Heard("hook"), hostile)
	rig.Equal(w, "files that the text made", w.Sh(`ls "$OUT"`), "hook")
	requireNoSecret(w)
}

func TestDeliveryIsRetriedAndSurvivesTheDaemon(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	down := w.Channel("webhook", 503)
	up := w.Channel("ntfy", 200)
	w.Run("failed", rig.Script("exit 1", "--attempts", "1")...)
	up.Until("drained")
	w.Eventually("the message is tried again", func() bool { return down.Tries.Load() >= 2 })
	w.UntilEvent("did not reach [notify.webhook], and will be tried again: it answered 503")

	w.Kill(w.Daemon())
	down.Status.Store(200)
	w.Run("success", rig.Script("true")...)
	late := down.Until("1 task done")
	rig.Equal(w, "messages that came late", len(late), 3)
	w.Contains("the first", late[0], "gate_open")
	told := strings.Count(strings.Join(up.Until("1 task done"), "\n"), "is blocked")
	rig.Equal(w, "times that the other channel heard of the blocked task", told, 1)
	requireNoSecret(w)
}

func TestARefusalIsShownAndNotRetried(t *testing.T) {
	w := rig.NewWorld(t)
	slack := w.Channel("slack", 404)
	w.Run("failed", rig.Script("exit 1", "--attempts", "1")...)
	w.UntilEvent("notification 2 did not reach [notify.slack], and is not tried again: it answered 404")
	rig.Equal(w, "tries for two messages", slack.Tries.Load(), 2)
	requireNoSecret(w)
}

func TestAMessageWaitsForADaemonThatHasTheToken(t *testing.T) {
	w := rig.NewWorld(t)
	ntfy := w.Channel("ntfy", 200)
	w.Configure("token_env = 'NTFY_TOKEN'")
	w.Run("success", rig.Script("true")...)
	w.UntilEvent("NTFY_TOKEN is not set for the daemon")

	w.Midwatch("stop")
	w.Env = w.Env.With("NTFY_TOKEN=" + rig.Secret)
	w.Add(rig.Script("await never")...)
	ntfy.Until("drained")
}

func TestAHookThatBlocksHoldsUpNothing(t *testing.T) {
	w := rig.NewWorld(t)
	webhook := w.Channel("webhook", 200)
	w.Configure(`[notify.command]` + "\n" + `command = 'sleep 3600 & echo $! >> "$OUT/hook"; wait'`)
	w.Run("failed", rig.Script("exit 1", "--attempts", "1")...)
	child := w.Told("hook")
	w.Run("success", rig.Script("true")...)
	webhook.Until("1 task done")

	w.Kill(w.Daemon())
	w.Eventually("the hook ends with the daemon", func() bool { return !w.Alive(child) })
}

func TestEachDrainIsToldOnce(t *testing.T) {
	w := rig.NewWorld(t)
	ntfy := w.Channel("ntfy", 200)
	w.Add(rig.Script("await go")...)
	w.Add(rig.Script("exit 1", "--attempts", "2", "--backoff", "1s", "--after", "1")...)
	w.Add(rig.Script("true", "--after", "2")...)
	w.Cue("go")
	ntfy.Until("drained: 1 task done, 1 needs you, 1 held back. `midwatch summary`")

	w.Midwatch("stop")
	w.Run("success", rig.Script("true")...)
	rig.Equal(w, "messages: a gate and two drains", len(ntfy.Until("drained: 1 task done, 0 need you.")), 3)
}

func TestADrainingDaemonSendsItsLastRunsNews(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure(`[notify.command]` + "\n" + `command = 'cat >> "$OUT/messages"'`)
	w.Add(rig.Script("tell agent; await go; exit 1", "--attempts", "1")...)
	w.Told("agent")
	_, drained := w.Start("midwatch", "stop", "--drain")
	w.Eventually("the daemon drains", func() bool { return strings.Contains(w.Midwatch("status"), "draining") })
	w.Cue("go")
	rig.Equal(w, "the exit code", drained().Code, 0)
	w.Contains("what was sent", w.Heard("messages"), "gate_open")
}

func TestWithNoChannelMessagesAreDropped(t *testing.T) {
	w := rig.NewWorld(t)
	w.Run("failed", rig.Script("exit 1", "--attempts", "1")...)
	w.UntilEvent("drained")
	w.Run("success", rig.Script("true")...)
	w.UntilEvent("1 task done")

	ntfy := w.Channel("ntfy", 200)
	w.Add(rig.Script("await go")...)
	w.Add(rig.Script("await go")...)
	w.Cue("go")
	if all := strings.Join(ntfy.Until("2 tasks done"), "\n"); strings.Contains(all, "is blocked") {
		w.Errorf("an old message was kept:\n%s", all)
	}
}

func TestDoctorTriesEachChannel(t *testing.T) {
	w := rig.NewWorld(t)
	w.Contains("its output", w.Exits(4, "doctor", "--notify").Stdout, "no channel is configured", "config.toml")
	ntfy := w.Channel("ntfy", 200)
	w.Midwatch("doctor", "--notify")
	ntfy.Until("a test")
	w.Channel("webhook", 500)
	w.Contains("its output", w.Exits(4, "doctor", "--notify").Stdout, "ok      notify.ntfy", "failed  notify.webhook: it answered 500")
}
