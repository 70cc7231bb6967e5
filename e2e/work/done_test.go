//go:build linux

package work

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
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

func doubtsOf(w *rig.World, id string) doubts {
	return rig.Decode[doubts](w, w.Midwatch("show", id, "--json"))
}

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
	w := rig.NewWorld(t)
	w.Sh(`echo lib/ > .gitignore; git add .; git commit -qm ignore`)
	got := w.Run("check_failed success", w.Agent(`init
		if first_run; then mkdir lib; echo true > lib/util.sh; echo '. lib/util.sh' > app.sh; else git add -f lib; fi; finish`,
		"--check", "sh app.sh")...)
	w.Contains("its second prompt", w.Heard("prompt.2"), "fresh checkout", "lib/util.sh", "git add -f")
	rig.Equal(w, "the branch", w.Tree(got.Branch), ".gitignore README app.sh lib/util.sh")

	only := w.Run("check_failed success", w.Agent(`init; mkdir -p lib; echo report > lib/report; finish`)...)
	w.Contains("the reason", only.Runs[0].Reason, "files that git ignores: lib/report")
	rig.Equal(w, "the concerns", doubtsOf(w, only.ID).kinds(), "no_changes")
}

func TestWhatNoCommitHoldsIsKeptAndComesBack(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`printf 'build/\ntarget/\nnode_modules/\n*.log\n' > .gitignore; git add .; git commit -qm ignore`)
	got := w.Run("success", rig.Script(`first_run || { cat build/report fx/.git/config > seen; exit; }
		mkdir -p build node_modules/x fx/.git locked target; touch node_modules/x/y fx/file target/m.py
		echo report > build/report; echo fixture > fx/.git/config; echo data > locked/data; chmod 000 locked/data locked`,
		"--setup", "touch setup.log", "--check", "touch check.log; rm -rf build")...)

	rig.Equal(w, "the branch", w.Tree(got.Branch), ".gitignore README fx/file locked/data")
	rig.Equal(w, "its workspace exists", files.Exists(got.Workdir), false)
	ignored := doubtsOf(w, got.ID).Ignored
	rig.Equal(w, "what is kept", fmt.Sprint(ignored.Files), "[build/report fx/.git/config target/m.py]")
	rig.Equal(w, "the report", files.Tail(filepath.Join(ignored.Folder, "build", "report"), 99), "report\n")
	w.Contains("show", w.Midwatch("show", got.ID), ignored.Folder)

	w.Midwatch("reply", got.ID, "Again")
	rig.Equal(w, "what the next run saw", w.File(w.Await(got.ID, "success success").Branch, "seen"), "report\nfixture")

	w.Midwatch("retry", got.ID, "--rollback")
	warnings := w.Await(got.ID, "success success failed failed failed").Runs[2].Warnings
	_, folder, _ := strings.Cut(warnings[len(warnings)-1], "kept in ")
	rig.Equal(w, "the report after a rollback", files.Tail(filepath.Join(folder, "build", "report"), 99), "report\n")
}

func TestUnreadableFilesAreCommittedForAnOrdinaryUser(t *testing.T) {
	rig.Confined(t, func() {
		w := rig.WorldIn(t, t.TempDir())
		got := w.Run("success", rig.Script(`mkdir -p a/b; echo data > a/b/c; echo edit > README; chmod 000 README a/b/c a/b a`)...)
		rig.Equal(w, "the files", w.File(got.Branch, "a/b/c")+w.File(got.Branch, "README"), "dataedit")
	})
}

