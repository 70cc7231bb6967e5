package agent_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midwatch/midwatch/agent"
	"github.com/midwatch/midwatch/memory"
)

func TestDefaultBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy := call("recall", `{"query":"x"}`)
		for _, tt := range []struct {
			model             step
			iterations, turns int
			after             time.Duration
			want              error
		}{
			{busy, 0, 10, 0, agent.ErrIterations},
			{busy, agent.Unlimited, 100, 0, agent.ErrTurns},
			{hang, 0, 1, 300 * time.Second, agent.ErrTimeout},
		} {
			turns := 0
			began := time.Now()
			c := scripted(t, func(ctx context.Context, r agent.Request) (agent.Message, error) { turns++; return tt.model(ctx, r) })
			c.Iterations = tt.iterations
			_, err := agent.Run(t.Context(), c, "Go")
			is(t, err, tt.want)
			if turns != tt.turns || time.Since(began) != tt.after {
				t.Errorf("%v after %d turns and %s", err, turns, time.Since(began))
			}
		}
	})
}

func TestAnEmptyGitFolderMakesNoProject(t *testing.T) {
	c := scripted(t, func(_ context.Context, r agent.Request) (agent.Message, error) {
		return agent.Message{Text: r.System}, nil
	})
	above := c.Dir
	c.Dir = filepath.Join(above, "sub")
	write(t, filepath.Join(above, ".midwatch/config.toml"), "builtin.name = 'above'")
	write(t, filepath.Join(c.Dir, ".midwatch/config.toml"), "builtin.name = 'here'")
	must(t, os.Mkdir(filepath.Join(above, ".git"), 0o700))
	contains(t, run(t, c, "Who are you?"), "You are here,")

	write(t, filepath.Join(above, ".git/HEAD"), "ref: refs/heads/main\n")
	contains(t, run(t, c, "Who are you?"), "You are above,")
}

func TestLayers(t *testing.T) {
	c := scripted(t, func(_ context.Context, r agent.Request) (agent.Message, error) {
		return agent.Message{Text: r.System}, nil
	})
	user := filepath.Join(t.TempDir(), "user.toml")
	project := filepath.Join(c.Dir, ".midwatch/config.toml")
	write(t, filepath.Join(c.Dir, ".git"), "")
	c.Dir = filepath.Join(c.Dir, "sub")
	c.Env = []string{"MIDWATCH_CONFIG=" + user}
	must(t, os.Mkdir(c.Dir, 0o700))
	for _, layer := range []struct {
		name string
		add  func()
	}{
		{"midwatch", func() {}},
		{"user", func() { write(t, user, "builtin.name = 'user'\n[newer]\nkey = 1") }},
		{"project", func() { write(t, project, "builtin.name = 'project'") }},
		{"env", func() { c.Env = append(c.Env, "MIDWATCH_BUILTIN_NAME=env") }},
		{"field", func() { c.Name = "field" }},
	} {
		layer.add()
		contains(t, run(t, c, "Who are you?"), "You are "+layer.name+",")
	}

	for _, key := range []string{"base_url", "api_key_env", "provider", "capabilities", "dir"} {
		write(t, project, "[builtin]\n"+key+" = 'exec'")
		_, err := agent.New(c)
		contains(t, fmt.Sprint(err), "config.toml:2", key+" is not a project's to set")
	}
	write(t, user, "builtin.capabilities = ['file']")
	_, err := agent.New(c)
	contains(t, fmt.Sprint(err), "user.toml:1", `the nearest is "files"`)
}

func TestMemoryFollowsTheTopology(t *testing.T) {
	for topology, shared := range map[memory.Topology]bool{memory.Single: false, memory.Shared: true} {
		c := scripted(t, echo)
		c.Store = memory.New()
		c.Topology = topology
		contains(t, run(t, c, "Remember that deploys go out on Tuesdays"), "something to remember")
		contains(t, run(t, c, "When do we deploy?"), "- deploys go out on Tuesdays", "a question")
		c.Session = "other"
		if got := run(t, c, "When do we deploy?"); strings.Contains(got, "Tuesdays") != shared {
			t.Errorf("%s: another session is told %q", topology, got)
		}
	}
}

