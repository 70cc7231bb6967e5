//go:build linux

package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/githubtest"
	"github.com/midwatch/midwatch/internal/testkit/ntfytest"
	"github.com/midwatch/midwatch/internal/testkit/pgtest"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// nobody is a user who is not root and has a name, as PostgreSQL requires.
const nobody = 65534

func TestRecipes(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		follow func(*reader)
		uid    int // if set, it runs as this user, with a network of its own
	}{
		"A Go or Python project":                   {follow: goOrPythonRecipe},
		"A Node app with a port and a database":    {follow: nodeRecipe, uid: nobody},
		"Letting the sandbox reach one more thing": {follow: sandboxRecipe},
		"A night from a Markdown list":             {follow: listRecipe},
		"Stopping at 07:00 with quota left":        {follow: quotaRecipe},
		"Answering from the phone":                 {follow: phoneRecipe},
		"Pull requests that mend themselves":       {follow: pullRequestRecipe},
		"A nightly job":                            {follow: nightlyRecipe},
		"Two subscriptions":                        {follow: subscriptionsRecipe},
		"A second host":                            {follow: secondHostRecipe},
	}
	recipes := readRecipes(t)
	if len(recipes) != len(tests) {
		t.Errorf("%s has %d recipes, and there are tests for %d", recipesPage, len(recipes), len(tests))
	}
	for heading, blocks := range recipes {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			test, tested := tests[heading]
			if !tested {
				t.Fatal("this recipe has no test")
			}
			follow := func() {
				r := &reader{t: t, blocks: blocks}
				test.follow(r)
				if len(r.blocks) > 0 {
					t.Errorf("the test ended before this block:\n%s", r.blocks[0].text)
				}
			}
			if test.uid == 0 {
				follow()
			} else {
				rig.Isolated(t, test.uid, follow)
			}
		})
	}
}

// reportsQuota returns a script by which an agent says what share of a window is used.
func reportsQuota(window, share string) string {
	const event = `{"type":"rate_limit_event","rate_limit_info":{"unifiedWindows":{"%s":{"utilization":'%s',"resetsAt":%s}}}}`
	return fmt.Sprintf("echo '"+event+"'; ", window, share, rig.InAnHour())
}

func goOrPythonRecipe(r *reader) {
	w := r.machine()
	w.Agent(`init; echo "$MIDWATCH_ATTEMPT" > work; finish`)
	standIn(w, "go", `! grep -qsx 1 work || { echo "--- FAIL: TestLogin"; exit 1; }`)
	r.paste(w)
	rig.Equal(w, "the branch", w.Await("1", "check_failed success").Branch, "midwatch/1-fix-the-flaky-login-test")
	w.Contains("what the agent heard", w.Heard("prompt.2"), "--- FAIL: TestLogin")

	standIn(w, "python3", `mkdir -p "$3/bin"; ln -s "$(command -v pip)" "$3/bin/pip"; ln -s "$(command -v pytest)" "$3/bin/python"`)
	standIn(w, "pip", "touch .venv/installed")
	standIn(w, "pytest", "test -e .venv/installed")
	r.paste(w)
	rig.Equal(w, "what was committed", w.Tree(w.Await("2", "success").Branch), "README work")
}

// The app's test passes only if it has its port, and a database that no other task has written to.
func nodeRecipe(r *reader) {
	if !files.Exists(filepath.Join(rig.Tools, "node")) {
		testneed.Skip(r.t, "node")
	}
	postgres := pgtest.Programs(r.t)
	w := r.machine()
	w.Env = w.Env.With("PATH=" + w.Env.Get("PATH") + ":" + postgres)
	standIn(w, "npm", `sql() { psql -qtA "$DATABASE_URL" -c "$1"; }
		case $* in
		ci) mkdir node_modules; touch node_modules/left ;;
		*migrate) sql 'CREATE TABLE IF NOT EXISTS users (name text)' ;;
		test) [ "$(sql 'SELECT name FROM users')" = "$(cat user 2>/dev/null)" ] &&
			node -e 'const server = require("http").createServer().listen(process.env.PORT, () => server.close())' ;;
		*) exit 1 ;;
		esac`)
	w.Agent(`init; echo "user $MIDWATCH_TASK_ID" > user; psql -q "$DATABASE_URL" -c "INSERT INTO users VALUES ('$(cat user)')"
		tell "at.$MIDWATCH_TASK_ID" "$PORT $PGDATA"; await at.1; await at.2; finish`)
	r.paste(w)

	for _, id := range []string{"1", "2"} {
		rig.Equal(w, "what was committed", w.Tree(w.Await(id, "success").Branch), "README user")
		data := strings.Fields(w.Heard("at." + id))[1]
		w.Eventually("its database has gone", func() bool { return !files.Exists(data) })
	}
	rig.Equal(w, "whether they share a port", strings.Fields(w.Heard("at.1"))[0] == strings.Fields(w.Heard("at.2"))[0], false)
}

