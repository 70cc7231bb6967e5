package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
	"github.com/midwatch/midwatch/internal/testkit/ntfytest"
)

// asking returns the notice of a question, and a token for each of its options.
func asking(options ...string) (n Notice, tokens []string) {
	for i := range options {
		tokens = append(tokens, "B.T"+strings.Repeat("A", i))
	}
	return Notice{
		Message: fleet.Message{Text: "Which?", Priority: fleet.P2}, Host: "box", Held: []fleet.Task{{ID: 4, Title: "Fix it"}},
		Gate: fleet.Gate{
			ID: 3, Kind: fleet.GateQuestion, Question: "Which?", Why: "Both fit.", OpenedAt: noon,
			Options: options, Recommended: options[0],
		},
	}, tokens
}

func ntfyAt(t *testing.T, c config.Ntfy, env ...string) Buttons {
	t.Helper()
	c.Buttons = true
	buttons, err := OpenButtons(config.ChannelNtfy, config.Notify{Ntfy: c}, append(proc.Env{"HOME=" + t.TempDir()}, env...), "box")
	expect.Equal(t, "opening", err, nil)
	return buttons
}

func TestAGatesNoteHasItsFields(t *testing.T) {
	n, _ := asking("sqlite", "postgres")
	n.TimesOutAt = noon.Add(2 * time.Hour)
	expect.Equal(t, "the words", n.note().Message, "Which?\nWhy: Both fit.\nRecommended: sqlite (taken if nobody answers within 2h)\n"+
		"Options: sqlite, postgres. `midwatch gate resolve g3 OPTION` answers.")
	data, _ := json.Marshal(n.note().Gate)
	expect.Equal(t, "the JSON", string(data), `{"id":"3","name":"g3","kind":"question","question":"Which?","why":"Both fit.","remedy":"",`+
		`"options":["sqlite","postgres"],"recommendation":"sqlite","tasks":["4"],"titles":["Fix it"],"open":true,`+
		`"times_out_at":"2026-03-01T14:00:00Z"}`)
}

func TestTheLargestGateFitsInAMessage(t *testing.T) {
	var options []string
	for i := range 50 {
		options = append(options, strings.Repeat("語", 300)+fmt.Sprint(i))
	}
	n, _ := asking(options...)
	n.Message.Text, n.Gate.Why = strings.Repeat("q", 16<<10), strings.Repeat("語", 16<<10)
	words := n.note().Message
	expect.Equal(t, "it fits", len(words) <= 4096, true)
	for _, part := range []string{strings.Repeat("q", 500), "\nWhy: 語", "\nRecommended: 語", "\n50. 語", "gate resolve g3"} {
		expect.Mentions(t, "the words", words, part)
	}
	expect.Equal(t, "the last label", labels(options)[49], "50. "+strings.Repeat("語", 19)+"…")
}

func TestNtfyHasAButtonForEachOptionAndNoLoginInAny(t *testing.T) {
	server := ntfytest.New(t)
	address := strings.Replace(server.URL, "//", "//me:SECRET@", 1) + "/night/?auth=SECRET"
	buttons := ntfyAt(t, config.Ntfy{URL: address, TokenEnv: "TOKEN"}, "TOKEN=SECRET")
	options := []string{`=?utf-8?q?=22=7D?=`, `"};view;a=b\`, "żółw 🐢", "keep", "cancel"}
	n, tokens := asking(options...)
	posted, err := buttons.Offer(t.Context(), n, "B", tokens)
	expect.Equal(t, "the error", err, nil)

	sent := server.Messages("night")
	expect.Equal(t, "priorities", []string{sent[0].Priority, sent[1].Priority}, []string{"3", ntfySilent})
	for i, got := range append(sent[0].Actions, sent[1].Actions...) {
		want := ntfytest.Action{Label: options[i], URL: server.URL + "/night-answers", Method: "POST", Body: tokens[i]}
		expect.Equal(t, "a button", got, want)
	}
	expect.Equal(t, "buttons", len(sent[0].Actions)+len(sent[1].Actions), len(options))

	expect.Equal(t, "retiring", buttons.Retire(t.Context(), fleet.Ballot{ID: "B", Posted: posted, Digests: tokens}, "Answered."), nil)
	last := server.Messages("night")[2]
	expect.Equal(t, "what replaces it", []string{last.Sequence, last.Message}, []string{sent[0].Sequence, "Answered."})
}

func TestNtfyPassesOnOnlyTokens(t *testing.T) {
	server := ntfytest.New(t)
	buttons := ntfyAt(t, config.Ntfy{URLEnv: "URL"}, "URL="+server.URL+"/night")
	for _, body := range []string{"approve", "B.LATE and more", strings.Repeat("B.A\n", 1<<15), "NO.BALLOT", "B.LATE"} {
		server.Press(ntfytest.Action{URL: server.URL + "/night-answers", Method: "POST", Body: body})
	}
	var heard []string
	err := buttons.CatchUp(t.Context(), func(_ context.Context, p fleet.Press) (string, error) {
		heard = append(heard, p.Token)
		if p.Ballot() != "B" {
			return "", fleet.NotFound.Errorf("no such button")
		}
		return "Too late.", nil
	})
	expect.Equal(t, "the error", err, nil)
	expect.Equal(t, "heard", heard, []string{"NO.BALLOT", "B.LATE"})
	told := server.Messages("night")
	expect.Equal(t, "told", len(told) == 1 && told[0].Message == "Too late.", true)
}

func TestNtfyButtonsNeedATopicThatAnAgentCannotRead(t *testing.T) {
	server := ntfytest.New(t)
	server.Reserve("closed")
	for name, c := range map[string]struct {
		settings config.Ntfy
		profile  string
		exposed  bool
	}{
		"a secret address":                 {config.Ntfy{URLEnv: "URL"}, "export URL=$(pass ntfy)", false},
		"an address in a profile":          {config.Ntfy{URLEnv: "URL"}, "export URL=" + server.URL + "/open", true},
		"a closed topic":                   {config.Ntfy{URL: server.URL + "/closed", TokenEnv: "TOKEN"}, "", false},
		"a token that the topic can spare": {config.Ntfy{URL: server.URL + "/open", TokenEnv: "TOKEN"}, "", true},
		"a token in a profile":             {config.Ntfy{URL: server.URL + "/closed", TokenEnv: "TOKEN"}, "TOKEN=" + ntfytest.Token, true},
	} {
		home := t.TempDir()
		expect.Equal(t, "writing", os.WriteFile(filepath.Join(home, ".bashrc"), []byte(c.profile), 0o600), nil)
		c.settings.Buttons = true
		env := proc.Env{"HOME=" + home, "URL=" + server.URL + "/open", "TOKEN=" + ntfytest.Token}
		buttons, _ := OpenButtons(config.ChannelNtfy, config.Notify{Ntfy: c.settings}, env, "box")
		if err := buttons.Vet(t.Context()); (err != nil) != c.exposed || errors.Is(err, ErrExposed) != c.exposed {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestNtfysWayBackIsTriedWithNoLogin(t *testing.T) {
	server := ntfytest.New(t)
	buttons := ntfyAt(t, config.Ntfy{URL: server.URL + "/night", TokenEnv: "TOKEN"}, "TOKEN="+ntfytest.Token)
	expect.Equal(t, "with an open topic for answers", buttons.TryWayBack(t.Context()), nil)
	server.Reserve("night-answers")
	expect.Mentions(t, "with a closed one", fmt.Sprint(buttons.TryWayBack(t.Context())), "cannot publish its answer: it answered 403")
}