func TestAFactThatCannotBeKeptFailsNothing(t *testing.T) {
	c := scripted(t, echo)
	c.Store = memory.New()
	contains(t, run(t, c, "Note: \u3000\x00"), "something to remember")
}

func TestCompletingFlushesEpisodesOfWork(t *testing.T) {
	c := scripted(t, call("write_file", `{"path":"f","content":""}`), say("Painted"))
	c.Store = memory.New()
	c.Capabilities = []agent.Capability{agent.Files}
	run(t, c, "Paint the fence")
	run(t, c, "Remember to oil the fence")
	got, err := c.Store.Recall(t.Context(), memory.Session("s"), memory.Query{Text: "fence"})
	if err != nil || len(got) != 1 || got[0].Content != "Task: Paint the fence\nOutcome: Painted" {
		t.Errorf("got %+v, %v", got, err)
	}
}

// use returns what the model is told after one call.
func use(t *testing.T, c agent.Config, tool, input string) string {
	t.Helper()
	c.Client = script(call(tool, input), echo)
	return run(t, c, "Go")
}

func TestCapabilityThatIsNotGrantedCannotBeUsed(t *testing.T) {
	c := scripted(t, echo)
	const input = `{"path":"f","content":"x","command":"echo x > f","prompt":"Go"}`
	for _, tool := range []string{"read_file", "list_files", "write_file", "edit_file", "shell", "delegate"} {
		contains(t, use(t, c, tool, input), "you have no tool")
	}
	c.Env = append(c.Env, "MIDWATCH_BUILTIN_CAPABILITIES=exec")
	c.Capabilities = []agent.Capability{}
	contains(t, use(t, c, "shell", input), "you have no tool")
	c.Capabilities = nil
	contains(t, use(t, c, "write_file", input), "you have no tool")
	contains(t, use(t, c, "shell", `{"command":"test -e f || { echo none >&2; exit 3; }"}`), "exit status 3", "none")
}

func TestFileToolsStayInTheWorkingDirectory(t *testing.T) {
	c := scripted(t, echo)
	outside := t.TempDir()
	c.Capabilities = []agent.Capability{agent.Files}
	write(t, filepath.Join(outside, "private"), "hidden")
	up := "../" + filepath.Base(outside)
	for link, target := range map[string]string{"dir": up, "file": outside + "/private", "dangling": up + "/new"} {
		must(t, os.Symlink(target, filepath.Join(c.Dir, link)))
	}
	for _, path := range []string{up, up + "/private", outside + "/private", "dir", "dir/private", "dir/sub/new", "file", "dangling"} {
		for _, tool := range []string{"read_file", "list_files", "write_file", "edit_file"} {
			contains(t, use(t, c, tool, fmt.Sprintf(`{"path":%q,"content":"x","old":"hidden","new":"x"}`, path)), "escapes")
		}
	}
	if entries, _ := os.ReadDir(outside); len(entries) != 1 || read(outside, "private") != "hidden" {
		t.Errorf("it changed the outside: %v", entries)
	}
}

func TestFileToolsCannotWriteGitsOwnFiles(t *testing.T) {
	c := scripted(t, echo)
	c.Capabilities = []agent.Capability{agent.Files}
	must(t, os.Mkdir(filepath.Join(c.Dir, ".git"), 0o700))
	must(t, os.Symlink(".git", filepath.Join(c.Dir, "dir")))
	must(t, os.Symlink(".git/config", filepath.Join(c.Dir, "dangling")))
	for path, want := range map[string]string{
		".git": "belongs to git", "lib/.GIT": "belongs to git", "dir/hooks/pre-commit": "belongs to git",
		"dangling": "belongs to git", ".github/.gitignore": "Wrote",
	} {
		contains(t, use(t, c, "write_file", fmt.Sprintf(`{"path":%q,"content":"x"}`, path)), want)
	}
}

