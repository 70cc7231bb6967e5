//go:build linux

package fronts

import (
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/testkit/ntfytest"
)

func TestAButtonAnswersOnlyForTheWorkThatItWasSentFor(t *testing.T) {
	w := rig.NewWorld(t)
	server := ntfytest.New(t)
	w.Configure("[notify.ntfy]\nurl_env = 'TOPIC'\nbuttons = true")
	w.Env = w.Env.With("TOPIC=" + server.URL + "/" + rig.Secret)
	blocked := w.Run("failed", rig.Script(`env; test -f mended`, "--attempts", "1")...)

	old := rig.Button(w, server, "retry", 1)
	w.Sh("cd " + blocked.Workdir + " && touch mended && git add mended && git commit -m Mend")
	server.Press(old)
	w.UntilEvent("its question or its work has changed")
	fresh := rig.Button(w, server, "retry", 2)
	rig.Equal(w, "the state after the old button", w.Show("1").State, "blocked")

	server.Press(fresh)
	w.UntilEvent(`a button in ntfy chose "retry" at gate g1`)
	w.Await("1", "failed success")
	requireNoSecret(w)
}

func TestTheSummaryTellsOfAQuestionThatTimedOut(t *testing.T) {
	w := rig.NewWorld(t)
	w.Env = w.Env.With("MIDWATCH_HOST_GATE_TIMEOUT=1ms")
	w.Add(rig.Script(`test -f asked && exit
		touch asked; midwatch gate open "Which format?" --option csv --option xlsx --recommend xlsx`)...)
	w.Eventually("the task is done", func() bool { return w.Show("1").State == "done" })
	for _, format := range []string{"text", "markdown"} {
		summary := w.Midwatch("summary", "--format", format)
		w.Contains(format, summary, "Decided without you", "Gate g1 (task 1) had no answer", `recommendation "xlsx": Which format?`)
	}
	w.Contains("JSON", w.Midwatch("summary", "--json"), `"gate_timeout"`)
}
