//go:build linux

package agents

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestRealCLIGetsPastARefusedHistoryButNotAnUnknownModel(t *testing.T) {
	rig.WithCLIs(t, quickCLIs, nil, func(w *rig.World, m *rig.Model, _ string) {
		m.Improvise(func(request string) rig.Turn {
			switch {
			case strings.Contains(request, `"model":"nonesuch"`):
				return rig.Turn{Rejected: http.StatusNotFound, Say: "model: nonesuch"}
			case strings.Contains(request, "MARK-42"):
				return rig.Turn{Rejected: http.StatusBadRequest, Say: "The history is out of order."}
			case strings.Contains(request, "This task was tried before"):
				return rig.Turn{Say: "It is all there."}
			}
			return rig.Turn{Shell: "touch ok; echo MARK-$((6*7))"}
		})
		mistyped := w.Run("failed", "Make it ok", "--model", "nonesuch")
		rig.Equal(w, "the strikes for an unknown model", mistyped.Strikes, 0)
		rig.Equal(w, "the model", mistyped.Runs[0].Model, "nonesuch")
		w.Contains("the remedy", mistyped.Gates[0].Remedy, "retry 1 --model")

		got := w.Run("failed failed success", "Make it ok", "--attempts", "2")
		rig.Equal(w, "the last run resumed", got.Runs[2].Resumed, false)
		rig.Equal(w, "the branch", w.Tree(got.Branch), "README ok")
		asked := m.Request(m.Asked())
		w.Contains("the last request", asked, `"model":"`+got.Runs[2].Model+`"`)
		w.Contains("show", w.Midwatch("show", "2"), got.Runs[2].Model)
	})
}

func TestRealCodexsSubAgentIsCountedUnderASecondLogin(t *testing.T) {
	rig.WithCLIs(t, []string{"codex"}, nil, func(w *rig.World, m *rig.Model, _ string) {
		m.Improvise(func(request string) rig.Turn {
			switch {
			case strings.Contains(request, "Message Type: NEW_TASK") && strings.Contains(request, `"recipient":"/root/helper"`):
				return rig.Turn{Say: "I have helped."}
			case !strings.Contains(request, "Lend a hand"):
				return rig.Turn{Team: "spawn_agent", Input: `{"task_name": "helper", "message": "Lend a hand"}`}
			case !strings.Contains(request, "I have helped."):
				return rig.Turn{Team: "wait_agent", Input: `{"timeout_ms": 60000}`}
			}
			return rig.Turn{Say: "We are done."}
		})
		second := filepath.Join(w.Dir, "home", "second")
		w.Must(os.Rename(w.Env.Get("CODEX_HOME"), second))
		w.Configure("[agents.codex]\ncommand = ['env', 'CODEX_HOME=" + second + "', 'codex']")

		got := w.Run("success", "Get some help")
		rig.Equal(w, "the result", got.Result, "We are done.")
		rig.Equal(w, "the tokens of all responses", *got.Runs[0].Tokens, int64(1050*m.Asked()))
	})
}