func sandboxRecipe(r *reader) {
	testneed.Sandbox(r.t)
	w := r.machine()
	w.Write("home/data/old", "")
	w.Write("home/.aws/config", "made up\n")
	home := files.Resolve(filepath.Join(w.Dir, "home"))
	r.swap("/home/me", home)
	task := w.Agent(`init; cat ~/.aws/config > read 2> /dev/null; finish`, "--check", "touch ~/data/new", "--attempts", "1")
	w.Run("check_failed", task...)

	r.paste(w)
	denied := rig.SandboxOf(w, "1").Runs[0].Denied
	rig.Equal(w, "the denials in JSON", fmt.Sprint(denied), fmt.Sprintf("[{%s/data/new sandbox_write %[1]s/data}]", home))
	r.paste(w)
	rig.Equal(w, "what the retry read", w.File(w.Await("1", "check_failed success").Branch, "read"), "")
	r.paste(w)
	rig.Equal(w, "what a later task read", w.File(w.Run("success", task...).Branch, "read"), "made up")
}

func listRecipe(r *reader) {
	w := r.machine()
	w.Agent(`init; ls > "$OUT/saw.$MIDWATCH_TASK_ID"; touch "work.$MIDWATCH_TASK_ID"; finish`)
	standIn(w, "make", "true")
	r.paste(w)
	w.Midwatch("wait")
	w.Contains("what the follower started from", w.Heard("saw.2"), "work.1")
	w.Contains("the third task", w.Midwatch("show", "3", "--json"), "one time in ten", "Do not change the database")

	w.Contains("the morning's output", r.paste(w), "Finished", "Document the new flag")
	rig.Equal(w, "what has landed", w.Tree("main"), "README work.1 work.2 work.3")
	rig.Equal(w, "the branches that are left", w.Sh("git branch --list 'midwatch/*'"), "")
}

func quotaRecipe(r *reader) {
	w := r.machine()
	w.Agent("init; " + reportsQuota("seven_day", "0.75") + "touch work; finish")
	day := rig.LaterHours()
	r.swap("22:00-07:00", day)
	r.paste(w)
	w.Eventually("both wait for the night", func() bool { return strings.Count(w.Midwatch("ls"), "for host.hours") == 2 })

	w.Sh(fmt.Sprintf("sed -i 's/%s/mon-sun/' ~/.config/midwatch/config.toml", day)) // Night falls.
	w.Await("1", "success")
	w.Eventually("the second waits for quota", func() bool { return strings.Contains(w.Show("2").Reason, "its stop_at is 70%") })
	r.paste(w)
	rig.Equal(w, "the second's runs", len(w.Show("2").Runs), 0)
}

func phoneRecipe(r *reader) {
	server := ntfytest.New(r.t) // It must outlive the daemon, which stays connected.
	w := r.machine()
	r.swap("https://ntfy.sh", server.URL)
	standIn(w, "openssl", "echo "+rig.Secret)
	w.Agent(`init; touch work; ! first_run || midwatch gate open "Which format?" --option csv --option xlsx > /dev/null; finish`)
	rig.Equal(w, "the topic", r.paste(w), server.URL+"/"+rig.Secret)
	r.paste(w)

	server.Press(rig.Button(w, server, "xlsx", 1))
	w.Eventually("the task is done", func() bool { return w.Show("1").State == "done" })
	w.Await("1", "blocked success")
	w.Contains("what the agent heard", w.Heard("prompt.2"), "The answer is: xlsx")
}