func TestFileTools(t *testing.T) {
	c := scripted(t, echo)
	c.Capabilities = []agent.Capability{agent.Files}
	write(t, filepath.Join(c.Dir, "run"), "a b a")
	write(t, filepath.Join(c.Dir, "long"), strings.Repeat("1234567\n", 4096)+"end")
	must(t, os.Symlink("run", filepath.Join(c.Dir, "link")))
	must(t, syscall.Mkfifo(filepath.Join(c.Dir, "pipe"), 0o600))
	for _, tt := range [][3]string{
		{"write_file", `{"path":"run"}`, `lacks "content"`},
		{"write_file", `{"path":"run","content":`, "does not fit"},
		{"edit_file", `{"path":"run","old":"a","new":"c"}`, "2 times"},
		{"edit_file", `{"path":"run","old":"a","new":"c","all":true}`, "Edited"},
		{"edit_file", `{"path":"link","old":"b","new":"d"}`, "Edited"},
		{"read_file", `{"path":"` + c.Dir + `/run"}`, "c d c"},
		{"read_file", `{"path":"long"}`, "from line 4097"},
		{"read_file", `{"path":"long","line":4097}`, "end"},
		{"read_file", `{"path":"pipe"}`, "not a regular file"},
		{"write_file", `{"path":"pipe","content":""}`, "not a regular file"},
		{"list_files", `{"path":"pipe"}`, "not a directory"},
		{"write_file", `{"path":"new/deep/f","content":""}`, "Wrote"},
		{"list_files", ``, "link\nlong\nnew/\npipe\nrun\n"},
	} {
		contains(t, use(t, c, tt[0], tt[1]), tt[2])
	}
	if info, _ := os.Stat(filepath.Join(c.Dir, "run")); info.Mode() != 0o700 {
		t.Errorf("an edit made the mode %v", info.Mode())
	}
}

func TestDelegation(t *testing.T) {
	delegate := call("delegate", `{"prompt":"Count"}`)
	for want, steps := range map[string][]step{
		"Count":                       {delegate, hang, echo},
		"did not finish":              {delegate, hang, hang, echo},
		`you have no tool "delegate"`: {delegate, delegate, delegate, echo},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := scripted(t, steps...)
			c.Capabilities = []agent.Capability{agent.Delegate}
			c.Timeout = agent.Unlimited
			contains(t, run(t, c, "Go"), want)
			contains(t, read(c.StateDir, "sessions/s/transcript.jsonl"), `"parent":"call_`)
		})
	}
}

func TestOnlyHiccupsAreRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for refusal, want := range map[agent.ModelError]time.Duration{
			{Status: 529}: 1500 * time.Millisecond, {Status: 429, RetryAfter: 5 * time.Second}: 10 * time.Second,
			{Status: 429, RetryAfter: time.Hour}: 0, {Status: 401}: 0, {Status: 500, Overflow: true}: 0,
		} {
			began := time.Now()
			_, err := agent.Run(t.Context(), scripted(t, reply(agent.Message{}, &refusal)), "Go")
			is(t, err, &refusal)
			if time.Since(began) != want {
				t.Errorf("%+v took %s, want %s", refusal, time.Since(began), want)
			}
		}
	})
}

func TestOverflowElidesOldResults(t *testing.T) {
	look := call("read_file", `{"path":"f"}`)
	c := scripted(t, look, look, reply(agent.Message{}, &agent.ModelError{Status: 400, Overflow: true}),
		func(_ context.Context, r agent.Request) (agent.Message, error) {
			return agent.Message{Text: r.Messages[2].Text + r.Messages[4].Text}, nil
		})
	c.Capabilities = []agent.Capability{agent.Files}
	write(t, filepath.Join(c.Dir, "f"), strings.Repeat("x", 500))
	contains(t, run(t, c, "Go"), "if you need it.)xxx")
}

func TestCutResponses(t *testing.T) {
	half := agent.Call{Name: "write_file", Input: `{"path":"f","content":"half"}`}
	c := scripted(t, reply(agent.Message{Cut: true, Calls: []agent.Call{half}}, nil),
		reply(agent.Message{Cut: true, Text: "One, "}, nil), say("two"))
	c.Capabilities = []agent.Capability{agent.Files}
	if got := run(t, c, "Go"); got != "One, two" || read(c.Dir, "f") != "" {
		t.Errorf("got %q, and the file has %q", got, read(c.Dir, "f"))
	}
}