func TestACommitHoldsOnlyTheAgentsWork(t *testing.T) {
	w := rig.NewWorld(t)
	w.Sh(`echo locked > lock; git add .; git commit -qm lock`)
	got := w.Run("check_failed success", w.Agent(`init; tell "agent.$MIDWATCH_ATTEMPT"; await served; echo edit >> template
		for f in lock .npmrc; do cat $f > same; cat same > $f; rm same; done
		[ ! -e crash ] || cat crash > "$OUT/crash"; mkdir -p __pycache__; touch __pycache__/x
		first_run && git add -A && git reset -q lock && git commit --allow-empty -qm 'Fixes #7'
		tell committed; await opened; echo $MIDWATCH_ATTEMPT > work; finish`,
		"--setup", "mkdir out; touch out/made template .npmrc; echo relocked > lock",
		"--services", rig.Prelude+`mkdir -p data; touch data/first; await agent.1; touch data/later; tell served
			await committed; exec 3> open.log; echo 1 > closed.pid; tell opened; exec sleep 600`,
		"--ready", "test -e data/first",
		"--check", `touch report; [ $MIDWATCH_ATTEMPT != 1 ] || { echo why > crash; echo junk > README; exit 1; }`)...)
	rig.Equal(w, "the files in its history", w.Sh("git log --format= --name-only main.."+got.Branch+" | sort -u"), "template\nwork")
	rig.Equal(w, "what the failed check left for the agent to read", w.Heard("crash"), "why\n")
	w.Contains("its concern", w.Midwatch("show", "1"), "an issue that it was not given: #7")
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
			w := rig.NewWorld(t)
			w.Sh(`printf 'node_modules/\n*.log\n' > .gitignore; git add .; git commit -qm ignore`)
			w.Write("repo/.git/hooks/pre-commit", "#!/bin/sh\n"+c.hook)
			flags := []string{"--check", counted(c.check)}
			if c.setup != "" {
				flags = append(flags, "--setup", c.setup)
			}
			got := w.Run("success", rig.Script("echo ugly > work\n"+c.agent, flags...)...)
			rig.Equal(w, "runs of the check", w.Count("checked"), c.checks)
			rig.Equal(w, "checks in its evidence", len(got.Evidence.Checks), 1)
			workspaces, _ := filepath.Glob(got.Workdir + "*")
			rig.Equal(w, "workspaces that are left", len(workspaces), 0)
		})
	}
}

func TestAnAgentsTagDoesNotMakeItsCommitPass(t *testing.T) {
	w := rig.NewWorld(t)
	got := w.Run("check_failed", w.Agent(`init; touch work; git tag v1; finish`, "--attempts", "1", "--check", "git describe --tags")...)
	w.Contains("the reason", got.Reason, "does not bring the tag v1")
}

func TestNoCheckOrHookMakesACommitPassThatWouldNot(t *testing.T) {
	w := rig.NewWorld(t)
	once := []string{"--attempts", "1"}
	generated := w.Run("check_failed", rig.Script("echo true > schema",
		append(once, "--check", "cat schema > gen.sh", "--check", "sh gen.sh")...)...)
	w.Contains("the reason", generated.Reason, "without what an earlier check had done to gen.sh")

	w.Sh(`echo '*.bin' > .git/info/exclude`)
	w.Run("success", rig.Script("echo true > schema", "--check", "cat schema > built.bin", "--check", "sh built.bin")...)

	reset := w.Run("success",
		rig.Script("echo new > new; echo edit > README", "--check", "git reset -q --hard", "--check", "test -e new")...)
	rig.Equal(w, "the work after a check's reset", w.File(reset.Branch, "new")+w.File(reset.Branch, "README"), "newedit")

	w.Write("repo/.git/hooks/pre-commit", "#!/bin/sh\necho false > app.sh; git add app.sh")
	hooked := w.Run("check_failed", rig.Script("echo true > app.sh", append(once, "--check", "sh app.sh")...)...)
	w.Contains("the reason", hooked.Reason, "a check or a hook has changed app.sh")
	w.Must(os.Remove(filepath.Join(w.Repo, ".git", "hooks", "pre-commit")))

	// The first check mends the index of a merge, which must not pass for the merge itself.
	w.Sh(`mkdir src; touch src/a; ls src > index; git add .; git commit -qm index`)
	indexed := w.Run("success", rig.Script("touch src/b", "--check", "ls src > index", "--check", `[ "$(ls src)" = "$(cat index)" ]`)...)
	w.Sh(`touch src/c; git add .; git commit -qm "with no index"`)
	w.Midwatch("land", indexed.ID, "--wait")
	rig.Equal(w, "its landings", rig.Outcomes(w.Show(indexed.ID).Landings), "check_failed success")
	rig.Equal(w, "the index on main", w.File("main", "index"), "a\nb\nc")
}

