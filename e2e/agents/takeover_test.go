//go:build linux

package agents

import (
	"fmt"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

const (
	ctrlC, ctrlZ = "\x03", "\x1a"
	shellPrompt  = "shell>"
	choicePrompt = "holding it? [k]"
)

// takeOver opens a shell in the first task, which is a plain command.
func takeOver(w *rig.World, flags ...string) *rig.Terminal {
	w.Helper()
	return w.Terminal("midwatch", append([]string{"takeover", "1"}, flags...)...).Expect(shellPrompt)
}

func TestTakeoverOfARunningTaskEndsInDone(t *testing.T) {
	w := rig.NewWorld(t)
	w.Add(rig.Script("echo half > work; tell running; sleep 600", "--check", "grep -q whole work", "--into", "main")...)
	agent := w.Told("running")

	term := takeOver(w)
	rig.Equal(w, "the agent is alive", w.Alive(agent), false)
	rig.Equal(w, "its saved work", w.File(w.Show("1").Snapshot, "work"), "half")
	// These keys are for the shell's job, and must not reach midwatch.
	const job = `sh -c 'echo job $((6*7)); exec sleep 600'`
	term.Enter(job).Expect("job 42").Press(ctrlC).Expect(shellPrompt)
	term.Enter(job).Expect("job 42").Press(ctrlZ).Expect(shellPrompt).Enter("kill -9 %1")
	w.Midwatch("pause")
	term.Enter("echo whole >> work; exec true").Expect(choicePrompt).Enter("what?").Expect(choicePrompt).Enter("d")
	term.Expect("the fleet is paused")
	w.Midwatch("resume")
	term.Expect("Task 1 is done").Exits(0)

	rig.Equal(w, "runs of the agent", w.Count("running"), 1)
	rig.Equal(w, "its strikes", w.Await("1", "interrupted success").Strikes, 0)
	rig.Equal(w, "main", w.File("main", "work"), "half\nwhole")
}

func TestTakeoverOpensTheConversationAndHandsItBack(t *testing.T) {
	w := rig.NewWorld(t)
	w.Run("success", w.Agent(`
if [ -t 0 ]; then
	trap 'echo caught' INT; echo "opened with $*"
	touch ../strayed || echo confined
	await leave; read -r words; echo "$words" > mine; exit
fi
init; say Working; finish`, "--model", "big")...)

	term := w.Terminal("midwatch", "takeover", "1").Expect("opened with --resume session-1 --model big")
	if rig.SandboxOf(w, "1").Sandbox {
		term.Expect("confined")
	}
	// A CLI shares the foreground with midwatch, so both get each Ctrl-C.
	term.Press(ctrlC).Expect("caught").Press(ctrlC).Expect("caught")
	w.Cue("leave")
	term.Enter("by hand").Expect(choicePrompt).Enter("b").Expect("A note").Enter("Tidy up").Exits(0)

	got := w.Await("1", "success success")
	w.Contains("its arguments", w.Heard("args.2"), "--resume session-1")
	w.Contains("its prompt", w.Heard("prompt.2"), "A person has had this task by hand", "Tidy up")
	rig.Equal(w, "the person's edit", w.File(got.Branch, "mine"), "by hand")
}

func TestTakeoverHoldsUnlessToldOtherwise(t *testing.T) {
	w := rig.NewWorld(t)
	w.Run("success", rig.Script("tell ran", "--check", "test ! -e broken")...)
	for _, keys := range []string{"k\r", "\r", ctrlC, "b\r" + ctrlC} {
		takeOver(w).Enter("touch broken; exit").Expect(choicePrompt).Press(keys).Expect("stays held").Exits(0)
	}
	closed := takeOver(w)
	w.Must(closed.Keys.Close())
	w.Eventually("nobody has it open", func() bool { return w.Try("takeover", "1", "--then", "hold").Code == 0 })
	rig.Equal(w, "its gates", len(w.Show("1").Gates), 1)
	w.Exits(1, "gate", "resolve", "1", "accept")

	takeOver(w, "--then", "done").Enter("exit").Expect("test ! -e broken").Exits(5)
	w.Midwatch("gate", "resolve", w.Show("1").Gates[0].ID, "accept")

	got := w.Await("1", "success check_failed success")
	rig.Equal(w, "its checks were waived", got.Evidence.Waived, true)
	rig.Equal(w, "the branch", w.Tree(got.Branch), "README broken")
	rig.Equal(w, "runs of the agent", w.Count("ran"), 1)
}

func TestNothingResumesATaskThatAPersonHasOpen(t *testing.T) {
	w := rig.NewWorld(t)
	w.Run("success", rig.Script("tell ran")...)
	refused := func() {
		for _, args := range [][]string{{"gate", "resolve", "1", "hand-back"}, {"retry", "1"}, {"reply", "1", "More"}, {"takeover", "1"}} {
			w.Contains("the refusal", w.Exits(2, args...).Stderr, "a person has task 1 open")
		}
	}
	// Under a shell that outlives the command, as a person's does.
	term := w.Terminal("sh", "-c", `sh -c 'echo $$ > "$OUT/command"; exec midwatch takeover 1'; exec sleep 600`)
	term.Expect(shellPrompt).Enter(`echo $$ > "$OUT/shell"; touch mine`)
	shell := w.Told("shell")
	refused()

	w.Kill(w.Told("command"))
	refused()
	w.Midwatch("cancel", "1")
	w.Contains("the refusal", w.Exits(2, "clean", "1", "--force").Stderr, "a person has task 1 open")
	rig.Equal(w, "runs of the agent", w.Count("ran"), 1)

	term.Enter("exit")
	w.Eventually("the shell has ended", func() bool { return !w.Alive(shell) })
	w.Midwatch("retry", "1")
	rig.Equal(w, "the branch", w.Tree(w.Await("1", "success success").Branch), "README mine")
}

func TestRealCLIIsTakenOverAndHandedBack(t *testing.T) {
	script := []rig.Turn{{Say: "Drafted."}, {Say: "Understood."}, {Shell: "touch blue"}, {Say: "Painted."}}
	rig.WithCLIs(t, quickCLIs, script, func(w *rig.World, m *rig.Model, cli string) {
		workspace := w.Run("success", "Make a shed").Workdir
		// What a person would have answered when they first used the CLI here.
		w.Write("home/.claude/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy"]},
			"projects": {%q: {"hasTrustDialogAccepted": true}}}`, workspace))
		w.Sh(`[ ! -d ~/.codex ] || printf '[projects."%s"]\ntrust_level = "trusted"\n' ` + workspace + ` >> ~/.codex/config.toml`)

		term := w.Terminal("midwatch", "takeover", "1", "--then", "hand-back").Expect("Drafted.")
		// Text in brackets is a paste, so the Enter that follows cannot be taken for part of the text.
		say := func(words string) *rig.Terminal {
			return term.Press("\x1b[200~" + words + "\x1b[201~").Expect(words).Enter("")
		}
		say("Paint it blue").Expect("Understood.")
		say("/exit").Expect("is back with its agent").Exits(0)

		got := w.Await("1", "success success")
		rig.Equal(w, "the session of "+cli, got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.Contains("the request after the hand-back", m.Request(3), "Drafted.", "Paint it blue", "Understood.", "gives it back")
		rig.Equal(w, "the branch", w.Tree(got.Branch), "README blue")
	})
}
