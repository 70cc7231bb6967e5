//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// awaitListening waits until a reply to task 1 would reach its agent with no stop.
func (w *world) awaitListening() {
	w.Helper()
	w.eventually("its agent takes replies", func() bool {
		runs := w.show("1").Runs
		return len(runs) > 0 && runs[len(runs)-1].Steerable
	})
}

// A build is in flight throughout, and the daemon dies between the reply and its delivery.
func TestRealClaudeTakesRepliesInMidTurn(t *testing.T) {
	const build = `echo $$ >> "$OUT/building"; until [ -e "$OUT/built" ]; do sleep 0.05; done; touch artefact`
	script := []turn{{shell: build}, {shell: "touch ok"}, {say: "All three are done."}}
	withCLIs(t, []string{"claude"}, script, func(w *world, m *model, _ string) {
		w.midwatch("add", "Build it")
		w.told("building")
		w.eventually("its first answer is on record", func() bool {
			return strings.Contains(w.midwatch("show", "1", "--json"), `"turns":1`)
		})
		equal(w, "what reply notes", w.exits(0, "reply", "1", "Use TABS").stderr, "")
		w.kill(w.daemon())
		w.midwatch("reply", "1", `Say "naïve" @README`)
		w.eventually("the keeper has both", func() bool {
			_, err := os.Stat(filepath.Join(w.state, "runs", "1", "1", "agent", "messages", "2"))
			return err == nil
		})
		w.kill(w.daemon())
		w.cue("built")

		got := w.await("1", "success")
		equal(w, "the branch", w.tree(got.Branch), "README artefact ok")
		for _, words := range []string{"Use TABS", "naïve"} {
			equal(w, "times that the model is told "+words, strings.Count(m.request(3), words), 1)
		}
		log := w.midwatch("logs", "1")
		equal(w, "the log has raw JSON", strings.Contains(log, `{"type"`), false)
		call, told, next := strings.Index(log, "touch artefact"), strings.Index(log, "Use TABS"), strings.Index(log, "All three")
		equal(w, "the reply is between the calls in:\n"+log, call < told && told < next, true)
	})
}

// The model's last answer is on its way as the reply comes.
func TestRealClaudeTakesAReplyAsItsTurnEnds(t *testing.T) {
	withCLIs(t, []string{"claude"}, nil, func(w *world, m *model, _ string) {
		replied := make(chan struct{})
		m.improvise(func(request string) turn {
			if !strings.Contains(request, "touch ok") {
				return turn{shell: "touch ok"}
			}
			select {
			case <-replied:
			case <-w.Context().Done():
			}
			if strings.Contains(request, "Use TABS") {
				return turn{say: "Now with tabs."}
			}
			return turn{say: "Done."}
		})
		w.midwatch("add", "Make it ok")
		w.eventually("the model is asked again", func() bool { return m.request(2) != "" })
		w.awaitListening()
		w.midwatch("reply", "1", "Use TABS")
		close(replied)

		w.midwatch("wait", "1")
		equal(w, "the result", w.show("1").Result, "Now with tabs.")
		equal(w, "times that the model is told", strings.Count(m.request(3), "Use TABS"), 1)
		equal(w, "a fourth request", m.request(4), "")
	})
}

func TestAReplyThatAnAgentNeverTookBeginsTheNextRun(t *testing.T) {
	w := newWorld(t)
	w.detectRaces()
	// The stand-in repeats its prompt as Claude Code does, and then reads nothing more.
	w.write("bin/claude", "#!/bin/sh"+prelude+`read -r prompt; printf '%s\n' "$prompt" > "$OUT/prompt.$MIDWATCH_ATTEMPT"
		init; echo '{"type":"user","isReplay":true}'; say Working; echo "$MIDWATCH_ATTEMPT" > work
		case $MIDWATCH_ATTEMPT in 1) await ended;; 2) await never;; esac; finish`)
	w.env = w.env.With("PATH=" + filepath.Join(w.dir, "bin") + ":" + tools)
	w.midwatch("add", "Write it", "--attempts", "1")
	w.awaitListening()
	w.midwatch("reply", "1", "Use TABS")
	w.cue("ended")
	w.eventually("the next run has its prompt", func() bool { return strings.HasSuffix(w.heard("prompt.2"), "\n") })
	equal(w, "times that it is told", strings.Count(w.heard("prompt.2"), "Use TABS"), 1)

	w.awaitListening()
	w.midwatch("reply", "1", "Stop that", "--interrupt")
	w.await("1", "interrupted interrupted success")
	w.contains("the last prompt", w.heard("prompt.3"), "Stop that")
}

// Claude Code moves a long build to the background, and gives a result while it waits for that.
func TestRealClaudeTakesAReplyWhileItWaitsForABuild(t *testing.T) {
	const build = `until [ -e "$OUT/built" ]; do sleep 0.05; done; touch artefact`
	script := []turn{{shell: build, background: true}, {say: "It is building."}, {say: "I will use tabs."}, {say: "It is built."}}
	withCLIs(t, []string{"claude"}, script, func(w *world, m *model, _ string) {
		w.midwatch("add", "Build it")
		w.eventually("it has given a result", func() bool {
			return strings.Contains(w.try("logs", "1", "--raw").stdout, `"type":"result"`)
		})
		w.awaitListening()
		w.midwatch("reply", "1", "Use TABS")
		w.eventually("the model is told", func() bool { return strings.Contains(m.request(3), "Use TABS") })
		w.cue("built")
		equal(w, "the branch", w.tree(w.await("1", "success").Branch), "README artefact")
	})
}
