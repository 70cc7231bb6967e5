//go:build linux

package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// secret is in every token and address that the tests configure.
const secret = "Sw0rdf1sh"

// receiver is a server for any of the channels.
type receiver struct {
	w      *world
	url    string
	status atomic.Int32 // the HTTP status of each answer
	tries  atomic.Int32

	mu    sync.Mutex
	taken []string
}

func newReceiver(w *world, status int32) *receiver {
	r := &receiver{w: w}
	r.status.Store(status)
	server := httptest.NewServer(r)
	w.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// channel configures a channel that needs only a url, and returns its server.
func (w *world) channel(name string, status int32) *receiver {
	r := newReceiver(w, status)
	w.configure(fmt.Sprintf("[notify.%s]\nurl = '%s/%s?key=%[3]s'", name, r.url, secret))
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	defer r.tries.Add(1)
	if status := r.status.Load(); status != http.StatusOK {
		http.Error(w, "cannot POST "+req.RequestURI+" with "+req.Header.Get("Authorization"), int(status))
		return
	}
	body, _ := io.ReadAll(req.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taken = append(r.taken, string(body))
	fmt.Fprint(w, `{"ok":true}`)
}

// until waits for a message with some words, and returns all that were taken.
func (r *receiver) until(words string) (taken []string) {
	r.w.Helper()
	r.w.eventually("a message says "+words, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		taken = slices.Clone(r.taken)
		return strings.Contains(strings.Join(taken, "\n"), words)
	})
	return taken
}

func (w *world) untilEvent(words string) {
	w.Helper()
	w.eventually("an event says "+words, func() bool { return strings.Contains(w.midwatch("events"), words) })
}

// requireNoSecret looks at what commands print and at the state folder, less the
// saved environments, which by design are whole copies of the shell's.
func requireNoSecret(w *world) {
	w.Helper()
	check := func(where, content string) {
		if strings.Contains(content, secret) {
			w.Errorf("the secret is in %s", where)
		}
	}
	for _, command := range []string{"config", "config --json", "events", "status --json", "doctor", "doctor --notify"} {
		r := w.try(strings.Fields(command)...)
		check(command, r.stdout+r.stderr)
	}
	w.midwatch("stop")
	w.must(filepath.WalkDir(w.state, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			check(path, string(content))
		}
		return err
	}))
}

func TestAnOpenBreakerIsToldOnceAndAsText(t *testing.T) {
	w := newWorld(t)
	slack := newReceiver(w, 200)
	webhook := w.channel("webhook", 200)
	w.configure(fmt.Sprintf("[notify.slack]\ntoken_env = 'BOT'\nchannel = 'C1'\nurl = '%s'", slack.url))
	w.configure(`[notify.command]` + "\n" + `command = 'echo $MIDWATCH_MESSAGE >> "$OUT/hook"'`)
	w.env = w.env.With("BOT=xoxb-" + secret)
	const hostile = `<!channel> $(touch $OUT/ran)`
	w.run("failed failed", script(`echo '`+hostile+`' >&2; exit 3`, "--service", "billing", "--attempts", "2")...)

	notes := webhook.until("drained")
	equal(w, "the webhook's messages", len(notes), 2)
	note := decode[struct{ Type, Priority, Task, Message string }](w, notes[0])
	equal(w, "the first", note.Type+" "+note.Priority+" "+note.Task, "breaker_open P1 1")
	w.contains("it", note.Message, "service billing", "agent plain", hostile, "`midwatch gate resolve g1 OPTION`")

	posts := slack.until("drained")
	equal(w, "Slack's messages", len(posts), 2)
	w.contains("Slack's text", decode[struct{ Text string }](w, posts[0]).Text, "&lt;!channel&gt;")

	w.eventually("the hook has both", func() bool { return w.count("hook") == 2 })
	w.contains("what the hook heard", w.heard("hook"), hostile)
	equal(w, "files that the text made", w.sh(`ls "$OUT"`), "hook")
	requireNoSecret(w)
}

