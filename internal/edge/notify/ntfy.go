package notify

import (
	"cmp"
	"context"
	"mime"
	"net/http"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
)

// ntfyPriorities maps our priorities to ntfy's. Below ntfy's default of 3 a phone stays silent, so only P4 goes there.
var ntfyPriorities = map[string]string{"P0": "5", "P1": "4", "P4": "2"}

func ntfy(c config.Ntfy, env proc.Env) (_ sender, err error) {
	var to endpoint
	if to.url, err = config.ParseAddress(c.URL); err != nil {
		return nil, err
	}
	if c.TokenEnv != "" {
		if to.token, err = secret(env, c.TokenEnv); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, n note) error {
		// Headers are ntfy's commands, so an agent's words go only in the body.
		answer, err := post(ctx, to, http.Header{
			"Content-Type": {"text/plain; charset=utf-8"},
			"Title":        {mime.BEncoding.Encode("utf-8", n.title())},
			"Priority":     {cmp.Or(ntfyPriorities[n.Priority], "3")},
		}, []byte(n.Message))
		if err != nil {
			return err
		}
		return answer.err()
	}, nil
}
