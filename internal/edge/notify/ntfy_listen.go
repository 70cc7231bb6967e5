package notify

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// ntfySilence is how long a subscription may say nothing. A server sends a line every 45 s.
const ntfySilence = 2 * time.Minute

// ntfyEvent is a line of a subscription.
type ntfyEvent struct {
	ID      string `json:"id"`
	Event   string `json:"event"`
	Message string `json:"message"`
}

// subscription returns where a topic is read. It keeps the topic's own query, which may be a login.
func subscription(topic endpoint, query string) endpoint {
	topic.url = topic.url.JoinPath("json")
	topic.url.RawQuery = strings.TrimPrefix(topic.url.RawQuery+"&"+query, "&")
	return topic
}

// Listen asks for all that the server has kept, so that no host has to remember how far it has read.
func (b ntfyButtons) Listen(ctx context.Context, hear Hear) error {
	err := b.read(ctx, "since=all", func(e ntfyEvent) error { return b.passOn(ctx, e, hear) })
	return cmp.Or(err, errors.New("it ended the subscription"))
}

func (b ntfyButtons) CatchUp(ctx context.Context, hear Hear) error {
	return b.read(ctx, "since=all&poll=1", func(e ntfyEvent) error { return b.passOn(ctx, e, hear) })
}

// passOn says nothing to what is no button's token. After an error the press is heard again, with the next connection.
func (b ntfyButtons) passOn(ctx context.Context, e ntfyEvent, hear Hear) error {
	if !tokenShape().MatchString(e.Message) {
		return nil
	}
	reply, err := hear(ctx, fleet.Press{ID: text.Line(e.ID, 64), Channel: config.ChannelNtfy, Token: e.Message, Who: "a button in ntfy"})
	switch {
	case fleet.NotFound.Of(err):
		return nil
	case err != nil || reply == "":
		return err
	}
	return publish(ctx, b.topic, ntfyHeader(note{Host: b.host}), text.Clean(reply))
}

// read passes on the messages of the topic for replies, until the server ends them.
func (b ntfyButtons) read(ctx context.Context, query string, each func(ntfyEvent) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(ntfySilence, func() { cancel(fmt.Errorf("%w for %s", ErrSilent, ntfySilence)) })
	defer silence.Stop()
	resp, err := begin(ctx, http.MethodGet, subscription(b.replies, query), http.Header{}, nil)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer resp.Body.Close()
	if err := (answer{status: resp.StatusCode}).err(); err != nil {
		return err
	}
	lines := bufio.NewReader(resp.Body)
	for {
		// A line that is too long for a token comes in pieces, none of which is an event.
		line, _, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return cmp.Or(context.Cause(ctx), unreachable(b.replies.url.Host, err))
		}
		silence.Reset(ntfySilence)
		var e ntfyEvent
		if json.Unmarshal(line, &e) != nil || e.Event != "message" {
			continue
		}
		if err := each(e); err != nil {
			return err
		}
	}
}

// TryWayBack publishes as a button does, and then finds that among what the server has kept.
func (b ntfyButtons) TryWayBack(ctx context.Context) error {
	probe := "a test " + rand.Text()
	if err := publish(ctx, endpoint{url: b.target}, http.Header{}, probe); err != nil {
		return fleet.Failure.Errorf("a button, which has no login, cannot publish its answer: %w", err).
			Try("let everyone write to the topic for answers, as with `ntfy access everyone TOPIC%s write-only`", replySuffix)
	}
	for range 4 { // A server may store messages in batches.
		var found bool
		err := b.read(ctx, "since=all&poll=1", func(e ntfyEvent) error {
			found = found || e.Message == probe
			return nil
		})
		if err != nil {
			return fleet.Failure.Errorf("the topic for answers cannot be read: %w", err).Try("let midwatch's login read it")
		}
		if found {
			return nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return fleet.Failure.Errorf("a test answer was published, but the server has not kept it").
		Try("see that reply_url leads to the server of the topic, and that its cache-duration is not 0")
}