func TestDeliveryIsRetriedAndSurvivesTheDaemon(t *testing.T) {
	w := newWorld(t)
	w.detectRaces()
	down := w.channel("webhook", 503)
	up := w.channel("ntfy", 200)
	w.run("failed", script("exit 1", "--attempts", "1")...)
	up.until("drained")
	w.eventually("the message is tried again", func() bool { return down.tries.Load() >= 2 })
	w.untilEvent("did not reach [notify.webhook], and will be tried again: it answered 503")

	w.kill(w.daemon())
	down.status.Store(200)
	w.run("success", script("true")...)
	late := down.until("1 task done")
	equal(w, "messages that came late", len(late), 3)
	w.contains("the first", late[0], "gate_open")
	told := strings.Count(strings.Join(up.until("1 task done"), "\n"), "is blocked")
	equal(w, "times that the other channel heard of the blocked task", told, 1)
	requireNoSecret(w)
}

func TestARefusalIsShownAndNotRetried(t *testing.T) {
	w := newWorld(t)
	slack := w.channel("slack", 404)
	w.run("failed", script("exit 1", "--attempts", "1")...)
	w.untilEvent("notification 2 did not reach [notify.slack], and is not tried again: it answered 404")
	equal(w, "tries for two messages", slack.tries.Load(), 2)
	requireNoSecret(w)
}

func TestAMessageWaitsForADaemonThatHasTheToken(t *testing.T) {
	w := newWorld(t)
	ntfy := w.channel("ntfy", 200)
	w.configure("token_env = 'NTFY_TOKEN'")
	w.run("success", script("true")...)
	w.untilEvent("NTFY_TOKEN is not set for the daemon")

	w.midwatch("stop")
	w.env = w.env.With("NTFY_TOKEN=" + secret)
	w.add(script("await never")...)
	ntfy.until("drained")
}

func TestAHookThatBlocksHoldsUpNothing(t *testing.T) {
	w := newWorld(t)
	webhook := w.channel("webhook", 200)
	w.configure(`[notify.command]` + "\n" + `command = 'sleep 3600 & echo $! >> "$OUT/hook"; wait'`)
	w.run("failed", script("exit 1", "--attempts", "1")...)
	child := w.told("hook")
	w.run("success", script("true")...)
	webhook.until("1 task done")

	w.kill(w.daemon())
	w.eventually("the hook ends with the daemon", func() bool { return !w.alive(child) })
}

func TestEachDrainIsToldOnce(t *testing.T) {
	w := newWorld(t)
	ntfy := w.channel("ntfy", 200)
	w.add(script("await go")...)
	w.add(script("exit 1", "--attempts", "2", "--backoff", "1s", "--after", "1")...)
	w.add(script("true", "--after", "2")...)
	w.cue("go")
	ntfy.until("drained: 1 task done, 1 needs you, 1 held back. `midwatch summary`")

	w.midwatch("stop")
	w.run("success", script("true")...)
	equal(w, "messages: a gate and two drains", len(ntfy.until("drained: 1 task done, 0 need you.")), 3)
}

func TestADrainingDaemonSendsItsLastRunsNews(t *testing.T) {
	w := newWorld(t)
	w.configure(`[notify.command]` + "\n" + `command = 'cat >> "$OUT/messages"'`)
	w.add(script("tell agent; await go; exit 1", "--attempts", "1")...)
	w.told("agent")
	_, drained := w.start("midwatch", "stop", "--drain")
	w.eventually("the daemon drains", func() bool { return strings.Contains(w.midwatch("status"), "draining") })
	w.cue("go")
	equal(w, "the exit code", drained().code, 0)
	w.contains("what was sent", w.heard("messages"), "gate_open")
}

func TestWithNoChannelMessagesAreDropped(t *testing.T) {
	w := newWorld(t)
	w.run("failed", script("exit 1", "--attempts", "1")...)
	w.untilEvent("drained")
	w.run("success", script("true")...)
	w.untilEvent("1 task done")

	ntfy := w.channel("ntfy", 200)
	w.add(script("await go")...)
	w.add(script("await go")...)
	w.cue("go")
	if all := strings.Join(ntfy.until("2 tasks done"), "\n"); strings.Contains(all, "is blocked") {
		w.Errorf("an old message was kept:\n%s", all)
	}
}

func TestDoctorTriesEachChannel(t *testing.T) {
	w := newWorld(t)
	w.contains("its output", w.exits(4, "doctor", "--notify").stdout, "no channel is configured", "config.toml")
	ntfy := w.channel("ntfy", 200)
	w.midwatch("doctor", "--notify")
	ntfy.until("a test")
	w.channel("webhook", 500)
	w.contains("its output", w.exits(4, "doctor", "--notify").stdout, "ok      notify.ntfy", "failed  notify.webhook: it answered 500")
}
