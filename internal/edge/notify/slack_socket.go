package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	// slackPingInterval is how often a socket is tested. One that died while the host slept would look quiet for ever.
	slackPingInterval = 30 * time.Second
	// maxEnvelope is in bytes. A press comes with the whole message that it was made in.
	maxEnvelope = 1 << 20
	// maxWaitingPresses is how many may be acknowledged while an earlier one is dealt with.
	maxWaitingPresses = 64
)

// envelope is what comes through a socket.
type envelope struct {
	Type    string          `json:"type"`
	Reason  string          `json:"reason"` // of a disconnect
	ID      string          `json:"envelope_id"`
	Payload json.RawMessage `json:"payload"`
}

type acknowledgement struct {
	ID string `json:"envelope_id"`
}

// interaction is the payload of a press.
type interaction struct {
	Type string `json:"type"`
	User struct {
		ID   string `json:"id"`
		Name string `json:"username"`
	} `json:"user"`
	Container struct {
		Channel string `json:"channel_id"`
		TS      string `json:"message_ts"`
	} `json:"container"`
	Actions []struct {
		Value string `json:"value"`
		TS    string `json:"action_ts"`
	} `json:"actions"`
}

var errSocketBroke = errors.New("its socket broke") // The cause stays out, as it may quote the socket's ticket.

// connect opens a socket, and waits for Slack's greeting.
func (b slackButtons) connect(ctx context.Context) (*websocket.Conn, error) {
	opened, err := callSlack(ctx, b.app, "apps.connections.open", struct{}{})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	conn, _, err := websocket.Dial(ctx, opened.URL, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial does.
	if err != nil {
		return nil, unreachable("Slack's socket", err)
	}
	conn.SetReadLimit(maxEnvelope)
	var hello envelope
	if err := wsjson.Read(ctx, conn, &hello); err != nil || hello.Type != "hello" {
		_ = conn.CloseNow()
		return nil, errors.New("its socket gave no greeting")
	}
	return conn, nil
}

func (b slackButtons) Listen(ctx context.Context, hear Hear) (failed error) {
	conn, err := b.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	presses, ended := make(chan interaction, maxWaitingPresses), make(chan error, 1)
	go func() {
		defer close(presses)
		ended <- receive(ctx, conn, presses)
	}()
	pings := time.NewTicker(slackPingInterval)
	defer pings.Stop()
	for {
		select {
		case press, open := <-presses:
			if !open {
				return cmp.Or(failed, <-ended)
			}
			// Slack has been told that the press has arrived, so it is seen through even if the listening has ended.
			if err := b.passOn(context.WithoutCancel(ctx), press, hear); err != nil {
				failed = err
				_ = conn.CloseNow()
			}
		case <-pings.C:
			if !answersPing(ctx, conn) {
				_ = conn.CloseNow()
			}
		}
	}
}

func answersPing(ctx context.Context, conn *websocket.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	return conn.Ping(ctx) == nil
}

// receive acknowledges each envelope at once, since Slack waits only 3 s for that.
func receive(ctx context.Context, conn *websocket.Conn, presses chan<- interaction) error {
	for {
		var e envelope
		switch err := wsjson.Read(ctx, conn, &e); {
		case err != nil:
			return errSocketBroke
		case e.Type == "disconnect" && e.Reason == "link_disabled":
			return errors.New("the app's Socket Mode has been turned off")
		case e.Type == "disconnect":
			return nil
		case e.ID == "":
			continue
		}
		if err := wsjson.Write(ctx, conn, acknowledgement{e.ID}); err != nil {
			return errSocketBroke
		}
		var press interaction
		if json.Unmarshal(e.Payload, &press) == nil && press.Type == "block_actions" && len(press.Actions) == 1 {
			presses <- press
		}
	}
}

// passOn replies where only whoever pressed can see.
func (b slackButtons) passOn(ctx context.Context, press interaction, hear Hear) error {
	action, user := press.Actions[0], press.User
	if !tokenShape().MatchString(action.Value) {
		return nil
	}
	var failed error
	reply := "You are not among the users of midwatch's [notify.slack], so this answer changed nothing. Your id is " + user.ID + "."
	if slices.Contains(b.settings.Users, user.ID) {
		reply, failed = hear(ctx, fleet.Press{
			ID: text.Line(user.ID+" "+action.TS, 64), Channel: config.ChannelSlack, Token: action.Value,
			Who:    text.Line(user.Name+" ("+user.ID+")", 80) + " in Slack",
			Posted: slackPosted(press.Container.Channel, press.Container.TS),
		})
	}
	switch {
	case fleet.NotFound.Of(failed):
		reply, failed = "This button is unknown here: it is very old, or another fleet uses the same Slack app.", nil
	case failed != nil:
		reply = "That answer may not have been recorded. Press again."
	case reply == "":
		return nil
	}
	reply = text.Clean(reply)
	whisper := slackPost{Channel: press.Container.Channel, User: user.ID, Text: slackEscaped(reply, maxText), Blocks: sections(reply)}
	_, err := callSlack(ctx, b.bot, "chat.postEphemeral", whisper)
	return cmp.Or(failed, err)
}

// CatchUp finds nothing. Slack keeps no press that it could not deliver: it shows an error, and the button stays good.
func (slackButtons) CatchUp(context.Context, Hear) error { return nil }

// TryWayBack leaves the socket at once, since Slack may send a press to any that is open.
func (b slackButtons) TryWayBack(ctx context.Context) error {
	conn, err := b.connect(ctx)
	if err != nil {
		return fleet.Failure.Errorf("no socket opens for its answers: %w", err).
			Try("turn the app's Socket Mode on, and put an app-level token with the scope connections:write in %s", b.settings.AppTokenEnv)
	}
	_ = conn.CloseNow()
	return nil
}
