package mcp

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/testkit/golden"
	"github.com/midwatch/midwatch/internal/view"
	"github.com/midwatch/midwatch/memory"
)

// client is connected to a server in the same process.
type client struct {
	t       *testing.T
	session *sdk.ClientSession
	dir     string // the scratch home, which holds the state folder
	env     proc.Env
}

// connect starts a person's server, or with inRun, that of a run which is on record and has no keeper.
func connect(t *testing.T, inRun bool) client {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	folder := home.Dir(filepath.Join(dir, "state"))
	settings := "[task]\nagent = \"quiet\"\n[agents.quiet]\ncommand = [\"true\"]\n[host]\nautostart = false\n"
	if err := os.WriteFile(filepath.Join(dir, "config.toml"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	env := proc.Env{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "PWD=" + dir,
		home.EnvHome + "=" + string(folder), config.EnvFile + "=" + filepath.Join(dir, "config.toml"), "MIDWATCH_TASK_SANDBOX=false",
	}
	if inRun {
		run := fleet.RunID{Task: 90, Number: 1}
		env = env.With(home.EnvRun+"="+run.String(), home.EnvStep+"="+folder.Step(run, "agent"), home.EnvProject+"=shop")
		record(t, env, run)
	}
	serverEnd, clientEnd := sdk.NewInMemoryTransports()
	served, err := newServer(env, "test").Connect(t.Context(), serverEnd, nil)
	if err != nil {
		t.Fatal(err)
	}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), clientEnd, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = session.Close()
		_ = served.Wait()
	})
	return client{t, session, dir, env}
}

