package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
)

// shell runs command lines in this process, for a user with a scratch home whose settings start no daemon.
type shell struct {
	t   *testing.T
	dir string
	env proc.Env
}

func newShell(t *testing.T) shell {
	t.Helper()
	dir := t.TempDir()
	return shell{t, dir, proc.Env{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, home.EnvHome + "=" + filepath.Join(dir, "state"), "MIDWATCH_HOST_AUTOSTART=false",
		"MIDWATCH_TASK_SANDBOX=false",
	}}
}

// run returns a command line's exit code, and all that it has printed.
func (sh shell) run(args ...string) (int, string) {
	sh.t.Helper()
	out, err := os.CreateTemp(sh.dir, "output")
	if err != nil {
		sh.t.Fatal(err)
	}
	defer out.Close()
	a := &app{env: sh.env, files: request.OwnFiles, out: newScreen(out, sh.env), err: newScreen(out, sh.env)}
	code := a.execute(sh.t.Context(), args)
	printed, err := os.ReadFile(out.Name())
	if err != nil {
		sh.t.Fatal(err)
	}
	return code, string(printed)
}

func TestUsageErrors(t *testing.T) {
	sh := newShell(t)
	if code, printed := sh.run("pause"); code != 0 { // Some arguments are read only once there is a state.
		t.Fatal(printed)
	}
	for line, want := range map[string]string{
		"cancel":                             "cancel needs a task's id",
		"show 1,2":                           "show takes one id, not 2",
		"cancel 1.2":                         `"1.2" is not a task id`,
		"stop 12":                            "for one task there is `midwatch cancel ID`",
		"add --prio 1 a":                     "the nearest is --priority",
		"add --all a":                        "unknown flag: --all\n  see ",
		"stauts":                             "the nearest is `midwatch status`",
		"rm 1":                               "there is `midwatch cancel` or `midwatch clean`",
		"gate rseolve":                       "the nearest is `midwatch gate resolve`",
		"add --priority high a":              "it is not a whole number",
		"add --into= a":                      "it names no branch",
		"add fix it":                         "the prompt must be one argument, and there are 2",
		"add --from f a":                     "both --from and a prompt",
		"add --dry-run a":                    "--dry-run lists the tasks of the file in --from",
		"gate resolve 1":                     "an argument is missing from `midwatch gate resolve",
		"gate resolve 1 a b":                 `"b" is one argument too many`,
		"heartbeat --token t":                "heartbeat takes one task's id",
		"submit 1":                           "no token was given",
		"claim --lease soon":                 "soon",
		"pipeline start r --var a":           "it takes NAME=VALUE",
		"pipeline start r --once --every 1h": "--once and --every cannot both be given",
		"summary --markdown --format json":   "more than one format was given",
		"ls --state don":                     `the nearest is "done"`,
		"cancel --json":                      `{"error":{"kind":"invalid","code":1,`,
		"add --priority high -- tool --json": "midwatch: invalid argument",
	} {
		if code, printed := sh.run(strings.Fields(line)...); code != exitUsage || !strings.Contains(printed, want) {
			t.Errorf("`midwatch %s` exited with %d and printed %q, want %d and %q", line, code, printed, exitUsage, want)
		}
	}
}

// TestFlagsMakeTheRequestsThatTheyMadeBefore repeats requests that the first release has stored. Each is recognised only
// if every flag reaches its field, and what is left out is as empty as it was then.
func TestFlagsMakeTheRequestsThatTheyMadeBefore(t *testing.T) {
	stored, err := files.ReadJSON[map[string]fleet.Request]("../../service/testdata/stored_requests.json")
	if err != nil {
		t.Fatal(err)
	}
	sh := newShell(t)
	for _, args := range [][]string{{"add", "--external", "--repo", sh.dir, "Wait"}, {"gate", "open", "Why?"}} {
		if code, printed := sh.run(args...); code != 0 {
			t.Fatal(printed)
		}
	}
	s, err := state.Open(t.Context(), sh.env)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for id, args := range map[string][]string{
		"add-least":          {"add", "Fix it", "--repo", "/shop"},
		"add-external":       {"add", "Fix it", "--repo", "/shop", "--in-place", "--external"},
		"add-issue":          {"add", "--issue", "https://example.com/o/r/issues/4"},
		"retry-least":        {"retry", "1"},
		"reply":              {"reply", "1", "Go on"},
		"land-least":         {"land", "1"},
		"clean-least":        {"clean"},
		"clean-most":         {"clean", "3,1", "3", "--repo", "shop", "--dry-run", "--force"},
		"gate-open-least":    {"gate", "open", "Which?"},
		"gate-resolve-most":  {"gate", "resolve", "1", "cancel", "--note", "Too late"},
		"breaker-reset-most": {"breaker", "reset", "billing/claude"},
		"claim-most":         {"claim", "1", "--owner", "builder", "--lease", "90s"},
		"heartbeat-most":     {"heartbeat", "1", "--token", "abc", "--progress", "3 of\n7", "--lease", "1h"},
		"gate-open-most": {
			"gate", "open", " Which? ", "--why", "Both fit", "--option", " the  old", "--options", "new", "--recommended", "new",
			"--task", "3,1", "--hold", "3",
		},
		"requeue-most": {
			"requeue", "1", "--token", "abc", "--reason", "Gone", "--fingerprint", "TEST/login", "--owner", "builder", "--force",
		},
		"submit-most": {"submit", "3", "1", "3", "--token", "abc,def", "--result", "Done", "--branch", "fix", "--commit", "3f2a9c1"},
	} {
		first := stored[id]
		first.ID = id
		if err := s.Store.Commit(t.Context(), fleet.Change{At: time.Now(), Request: &first}); err != nil {
			t.Fatal(err)
		}
		if code, printed := sh.run(append(args, "--json", "--request-id", id)...); code != 0 {
			t.Errorf("%s exited with %d: %s", id, code, printed)
		}
	}
}

func TestReportDocument(t *testing.T) {
	file := filepath.Join(t.TempDir(), "review.json")
	if err := os.WriteFile(file, []byte("\uFEFF{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		kind       fleet.ReportKind
		args, rest []string
		document   string
	}{
		{fleet.ReportStatus, []string{"DONE"}, []string{"DONE"}, ""},
		{fleet.ReportStatus, []string{"DONE", "{not JSON}"}, []string{"DONE", "{not JSON}"}, ""},
		{fleet.ReportStatus, []string{` {"status": "DONE"}`}, []string{}, ` {"status": "DONE"}`},
		{fleet.ReportReview, []string{file}, []string{}, "{}"},
		{fleet.ReportReview, []string{"billing", "dev", "[]"}, []string{"billing", "dev"}, "[]"},
	} {
		rest, document, err := reportDocument(&app{files: request.OwnFiles}, c.kind, c.args, "")
		if err != nil || document != c.document || !cmp.Equal(rest, c.rest) {
			t.Errorf("%s %q gives %q and %q (%v), want %q and %q", c.kind, c.args, rest, document, err, c.rest, c.document)
		}
	}
}
