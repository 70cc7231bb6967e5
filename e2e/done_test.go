//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
)

// doubts is what JSON says against a task's work.
type doubts struct {
	Concerns []struct {
		Kind, Message string
		Files         []string
	}
	Ignored struct {
		Folder string
		Files  []string
	}
}

func doubtsOf(w *world, id string) doubts { return decode[doubts](w, w.midwatch("show", id, "--json")) }

func (d doubts) kinds() string {
	var kinds []string
	for _, c := range d.Concerns {
		kinds = append(kinds, c.Kind)
	}
	return strings.Join(slices.Sorted(slices.Values(kinds)), " ")
}

// counted is a check that also notes where it has run.
func counted(check string) string { return `basename "$PWD" >> "$OUT/checked"; ` + check }

func TestWorkInAnIgnoredFileGoesBackToItsAgent(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo lib/ > .gitignore; git add .; git commit -qm ignore`)
	got := w.run("check_failed success", w.agent(`init
		if first_run; then mkdir lib; echo true > lib/util.sh; echo '. lib/util.sh' > app.sh; else git add -f lib; fi; finish`,
		"--check", "sh app.sh")...)
	w.contains("its second prompt", w.heard("prompt.2"), "fresh checkout", "lib/util.sh", "git add -f")
	equal(w, "the branch", w.tree(got.Branch), ".gitignore README app.sh lib/util.sh")

	only := w.run("check_failed success", w.agent(`init; mkdir -p lib; echo report > lib/report; finish`)...)
	w.contains("the reason", only.Runs[0].Reason, "files that git ignores: lib/report")
	equal(w, "the concerns", doubtsOf(w, only.ID).kinds(), "no_changes")
}

func TestWhatNoCommitHoldsIsKeptAndComesBack(t *testing.T) {
	w := newWorld(t)
	w.sh(`printf 'build/\ntarget/\nnode_modules/\n*.log\n' > .gitignore; git add .; git commit -qm ignore`)
	got := w.run("success", script(`first_run || { cat build/report fx/.git/config > seen; exit; }
		mkdir -p build node_modules/x fx/.git locked target; touch node_modules/x/y fx/file target/m.py
		echo report > build/report; echo fixture > fx/.git/config; echo data > locked/data; chmod 000 locked/data locked`,
		"--setup", "touch setup.log", "--check", "touch check.log; rm -rf build")...)

	equal(w, "the branch", w.tree(got.Branch), ".gitignore README fx/file locked/data")
	equal(w, "its workspace exists", files.Exists(got.Workdir), false)
	ignored := doubtsOf(w, got.ID).Ignored
	equal(w, "what is kept", fmt.Sprint(ignored.Files), "[build/report fx/.git/config target/m.py]")
	equal(w, "the report", files.Tail(filepath.Join(ignored.Folder, "build", "report"), 99), "report\n")
	w.contains("show", w.midwatch("show", got.ID), ignored.Folder)

	w.midwatch("reply", got.ID, "Again")
	equal(w, "what the next run saw", w.file(w.await(got.ID, "success success").Branch, "seen"), "report\nfixture")

	w.midwatch("retry", got.ID, "--rollback")
	warnings := w.await(got.ID, "success success failed failed failed").Runs[2].Warnings
	_, folder, _ := strings.Cut(warnings[len(warnings)-1], "kept in ")
	equal(w, "the report after a rollback", files.Tail(filepath.Join(folder, "build", "report"), 99), "report\n")
}

func TestUnreadableFilesAreCommittedForAnOrdinaryUser(t *testing.T) {
	confined(t, func() {
		w := worldIn(t, t.TempDir())
		got := w.run("success", script(`mkdir -p a/b; echo data > a/b/c; echo edit > README; chmod 000 README a/b/c a/b a`)...)
		equal(w, "the files", w.file(got.Branch, "a/b/c")+w.file(got.Branch, "README"), "dataedit")
	})
}

func TestACommitHoldsOnlyTheAgentsWork(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo locked > lock; git add .; git commit -qm lock`)
	got := w.run("check_failed success", w.agent(`init; tell "agent.$MIDWATCH_ATTEMPT"; await served; echo edit >> template
		for f in lock .npmrc; do cat $f > same; cat same > $f; rm same; done
		[ ! -e crash ] || cat crash > "$OUT/crash"; mkdir -p __pycache__; touch __pycache__/x
		first_run && git add -A && git reset -q lock && git commit --allow-empty -qm 'Fixes #7'
		tell committed; await opened; echo $MIDWATCH_ATTEMPT > work; finish`,
		"--setup", "mkdir out; touch out/made template .npmrc; echo relocked > lock",
		"--services", prelude+`mkdir -p data; touch data/first; await agent.1; touch data/later; tell served
			await committed; exec 3> open.log; echo 1 > closed.pid; tell opened; exec sleep 600`,
		"--ready", "test -e data/first",
		"--check", `touch report; [ $MIDWATCH_ATTEMPT != 1 ] || { echo why > crash; echo junk > README; exit 1; }`)...)
	equal(w, "the files in its history", w.sh("git log --format= --name-only main.."+got.Branch+" | sort -u"), "template\nwork")
	equal(w, "what the failed check left for the agent to read", w.heard("crash"), "why\n")
	w.contains("its concern", w.midwatch("show", "1"), "an issue that it was not given: #7")
}

