package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
)

const slackAPI = "https://slack.com/api"

// slackPost is a message to Slack. Its zero flags turn off all that Slack would do with text but show it.
type slackPost struct {
	Channel     string `json:"channel,omitempty"`
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`

	Blocks []slackBlock `json:"blocks,omitempty"` // shown in place of Text, which a phone's notification still has
	TS     string       `json:"ts,omitempty"`     // of the message to replace
	User   string       `json:"user,omitempty"`   // who alone is to see it
}

var (
	slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	cutEntity    = text.Pattern(`&[a-z]*…$`)

	// slackCode is the shape of Slack's errors, which no token or path has.
	slackCode = text.Pattern(`^[a-z_]{1,40}$`)
	// slackTransient lists the errors that are worth another try.
	slackTransient = []string{
		"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout",
		"org_login_required", "team_added_to_org", // while a workspace moves into an organisation
	}
)

func slackWords(n note) string { return fmt.Sprintf("[%s] %s: %s", n.Priority, n.title(), n.Message) }

func slackText(n note) string { return slackEscaped(slackWords(n), maxText) }

// slackEscaped escapes words, and cuts them to about n bytes.
func slackEscaped(words string, n int) string {
	return cutEntity().ReplaceAllString(text.Head(slackEscaper.Replace(words), n), "…")
}

func slack(c config.Slack, env proc.Env) (sender, error) {
	locate, judge := slackBot, judgeBot
	if c.Channel == "" {
		locate, judge = slackWebhook, judgeWebhook
	}
	to, err := locate(c, env)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, n note) error {
		answer, err := postJSON(ctx, to, slackPost{Channel: c.Channel, Text: slackText(n)})
		if err != nil {
			return err
		}
		return judge(answer)
	}, nil
}

func slackBot(c config.Slack, env proc.Env) (endpoint, error) {
	api, err := slackAPIWith(c, env, c.TokenEnv)
	if err != nil {
		return endpoint{}, err
	}
	return endpoint{api.url.JoinPath("chat.postMessage"), api.token}, nil
}

// slackAPIWith returns the API's root, with the token that a variable holds.
func slackAPIWith(c config.Slack, env proc.Env, variable string) (api endpoint, err error) {
	if api.url, err = config.ParseAddress(cmp.Or(c.URL, slackAPI)); err != nil {
		return api, err
	}
	api.token, err = secret(env, variable)
	return api, err
}

// judgeBot reads the body, since the API refuses with a status of 200.
func judgeBot(a answer) error {
	if err := a.err(); err != nil {
		return err
	}
	var reply struct {
		OK    bool   `json:"ok"`
		Error string `json:"error"`
	}
	switch err := json.Unmarshal(a.body, &reply); {
	case err == nil && reply.OK:
		return nil
	case err != nil || !slackCode().MatchString(reply.Error):
		return errors.New("its answer was not that of Slack's API")
	}
	return Refusal{Why: "it answered " + reply.Error, Final: !slices.Contains(slackTransient, reply.Error), RetryAfter: a.retryAfter}
}

func slackWebhook(c config.Slack, env proc.Env) (to endpoint, err error) {
	if c.WebhookEnv == "" {
		to.url, err = config.ParseAddress(cmp.Or(c.WebhookURL, c.URL))
		return to, err
	}
	address, err := secret(env, c.WebhookEnv)
	if err != nil {
		return to, err
	}
	if to.url, err = config.ParseAddress(address); err != nil {
		return to, fmt.Errorf("%s: %w", c.WebhookEnv, err)
	}
	return to, nil
}

func judgeWebhook(a answer) error {
	err := a.err()
	if err != nil && slackCode().Match(a.body) {
		return fmt.Errorf("%w: %s", err, a.body)
	}
	return err
}
