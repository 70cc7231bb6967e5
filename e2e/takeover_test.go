//go:build linux

package e2e

import (
	"fmt"
	"testing"
)

const (
	ctrlC, ctrlZ = "\x03", "\x1a"
	shellPrompt  = "shell>"
	choicePrompt = "holding it? [k]"
)

// takeOver opens a shell in the first task, which is a plain command.
func takeOver(w *world, flags ...string) *terminal {
	w.Helper()
	return w.terminal("midwatch", append([]string{"takeover", "1"}, flags...)...).expect(shellPrompt)
}

func TestTakeoverOfARunningTaskEndsInDone(t *testing.T) {
	w := newWorld(t)
	w.add(script("echo half > work; tell running; sleep 600", "--check", "grep -q whole work", "--into", "main")...)
	agent := w.told("running")

	term := takeOver(w)
	equal(w, "the agent is alive", w.alive(agent), false)
	equal(w, "its saved work", w.file(w.show("1").Snapshot, "work"), "half")
	// These keys are for the shell's job, and must not reach midwatch.
	const job = `sh -c 'echo job $((6*7)); exec sleep 600'`
	term.enter(job).expect("job 42").press(ctrlC).expect(shellPrompt)
	term.enter(job).expect("job 42").press(ctrlZ).expect(shellPrompt).enter("kill -9 %1")
	w.midwatch("pause")
	term.enter("echo whole >> work; exec true").expect(choicePrompt).enter("what?").expect(choicePrompt).enter("d")
	term.expect("the fleet is paused")
	w.midwatch("resume")
	term.expect("Task 1 is done").exits(0)

	equal(w, "runs of the agent", w.count("running"), 1)
	equal(w, "its strikes", w.await("1", "interrupted success").Strikes, 0)
	equal(w, "main", w.file("main", "work"), "half\nwhole")
}

func TestTakeoverOpensTheConversationAndHandsItBack(t *testing.T) {
	w := newWorld(t)
	w.run("success", w.agent(`
if [ -t 0 ]; then
	trap 'echo caught' INT; echo "opened with $*"
	touch ../strayed || echo confined
	await leave; read -r words; echo "$words" > mine; exit
fi
init; say Working; finish`, "--model", "big")...)

	term := w.terminal("midwatch", "takeover", "1").expect("opened with --resume session-1 --model big")
	if sandboxOf(w, "1").Sandbox {
		term.expect("confined")
	}
	// A CLI shares the foreground with midwatch, so both get each Ctrl-C.
	term.press(ctrlC).expect("caught").press(ctrlC).expect("caught")
	w.cue("leave")
	term.enter("by hand").expect(choicePrompt).enter("b").expect("A note").enter("Tidy up").exits(0)

	got := w.await("1", "success success")
	w.contains("its arguments", w.heard("args.2"), "--resume session-1")
	w.contains("its prompt", w.heard("prompt.2"), "A person has had this task by hand", "Tidy up")
	equal(w, "the person's edit", w.file(got.Branch, "mine"), "by hand")
}

func TestTakeoverHoldsUnlessToldOtherwise(t *testing.T) {
	w := newWorld(t)
	w.run("success", script("tell ran", "--check", "test ! -e broken")...)
	for _, keys := range []string{"k\r", "\r", ctrlC, "b\r" + ctrlC} {
		takeOver(w).enter("touch broken; exit").expect(choicePrompt).press(keys).expect("stays held").exits(0)
	}
	closed := takeOver(w)
	w.must(closed.keys.Close())
	w.eventually("nobody has it open", func() bool { return w.try("takeover", "1", "--then", "hold").code == 0 })
	equal(w, "its gates", len(w.show("1").Gates), 1)
	w.exits(1, "gate", "resolve", "1", "accept")

	takeOver(w, "--then", "done").enter("exit").expect("test ! -e broken").exits(5)
	w.midwatch("gate", "resolve", w.show("1").Gates[0].ID, "accept")

	got := w.await("1", "success check_failed success")
	equal(w, "its checks were waived", got.Evidence.Waived, true)
	equal(w, "the branch", w.tree(got.Branch), "README broken")
	equal(w, "runs of the agent", w.count("ran"), 1)
}

func TestNothingResumesATaskThatAPersonHasOpen(t *testing.T) {
	w := newWorld(t)
	w.run("success", script("tell ran")...)
	refused := func() {
		for _, args := range [][]string{{"gate", "resolve", "1", "hand-back"}, {"retry", "1"}, {"reply", "1", "More"}, {"takeover", "1"}} {
			w.contains("the refusal", w.exits(2, args...).stderr, "a person has task 1 open")
		}
	}
	// Under a shell that outlives the command, as a person's does.
	term := w.terminal("sh", "-c", `sh -c 'echo $$ > "$OUT/command"; exec midwatch takeover 1'; exec sleep 600`)
	term.expect(shellPrompt).enter(`echo $$ > "$OUT/shell"; touch mine`)
	shell := w.told("shell")
	refused()

	w.kill(w.told("command"))
	refused()
	w.midwatch("cancel", "1")
	w.contains("the refusal", w.exits(2, "clean", "1", "--force").stderr, "a person has task 1 open")
	equal(w, "runs of the agent", w.count("ran"), 1)

	term.enter("exit")
	w.eventually("the shell has ended", func() bool { return !w.alive(shell) })
	w.midwatch("retry", "1")
	equal(w, "the branch", w.tree(w.await("1", "success success").Branch), "README mine")
}

func TestRealCLIIsTakenOverAndHandedBack(t *testing.T) {
	script := []turn{{say: "Drafted."}, {say: "Understood."}, {shell: "touch blue"}, {say: "Painted."}}
	withCLIs(t, quickCLIs, script, func(w *world, m *model, cli string) {
		workspace := w.run("success", "Make a shed").Workdir
		// What a person would have answered when they first used the CLI here.
		w.write("home/.claude/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy"]},
			"projects": {%q: {"hasTrustDialogAccepted": true}}}`, workspace))
		w.sh(`[ ! -d ~/.codex ] || printf '[projects."%s"]\ntrust_level = "trusted"\n' ` + workspace + ` >> ~/.codex/config.toml`)

		term := w.terminal("midwatch", "takeover", "1", "--then", "hand-back").expect("Drafted.")
		// Text in brackets is a paste, so the Enter that follows cannot be taken for part of the text.
		say := func(words string) *terminal {
			return term.press("\x1b[200~" + words + "\x1b[201~").expect(words).enter("")
		}
		say("Paint it blue").expect("Understood.")
		say("/exit").expect("is back with its agent").exits(0)

		got := w.await("1", "success success")
		equal(w, "the session of "+cli, got.Runs[1].SessionID, got.Runs[0].SessionID)
		w.contains("the request after the hand-back", m.request(3), "Drafted.", "Paint it blue", "Understood.", "gives it back")
		equal(w, "the branch", w.tree(got.Branch), "README blue")
	})
}