// record stores a live run and its task.
func record(t *testing.T, env proc.Env, run fleet.RunID) {
	t.Helper()
	s, err := state.Create(t.Context(), home.Unmarked(env))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	err = s.Store.Update(t.Context(), func(store.Reader) (fleet.Change, error) {
		return fleet.Change{
			Tasks: []fleet.Task{{ID: run.Task, State: fleet.TaskRunning, Live: true, Runs: run.Number}},
			Runs:  []fleet.Run{{ID: run, State: fleet.RunRunning}},
		}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// call returns a tool's text, and whether that is an error. $DIR in the arguments is the scratch home.
func (c client) call(tool, arguments string) (answer string, failed bool) {
	c.t.Helper()
	arguments = strings.ReplaceAll(arguments, "$DIR", c.dir)
	result, err := c.session.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		c.t.Fatal(err)
	}
	content, ok := result.Content[0].(*sdk.TextContent)
	if !ok {
		c.t.Fatalf("%s answered with %T", tool, result.Content[0])
	}
	return content.Text, result.IsError
}

// result calls a tool that must succeed, and decodes its answer.
func result[T any](c client, tool, arguments string) (decoded T) {
	c.t.Helper()
	answer, failed := c.call(tool, arguments)
	if err := json.Unmarshal([]byte(answer), &decoded); failed || err != nil {
		c.t.Fatalf("%s(%s) = %s", tool, arguments, answer)
	}
	return decoded
}

// Models are told these names, descriptions and schemas, and users' prompts name the tools and their arguments.
func TestTheToolsArePinned(t *testing.T) {
	for name, inRun := range map[string]bool{"person": false, "run": true} {
		listed, err := connect(t, inRun).session.ListTools(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		tools, err := json.MarshalIndent(listed.Tools, "", "\t")
		if err != nil {
			t.Fatal(err)
		}
		golden.Check(t, "testdata/"+name+"_tools.json", string(tools)+"\n")
	}
}

func TestAddTakesEachArgument(t *testing.T) {
	c := connect(t, false)
	type added struct{ ID fleet.TaskID }
	result[added](c, "add", `{"prompt": "First", "repo": "$DIR"}`)
	const second = `{"prompt": "Second", "title": "Two", "repo": "$DIR", "agent": "quiet", "check": ["true", "false"],
		"after": ["1"], "priority": 4, "request_id": "two"}`
	if first, again := result[added](c, "add", second), result[added](c, "add", second); first.ID != 2 || again.ID != 2 {
		t.Errorf("a request and its repeat added tasks %d and %d", first.ID, again.ID)
	}
	type shown struct {
		Prompt, Title, Agent, Workdir string
		Checks                        []string
		After                         []fleet.TaskID
		Priority                      int
	}
	want := shown{"Second", "Two", "quiet", c.dir, []string{"true", "false"}, []fleet.TaskID{1}, 4}
	if diff := cmp.Diff(want, result[shown](c, "show", `{"id": "2"}`)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestListLeavesOutWhatIsCancelledUnlessAsked(t *testing.T) {
	c := connect(t, false)
	if answer, failed := c.call("add", `{"prompt": "Fix it", "repo": "$DIR"}`); failed {
		t.Fatal(answer)
	}
	if cancelled := result[[]brief](c, "cancel", `{"id": "1"}`); cancelled[0].State != fleet.TaskCancelled {
		t.Errorf("cancel answered %+v", cancelled)
	}
	unfinished, all := result[[]brief](c, "list", `{}`), result[[]brief](c, "list", `{"all": true}`)
	if len(unfinished) != 0 || len(all) != 1 {
		t.Errorf("list has %+v, and with all, %+v", unfinished, all)
	}
}

func TestRefusals(t *testing.T) {
	person, run := connect(t, false), connect(t, true)
	for _, c := range []struct {
		by                    client
		tool, arguments, want string
	}{
		{person, "add", `{}`, `missing properties: ["prompt"]`},
		{person, "add", `{"prompt": " "}`, "the prompt is empty\nsay what to do"},
		{person, "add", `{"prompt": "a", "after": ["x"]}`, "\"x\" is not a task id\ntask ids are numbers"},
		{person, "show", `{"id": "7"}`, "task 7"},
		{person, "wait", `{"timeout": "soon"}`, "soon"},
		{run, "report", `{"kind": "gossip"}`, "is no kind of report"},
		{run, "heartbeat", `{}`, "run 90.1 no longer holds its task"},
		// A request has more fields than a tool offers.
		{person, "add", `{"prompt": "a", "command": ["ls"]}`, `additional properties ["command"]`},
		{person, "add", `{"prompt": "a", "Into": "main"}`, `additional properties ["Into"]`},
		{run, "delegate", `{"prompt": "a", "repo": "$DIR"}`, `additional properties ["repo"]`},
		{run, "ask", `{"question": "a", "tasks": ["1"]}`, `additional properties ["tasks"]`},
		{run, "recall", `{"query": "a", "session": "task-1"}`, `additional properties ["session"]`},
	} {
		if answer, failed := c.by.call(c.tool, c.arguments); !failed || !strings.Contains(answer, c.want) {
			t.Errorf("%s(%s) = %q, want an error with %q", c.tool, c.arguments, answer, c.want)
		}
	}
}

func TestAskOpensAGate(t *testing.T) {
	c := connect(t, true)
	answer := result[string](c, "ask", `{"question": "Which?", "why": "Both fit", "options": ["old", "new"], "recommend": "new"}`)
	if !strings.HasPrefix(answer, "Gate g1 is open") {
		t.Errorf("ask answered %q", answer)
	}
	s, err := state.Open(t.Context(), c.env)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	g, err := s.Store.Gates().Get(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	if g.Question != "Which?" || g.Why != "Both fit" || !slices.Equal(g.Options, []string{"old", "new"}) || g.Recommended != "new" {
		t.Errorf("the gate is %+v", g)
	}
}

func TestPrivateMemoriesAreApartFromTheProjects(t *testing.T) {
	c := connect(t, true)
	shared := result[view.Recalled](c, "remember",
		`{"content": "The tests need UTC", "type": "procedural", "tags": ["ci"], "importance": 0.9}`)
	private := result[view.Recalled](c, "remember", `{"content": "The tests are half done", "private": true}`)
	if shared.Type != memory.Procedural || !slices.Equal(shared.Tags, []string{"ci"}) || shared.Importance != 0.9 {
		t.Errorf("remembered %+v", shared)
	}
	if private.Importance != 0.5 {
		t.Errorf("the default importance is %v", private.Importance)
	}
	for arguments, want := range map[string]string{`{"query": "tests"}`: shared.ID, `{"query": "tests", "private": true}`: private.ID} {
		if found := result[[]view.Recalled](c, "recall", arguments); len(found) != 1 || found[0].ID != want {
			t.Errorf("recall(%s) = %+v, want only %s", arguments, found, want)
		}
	}
}