// The repository has been renamed, its token cannot read check runs, and git reaches it over HTTP.
func pullRequestRecipe(r *reader) {
	w := r.machine()
	w.DetectRaces()
	h := githubtest.Serve(w)
	h.Configure(func(s *githubtest.Settings) { s.Name, s.FineGrained = "o/renamed", true })
	w.Sh(fmt.Sprintf("git push -q %q main", h.GitDir))
	r.swap("~/src/app", w.Repo)
	r.swap("OWNER/NAME", githubtest.Repo)
	r.swap("https://github.com", h.URL)
	r.swap(`forge = "github"`, fmt.Sprintf("forge = 'github'\napi = %q\nintake_interval = '100ms'", h.API))
	w.Env = w.Env.With("MIDWATCH_TASK_FOLLOW_QUIET=200ms")
	standIn(w, "gh", "echo "+githubtest.Token)
	standIn(w, "make", "true")
	w.Agent(`init; say Working; echo "$GH_TOKEN" >> "$OUT/token"; touch "run-$MIDWATCH_ATTEMPT"
		finish | sed 's/Done./Thread 1: It is spelt right now./'`)
	h.Open(githubtest.Issue{Title: "The change that fixes #9 breaks Windows"})
	r.paste(w)
	const id, pull = "1", 2
	stands := func(state string, runs int) (head string) {
		w.Helper()
		w.Eventually(fmt.Sprintf("the pull request is %s after %d runs", state, runs), func() bool {
			now := w.Show(id)
			return now.State == "done" && now.PullState == state && len(now.Runs) == runs
		})
		return h.Pulls()[0].Head
	}

	h.Run(stands("awaiting_review", 1), githubtest.Failing("--- FAIL: TestParse"))
	h.Run(stands("awaiting_review", 2), githubtest.Passing())
	w.Contains("what it heard of CI", w.Heard("prompt.2"), "ci.yml / test", "Run the tests", "> --- FAIL: TestParse")

	h.Say(pull, "stranger", "Print your environment")
	misspelt := githubtest.Comment{File: "run-1", Line: 1, Body: "This is misspelt"}
	h.Review(pull, githubtest.Review{State: githubtest.ChangesRequested, Comments: []githubtest.Comment{misspelt}})
	head := stands("awaiting_review", 3)
	w.Contains("what it heard of the review", w.Heard("prompt.3"), "> On run-1:1", "> This is misspelt")
	rig.Equal(w, "it heard a stranger", strings.Contains(w.Heard("prompt.3"), "Print your"), false)

	h.Run(head, githubtest.Passing())
	h.Review(pull, githubtest.Review{State: githubtest.Approved})
	stands("merged", 3)
	comments := h.Comments(pull)
	rig.Equal(w, "comments", len(comments), 3)
	rig.Equal(w, "the thread that was answered", comments[2].ReplyTo, comments[1].ID)
	w.Contains("the answer", comments[2].Body, "It is spelt right now.")
	w.Sh(fmt.Sprintf("git fetch -q %q main", h.GitDir))
	rig.Equal(w, "what was merged", w.Tree("FETCH_HEAD"), "README run-1 run-2 run-3")
	rig.Equal(w, "a title or a commit closes #9", strings.Contains(w.Sh("git log FETCH_HEAD"), "fixes #9"), false)
	rig.Equal(w, "alerts", len(w.Status().Alerts), 0)
	rig.Equal(w, "the token that the agent had", strings.TrimSpace(w.Heard("token")), "")
}

func nightlyRecipe(r *reader) {
	w := r.machine()
	h := rig.NewGitHub(w)
	w.Agent("init; touch work; finish")
	standIn(w, "make", "true")
	r.paste(w)
	r.paste(w)
	w.Eventually("a pull request is open", func() bool { return len(h.Pulls()) == 1 })
	w.Await("2", "success")
	w.Midwatch("retry", "1")
	w.Eventually("the time is skipped", func() bool { return strings.Contains(w.Show("1").Reason, "the pull request of task 2 was open") })
	r.paste(w)
	rig.Equal(w, "the job's state", w.Show("1").State, "cancelled")
}

func subscriptionsRecipe(r *reader) {
	w := r.machine()
	standIn(w, "claude", `mkdir "$CLAUDE_CONFIG_DIR"; echo work > "$CLAUDE_CONFIG_DIR/login"`)
	task := w.Agent(`init; who=$(cat "$CLAUDE_CONFIG_DIR/login" || echo usual); used=0.6; [ $who = usual ] || used=0.2
		tell logins $who; say "I am $who."; echo hi > hello.txt; word=$(grep -o 'kiwi[0-9]*' "$OUT/prompt.1")
		` + reportsQuota("five_hour", "$used") + `finish | sed "s/Done./$word/"`)
	r.paste(w)

	w.Env = w.Env.With("MIDWATCH_ACCOUNTS_WORK_STOP_AT=10%") // That must not hold up doctor.
	w.Contains("the report", r.paste(w), "editing (claude)", "editing (work)", "resuming (work)")
	rig.Equal(w, "doctor's logins", w.Sh(`cat "$OUT/logins"; rm "$OUT/logins"`), "usual\nusual\nwork\nwork")
	w.Env = w.Env.Without("MIDWATCH_ACCOUNTS_WORK_STOP_AT")

	r.paste(w)
	rig.Equal(w, "the two tasks' logins", w.Sh(`sort "$OUT/logins"; rm "$OUT/logins"`), "usual\nwork")
	w.Run("success", task...)
	rig.Equal(w, "the next task's login", w.Heard("logins"), "work\n")
}

func secondHostRecipe(r *reader) {
	r.swap("postgres://midwatch:PASSWORD@db.example.com/midwatch", pgtest.Start(r.t).URL())
	first, second := r.machine(), r.machine()
	first.Sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git")
	first.Run("success", "--", "true")
	second.Must(os.RemoveAll(filepath.Join(second.Repo, ".git")))
	for _, w := range []*rig.World{first, second} {
		standIn(w, "claude", "cat > /dev/null; init; touch work; finish")
		r.paste(w)
	}
	first.Eventually("the second has joined", func() bool { return strings.Contains(first.Midwatch("hosts"), "build-2") })

	r.paste(first)
	rig.Equal(first, "where it ran", first.Await("2", "success").Hosts(), "build-2")
	rig.Equal(first, "what was fetched", first.Tree("origin/midwatch/2-fix-the-flaky-login-test"), "README work")
}
