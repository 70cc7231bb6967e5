package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	// ntfyActions is how many buttons one message may have.
	ntfyActions = 3
	// ntfyTopicLength is the most that a topic's name may have.
	ntfyTopicLength = 64
	replySuffix     = "-answers"
)

// ntfyButtons are buttons that publish their tokens to a second topic. They hold no login, so anybody may have to be
// let write there; without a token, that achieves nothing.
type ntfyButtons struct {
	settings config.Ntfy
	env      proc.Env
	host     string

	topic   endpoint
	replies endpoint // the second topic, as this host reaches it
	target  *url.URL // the same, as a phone does
}

func openNtfyButtons(c config.Ntfy, env proc.Env, host string) (Buttons, error) {
	topic, err := ntfyTopic(c, env)
	if err != nil {
		return nil, err
	}
	name := path.Base(topic.url.Path)
	target := topic.url.JoinPath("..", name[:min(len(name), ntfyTopicLength-len(replySuffix))]+replySuffix)
	if c.ReplyURL != "" {
		if target, err = config.ParseAddress(c.ReplyURL); err != nil {
			return nil, err
		}
	}
	replyName := path.Base(target.Path)
	if replyName == name {
		return nil, errors.New("answers need a topic of their own, which reply_url can name")
	}
	return ntfyButtons{
		settings: c, env: env, host: text.Line(host, 64), topic: topic,
		replies: endpoint{topic.url.JoinPath("..", replyName), topic.token},
		target:  &url.URL{Scheme: target.Scheme, Host: target.Host, Path: strings.TrimSuffix(target.Path, "/")}, // With no login.
	}, nil
}

// shellProfiles are where people export variables, and what any agent can read.
var shellProfiles = strings.Fields(`.profile .bashrc .bash_profile .bash_login .zshenv .zprofile .zshrc .config/fish/config.fish`)

// profileWith returns the shell profile in which a variable's value is written, if there is one.
func profileWith(env proc.Env, variable string) string {
	value := strings.TrimSpace(env.Get(variable))
	for _, name := range shellProfiles {
		content, _ := os.ReadFile(filepath.Join(env.Get("HOME"), name)) // What we cannot read, no agent can.
		if value != "" && strings.Contains(string(content), value) {
			return "~/" + name
		}
	}
	return ""
}

// Vet tries to read the topic with only what the settings and the shell's profiles hold.
func (b ntfyButtons) Vet(ctx context.Context) error {
	known, source := endpoint{url: b.topic.url}, "your settings file"
	if b.settings.URLEnv != "" {
		source = profileWith(b.env, b.settings.URLEnv)
	}
	if source == "" {
		return nil
	}
	if profile := profileWith(b.env, b.settings.TokenEnv); profile != "" {
		known.token, source = b.topic.token, profile
	}
	answer, err := exchange(ctx, http.MethodGet, subscription(known, "poll=1&since=1s"), http.Header{}, nil)
	switch {
	case err != nil:
		return err
	case answer.status == http.StatusUnauthorized || answer.status == http.StatusForbidden:
		return nil
	case answer.err() != nil:
		return answer.err()
	}
	return fleet.Failure.Errorf("%w, since what %s holds is enough to read the topic", ErrExposed, source).
		Try("keep its address (url_env), or a token without which it cannot be read (token_env), out of your settings and shell profiles")
}

// ntfyAction is a button.
type ntfyAction struct {
	Action string `json:"action"`
	Label  string `json:"label"`
	URL    string `json:"url"`
	Method string `json:"method"`
	Body   string `json:"body"`
	Clear  bool   `json:"clear"`
}

// Offer puts the buttons that do not fit in the message into silent ones after it.
func (b ntfyButtons) Offer(ctx context.Context, n Notice, ballot string, tokens []string) (string, error) {
	var actions []ntfyAction
	for i, label := range labels(n.Gate.Options) {
		actions = append(actions, ntfyAction{"http", label, b.target.String(), http.MethodPost, tokens[i], true})
	}
	first := n.note()
	for part, some := range slices.Collect(slices.Chunk(actions, ntfyActions)) {
		header, words := ntfyHeader(first), first.Message
		if part > 0 {
			header.Set("Priority", ntfySilent)
			words = fmt.Sprintf("More options for gate %s: %s", n.Gate.ID, text.Line(n.Gate.Question, 200))
		}
		header.Set("X-Sequence-ID", sequenceID(ballot, part))
		header.Set("Actions", actionsHeader(some))
		if err := publish(ctx, b.topic, header, words); err != nil {
			return "", err
		}
	}
	return sequenceID(ballot, 0), nil
}

// actionsHeader writes buttons so that an agent's label stays a label. Before ntfy parses a header, it decodes whatever
// looks like =?utf-8?q?=22?= in it, by which a label could close its string and begin a button of its own.
func actionsHeader(actions []ntfyAction) string {
	data, _ := json.Marshal(actions) // These types always can be.
	return mime.BEncoding.Encode("utf-8", strings.ReplaceAll(string(data), "=?", `\u003d?`))
}

// sequenceID names one of a ballot's messages. A later message of the same name replaces it.
func sequenceID(ballot string, part int) string { return fmt.Sprintf("%s-%d", ballot, part) }

// Retire is silent. A server that cannot replace messages shows the words as a new one.
func (b ntfyButtons) Retire(ctx context.Context, ballot fleet.Ballot, words string) error {
	header := ntfyHeader(note{Host: b.host})
	header.Set("Priority", ntfySilent)
	header.Set("X-Sequence-ID", ballot.Posted)
	if err := publish(ctx, b.topic, header, text.Clean(words)); err != nil {
		return err
	}
	for part := 1; part*ntfyActions < len(ballot.Digests); part++ {
		rest := endpoint{b.topic.url.JoinPath(sequenceID(ballot.ID, part)), b.topic.token}
		_, _ = exchange(ctx, http.MethodDelete, rest, http.Header{}, nil) // Not every server can, and the buttons are spent anyway.
	}
	return nil
}
