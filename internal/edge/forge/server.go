package forge

import (
	"bytes"
	"context"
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

	// What each kind of server asks for.
	paging paging
	header http.Header
}

func newServer(address, repo, tokenEnv string, env proc.Env) (*server, error) {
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

// RoundTrip reads the whole answer, and returns an *Error for any that is not a
// redirect or a success in JSON.
func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != s.url.Scheme || !strings.EqualFold(req.URL.Host, s.url.Host) {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, s.errorf(Refused, "%s redirects to %s://%s, which is not followed; "+
			"if the server has moved, change its address in the settings", s.url.Host, req.URL.Scheme, req.URL.Host)
	}
	ctx, cancel := context.WithTimeout(req.Context(), requestTimeout)
	defer cancel()
	req = req.Clone(ctx)
	req.Header.Set("User-Agent", "midwatch")
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(maxAnswer)+1))
	if err != nil {
		return nil, err
	}
	if len(body) > int(maxAnswer) {
		return nil, s.errorf(Unavailable, "%s gave an answer of over %s", s.url.Host, maxAnswer)
	}
	if err := s.judge(strings.TrimPrefix(req.URL.Path, s.url.Path), resp, body); err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}
