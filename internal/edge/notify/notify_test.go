package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

var (
	noon    = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	message = fleet.Message{
		ID: 7, Key: "k", Type: "breaker_open", Priority: fleet.P1, Task: 12, At: noon, Text: "<!channel> & co\r\nClick: \x1b[31mx",
	}
)

// send delivers the message through one of the channels, which all lead to a server.
func send(t *testing.T, name, server string) error {
	t.Helper()
	c := config.Notify{
		Slack:   config.Slack{TokenEnv: "TOKEN", Channel: "C1", URL: server + "/api/"},
		Ntfy:    config.Ntfy{URL: server + "/SECRET", TokenEnv: "TOKEN"},
		Webhook: config.Webhook{URL: strings.Replace(server, "//", "//me:SECRET@", 1) + "/SECRET?key=SECRET"},
	}
	if name == "slack webhook" {
		name = config.ChannelSlack
		c.Slack = config.Slack{WebhookEnv: "HOOK"}
	}
	channel, err := Open(name, c, proc.Env{"TOKEN=SECRET\n", "HOOK=" + server + "/SECRET"})
	if err != nil {
		t.Fatal(err)
	}
	return channel.Send(t.Context(), Notice{Message: message, Host: "box"})
}

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhatEachChannelPosts(t *testing.T) {
	const slackBody = `"text":"[P1] midwatch on box: \u0026lt;!channel\u0026gt; \u0026amp; co\nClick: x",` +
		`"mrkdwn":false,"link_names":false,"unfurl_links":false,"unfurl_media":false}`
	for name, want := range map[string]string{
		"slack":         `/api/chat.postMessage|Bearer SECRET|||{"channel":"C1",` + slackBody,
		"slack webhook": `/SECRET||||{` + slackBody,
		"ntfy":          "/SECRET|Bearer SECRET|midwatch on box|4|<!channel> & co\nClick: x",
		"webhook": `/SECRET?key=SECRET|Basic bWU6U0VDUkVU|||{"id":"7","key":"k","type":"breaker_open","priority":"P1",` +
			`"message":"\u003c!channel\u003e \u0026 co\nClick: x","task":"12","host":"box","at":"2026-03-01T12:00:00Z"}`,
	} {
		err := send(t, name, serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			h := r.Header
			got := strings.Join([]string{r.RequestURI, h.Get("Authorization"), h.Get("Title"), h.Get("Priority"), string(body)}, "|")
			if got != want {
				t.Errorf("%s posted\n%s\nwant\n%s", name, got, want)
			}
			fmt.Fprint(w, `{"ok":true}`)
		}))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnswersAreJudgedAndKeepNoSecret(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for _, c := range []struct {
		channel    string
		status     int
		body, why  string
		final      bool
		retryAfter time.Duration
	}{
		{"webhook", 404, "Cannot POST /SECRET", "404 Not Found", true, 0},
		{"webhook", 307, "", "redirects are not followed", true, 0},
		{"webhook", 408, "", "408", false, 9 * time.Second},
		{"webhook", 503, "", "503", false, 9 * time.Second},
		{"ntfy", 429, "", "429", false, 9 * time.Second},
		{"ntfy", 403, "SECRET", "403", true, 0},
		{"slack", 200, `{"ok":false,"error":"not_in_channel"}`, "not_in_channel", true, 9 * time.Second},
		{"slack", 200, `{"ok":false,"error":"ratelimited"}`, "ratelimited", false, 9 * time.Second},
		{"slack", 200, `{"ok":false,"error":"org_login_required"}`, "org_login_required", false, 9 * time.Second},
		{"slack", 200, `{"ok":false,"error":"team_added_to_org"}`, "team_added_to_org", false, 9 * time.Second},
		{"slack", 200, `{"ok":false,"error":"bad token SECRET"}`, "not that of Slack", false, 0},
		{"slack", 200, `{"ok":false}`, "not that of Slack", false, 0},
		{"slack", 200, `<html>`, "not that of Slack", false, 0},
		{"slack webhook", 410, "channel_is_archived", "410 Gone: channel_is_archived", true, 0},
		{"slack webhook", 500, "at /SECRET", "500", false, 9 * time.Second},
	} {
		err := send(t, c.channel, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "9")
			w.Header().Set("Location", elsewhere+"/SECRET")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		refusal, _ := errors.AsType[Refusal](err)
		why := fmt.Sprint(err)
		explained := strings.Contains(why, c.why) && !strings.Contains(why, "SECRET")
		if !explained || refusal.Final != c.final || refusal.RetryAfter != c.retryAfter {
			t.Errorf("%+v: got %v, %#v", c, err, refusal)
		}
	}
}

