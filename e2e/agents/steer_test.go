//go:build linux

package agents

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

// awaitListening waits until a reply to task 1 would reach its agent with no stop.
func awaitListening(w *rig.World) {
	w.Helper()
	w.Eventually("its agent takes replies", func() bool {
		runs := w.Show("1").Runs
		return len(runs) > 0 && runs[len(runs)-1].Steerable
	})
}

// A build is in flight throughout, and the daemon dies between the reply and its delivery.
func TestRealClaudeTakesRepliesInMidTurn(t *testing.T) {
	const build = `echo $$ >> "$OUT/building"; until [ -e "$OUT/built" ]; do sleep 0.05; done; touch artefact`
	script := []rig.Turn{{Shell: build}, {Shell: "touch ok"}, {Say: "All three are done."}}
	rig.WithCLIs(t, []string{"claude"}, script, func(w *rig.World, m *rig.Model, _ string) {
		w.Midwatch("add", "Build it")
		w.Told("building")
		w.Eventually("its first answer is on record", func() bool {
			return strings.Contains(w.Midwatch("show", "1", "--json"), `"turns":1`)
		})
		rig.Equal(w, "what reply notes", w.Exits(0, "reply", "1", "Use TABS").Stderr, "")
		w.Kill(w.Daemon())
		w.Midwatch("reply", "1", `Say "naïve" @README`)
		w.Eventually("the keeper has both", func() bool {
			_, err := os.Stat(filepath.Join(w.State, "runs", "1", "1", "agent", "messages", "2"))
			return err == nil
		})
		w.Kill(w.Daemon())
		w.Cue("built")

		got := w.Await("1", "success")
		rig.Equal(w, "the branch", w.Tree(got.Branch), "README artefact ok")
		for _, words := range []string{"Use TABS", "naïve"} {
			rig.Equal(w, "times that the model is told "+words, strings.Count(m.Request(3), words), 1)
		}
		log := w.Midwatch("logs", "1")
		rig.Equal(w, "the log has raw JSON", strings.Contains(log, `{"type"`), false)
		call, told, next := strings.Index(log, "touch artefact"), strings.Index(log, "Use TABS"), strings.Index(log, "All three")
		rig.Equal(w, "the reply is between the calls in:\n"+log, call < told && told < next, true)
	})
}

// The model's last answer is on its way as the reply comes.
func TestRealClaudeTakesAReplyAsItsTurnEnds(t *testing.T) {
	rig.WithCLIs(t, []string{"claude"}, nil, func(w *rig.World, m *rig.Model, _ string) {
		replied := make(chan struct{})
		m.Improvise(func(request string) rig.Turn {
			if !strings.Contains(request, "touch ok") {
				return rig.Turn{Shell: "touch ok"}
			}
			select {
			case <-replied:
			case <-w.Context().Done():
			}
			if strings.Contains(request, "Use TABS") {
				return rig.Turn{Say: "Now with tabs."}
			}
			return rig.Turn{Say: "Done."}
		})
		w.Midwatch("add", "Make it ok")
		w.Eventually("the model is asked again", func() bool { return m.Request(2) != "" })
		awaitListening(w)
		w.Midwatch("reply", "1", "Use TABS")
		close(replied)

		w.Midwatch("wait", "1")
		rig.Equal(w, "the result", w.Show("1").Result, "Now with tabs.")
		rig.Equal(w, "times that the model is told", strings.Count(m.Request(3), "Use TABS"), 1)
		rig.Equal(w, "a fourth request", m.Request(4), "")
	})
}

func TestAReplyThatAnAgentNeverTookBeginsTheNextRun(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	// The stand-in repeats its prompt as Claude Code does, and then reads nothing more.
	w.Write("bin/claude", "#!/bin/sh"+rig.Prelude+`read -r prompt; printf '%s\n' "$prompt" > "$OUT/prompt.$MIDWATCH_ATTEMPT"
		init; echo '{"type":"user","isReplay":true}'; say Working; echo "$MIDWATCH_ATTEMPT" > work
		case $MIDWATCH_ATTEMPT in 1) await ended;; 2) await never;; esac; finish`)
	w.Env = w.Env.With("PATH=" + filepath.Join(w.Dir, "bin") + ":" + rig.Tools)
	w.Midwatch("add", "Write it", "--attempts", "1")
	awaitListening(w)
	w.Midwatch("reply", "1", "Use TABS")
	w.Cue("ended")
	w.Eventually("the next run has its prompt", func() bool { return strings.HasSuffix(w.Heard("prompt.2"), "\n") })
	rig.Equal(w, "times that it is told", strings.Count(w.Heard("prompt.2"), "Use TABS"), 1)

	awaitListening(w)
	w.Midwatch("reply", "1", "Stop that", "--interrupt")
	w.Await("1", "interrupted interrupted success")
	w.Contains("the last prompt", w.Heard("prompt.3"), "Stop that")
}

// Claude Code moves a long build to the background, and gives a result while it waits for that.
func TestRealClaudeTakesAReplyWhileItWaitsForABuild(t *testing.T) {
	const build = `until [ -e "$OUT/built" ]; do sleep 0.05; done; touch artefact`
	script := []rig.Turn{{Shell: build, Background: true}, {Say: "It is building."}, {Say: "I will use tabs."}, {Say: "It is built."}}
	rig.WithCLIs(t, []string{"claude"}, script, func(w *rig.World, m *rig.Model, _ string) {
		w.Midwatch("add", "Build it")
		w.Eventually("it has given a result", func() bool {
			return strings.Contains(w.Try("logs", "1", "--raw").Stdout, `"type":"result"`)
		})
		awaitListening(w)
		w.Midwatch("reply", "1", "Use TABS")
		w.Eventually("the model is told", func() bool { return strings.Contains(m.Request(3), "Use TABS") })
		w.Cue("built")
		rig.Equal(w, "the branch", w.Tree(w.Await("1", "success").Branch), "README artefact")
	})
}