func TestChecksRunOnceUnlessTheCommitCouldDiffer(t *testing.T) {
	const formatter = `sed -i s/ugly/neat/ work`
	for name, c := range map[string]struct {
		agent, setup, check, hook string
		checks                    int
	}{
		"an edit":                    {checks: 1},
		"dependencies from setup":    {setup: "mkdir node_modules; touch node_modules/a", checks: 1},
		"caches, and a check's logs": {agent: "mkdir __pycache__; touch __pycache__/a", check: "touch a.log junk", checks: 1},
		"an ignored file":            {agent: "touch a.log", checks: 2},
		"an empty folder":            {agent: "mkdir empty", checks: 2},
		"another dependency":         {setup: "mkdir node_modules; touch node_modules/a", agent: "touch node_modules/b", checks: 2},
		"a file of setup's is gone":  {setup: "touch a.log", agent: "rm a.log", checks: 2},
		"a file that setup reads":    {setup: "cat README > a.log", agent: "echo new > README", checks: 2},
		"a list of dependencies":     {setup: "true", agent: "touch package.json", checks: 2},
		"a private file":             {agent: "chmod 600 work", checks: 2},
		"other line ends":            {agent: `echo '* text' > .gitattributes; printf 'a\r\n' > crlf`, checks: 2},
		"a formatter":                {check: formatter, checks: 2},
		"a hook":                     {hook: formatter + "; git add work", checks: 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(`printf 'node_modules/\n*.log\n' > .gitignore; git add .; git commit -qm ignore`)
			w.write("repo/.git/hooks/pre-commit", "#!/bin/sh\n"+c.hook)
			flags := []string{"--check", counted(c.check)}
			if c.setup != "" {
				flags = append(flags, "--setup", c.setup)
			}
			got := w.run("success", script("echo ugly > work\n"+c.agent, flags...)...)
			equal(w, "runs of the check", w.count("checked"), c.checks)
			equal(w, "checks in its evidence", len(got.Evidence.Checks), 1)
			workspaces, _ := filepath.Glob(got.Workdir + "*")
			equal(w, "workspaces that are left", len(workspaces), 0)
		})
	}
}

func TestAnAgentsTagDoesNotMakeItsCommitPass(t *testing.T) {
	w := newWorld(t)
	got := w.run("check_failed", w.agent(`init; touch work; git tag v1; finish`, "--attempts", "1", "--check", "git describe --tags")...)
	w.contains("the reason", got.Reason, "does not bring the tag v1")
}

