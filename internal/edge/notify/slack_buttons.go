package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Slack's limits on blocks.
const (
	slackSection  = 3000 // characters
	slackLabel    = 75   // characters
	slackElements = 25
)

// slackButtons are a bot's buttons, whose presses come through Socket Mode. Slack says who has pressed, and only those on a
// list are heard.
type slackButtons struct {
	settings config.Slack
	host     string
	bot      endpoint // the API, with the token that posts
	app      endpoint // the API, with the token that opens a socket
}

func openSlackButtons(c config.Slack, env proc.Env, host string) (Buttons, error) {
	bot, err := slackAPIWith(c, env, c.TokenEnv)
	if err != nil {
		return nil, err
	}
	app, err := slackAPIWith(c, env, c.AppTokenEnv)
	return slackButtons{settings: c, host: text.Line(host, 64), bot: bot, app: app}, err
}

// slackBlock is a section, which has text, or a row of buttons.
type slackBlock struct {
	Type     string        `json:"type"`
	Text     slackPlain    `json:"text,omitzero"`
	Elements []slackButton `json:"elements,omitempty"`
}

// slackPlain is text in which Slack finds no markup.
type slackPlain struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

type slackButton struct {
	Type     string     `json:"type"`
	Text     slackPlain `json:"text"`
	ActionID string     `json:"action_id"`
	Value    string     `json:"value"`
	Style    string     `json:"style,omitempty"`
}

func plainText(escaped string) slackPlain { return slackPlain{Type: "plain_text", Text: escaped} }

// sections gives all of some words, in as many blocks as that takes.
func sections(words string) (blocks []slackBlock) {
	var part strings.Builder
	flush := func() {
		blocks = append(blocks, slackBlock{Type: "section", Text: plainText(part.String())})
		part.Reset()
	}
	for _, r := range words {
		escaped := slackEscaper.Replace(string(r))
		if part.Len()+len(escaped) > slackSection {
			flush()
		}
		part.WriteString(escaped)
	}
	flush()
	return blocks
}

// Vet has nothing to find, since to read a button is not enough to press it.
func (slackButtons) Vet(context.Context) error { return nil }

func (b slackButtons) Offer(ctx context.Context, n Notice, _ string, tokens []string) (string, error) {
	var buttons []slackButton
	for i, label := range labels(n.Gate.Options) {
		button := slackButton{
			Type: "button", Text: plainText(slackEscaped(label, slackLabel-1)), ActionID: fmt.Sprint("option-", i), Value: tokens[i],
		}
		switch n.Gate.Options[i] {
		case n.Gate.Recommended:
			button.Style = "primary"
		case fleet.OptionCancel:
			button.Style = "danger"
		}
		buttons = append(buttons, button)
	}
	words := n.note()
	message := slackPost{Channel: b.settings.Channel, Text: slackText(words), Blocks: sections(slackWords(words))}
	for row := range slices.Chunk(buttons, slackElements) {
		message.Blocks = append(message.Blocks, slackBlock{Type: "actions", Elements: row})
	}
	posted, err := callSlack(ctx, b.bot, "chat.postMessage", message)
	return slackPosted(posted.Channel, posted.TS), err
}

// slackPosted names a message. It is empty if Slack has not said which.
func slackPosted(channel, ts string) string {
	if channel == "" || ts == "" {
		return ""
	}
	return channel + " " + ts
}

func (b slackButtons) Retire(ctx context.Context, ballot fleet.Ballot, words string) error {
	channel, ts, _ := strings.Cut(ballot.Posted, " ")
	words = note{Host: b.host}.title() + ": " + text.Clean(words)
	update := slackPost{Channel: channel, TS: ts, Text: slackEscaped(words, maxText), Blocks: sections(words)}
	_, err := callSlack(ctx, b.bot, "chat.update", update)
	return err
}

// slackResult is what the methods that we call return.
type slackResult struct {
	Channel string `json:"channel"`
	TS      string `json:"ts"`
	URL     string `json:"url"`
}

func callSlack[T any](ctx context.Context, api endpoint, method string, arguments T) (result slackResult, err error) {
	answer, err := postJSON(ctx, endpoint{api.url.JoinPath(method), api.token}, arguments)
	if err == nil {
		err = judgeBot(answer)
	}
	_ = json.Unmarshal(answer.body, &result) // Each caller finds what it lacks.
	return result, err
}
