package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/midwatch/midwatch/internal/base/units"
)

const (
	maxEvent   = 32 * units.MiB
	maxRefusal = units.MiB
)

// Protocol is what differs between the providers below their messages.
type Protocol struct {
	Path   string      // under the endpoint's URL
	Header http.Header // sent with each request
	// Silence, unless it is zero, is how long a stream that has begun may go without a byte.
	Silence time.Duration
	// Explain reads a response whose status is 400 or above.
	Explain func(status int, header http.Header, body []byte) error
}

// Client posts requests to one endpoint, which answers with server-sent events. It never retries, and
// follows no redirect, which would take the key elsewhere.
type Client struct {
	protocol Protocol
	url, key string
	http     *http.Client
}

// NewClient refuses an address that would otherwise pass for an outage. A local server may need no key.
func NewClient(p Protocol, address, key string) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("the endpoint %q is not a URL such as http://localhost:11434/v1", address)
	}
	target := base.JoinPath(p.Path)
	target.RawQuery = ""
	return &Client{protocol: p, url: target.String(), key: key, http: &http.Client{CheckRedirect: refuseRedirect}}, nil
}

func refuseRedirect(to *http.Request, _ []*http.Request) error {
	return fmt.Errorf("it redirects to %s, and only the configured endpoint gets the key", to.URL.Host)
}

// Event is one server-sent event.
type Event struct {
	Name   string
	Data   []byte
	Header http.Header // of the response that carried the event
}

// Decode reads the event's JSON into target. A field of an unexpected type is left zero, since servers
// that imitate a provider are loose about types, and the rest of the event is still of use.
func (e Event) Decode(target any) error {
	err := json.Unmarshal(e.Data, target)
	if _, loose := errors.AsType[*json.UnmarshalTypeError](err); loose {
		return nil
	}
	return err
}

// Stream posts request as JSON, and yields the events of the response. An error ends the sequence, and is
// fit to be returned from [agent.Model.Respond].
func (c *Client) Stream(ctx context.Context, request any) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		exchange, cancel := context.WithCancel(ctx)
		defer cancel()
		response, err := c.post(exchange, request)
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer response.Body.Close()

		var body io.Reader = response.Body
		if c.protocol.Silence > 0 {
			body = impatientReader{from: body, limit: c.protocol.Silence, giveUp: cancel}
		}
		if response.StatusCode >= http.StatusBadRequest {
			yield(Event{}, c.refusal(ctx, response, body))
			return
		}
		for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: int(maxEvent)}) {
			if err != nil {
				yield(Event{}, Broken(ctx, err))
				return
			}
			if strings.TrimSpace(event.Data) == "" && event.Type != "error" { // A keep-alive.
				continue
			}
			if !yield(Event{Name: event.Type, Data: []byte(event.Data), Header: response.Header}, nil) {
				return
			}
		}
	}
}

func (c *Client) post(ctx context.Context, request any) (*http.Response, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Accept", "application/json")
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("User-Agent", "midwatch")
	for name := range c.protocol.Header {
		post.Header.Set(name, c.protocol.Header.Get(name))
	}
	if c.key != "" {
		post.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := c.http.Do(post)
	if failure, ok := errors.AsType[*url.Error](err); ok { // Its own message would quote the whole URL.
		return nil, Broken(ctx, fmt.Errorf("connection to %s failed: %w", post.URL.Host, failure.Err))
	}
	return response, err
}

func (c *Client) refusal(ctx context.Context, response *http.Response, body io.Reader) error {
	said, _ := io.ReadAll(io.LimitReader(body, int64(maxRefusal))) // The status stands, even if the body is cut short.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.protocol.Explain(response.StatusCode, response.Header, said)
}

// impatientReader gives up on a read that outlasts its limit. The time that the caller spends between
// reads, such as in a pause, does not count.
type impatientReader struct {
	from   io.Reader
	limit  time.Duration
	giveUp func() // makes the read return
}

func (r impatientReader) Read(buffer []byte) (int, error) {
	timer := time.AfterFunc(r.limit, r.giveUp)
	n, err := r.from.Read(buffer)
	if expired := !timer.Stop(); expired {
		return n, fmt.Errorf("received no data for %s", r.limit)
	}
	return n, err
}
