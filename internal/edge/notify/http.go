package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
)

const maxAnswer = 64 << 10

// endpoint is where an HTTP channel posts. Both of its fields are secrets.
type endpoint struct {
	url   *url.URL
	token string
}

type answer struct {
	status     int
	body       []byte
	retryAfter time.Duration
}

func postJSON[T any](ctx context.Context, to endpoint, payload T) (answer, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return answer{}, err
	}
	return exchange(ctx, http.MethodPost, to, http.Header{"Content-Type": {"application/json; charset=utf-8"}}, body)
}

// exchange makes a request, and reads its answer.
func exchange(ctx context.Context, method string, to endpoint, header http.Header, body []byte) (a answer, err error) {
	err = inTime(ctx, func(ctx context.Context) error {
		resp, err := begin(ctx, method, to, header, body)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		a.status = resp.StatusCode
		a.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxAnswer)) // The status is enough without the body.
		a.retryAfter, _ = units.RetryAfter(resp.Header.Get("Retry-After"), time.Now())
		return nil
	})
	return a, err
}

// begin makes a request, and leaves its answer's body to the caller.
func begin(ctx context.Context, method string, to endpoint, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, to.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its URL cannot be used")
	}
	req.Header = header
	req.Close = true // An idle connection would be stale by the next message.
	header.Set("User-Agent", "midwatch")
	if to.token != "" {
		header.Set("Authorization", "Bearer "+to.token)
	} else if user := to.url.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	// This is no http.Client, which would follow redirects and put the URL in its errors.
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, unreachable(to.url.Host, err)
	}
	return resp, nil
}

// unreachable describes a failed request. It keeps only causes that cannot quote the request or the answer.
func unreachable(host string, err error) error {
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("cannot reach %s: %w", host, cause)
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust %s: %w", host, cause)
	}
	return fmt.Errorf("%s gave no proper answer", host)
}

// err judges an answer by its status alone. The body stays out of the error, since
// error pages repeat the path that was asked for.
func (a answer) err() error {
	why := fmt.Sprintf("it answered %d %s", a.status, http.StatusText(a.status))
	switch class := a.status / 100; {
	case class == 2:
		return nil
	case class == 3:
		return Refusal{Why: why + ", and redirects are not followed", Final: true}
	case class == 4 && a.status != http.StatusRequestTimeout && a.status != http.StatusTooManyRequests:
		return Refusal{Why: why, Final: true}
	}
	return Refusal{Why: why, RetryAfter: a.retryAfter}
}
