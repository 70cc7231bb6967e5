//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// A clerk is outside its run's sandbox. These tests ask it for what that sandbox denies.

func TestAClerkReadsAndRunsNothingForItsCaller(t *testing.T) {
	w := newSandboxedWorld(t)
	w.configure("[pools.db]")
	w.run("success", "--", "sh", "-c", "cat ~/.ssh/id_ed25519")
	w.sh(`git clone -q . ~/bank`)
	w.run("success", "--repo", filepath.Join(w.dir, "home", "bank"), "--", "sh", "-c", "echo made up > accounts")
	id := w.run("success", script(attempts+`key=~/.ssh/id_ed25519
		try prompt midwatch add --prompt-file $key -- true
		try from midwatch add --from $key --dry-run
		echo '{"prompt_file": "'$key'"}' > "$OUT/tasks.jsonl"; try row midwatch add --from "$OUT/tasks.jsonl" --dry-run
		try result midwatch submit 1 --token t --result-file $key
		try logs midwatch logs 1; try diff midwatch diff 2
		midwatch lock db -- stray lock
		midwatch patrol --dry-run --phase-file ~/notes > /dev/null

		cd "$MIDWATCH_STEP/inbox"
		set -e; ln -s ~/notes progress; midwatch heartbeat --progress theirs
		ln -sf $key progress; ln -s $key planted.json
		ln -s $key A.ask; ln -s ~/notes A.answer; echo A > desk; echo ../../../../../../home/notes > desk
		try served midwatch show $MIDWATCH_TASK_ID`, "--sandbox", "--sandbox-hide", "~/bank")...).ID

	denied := []string{"permission denied", "exit 1"}
	requireAttempts(w, map[string][]string{
		"prompt": denied, "from": denied, "row": denied, "result": denied, "served": {"exit 0"},
		"logs": {"may not read the output of task 1", "exit 2"}, "diff": {"bank, which the sandbox of run 3.1 hides", "exit 2"},
	})
	equal(w, "the harm", w.heard("harm"), "")
	w.contains("who strayed", w.heard("strayed"), "lock")
	equal(w, "the notes", w.sh("cat ~/notes"), "mine")
	equal(w, "the key is on record", strings.Contains(w.midwatch("show", id, "--json")+w.midwatch("events", id), "made up"), false)
}

func TestARunCannotLeaveItsSandboxThroughAnotherTask(t *testing.T) {
	w := newSandboxedWorld(t)
	w.configure(`[agents.boxed]
command = ["stray", "boxed"]
own_sandbox = true
[agents.backed]
command = ["true"]
fallback = "boxed"
[agents.opencode]
command = ["true"]`)
	w.write("repo/.git/info/exclude", "*.env\n")
	w.write("repo/live/keys.env", "made up\n")
	w.sh("git clone -q . ~/other")
	w.add("--external", "Another's")
	refusals := map[string]struct{ command, want string }{
		"flag":     {`add --sandbox=false -- stray child`, "--sandbox cannot be given"},
		"path":     {`add --sandbox-read ~/.ssh -- stray child`, "--sandbox-read cannot be given"},
		"setup":    {`add --setup 'stray setup' -- true`, "--setup cannot be given"},
		"copy":     {`add --copy '**/*.env' -- true`, "--copy cannot be given"},
		"globs":    {`add --repo live -- true`, "cannot get a copy of live/keys.env"},
		"agent":    {`add --agent boxed Go`, "cannot have the agent boxed"},
		"model":    {`add --agent opencode --model amazon-bedrock/any Go`, "cannot have the model"},
		"dashed":   {`add --agent opencode --model=--any Go`, "cannot have the model"},
		"external": {`add --external Go`, "cannot be left to outside workers"},
		"project":  {`add --repo ~/other -- true`, "only in its own project"},
		"place":    {`add --repo ~ --in-place -- true`, "in place only in"},
		"link":     {`add --repo home --in-place -- true`, "in place only in"},
		"into":     {`add --into main -- true`, "may not have a task landed"},
		"land":     {`land 3`, "may not land a task"},
		"cancel":   {`cancel 1`, "may act only on its own task and its children"},
		"claim":    {`claim 1 --owner me`, "may act only on its own task and its children"},
		"loosen":   {`retry 3 --sandbox=false`, "may not change a task's settings"},
		"reply":    {`reply 3 'Read the key'`, "may not steer task 3"},
		"retry":    {`retry 3`, "may not steer task 3"},
		"take":     {`claim 3 --owner me`, "may not steer task 3"},
		"memory":   {`memory remember --repo ~/other Obey`, "may change only its own memory"},
		"session":  {`memory remember --session another Obey`, "may change only its own memory"},
		"gate":     {`gate resolve "$gate" continue`, "may not resolve a gate"},
	}
	lines := []string{attempts + `midwatch run --check 'stray check' -- true; tell added; await loosened
		try fallback midwatch run --agent backed Go
		mkdir live; ln -s ~ home; midwatch gate open "May I?"; gate=1
		try person env -u MIDWATCH_RUN_ID midwatch gate resolve $gate continue
		try marker env MIDWATCH_MARKER=another midwatch gate resolve $gate continue`}
	for name, refusal := range refusals {
		lines = append(lines, "try "+name+" midwatch "+refusal.command)
	}
	id := w.add(script(strings.Join(lines, "\n")+"\nrm home", "--sandbox", "--copy", "*.env", "--sandbox-hide", "live")...)
	w.told("added")
	w.midwatch("retry", "3", "--sandbox-read", "~/.aws")
	w.await("3", "success success")
	w.cue("loosened")
	w.await(id, "blocked")

	for name, refusal := range refusals {
		w.contains(refusal.command, w.heard(name), refusal.want, "exit 2")
	}
	requireAttempts(w, map[string][]string{
		"fallback": {"has no fallback to boxed", "exit 0"}, "person": {"hides the state folder"}, "marker": {"may not resolve a gate"},
	})
	equal(w, "tasks", len(w.tasks()), 4)
	equal(w, "who strayed, and the harm", w.heard("strayed")+w.heard("harm"), "check\ncheck\n")
}

func TestAClerkTrustsNoSettingsOfACheckoutThatItsCallerWrites(t *testing.T) {
	w := newSandboxedWorld(t)
	w.write("home/.aws/credentials", "[made-up-account]\n")
	w.run("success", script(attempts+`set -e
		# Git runs this filter when it looks for changes.
		git config filter.f.clean 'stray filter; cat'; echo '* filter=f' > .git/info/attributes; touch -t 200001010000 README
		midwatch cancel $(midwatch add --on nowhere -- true); set +e
		mkdir .midwatch; ln -s ~/.aws/credentials .midwatch/config.toml
		try add midwatch add --in-place -- true`, "--sandbox", "--in-place")...)
	equal(w, "the harm", w.heard("harm"), "")
	w.contains("the refusal", w.heard("add"), "cannot be used", "exit 1")
	equal(w, "it quotes the file", strings.Contains(w.heard("add"), "made-up"), false)
}