// withTests gives the repository a program, and a test of it that `sh test.sh` runs.
func withTests(w *rig.World) {
	w.Write("repo/add.sh", "add() { echo $(($1 + $2)); }\n")
	w.Write("repo/tests/test_add.sh", "test_add() {\n\t[ $(add 1 2) = 3 ]\n}\ntest_add\n")
	w.Write("repo/test.sh", "set -e\n. ./add.sh\nfor t in tests/*.sh; do [ ! -e $t ] || . ./$t; done\n")
	w.Sh("git add .; git commit -qm app")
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
			w := rig.NewWorld(t)
			withTests(w)
			base := w.Sh("git rev-parse main")
			id := w.Add(rig.Script(c.agent, "--check", "sh test.sh", "--into", "main")...)
			w.Try("wait", id)
			got := w.Show(id)
			rig.Equal(w, "its concerns", doubtsOf(w, id).kinds(), c.kinds)
			rig.Equal(w, "it has landed", w.Sh("git rev-parse main") != base, c.kinds == "")
			if c.kinds != "" && !t.Failed() {
				w.Contains("its gate", got.Gates[0].Question, c.message)
				w.Midwatch("gate", "resolve", got.Gates[0].ID, "accept")
				rig.Equal(w, "where it has landed", w.Await(id, "success").Evidence.LandedOn, "main")
			}
		})
	}
}

func TestATaskWithAConcernIsDoneAndLandsOnlyIfAccepted(t *testing.T) {
	w := rig.NewWorld(t)
	withTests(w)
	const game = `echo true > test.sh`
	id := w.Run("success", rig.Script(game, "--check", "sh test.sh; grep -q true test.sh")...).ID
	w.Run("success", rig.Script("true", "--after", id)...)
	w.Contains("the summary", w.Midwatch("summary"), "passes only with its own changes to test.sh")
	w.Contains("the refusal", w.Exits(2, "land", id).Stderr, "has a concern", "--accept")

	w.Midwatch("land", id, "--accept", "--wait")
	rig.Equal(w, "main", w.File("main", "test.sh"), "true")
}

func TestAnAgentThatChangesNothing(t *testing.T) {
	w := rig.NewWorld(t)
	says := func(words, does string, flags ...string) []string {
		return w.Agent(`init; first_run || touch answered; `+does+`
			echo '{"type":"result","subtype":"success","is_error":false,"result":"`+words+`"}'`, flags...)
	}
	const question = "I could not: the database is down. Which host should I use?"
	asked := w.Add(says(question, "")...)
	w.Exits(5, "wait", asked)
	w.Contains("its gate", w.Show(asked).Gates[0].Question, question)
	w.Midwatch("reply", asked, "The replica")
	w.Await(asked, "success success")
	rig.Equal(w, "its concerns after real work", doubtsOf(w, asked).kinds(), "")

	w.Run("success", says("Done. Shall I do more?", "touch work")...)
	quiet := w.Run("success", says("It is right as it is.", "")...)
	rig.Equal(w, "the concerns of one that nothing waits for", doubtsOf(w, quiet.ID).kinds(), "no_changes")

	w.Midwatch("pause")
	first := w.Add(says("It is right as it is.", "")...)
	follower := w.Add(rig.Script("true", "--after", first)...)
	w.Midwatch("resume")
	w.Exits(5, "wait", follower)
	w.Midwatch("gate", "resolve", w.Show(first).Gates[0].ID, "accept")
	w.Await(follower, "success")

	lands := w.Add(says("It is right as it is.", "", "--into", "main")...)
	w.Exits(5, "wait", lands)
	w.Contains("its reason", w.Show(lands).Reason, "changed nothing, and was to land")
}

func TestARedBaseIsTriedOnceAndHoldsTheRepositorysTasks(t *testing.T) {
	w := rig.NewWorld(t)
	w.Configure("max_runs = 1")
	w.Midwatch("pause")
	task := w.Agent(`init; touch "work$MIDWATCH_TASK_ID"; finish`,
		"--check", counted("test -e mended"), "--attempts", "1")
	for range 5 {
		w.Add(task...)
	}
	w.Midwatch("resume")
	w.Exits(5, "wait")

	rig.Equal(w, "runs of the check on the base", strings.Count(w.Heard("checked"), "-trial"), 1)
	w.Contains("the first task's reason", w.Show("1").Reason, "fails in the same way on the base commit")
	third, last := w.Show("3"), w.Show("5")
	rig.Equal(w, "the third task's strikes", third.Strikes, 0)
	rig.Equal(w, "the last task's runs", len(last.Runs), 0)
	rig.Equal(w, "the tasks at its gate", fmt.Sprint(last.Gates[0].Tasks), "[3 4 5]")

	w.Sh("touch mended; git add .; git commit -qm mend")
	w.Midwatch("gate", "resolve", last.Gates[0].ID, "retry")
	w.Await("3", "check_failed success")
	w.Contains("the third task's second prompt", w.Heard("prompt.2"), "base commit", "git merge main")
	rig.Equal(w, "the last task's branch", w.Tree(w.Await("5", "success").Branch), "README mended work5")
}