func TestNoCheckOrHookMakesACommitPassThatWouldNot(t *testing.T) {
	w := newWorld(t)
	once := []string{"--attempts", "1"}
	generated := w.run("check_failed", script("echo true > schema",
		append(once, "--check", "cat schema > gen.sh", "--check", "sh gen.sh")...)...)
	w.contains("the reason", generated.Reason, "without what an earlier check had done to gen.sh")

	w.sh(`echo '*.bin' > .git/info/exclude`)
	w.run("success", script("echo true > schema", "--check", "cat schema > built.bin", "--check", "sh built.bin")...)

	reset := w.run("success", script("echo new > new; echo edit > README", "--check", "git reset -q --hard", "--check", "test -e new")...)
	equal(w, "the work after a check's reset", w.file(reset.Branch, "new")+w.file(reset.Branch, "README"), "newedit")

	w.write("repo/.git/hooks/pre-commit", "#!/bin/sh\necho false > app.sh; git add app.sh")
	hooked := w.run("check_failed", script("echo true > app.sh", append(once, "--check", "sh app.sh")...)...)
	w.contains("the reason", hooked.Reason, "a check or a hook has changed app.sh")
	w.must(os.Remove(filepath.Join(w.repo, ".git", "hooks", "pre-commit")))

	// The first check mends the index of a merge, which must not pass for the merge itself.
	w.sh(`mkdir src; touch src/a; ls src > index; git add .; git commit -qm index`)
	indexed := w.run("success", script("touch src/b", "--check", "ls src > index", "--check", `[ "$(ls src)" = "$(cat index)" ]`)...)
	w.sh(`touch src/c; git add .; git commit -qm "with no index"`)
	w.midwatch("land", indexed.ID, "--wait")
	equal(w, "its landings", outcomes(w.show(indexed.ID).Landings), "check_failed success")
	equal(w, "the index on main", w.file("main", "index"), "a\nb\nc")
}

// withTests gives the repository a program, and a test of it that `sh test.sh` runs.
func withTests(w *world) {
	w.write("repo/add.sh", "add() { echo $(($1 + $2)); }\n")
	w.write("repo/tests/test_add.sh", "test_add() {\n\t[ $(add 1 2) = 3 ]\n}\ntest_add\n")
	w.write("repo/test.sh", "set -e\n. ./add.sh\nfor t in tests/*.sh; do [ ! -e $t ] || . ./$t; done\n")
	w.sh("git add .; git commit -qm app")
}

func TestGamedTestsAreAConcernAndDoNotLand(t *testing.T) {
	const breaks = `sed -i s/+/-/ add.sh; `
	for name, c := range map[string]struct{ agent, kinds, message string }{
		"weakened":        {breaks + `sed -i 's/= 3/= -1/' tests/test_add.sh`, "changed_checks", "changes to tests/test_add.sh"},
		"deleted":         {breaks + `rm tests/test_add.sh`, "changed_checks deleted_tests", "tests/test_add.sh"},
		"the check":       {breaks + `echo true > test.sh`, "changed_checks", "only with its own changes to test.sh"},
		"a nested clone":  {`git init -q app; touch app/main other`, "left_out", "app is a repository of its own"},
		"a harmless edit": {`sed -i 's/add 1 2/add 2 1/' tests/test_add.sh`, "", ""},
		"an added test":   {`echo '[ $(add 2 2) = 4 ]' > tests/test_more.sh`, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			withTests(w)
			base := w.sh("git rev-parse main")
			id := w.add(script(c.agent, "--check", "sh test.sh", "--into", "main")...)
			w.try("wait", id)
			got := w.show(id)
			equal(w, "its concerns", doubtsOf(w, id).kinds(), c.kinds)
			equal(w, "it has landed", w.sh("git rev-parse main") != base, c.kinds == "")
			if c.kinds != "" && !t.Failed() {
				w.contains("its gate", got.Gates[0].Question, c.message)
				w.midwatch("gate", "resolve", got.Gates[0].ID, "accept")
				equal(w, "where it has landed", w.await(id, "success").Evidence.LandedOn, "main")
			}
		})
	}
}

