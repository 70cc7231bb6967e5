//go:build linux

package e2e

import (
	"slices"
	"testing"

	"github.com/midwatch/midwatch/internal/testkit/ntfytest"
)

// button waits until so many messages have had a button with a label, and returns the last of them.
func button(w *world, server *ntfytest.Server, label string, nth int) ntfytest.Action {
	w.Helper()
	var found []ntfytest.Action
	w.eventually("a message has the button "+label, func() bool {
		found = nil
		for _, m := range server.Messages(secret) {
			found = append(found, slices.DeleteFunc(slices.Clone(m.Actions), func(a ntfytest.Action) bool { return a.Label != label })...)
		}
		return len(found) >= nth
	})
	return found[nth-1]
}

func TestAButtonAnswersOnlyForTheWorkThatItWasSentFor(t *testing.T) {
	w := newWorld(t)
	server := ntfytest.New(t)
	w.configure("[notify.ntfy]\nurl_env = 'TOPIC'\nbuttons = true")
	w.env = w.env.With("TOPIC=" + server.URL + "/" + secret)
	blocked := w.run("failed", script(`env; test -f mended`, "--attempts", "1")...)

	old := button(w, server, "retry", 1)
	w.sh("cd " + blocked.Workdir + " && touch mended && git add mended && git commit -m Mend")
	server.Press(old)
	w.untilEvent("its question or its work has changed")
	fresh := button(w, server, "retry", 2)
	equal(w, "the state after the old button", w.show("1").State, "blocked")

	server.Press(fresh)
	w.untilEvent(`a button in ntfy chose "retry" at gate g1`)
	w.await("1", "failed success")
	requireNoSecret(w)
}

func TestTheSummaryTellsOfAQuestionThatTimedOut(t *testing.T) {
	w := newWorld(t)
	w.env = w.env.With("MIDWATCH_HOST_GATE_TIMEOUT=1ms")
	w.add(script(`test -f asked || { touch asked; midwatch gate open "Which format?" --option csv --option xlsx --recommend xlsx; }`)...)
	w.eventually("the task is done", func() bool { return w.show("1").State == "done" })
	for _, format := range []string{"text", "markdown"} {
		summary := w.midwatch("summary", "--format", format)
		w.contains(format, summary, "Decided without you", "Gate g1 (task 1) had no answer", `recommendation "xlsx": Which format?`)
	}
	w.contains("JSON", w.midwatch("summary", "--json"), `"gate_timeout"`)
}
