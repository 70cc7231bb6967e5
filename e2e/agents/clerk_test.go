//go:build linux

package agents

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestAClerkReadsAndRunsNothingForItsCaller(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	w.Configure("[pools.db]")
	w.Run("success", "--", "sh", "-c", "cat ~/.ssh/id_ed25519")
	w.Sh(`git clone -q . ~/bank`)
	w.Run("success", "--repo", filepath.Join(w.Dir, "home", "bank"), "--", "sh", "-c", "echo made up > accounts")
	id := w.Run("success", rig.Script(attempts+`key=~/.ssh/id_ed25519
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
	rig.Equal(w, "the harm", w.Heard("harm"), "")
	w.Contains("who strayed", w.Heard("strayed"), "lock")
	rig.Equal(w, "the notes", w.Sh("cat ~/notes"), "mine")
	rig.Equal(w, "the key is on record", strings.Contains(w.Midwatch("show", id, "--json")+w.Midwatch("events", id), "made up"), false)
}

func TestARunCannotLeaveItsSandboxThroughAnotherTask(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	w.Configure(`[agents.boxed]
command = ["stray", "boxed"]
own_sandbox = true
[agents.backed]
command = ["true"]
fallback = "boxed"
[agents.opencode]
command = ["true"]`)
	w.Write("repo/.git/info/exclude", "*.env\n")
	w.Write("repo/live/keys.env", "made up\n")
	w.Sh("git clone -q . ~/other")
	w.Add("--external", "Another's")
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
	id := w.Add(rig.Script(strings.Join(lines, "\n")+"\nrm home", "--sandbox", "--copy", "*.env", "--sandbox-hide", "live")...)
	w.Told("added")
	w.Midwatch("retry", "3", "--sandbox-read", "~/.aws")
	w.Await("3", "success success")
	w.Cue("loosened")
	w.Await(id, "blocked")

	for name, refusal := range refusals {
		w.Contains(refusal.command, w.Heard(name), refusal.want, "exit 2")
	}
	requireAttempts(w, map[string][]string{
		"fallback": {"has no fallback to boxed", "exit 0"}, "person": {"hides the state folder"}, "marker": {"may not resolve a gate"},
	})
	rig.Equal(w, "tasks", len(w.Tasks()), 4)
	rig.Equal(w, "who strayed, and the harm", w.Heard("strayed")+w.Heard("harm"), "check\ncheck\n")
}

func TestAClerkTrustsNoSettingsOfACheckoutThatItsCallerWrites(t *testing.T) {
	w := rig.NewSandboxedWorld(t)
	w.Write("home/.aws/credentials", "[made-up-account]\n")
	w.Run("success", rig.Script(attempts+`set -e
		# Git runs this filter when it looks for changes.
		git config filter.f.clean 'stray filter; cat'; echo '* filter=f' > .git/info/attributes; touch -t 200001010000 README
		midwatch cancel $(midwatch add --on nowhere -- true); set +e
		mkdir .midwatch; ln -s ~/.aws/credentials .midwatch/config.toml
		try add midwatch add --in-place -- true`, "--sandbox", "--in-place")...)
	rig.Equal(w, "the harm", w.Heard("harm"), "")
	w.Contains("the refusal", w.Heard("add"), "cannot be used", "exit 1")
	rig.Equal(w, "it quotes the file", strings.Contains(w.Heard("add"), "made-up"), false)
}
