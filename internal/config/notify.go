package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
)

// The channels that notifications can take.
const (
	ChannelSlack   = "slack"
	ChannelNtfy    = "ntfy"
	ChannelWebhook = "webhook"
	ChannelCommand = "command"
)

// Channels lists all channels, whether or not they are configured.
func Channels() []string { return []string{ChannelSlack, ChannelNtfy, ChannelWebhook, ChannelCommand} }

// ChannelsWithButtons lists the channels that can carry an answer back.
func ChannelsWithButtons() []string { return []string{ChannelSlack, ChannelNtfy} }

// Notify is the sections under [notify].
type Notify struct {
	Slack   Slack
	Ntfy    Ntfy
	Webhook Webhook
	Command Hook

	// On names the channels that have a section, in the order that the sections were read.
	On []string
}

// Slack is a bot if it has a channel, and else an incoming webhook.
type Slack struct {
	TokenEnv, Channel, URL string
	WebhookURL, WebhookEnv string
	// AppTokenEnv gives a bot's messages buttons, which Users may press.
	AppTokenEnv string
	Users       []string
}

// Ntfy is a topic on an ntfy server.
type Ntfy struct {
	URL, URLEnv, TokenEnv string
	Buttons               bool
	ReplyURL              string
}

// Webhook is an address that takes JSON.
type Webhook struct{ URL string }

// Hook is a command: a script for the shell, or else a program and its arguments.
type Hook struct {
	Script string
	Argv   []string
}

// HasButtons reports whether gates can be answered through a channel.
func (n *Notify) HasButtons(name string) bool {
	return name == ChannelSlack && n.Slack.AppTokenEnv != "" || name == ChannelNtfy && n.Ntfy.Buttons
}

// Conceal leaves out of an environment all that would let its holder post to the channels, or read them.
func (n *Notify) Conceal(env proc.Env) proc.Env {
	env = env.Without(n.Slack.TokenEnv, n.Slack.WebhookEnv, n.Slack.AppTokenEnv, n.Ntfy.URLEnv, n.Ntfy.TokenEnv)
	return slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "MIDWATCH_NOTIFY_") })
}

func (n *Notify) section(name string) (settings []Setting, err error) {
	switch name {
	case ChannelSlack:
		settings = []Setting{
			{"token_env", "the variable that holds a bot's token", variable{word{&n.Slack.TokenEnv}}},
			{"channel", "where the bot posts", word{&n.Slack.Channel}},
			{"url", "the API's address; with no channel, an incoming webhook's", address{word{&n.Slack.URL}}},
			{"webhook_url", "an incoming webhook's address", address{word{&n.Slack.WebhookURL}}},
			{"webhook_env", "the variable that holds that address", variable{word{&n.Slack.WebhookEnv}}},
			{"app_token_env", "the variable that holds an app-level token, for buttons", variable{word{&n.Slack.AppTokenEnv}}},
			{"users", "the member ids of those who may press them", members{list{&n.Slack.Users}}},
		}
	case ChannelNtfy:
		settings = []Setting{
			{"url", "the topic's address", address{word{&n.Ntfy.URL}}},
			{"url_env", "the variable that holds that address", variable{word{&n.Ntfy.URLEnv}}},
			{"token_env", "the variable that holds an access token", variable{word{&n.Ntfy.TokenEnv}}},
			{"buttons", "whether whoever reads the topic may answer gates", boolean{&n.Ntfy.Buttons}},
			{"reply_url", "the topic to which buttons publish (default: the topic, with -answers)", address{word{&n.Ntfy.ReplyURL}}},
		}
	case ChannelWebhook:
		settings = []Setting{{"url", "where the JSON is posted", address{word{&n.Webhook.URL}}}}
	case ChannelCommand:
		settings = []Setting{{"command", "a shell command, or a list of a program and its arguments", &n.Command}}
	default:
		return nil, fmt.Errorf("unknown section [notify.%s]%s", name,
			cmp.Or(text.HintAs("[notify.%s]", name, Channels()), text.HintOrChoices(name, Channels())))
	}
	if !slices.Contains(n.On, name) {
		n.On = append(n.On, name)
	}
	return settings, nil
}

// checkNotify finds a section that is incomplete, after all layers.
func (c *Config) checkNotify() error {
	for _, name := range c.Notify.On {
		key := sectionNotify + "." + name
		if flaw := c.Notify.flaw(name); flaw != "" {
			return c.Source(key).Blame(fmt.Errorf("[%s] %s", key, flaw))
		}
	}
	return nil
}

func (n *Notify) flaw(name string) string {
	switch {
	case name == ChannelSlack:
		return n.Slack.flaw()
	case name == ChannelNtfy:
		return n.Ntfy.flaw()
	case name == ChannelWebhook && n.Webhook.URL == "":
		return "needs a url"
	case name == ChannelCommand && n.Command.program() == "":
		return "needs a command"
	}
	return ""
}

