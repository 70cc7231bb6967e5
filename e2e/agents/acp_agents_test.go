//go:build linux

package agents

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
)

// realACPAgents speak the Agent Client Protocol: two by their presets, and two through the generic adapter.
var realACPAgents = []rig.RealCLI{
	{Name: "copilot", Binary: "@github/copilot-linux-" + rig.NpmArch + "/copilot", Connect: func(w *rig.World, url string) {
		w.Env = w.Env.With("COPILOT_OFFLINE=true", "COPILOT_MODEL=usual",
			"COPILOT_PROVIDER_BASE_URL="+url+"/v1", "COPILOT_PROVIDER_API_KEY=dummy")
	}},
	{Name: "qwen", Binary: ".bin/qwen", Connect: func(w *rig.World, url string) {
		w.Env = w.Env.With("OPENAI_BASE_URL="+url+"/v1", "OPENAI_API_KEY=dummy", "OPENAI_MODEL=usual")
		w.Write("home/.qwen/settings.json", `{
	"general": {"enableAutoUpdate": false},
	"privacy": {"usageStatisticsEnabled": false},
	"ui": {"enableFollowupSuggestions": false},
	"memory": {"enableManagedAutoMemory": false},
	"security": {"auth": {"selectedType": "openai"}}
}`)
	}},
	overACP("gemini", "--acp"),
	overACP("opencode", "acp"),
}

var acpTraits = map[string]struct {
	model             string // one that it would not choose itself
	steers, hasPreset bool
}{
	"copilot":  {model: "chosen", hasPreset: true},
	"qwen":     {model: "chosen", hasPreset: true, steers: true},
	"gemini":   {model: "gemini-2.5-flash"},
	"opencode": {model: "anthropic/claude-haiku-4-5", steers: true},
}

// overACP returns a CLI that has a native adapter, with a profile that runs it through the generic one.
func overACP(name, argument string) rig.RealCLI {
	cli := rig.RealCLIsNamed(name)[0]
	return rig.RealCLI{Name: name, Binary: cli.Binary, Connect: func(w *rig.World, url string) {
		cli.Connect(w, url)
		w.Configure("[agents." + name + "]\nadapter = 'acp'\ncommand = ['" + name + "', '" + argument + "']")
	}}
}

// These agents take seconds of CPU to start, so each is started only for a first try, a fix and, if it has a preset, a refusal.
func TestRealACPAgent(t *testing.T) {
	const check = `grep -qx 42 answer || { echo "got $(cat answer) instead"; exit 1; }`
	script := []rig.Turn{
		{Shell: `echo $$ > "$OUT/building"; until [ -e "$OUT/built" ]; do sleep 0.1; done; echo 41 > answer`}, {Say: "First try."},
		{Shell: "echo 42 > answer"}, {Tool: "remember", Input: `{"content": "The answer is even"}`}, {Say: "I wrote the answer."},
	}
	script = append(script, slices.Repeat([]rig.Turn{{Rejected: http.StatusUnauthorized, Say: "Incorrect API key provided."}}, 20)...)
	rig.WithEach(t, realACPAgents, script, func(w *rig.World, m *rig.Model, cli string) {
		model, steers, hasPreset := acpTraits[cli].model, acpTraits[cli].steers, acpTraits[cli].hasPreset
		id := w.Add("Write the answer", "--check", check, "--model", model)
		w.Told("building")
		if steers {
			awaitListening(w)
			w.Midwatch("reply", id, "Use tabs")
			message := filepath.Join(w.StepFolder("1.1"), "messages", "1")
			w.Eventually("the keeper has the reply", func() bool { return files.Exists(message) })
		}
		w.Cue("built")
		got := w.Await(id, "check_failed success")

		rig.Equal(w, "the agent", got.Agent, cli)
		rig.Equal(w, "the edit", w.File(got.Branch, "answer"), "42")
		rig.Equal(w, "the branch", w.Tree(got.Branch), "README answer")
		rig.Equal(w, "the result", got.Result, "I wrote the answer.")
		rig.Equal(w, "the session", got.Runs[1].SessionID, got.Runs[0].SessionID)
		for i, r := range got.Runs {
			rig.Equal(w, "the own tokens of run "+r.ID, *r.Tokens, int64(1050*(2+i)))
			rig.Equal(w, "the model of run "+r.ID, r.Model, model)
			rig.Equal(w, "the warnings of run "+r.ID, strings.Join(r.Warnings, "; "), "")
		}
		w.Contains("the request after the check", m.Request(3), "got 41 instead", "First try.", strings.TrimPrefix(model, "anthropic/"))
		w.Contains("the memory", w.Midwatch("memory", "recall", "answer"), "The answer is even")
		w.Contains("the transcript", w.Midwatch("logs", id), "echo 42 > answer", "I wrote the answer.")
		if steers {
			w.Contains("the request after the tool", m.Request(2), "Use tabs")
			rig.Equal(w, "how often the model has been told", strings.Count(m.Request(5), "Use tabs"), 1)
		}
		if !hasPreset {
			requireLedger(w, cli, got.Runs[0].SessionID, 1050, 2100, 3150, 4200, 5250)
			return
		}

		w.Midwatch("reply", id, "Explain it")
		w.Eventually("the run is refused", func() bool { return strings.HasSuffix(w.Show(id).Outcomes(), "auth") })
		rig.Equal(w, "the strikes", w.Show(id).Strikes, 0)
		rig.Equal(w, "the account that is paused", w.Status().Accounts[0].Name, cli)
	})
}
