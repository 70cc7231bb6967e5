package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// slackStandIn answers Slack's API. Its socket greets, sends some envelopes, each once the last is acknowledged, and disconnects.
type slackStandIn struct {
	envelopes []string
	reason    string
	calls     chan slackCall
}

type slackCall struct {
	method string
	slackPost
}

func (s *slackStandIn) open(t *testing.T, appToken string) Buttons {
	s.calls = make(chan slackCall, 10)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch method := r.URL.Path[1:]; method + " " + r.Header.Get("Authorization") {
		case "apps.connections.open Bearer xapp-SECRET":
			fmt.Fprintf(w, `{"ok":true,"url":"ws://%s/link?ticket=SECRET"}`, r.Host)
		case "link ":
			s.socket(t, w, r)
		case "chat.postMessage Bearer xoxb-SECRET", "chat.update Bearer xoxb-SECRET", "chat.postEphemeral Bearer xoxb-SECRET":
			call := slackCall{method: method}
			_ = json.NewDecoder(r.Body).Decode(&call.slackPost)
			s.calls <- call
			fmt.Fprint(w, `{"ok":true,"channel":"C1","ts":"17.42"}`)
		default:
			fmt.Fprint(w, `{"ok":false,"error":"invalid_auth"}`)
		}
	})
	c := config.Slack{TokenEnv: "BOT", AppTokenEnv: "APP", Channel: "#night", URL: url, Users: []string{"UADA"}}
	buttons, err := OpenButtons(config.ChannelSlack, config.Notify{Slack: c}, proc.Env{"BOT=xoxb-SECRET", "APP=" + appToken}, "box")
	expect.Equal(t, "opening", err, nil)
	return buttons
}

func (s *slackStandIn) socket(t *testing.T, w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		t.Error(err)
		return
	}
	defer func() { _ = conn.CloseNow() }()
	say := func(words string) { _ = conn.Write(r.Context(), websocket.MessageText, []byte(words)) }
	say(`{"type":"hello","num_connections":1}`)
	for i, payload := range s.envelopes {
		say(fmt.Sprintf(`{"type":"interactive","envelope_id":"e%d","accepts_response_payload":false,"payload":%s}`, i, payload))
		var ack acknowledgement
		if err := wsjson.Read(r.Context(), conn, &ack); err != nil || ack.ID != fmt.Sprint("e", i) {
			t.Errorf("envelope %d got %+v, %v", i, ack, err)
		}
	}
	if s.reason != "" {
		say(fmt.Sprintf(`{"type":"disconnect","reason":%q}`, s.reason))
	}
}

func pressBy(user, token string) string {
	return fmt.Sprintf(`{"type":"block_actions","user":{"id":%q,"username":"ada"},"message":{"text":%q},
		"container":{"type":"message","channel_id":"C1","message_ts":"17.42"},"actions":[{"value":%q,"action_ts":"18.1"}]}`,
		user, strings.Repeat("long ", 10000), token)
}

func TestSlackHasAButtonForEachOptionWithinItsLimits(t *testing.T) {
	options := []string{"<!channel>", strings.Repeat("&", 99)}
	for i := range 48 {
		options = append(options, fmt.Sprint("option ", i))
	}
	n, tokens := asking(options...)
	n.Message.Text = strings.Repeat("<!here>&", 400)
	var slack slackStandIn
	buttons := slack.open(t, "xapp-SECRET")
	posted, err := buttons.Offer(t.Context(), n, "B", tokens)
	expect.Equal(t, "the error", err, nil)

	var texts, values []string
	for _, block := range (<-slack.calls).Blocks {
		texts = append(texts, block.Text.Text)
		expect.Equal(t, "a block fits", len(block.Text.Text) <= 3000 && len(block.Elements) <= 25, true)
		for _, button := range block.Elements {
			label := button.Text.Text
			expect.Equal(t, label+" fits, and is escaped", utf8.RuneCountInString(label) <= 75 && !strings.Contains(label, "<"), true)
			values = append(values, button.Value)
		}
	}
	expect.Equal(t, "the buttons", values, tokens)
	expect.Equal(t, "the text", strings.Join(texts, ""), slackEscaper.Replace(slackWords(n.note())))

	expect.Equal(t, "retiring", buttons.Retire(t.Context(), fleet.Ballot{Posted: posted}, "Answered."), nil)
	call := <-slack.calls
	expect.Equal(t, "the call", []string{call.method, call.Channel, call.TS}, []string{"chat.update", "C1", "17.42"})
	expect.Equal(t, "its blocks", call.Blocks, []slackBlock{{Type: "section", Text: plainText("midwatch on box: Answered.")}})
}

func TestSlackHearsOnlyThoseOnTheList(t *testing.T) {
	slack := slackStandIn{reason: "refresh_requested", envelopes: []string{
		pressBy("UEVE", "B.GOOD"), `{"type":"shortcut","user":"odd"}`, pressBy("UADA", "B.GOOD"), pressBy("UADA", "B.LATE"),
	}}
	var heard []fleet.Press
	err := slack.open(t, "xapp-SECRET").Listen(t.Context(), func(_ context.Context, p fleet.Press) (string, error) {
		heard = append(heard, p)
		return map[string]string{"B.LATE": "Too <late>."}[p.Token], nil
	})
	expect.Equal(t, "the end of a connection that Slack refreshes", err, nil)
	expect.Equal(t, "presses", len(heard), 2)
	expect.Equal(t, "the first", heard[0],
		fleet.Press{ID: "UADA 18.1", Channel: "slack", Token: "B.GOOD", Who: "ada (UADA) in Slack", Posted: "C1 17.42"})
	for _, want := range []string{"chat.postEphemeral UEVE You are not among the users", "chat.postEphemeral UADA Too &lt;late&gt;."} {
		call := <-slack.calls
		expect.Mentions(t, "a reply", call.method+" "+call.User+" "+call.Text, want)
	}
}

func TestAPressThatCannotBeRecordedIsToldSo(t *testing.T) {
	slack := slackStandIn{reason: "warning", envelopes: []string{pressBy("UADA", "B.GOOD")}}
	full := errors.New("the disk is full")
	err := slack.open(t, "xapp-SECRET").Listen(t.Context(), func(context.Context, fleet.Press) (string, error) { return "", full })
	expect.Equal(t, "the error is the store's", errors.Is(err, full), true)
	expect.Mentions(t, "the reply", (<-slack.calls).Text, "Press again")
}

func TestASocketsFailuresKeepNoSecret(t *testing.T) {
	for _, c := range []struct{ token, reason, want string }{
		{"xoxb-SECRET", "", "it answered invalid_auth"},
		{"xapp-SECRET", "link_disabled", "the app's Socket Mode has been turned off"},
		{"xapp-SECRET", "", "its socket broke"},
	} {
		buttons := (&slackStandIn{reason: c.reason}).open(t, c.token)
		expect.Equal(t, "the error", fmt.Sprint(buttons.Listen(t.Context(), nil)), c.want)
		expect.Equal(t, "the way back is open", buttons.TryWayBack(t.Context()) == nil, c.token == "xapp-SECRET")
	}
}