func TestABrokenConnectionKeepsNoSecret(t *testing.T) {
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintf(conn, "POST %s HTTP/1.1\r\n\r\n", r.RequestURI)
			_ = conn.Close()
		}
	})
	if err := send(t, "webhook", echo); err == nil || strings.Contains(err.Error(), "SECRET") || errors.As(err, new(Refusal)) {
		t.Errorf("got %v, want an error that may pass, with no secret", err)
	}
}

func TestLongTextIsCutBetweenCharactersAndEntities(t *testing.T) {
	for padding := range 7 {
		n := Notice{Message: fleet.Message{Text: strings.Repeat("x", padding) + strings.Repeat("é&", 9000)}}.note()
		got := slackText(n)
		if len(n.Message) > 4096 || len(got) > 4000 || !utf8.ValidString(got) || strings.Count(got, "&") != strings.Count(got, "&amp;") {
			t.Errorf("%d bytes became %d, ending in %q", len(n.Message), len(got), got[len(got)-12:])
		}
	}
}

func hook(t *testing.T, h config.Hook, dir string) Channel {
	t.Helper()
	channel, err := Open(config.ChannelCommand, config.Notify{Command: h}, proc.Env{"PATH=" + os.Getenv("PATH"), "DIR=" + dir})
	if err != nil {
		t.Fatal(err)
	}
	return channel
}

func TestACommandGetsTheMessageAsData(t *testing.T) {
	const script = `cat > "$DIR/stdin"; printf %s "$MIDWATCH_MESSAGE_TASK $MIDWATCH_MESSAGE" > "$DIR/variables"`
	m := fleet.Message{Task: 3, Text: "$(echo a) `echo b`'; \"c"}
	for _, h := range []config.Hook{{Script: script}, {Argv: []string{"sh", "-c", script}}} {
		dir := t.TempDir()
		if err := hook(t, h, dir).Send(t.Context(), Notice{Message: m, Host: "box"}); err != nil {
			t.Fatal(err)
		}
		stdin, _ := os.ReadFile(filepath.Join(dir, "stdin"))
		variables, _ := os.ReadFile(filepath.Join(dir, "variables"))
		var n note
		if err := json.Unmarshal(stdin, &n); err != nil || n.Message != m.Text || string(variables) != "3 "+m.Text {
			t.Errorf("%+v got %s and %q (%v)", h, stdin, variables, err)
		}
	}
}

func TestACommandEndsWithItsChildren(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	channel := hook(t, config.Hook{Script: `trap '' TERM; sleep 3600 > "$DIR/pipe" & wait`}, dir)
	result := make(chan error)
	go func() { result <- channel.Send(ctx, Notice{Message: message, Host: "box"}) }()

	child, err := os.Open(pipe) // Open returns once the child has the other end.
	if err != nil {
		t.Fatal(err)
	}
	defer child.Close()
	giveUp()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
	_ = child.SetReadDeadline(time.Now().Add(time.Minute)) // Not every system can.
	if _, err := io.ReadAll(child); err != nil {
		t.Errorf("the child lives on: %v", err)
	}
}

func TestATryHasADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := Channel{func(ctx context.Context, _ note) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		if err := silent.Send(t.Context(), Notice{Message: message, Host: "box"}); fmt.Sprint(err) != "it took more than 30s" {
			t.Errorf("got %v, want the deadline named", err)
		}
	})
}