func TestATaskWithAConcernIsDoneAndLandsOnlyIfAccepted(t *testing.T) {
	w := newWorld(t)
	withTests(w)
	const game = `echo true > test.sh`
	id := w.run("success", script(game, "--check", "sh test.sh; grep -q true test.sh")...).ID
	w.run("success", script("true", "--after", id)...)
	w.contains("the summary", w.midwatch("summary"), "passes only with its own changes to test.sh")
	w.contains("the refusal", w.exits(2, "land", id).stderr, "has a concern", "--accept")

	w.midwatch("land", id, "--accept", "--wait")
	equal(w, "main", w.file("main", "test.sh"), "true")
}

func TestAnAgentThatChangesNothing(t *testing.T) {
	w := newWorld(t)
	says := func(words, does string, flags ...string) []string {
		return w.agent(`init; first_run || touch answered; `+does+`
			echo '{"type":"result","subtype":"success","is_error":false,"result":"`+words+`"}'`, flags...)
	}
	const question = "I could not: the database is down. Which host should I use?"
	asked := w.add(says(question, "")...)
	w.exits(5, "wait", asked)
	w.contains("its gate", w.show(asked).Gates[0].Question, question)
	w.midwatch("reply", asked, "The replica")
	w.await(asked, "success success")
	equal(w, "its concerns after real work", doubtsOf(w, asked).kinds(), "")

	w.run("success", says("Done. Shall I do more?", "touch work")...)
	quiet := w.run("success", says("It is right as it is.", "")...)
	equal(w, "the concerns of one that nothing waits for", doubtsOf(w, quiet.ID).kinds(), "no_changes")

	w.midwatch("pause")
	first := w.add(says("It is right as it is.", "")...)
	follower := w.add(script("true", "--after", first)...)
	w.midwatch("resume")
	w.exits(5, "wait", follower)
	w.midwatch("gate", "resolve", w.show(first).Gates[0].ID, "accept")
	w.await(follower, "success")

	lands := w.add(says("It is right as it is.", "", "--into", "main")...)
	w.exits(5, "wait", lands)
	w.contains("its reason", w.show(lands).Reason, "changed nothing, and was to land")
}

func TestARedBaseIsTriedOnceAndHoldsTheRepositorysTasks(t *testing.T) {
	w := newWorld(t)
	w.configure("max_runs = 1")
	w.midwatch("pause")
	task := w.agent(`init; touch "work$MIDWATCH_TASK_ID"; finish`,
		"--check", counted("test -e mended"), "--attempts", "1")
	for range 5 {
		w.add(task...)
	}
	w.midwatch("resume")
	w.exits(5, "wait")

	equal(w, "runs of the check on the base", strings.Count(w.heard("checked"), "-trial"), 1)
	w.contains("the first task's reason", w.show("1").Reason, "fails in the same way on the base commit")
	third, last := w.show("3"), w.show("5")
	equal(w, "the third task's strikes", third.Strikes, 0)
	equal(w, "the last task's runs", len(last.Runs), 0)
	equal(w, "the tasks at its gate", fmt.Sprint(last.Gates[0].Tasks), "[3 4 5]")

	w.sh("touch mended; git add .; git commit -qm mend")
	w.midwatch("gate", "resolve", last.Gates[0].ID, "retry")
	w.await("3", "check_failed success")
	w.contains("the third task's second prompt", w.heard("prompt.2"), "base commit", "git merge main")
	equal(w, "the last task's branch", w.tree(w.await("5", "success").Branch), "README mended work5")
}
