package forge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
)

const (
	requestTimeout = 30 * time.Second
	listTimeout    = 5 * time.Minute // for all the pages of a list
	maxAnswer      = 16 * units.MiB
	maxPages       = 200
	maxRedirects   = 5
)

// server is the transport under every client. It alone holds the token, and it
// sends no request to any other host, whatever a redirect or a link says.
type server struct {
	url             *url.URL
	repo            string // for messages
	tokenEnv, token string
	memory          memory
	transport       http.RoundTripper

	// What each kind of server asks for.
	paging paging
	header http.Header
}

func (p Poller) newServer(address, repo, tokenEnv string, env proc.Env) (*server, error) {
	u, err := config.ParseAddress(address)
	if err != nil {
		return nil, &Error{Cause: Refused, message: "the server's address cannot be used: " + err.Error()}
	}
	s := &server{url: u, repo: repo, tokenEnv: tokenEnv, token: strings.TrimSpace(env.Get(tokenEnv))}
	switch {
	case tokenEnv != "" && s.token == "":
		return nil, s.errorf(Denied, "%s, which should hold the token for %s, is not set", tokenEnv, u.Host)
	case strings.ContainsFunc(s.token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, s.errorf(Denied, "%s holds a space or another character that no token has", tokenEnv)
	}
	s.memory, s.transport = p.memoryOf(u.Host, s.token), cmp.Or(p.Transport, http.DefaultTransport)
	return s, nil
}

func (s *server) client() *http.Client {
	return &http.Client{Transport: s, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// A POST that is followed as a GET would seem to have succeeded.
		if len(via) > maxRedirects || next.Method != via[0].Method {
			return s.errorf(Refused, "%s redirects %s to %s; has the repository moved?", s.url.Host, via[0].URL.Path, next.URL.Path)
		}
		return nil
	}}
}

// owns reports whether an address is on the server, and so may be sent the token.
func (s *server) owns(u *url.URL) bool {
	return u.Scheme == s.url.Scheme && strings.EqualFold(u.Host, s.url.Host)
}

// keptAnswer is the last answer to a GET, which the server need not send again while it stays the same.
type keptAnswer struct {
	ETag, Link string
	Body       []byte
}

// RoundTrip reads the whole answer, and returns an *Error for any that is not a
// redirect or a success in JSON. Its reads are conditional.
func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(req.Context(), requestTimeout)
	defer cancel()
	req = req.Clone(ctx)
	reads, address := req.Method == http.MethodGet, req.URL.String()
	var kept keptAnswer
	if reads && s.memory.recall(address, &kept) {
		req.Header.Set("If-None-Match", kept.ETag)
	}
	resp, err := s.exchange(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := s.readAnswer(resp)
	switch etag := resp.Header.Get("ETag"); {
	case resp.StatusCode == http.StatusNotModified && kept.ETag != "":
		resp.StatusCode, body = http.StatusOK, kept.Body
		resp.Header.Set("Link", kept.Link)
	case err != nil:
		return nil, err
	case reads && resp.StatusCode == http.StatusOK && etag != "":
		s.memory.keep(address, keptAnswer{ETag: etag, Link: resp.Header.Get("Link"), Body: body})
	case !reads && resp.StatusCode == http.StatusMovedPermanently: // So Gitea answers for a renamed repository.
		resp.StatusCode = http.StatusPermanentRedirect // The same, but net/http keeps the method.
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// exchange sends a request with the token, unless it is for another host, or the server has asked to be left alone.
func (s *server) exchange(req *http.Request) (*http.Response, error) {
	if err := s.admit(req.URL); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	req.Header.Set("User-Agent", "midwatch")
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	resp, err := s.transport.RoundTrip(req)
	ownLimit := strings.HasSuffix(req.URL.Path, "/graphql") // Nothing else need wait for that.
	if err == nil && resp.StatusCode < 400 && resp.Header.Get("X-Ratelimit-Remaining") == "0" && !ownLimit {
		s.memory.holdOff(retryAfter(resp.Header, time.Now()), s.errorf(RateLimited, "the rate limit of %s is used up", s.url.Host))
	}
	return resp, err
}

func (s *server) admit(u *url.URL) error {
	if !s.owns(u) {
		return s.errorf(Refused, "%s redirects to %s://%s, which is not followed; "+
			"if the server has moved, change its address in the settings", s.url.Host, u.Scheme, u.Host)
	}
	return s.memory.heldOff()
}

// readAnswer returns an answer's body, or what is wrong with it. If that asks for a pause, every client of the host keeps it.
func (s *server) readAnswer(resp *http.Response) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(maxAnswer)+1))
	if err != nil {
		return nil, err
	}
	if len(body) > int(maxAnswer) {
		return nil, s.errorf(Unavailable, "%s gave an answer of over %s", s.url.Host, maxAnswer)
	}
	err = s.judge(strings.TrimPrefix(resp.Request.URL.Path, s.url.Path), resp, body)
	if e, failed := errors.AsType[*Error](err); failed && e.RetryAfter > 0 {
		s.memory.holdOff(e.RetryAfter, e)
	}
	return body, err
}