func (s Slack) flaw() string {
	webhooks := len(slices.DeleteFunc([]string{s.URL, s.WebhookURL, s.WebhookEnv}, func(v string) bool { return v == "" }))
	switch bot := s.TokenEnv != "" || s.Channel != ""; {
	case bot && s.WebhookURL+s.WebhookEnv != "":
		return "is either a bot, with token_env and channel, or a webhook, but not both"
	case bot && s.Channel == "":
		return "needs a channel for its bot"
	case bot && s.TokenEnv == "":
		return "needs token_env, the name of the variable that holds its bot's token"
	case !bot && webhooks != 1:
		return "needs token_env and channel for a bot, or just one of webhook_url, webhook_env and url for a webhook"
	case !bot && s.AppTokenEnv != "":
		return "needs a bot for buttons, with token_env and channel"
	case s.AppTokenEnv != "" && len(s.Users) == 0:
		return `needs users, the member ids of those who may press its buttons, such as ["U012AB3CD"]`
	case s.AppTokenEnv == "" && len(s.Users) > 0:
		return "needs app_token_env for the buttons that its users are to press"
	}
	return ""
}

func (n Ntfy) flaw() string {
	switch {
	case n.URL != "" && n.URLEnv != "":
		return "takes either url or url_env, but not both"
	case n.URLEnv == "" && !HasTopic(n.URL):
		return "needs a url that ends in a topic, such as https://ntfy.sh/TOPIC, or url_env"
	case n.ReplyURL != "" && !HasTopic(n.ReplyURL):
		return "needs a reply_url that ends in a topic"
	case n.Buttons && n.URLEnv+n.TokenEnv == "":
		return "needs url_env in place of url, or token_env, for buttons: otherwise whoever reads the settings could press them"
	}
	return ""
}

// HasTopic reports whether an address could be that of an ntfy topic.
func HasTopic(address string) bool {
	u, err := ParseAddress(address)
	return err == nil && strings.Trim(u.Path, "/") != ""
}

// ParseAddress reads a channel's URL. Its error does not quote the URL, which may be a secret.
func ParseAddress(s string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(s))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("it is not a URL that starts with https:// or http://")
	}
	return u, nil
}

// address is a URL of which only the host is ever shown: a webhook's path and
// an ntfy topic are passwords.
type address struct{ word }

func (v address) Get() any {
	u, err := ParseAddress(*v.field)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host + "/…"
}

func (v address) set(in Input) error {
	return parse(v.field, in, func(s string) (_ string, err error) {
		s = strings.TrimSpace(s)
		if s != "" {
			_, err = ParseAddress(s)
		}
		return s, err
	})
}

// variable is the name of an environment variable. It refuses a secret that was
// pasted in place of the name, and does not quote the secret.
type variable struct{ word }

var (
	variableName = text.Pattern(`^([A-Za-z_]\w*)?$`)
	// The tokens of ntfy, GitHub and Gitea would pass for names.
	tokenShape = text.Pattern(`^(tk_|gh[opsu]_|github_pat_|[0-9a-f]{40}$)`)
)

func (v variable) set(in Input) error {
	return parse(v.field, in, func(s string) (string, error) {
		if tokenShape().MatchString(s) || in.Bare || !variableName().MatchString(s) {
			return "", errors.New("it takes the name of a variable, with no $, and not the secret itself")
		}
		return s, nil
	})
}

// members is a list of Slack's member ids. It refuses a name, which anybody can take.
type members struct{ list }

var memberID = text.Pattern(`^[UW][A-Z0-9]{2,}$`)

func (v members) set(in Input) error {
	if err := v.list.set(in); err != nil {
		return err
	}
	*v.field = strings.Fields(strings.ReplaceAll(strings.Join(*v.field, " "), ",", " "))
	for _, id := range *v.field {
		if !memberID().MatchString(id) {
			return errors.New(`it takes member ids such as "U012AB3CD", not names; a profile's menu in Slack has "Copy member ID"`)
		}
	}
	return nil
}

// Kind implements Value.
func (*Hook) Kind() string { return "command" }

// Get implements Value. It shows only the program, as arguments often hold a secret URL.
func (h *Hook) Get() any { return h.program() + " …" }

func (h *Hook) program() string {
	if len(h.Argv) > 0 {
		return h.Argv[0]
	}
	if end := strings.IndexAny(h.Script, " \t\n="); end > 0 {
		return h.Script[:end]
	}
	return h.Script
}

func (h *Hook) set(in Input) error {
	switch {
	case in.Bare:
		return errors.New("it takes a shell command in quotes, or a list of a program and its arguments")
	case in.List:
		*h = Hook{Argv: in.Words}
	default:
		*h = Hook{Script: strings.TrimSpace(in.Words[0])}
	}
	return nil
}
