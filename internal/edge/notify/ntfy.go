package notify

import (
	"cmp"
	"context"
	"fmt"
	"mime"
	"net/http"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
)

// ntfySilent is a priority at which a phone makes no sound.
const ntfySilent = "2"

// ntfyPriorities maps our priorities to ntfy's. Below ntfy's default of 3 a phone stays silent, so only P4 goes there.
var ntfyPriorities = map[string]string{"P0": "5", "P1": "4", "P4": ntfySilent}

func ntfy(c config.Ntfy, env proc.Env) (sender, error) {
	topic, err := ntfyTopic(c, env)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, n note) error { return publish(ctx, topic, ntfyHeader(n), n.Message) }, nil
}

func ntfyTopic(c config.Ntfy, env proc.Env) (to endpoint, err error) {
	address := c.URL
	if c.URLEnv != "" {
		if address, err = secret(env, c.URLEnv); err != nil {
			return to, err
		}
		if !config.HasTopic(address) {
			return to, fmt.Errorf("%s is not a URL that ends in a topic, such as https://ntfy.sh/TOPIC", c.URLEnv)
		}
	}
	if to.url, err = config.ParseAddress(address); err != nil {
		return to, err
	}
	to.url.Path = strings.TrimRight(to.url.Path, "/") // ntfy knows no topic with a slash after it.
	if c.TokenEnv != "" {
		to.token, err = secret(env, c.TokenEnv)
	}
	return to, err
}

// ntfyHeader leaves out the note's words. Headers are ntfy's commands, so those go only in the body.
func ntfyHeader(n note) http.Header {
	return http.Header{
		"Content-Type": {"text/plain; charset=utf-8"},
		"Title":        {mime.BEncoding.Encode("utf-8", n.title())},
		"Priority":     {cmp.Or(ntfyPriorities[n.Priority], "3")},
	}
}

func publish(ctx context.Context, to endpoint, header http.Header, words string) error {
	answer, err := exchange(ctx, http.MethodPost, to, header, []byte(words))
	if err != nil {
		return err
	}
	return answer.err()
}
