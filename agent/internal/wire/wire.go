// Package wire has what the clients of models share.
package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

// Client returns one that follows no redirect, which would take the key elsewhere.
func Client() *http.Client {
	return &http.Client{CheckRedirect: func(to *http.Request, _ []*http.Request) error {
		return fmt.Errorf("it redirects to %s, and only the configured endpoint gets the key", to.URL.Host)
	}}
}

// CheckURL refuses an address that would otherwise pass for an outage.
func CheckURL(address string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("the endpoint %q is not a URL such as http://localhost:11434/v1", address)
	}
	return nil
}

// Broken is the error for a response that did not come, or not to its end.
func Broken(ctx context.Context, cause error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case cause == nil:
		return &agent.ModelError{Message: "its stream ended early"}
	}
	return &agent.ModelError{Message: cause.Error()}
}

// Providers have no common code for this, only these phrases.
var overflow = text.Pattern(`(?i)prompt is too long|context[ _](length|window|size|limit)|request_too_large`)

// Refusal is the error for a provider's own.
func Refusal(status int, header http.Header, message string) *agent.ModelError {
	e := &agent.ModelError{Status: status, Message: text.Line(cmp.Or(strings.TrimSpace(message), http.StatusText(status)), 1000)}
	e.Overflow = status == http.StatusRequestEntityTooLarge || status != http.StatusTooManyRequests && overflow().MatchString(message)
	e.RetryAfter, _ = units.RetryAfter(header.Get("Retry-After"), time.Now())
	return e
}

// Input returns a call's input as a JSON object. Servers refuse a conversation
// that has anything else, even if their own model wrote it.
func Input(call agent.Call) json.RawMessage {
	if input := json.RawMessage(strings.TrimSpace(call.Input)); json.Valid(input) && input[0] == '{' {
		return input
	}
	return json.RawMessage("{}")
}
