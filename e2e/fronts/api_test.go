//go:build linux

package fronts

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/testkit/githubtest"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

func TestEveryOperationOfTheAPIWorksAsItsDocumentSays(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	api := w.API()
	for _, path := range []string{
		"/status", "/overview", "/summary", "/timeline", "/tasks", "/gates", "/alerts", "/breakers", "/events", "/pipelines",
		"/memory?query=none",
	} {
		api.Call("GET "+path, "") // With nothing to tell, a list is still a list.
	}
	superviseOverHTTP(w, api)
	workOverHTTP(w, api)
	decideOverHTTP(w, api)
	runPipelineOverHTTP(w, api)
	undo := rig.Decode[[]rig.Task](w, api.Call("POST /land", `{"tasks": ["1"], "undo": true}`))[0].ID // Task 1 has been cleaned.
	w.Exits(5, "wait", undo)                                                                          // Its check needs its work.
	api.Call("POST /tasks/"+undo+"/retry", `{"settings": {"check": ["test ! -e work"]}}`)
	w.Midwatch("wait", undo)
	rig.Equal(w, "what the undo has left", w.Tree("main"), "README")

	planOverHTTP(w, api)
	selectOverHTTP(w, api)
	api.Call("POST /memory", `{"content": "The login test needs a fixed clock", "tags": ["tests"]}`)
	w.Contains("what is recalled", api.Call("GET /memory?query=logins&tags=tests", ""), "fixed clock")
	w.Contains("what the CLI recalls", w.Midwatch("memory", "recall", "login"), "fixed clock")
	api.Call("POST /reports/status", `{"service": "billing", "agent": "dev", "status": "RUNNING"}`)
	w.Try("patrol")
	w.Contains("the patrol", api.Call("GET /patrol", ""), `"checks":[{`)
	w.Contains("the choices", api.Call("GET /choices?repo=.", ""), w.Repo, `"name":"review"`)
	w.Contains("the figures", api.Call("GET /figures?since=1h", ""), " runs: ")
	w.Contains("those of a moment", api.Call("GET /figures?since=1ms", ""), `"finished":0`)
	const list = `{"text": "- One\n- Two", "defaults": {"external": true, "tags": ["listed"]}}`
	w.Contains("a list's preview", api.Call("POST /lists/dry-run", list), `"title":"Two"`)
	api.Call("POST /lists", list)
	rig.Equal(w, "a list's tasks", len(rig.Decode[page](w, api.Call("GET /tasks?tag=listed", "")).ids()), 2)
	w.Contains("the actions", api.Call("GET /tasks/1/actions", ""), `"edit"`)
	w.Contains("the timeline", api.Call("GET /timeline?since=1h", ""), `"outcome":"failed"`, `"actor":"tester (API)"`)
	w.Contains("the first event", api.First("/events/stream?after=0"), `"task":"1"`)
	for _, path := range []string{
		"/status", "/overview", "/summary?since=2d", "/tasks", "/gates?all=true", "/alerts?all=true", "/events?task=1",
	} {
		api.Call("GET "+path, "")
	}
	for name, op := range api.Operations {
		if !op.Called {
			t.Errorf("%s was not tried", name)
		}
	}
}

// superviseOverHTTP takes task 1 from a failure to its landing.
func superviseOverHTTP(w *rig.World, api rig.Contract) {
	added := api.Call("POST /tasks", `{
		"command": ["sh", "-c", "echo trying; test -e $OUT/mended && echo done >> work && head -c 9 /dev/zero > blob"],
		"repo": "~/../repo", "service": "billing", "settings": {"attempts": 1, "check": ["test -s work"]}}`)
	rig.Equal(w, "the id", rig.Decode[rig.Task](w, added).ID, "1")
	w.Await("1", "failed")
	w.Contains("the log", api.Call("GET /tasks/1/log", ""), `"text":"trying"`)
	w.Contains("the log's stream", api.First("/tasks/1/log/stream?run=1.1"), `"text":"trying"`)
	w.Contains("the breakers", api.Call("GET /breakers", ""), "billing")
	w.Cue("mended")
	w.Contains("a checkout's tasks", api.Call("GET /tasks?repo=~/../repo", ""), `"id":"1"`)
	w.Contains("another agent", api.Gets(409, "POST /tasks/1/retry", `{"settings": {"agent": "codex"}}`), "bare command")
	api.Call("POST /tasks/1/retry", `{"note": "It is mended"}`)
	w.Await("1", "failed success")
	w.Contains("the diff", api.Call("GET /tasks/1/diff", ""), `+done`, "Binary files")
	w.Contains("the change", api.Call("GET /tasks/1/change", ""), `{"new":1,"spans":[{"text":"done"}]}`, `"fold":"binary"`)
	api.Call("POST /tasks/1/reply", `{"text": "Once more"}`)
	w.Await("1", "failed success success")
	w.Contains("the queue", api.Call("GET /review", ""), `"count":1`)
	w.Contains("an old commit", api.Gets(409, "POST /tasks/1/review", `{"decision": "land", "commit": "0000000"}`), "new work")
	api.Call("POST /tasks/1/review", `{"decision": "reject"}`)
	api.Call("POST /selection/review", `{"tasks": ["1"], "decision": "accept"}`)
	w.Contains("the review", api.Call("GET /tasks/1/review", ""), `"review_state":"accepted"`)
	w.Contains("a dry run", api.Call("POST /land/dry-run", `{"tasks": ["1"], "into": "main"}`), `"outcome":"merges"`)
	api.Call("POST /land", `{"tasks": ["1"], "into": "main"}`)
	w.Midwatch("wait", "1")
	rig.Equal(w, "where it landed", rig.Decode[rig.Task](w, api.Call("GET /tasks/1", "")).Evidence.LandedOn, "main")
	api.Call("POST /clean", `{"tasks": ["1"]}`)
	rig.Equal(w, "the branches", w.Sh("git branch --format '%(refname:short)'"), "main")
}

// selectOverHTTP acts on two new tasks by their tag.
func selectOverHTTP(w *rig.World, api rig.Contract) {
	var last string
	for range 2 {
		last = rig.Decode[rig.Task](w, api.Call("POST /tasks", `{"prompt": "Sort", "external": true, "tags": ["Pair"]}`)).ID
	}
	both := func(verb, more, want string) {
		rig.Equal(w, "tasks with "+want, strings.Count(api.Call("POST /selection/"+verb, `{"tag": ["pair"]`+more+`}`), want), 2)
	}
	both("edit", `, "priority": 7`, `"priority":7`)
	both("pause", `, "until": "1h"`, `"paused":true`)
	both("resume", "", `"paused":false`)
	both("reply", `, "text": "By size"`, `"state":"ready"`)
	w.Contains("the notes", api.Call("GET /tasks/"+last, ""), "By size")
	w.Contains("an edit", api.Call("POST /tasks/"+last+"/edit", `{"title": "Sort again", "after": []}`), "Sort again")
	api.Call("POST /claim", `{"owner": "builder", "task": "`+last+`"}`)
	w.Contains("the eviction", api.Call("POST /selection/evict", `{"tag": ["pair"], "reason": "gone"}`), `"passed_over":1`)
	both("cancel", "", `"state":"cancelled"`)
	both("retry", "", `"state":"ready"`)
	rig.Equal(w, "the tag's tasks", len(rig.Decode[page](w, api.Call("GET /tasks?tag=pair", "")).ids()), 2)
}

// workOverHTTP does task 2 as an outside worker.
func workOverHTTP(w *rig.World, api rig.Contract) {
	claim := func() string {
		return rig.Decode[rig.Lease](w, api.Call("POST /claim", `{"owner": "builder", "lease": "1h"}`)).Token
	}
	rig.Equal(w, "the token of an empty queue", claim(), "")
	api.Call("POST /tasks", `{"prompt": "Count the lines", "external": true}`)
	token := claim()
	api.Call("POST /tasks/2/heartbeat", fmt.Sprintf(`{"token": %q, "progress": "half way"}`, token))
	w.Contains("the overview", api.Call("GET /overview", ""), "half way")
	api.Call("POST /tasks/2/requeue", fmt.Sprintf(`{"token": %q, "reason": "lost count"}`, token))
	late := api.Gets(409, "POST /tasks/2/submit", fmt.Sprintf(`{"token": %q, "result": "11"}`, token))
	w.Contains("a late submit", late, `"kind":"conflict"`)
	api.Call("POST /tasks/2/submit", fmt.Sprintf(`{"token": %q, "result": "12"}`, claim()))
	rig.Equal(w, "the result", w.Show("2").Result, "12")
	api.Call("POST /tick", "")
}

// decideOverHTTP holds task 3 in every way, and clears what task 4 and task 5 leave behind.
func decideOverHTTP(w *rig.World, api rig.Contract) {
	api.Call("POST /tasks", `{"prompt": "Pick a colour", "external": true}`)
	for _, path := range []string{"", "/tasks/3"} {
		w.Contains("after the pause", api.Call("POST "+path+"/pause", ""), `"paused":true`)
		w.Contains("after the resume", api.Call("POST "+path+"/resume", ""), `"paused":false`)
	}
	opened := rig.Decode[rig.Gate](w, api.Call("POST /gates", `{"question": "Which?", "options": ["red", "green"], "tasks": ["3"]}`))
	rig.Equal(w, "the held task", w.Show("3").State, "blocked")
	answered := rig.Decode[rig.Gate](w, api.Call("POST /gates/"+opened.ID+"/resolve", `{"option": "green"}`))
	rig.Equal(w, "the answer", answered.Answer, "green")
	rig.Equal(w, "the cancelled task", rig.Decode[rig.Task](w, api.Call("POST /tasks/3/cancel", "")).State, "cancelled")

	w.Run("failed", rig.Script("false", "--attempts", "1", "--service", "search")...)
	alerts := rig.Decode[page](w, api.Call("GET /alerts", "")).ids()
	api.Call("POST /alerts/"+alerts[0]+"/ack", "")
	rig.Equal(w, "the alerts that are left", len(w.Status().Alerts), len(alerts)-1)
	w.Contains("the reset", api.Call("POST /breakers/reset", `{"service": "search"}`), "search")

	name := rig.Decode[struct{ Items []rig.Host }](w, api.Call("GET /hosts", "")).Items[0].Name
	w.Contains("the drained host", api.Call("POST /hosts/"+name+"/drain", ""), `"state":"draining"`)
	w.Contains("why a task waits", w.Show(w.Add("--", "true")).Reason, name+" is draining")
	w.Contains("the resumed host", api.Call("POST /hosts/"+name+"/resume", ""), `"state":"serving"`)

	w.Write("limited", "#!/bin/sh"+rig.Prelude+`first_run || { finish; exit; }
		echo '{"type":"result","is_error":true,"result":"Claude AI usage limit reached|`+rig.InAnHour()+`"}'; exit 1`)
	w.Configure(fmt.Sprintf("[agents.claude]\ncommand = [%q]", filepath.Join(w.Dir, "limited")))
	id := w.Add("--agent", "claude", "Write the report")
	w.AwaitPause("claude")
	api.Call("GET /overview", "")
	w.Contains("the pause", api.Call("POST /accounts/claude/pause", `{"until": "2h"}`), "paused by")
	api.Call("POST /accounts/claude/resume", "")
	w.Await(id, "rate_limited success")
}

func runPipelineOverHTTP(w *rig.World, api rig.Contract) {
	w.Write("wait.toml", "name = 'wait'\n[[steps]]\nid = 'first'\ncommand = 'until test -e $OUT/never; do sleep 0.1; done'\n")
	api.Call("POST /pipelines", fmt.Sprintf(`{"formula": %q}`, filepath.Join(w.Dir, "wait.toml")))
	w.Contains("the pipelines", api.Call("GET /pipelines", ""), `"formula":"wait"`)
	api.Call("POST /pipelines/1/cancel", "")
	w.Eventually("the pipeline is cancelled", func() bool {
		return rig.Decode[rig.Pipeline](w, api.Call("GET /pipelines/1", "")).State == "cancelled"
	})
	w.Cue("never")
	api.Call("POST /pipelines/1/resume", "")
	w.Eventually("the pipeline is done", func() bool { return w.Pipeline("1").State == "done" })
	api.Call("POST /pipelines", fmt.Sprintf(`{"formula": %q, "cron": "@yearly UTC"}`, filepath.Join(w.Dir, "wait.toml")))
	w.Contains("the schedules", api.Call("GET /schedules", ""), `"cron":"@yearly UTC"`)
	w.Contains("what was ended", api.Call("POST /unschedule", `{"formula": "wait"}`), `"formula":"wait"`)
}

type page struct {
	Items []struct{ ID string }
	Next  *string
}

func (p page) ids() (ids []string) {
	for _, item := range p.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

func TestPagesSkipAndRepeatNothingWhileTasksAreAdded(t *testing.T) {
	w := rig.NewWorld(t)
	api := w.API()
	add := func(title string) { api.Call("POST /tasks", fmt.Sprintf(`{"prompt": %q, "external": true}`, title)) }
	for _, title := range []string{"one", "100% done", "three", "100 done", "five"} {
		add(title)
	}
	var seen []string
	for cursor := new(""); cursor != nil; add("a newcomer") {
		p := rig.Decode[page](w, api.Call("GET /tasks?limit=2&cursor="+*cursor, ""))
		seen = append(seen, strings.Join(p.ids(), " "))
		cursor = p.Next
	}
	rig.Equal(w, "the pages", strings.Join(seen, ", "), "5 4, 3 2, 1")
	rig.Equal(w, "those with a word",
		fmt.Sprint(rig.Decode[page](w, api.Call("GET /tasks?state=ready,done&title=0%25+DONE", "")).ids()), "[2]")
}

func TestBadRequestsAreRefusedWithTheReason(t *testing.T) {
	w := rig.NewWorld(t)
	api := w.API()
	for _, c := range []struct {
		status            int
		line, body, words string
	}{
		{400, "POST /tasks", `{"promt": "x"}`, "that route takes: prompt,"},
		{400, "POST /tasks", `{"prompt": 1}`, "prompt: got a JSON number, and want string"},
		{400, "POST /tasks", `[]`, "the body: got a JSON array"},
		{400, "POST /tasks", `{"prompt": "x"`, "not valid JSON"},
		{400, "POST /tasks", `{} {}`, "more than one"},
		{400, "POST /tasks", "{\"prompt\": \"\xff\"}", "not UTF-8"},
		{400, "POST /tasks", `{"command": ["true"], "settings": {"timeout": "soon"}}`, "soon"},
		{400, "POST /tasks", `{"command": ["true"], "settings": {"timout": "1h"}}`, "timout"},
		{400, "POST /tasks?prompt=x", "", "in the body"},
		{400, "POST /claim", `{"owner": "a", "lease": "long"}`, "long"},
		{400, "GET /tasks?state=busy", "", "cancelled"},
		{400, "GET /memory", "", "is missing"},
		{400, "GET /tasks?limit=-1", "", "whole number"},
		{400, "GET /tasks?page=2", "", "unknown parameter"},
		{400, "GET /tasks/first", "", "first"},
		{400, "GET /events/stream?after=7", "", "the newest is 0"},
		{404, "GET /tasks/7", "", "7"},
		{404, "GET /tasks/7/log/stream", "", "7"},
		{404, "GET /jobs", "", "openapi.json"},
		{405, "DELETE /tasks/7", "", "takes GET"},
		{413, "POST /tasks", strings.Repeat(" ", 32<<20+1), "over 32"},
	} {
		w.Contains(c.line, api.Gets(c.status, c.line, c.body), `{"error":{"kind":`, c.words)
	}
	rig.Equal(w, "the tasks", len(w.Tasks()), 0)
}

func TestARepeatedRequestChangesNothing(t *testing.T) {
	w := rig.NewWorld(t)
	api := w.API().With("Idempotency-Key", "once")
	for range 2 {
		rig.Equal(w, "the id", rig.Decode[rig.Task](w, api.Gets(200, "POST /tasks", `{"prompt": "Count", "external": true}`)).ID, "1")
	}
	api.Gets(409, "POST /tasks", `{"prompt": "Count again", "external": true}`)
	rig.Equal(w, "the tasks", len(w.Tasks()), 1)
}

func TestEventStreamResumesFromItsLastID(t *testing.T) {
	w := rig.NewWorld(t)
	w.DetectRaces()
	api := w.API()
	w.Add("--external", "Before anyone listens")
	quiet := api.Open("GET /events/stream", nil)
	defer quiet.Body.Close()
	opening, err := bufio.NewReader(quiet.Body).ReadString('\n')
	w.Must(err)
	w.Contains("how a quiet stream opens", opening, "id: ")
	next := api.Listen("/events/stream")
	w.Add("--external", "Heard")
	last, data := next()
	w.Contains("the first event", data, `"task":"2"`)

	w.Run("success", rig.Script("true")...)
	missed := rig.Decode[struct{ Items []struct{ ID int } }](w, api.Call("GET /events?cursor="+last, "")).Items
	if len(missed) < 5 {
		t.Fatalf("a whole run has only %d events", len(missed))
	}
	next = api.With("Last-Event-ID", last).Listen("/events/stream")
	for _, e := range missed {
		id, _ := next()
		rig.Equal(w, "the next id", id, strconv.Itoa(e.ID))
	}
}

func TestExampleWorkerGetsAHungTaskBackFromTheWatchdog(t *testing.T) {
	// The python3 on PATH may be a shim that needs the caller's environment.
	python, err := exec.CommandContext(t.Context(), "python3", "-c", "import sys; print(sys.executable, end='')").Output()
	if err != nil {
		testneed.Skip(t, "python3")
	}
	w := rig.NewWorld(t)
	example, err := filepath.Abs("../../examples/worker.py")
	w.Must(err)
	hopeless := w.Add("--external", "nothing")
	id := w.Add("--external", "the changelog")
	worker, wait := w.Start("env", "MIDWATCH_URL="+w.UI().URL, "MIDWATCH_TOKEN="+w.Midwatch("token", "worker"), "LEASE_SECONDS=4",
		string(python), example, "sh", "-c", rig.Prelude+`
		read -r what; echo reading
		if test "$what" = nothing; then tell failed; exit 1; fi
		if ! test -e $OUT/hung; then tell hung; exec sleep 600; fi
		echo "I have read $what"; sleep 600 &`)

	hung := w.Told("hung")
	w.Midwatch("wait", id)
	w.Must(worker.Signal(syscall.SIGINT))
	r := wait()
	rig.Equal(w, "its exit code and complaints", fmt.Sprint(r.Code, r.Stderr), "0")
	w.Contains("its output", r.Stdout, "task 2 hung")
	rig.Equal(w, "the tries of one that always fails", w.Count("failed"), 3)
	w.Contains("that task", w.Midwatch("show", hopeless, "--json"), "gave up", `"lease_expires_at":null`)
	w.Contains("the events", w.Midwatch("events"), "lease")
	rig.Equal(w, "the result", w.Show(id).Result, "I have read the changelog")
	rig.Equal(w, "the watchdog has stepped in", rig.Decode[struct {
		Count int `json:"stale_requeue_count"`
	}](w, w.Midwatch("show", id, "--json")).Count > 0, true)
	rig.Equal(w, "the hung sub-agent lives", w.Alive(hung), false)
}

func TestATaskFromAnIssueRunsInItsProjectsCheckoutWhereverTheServerIs(t *testing.T) {
	w := rig.NewWorld(t)
	h := rig.NewGitHub(w)
	elsewhere := *w
	elsewhere.Repo = w.Out
	h.Open(githubtest.Issue{Title: "It is slow"})
	request := fmt.Sprintf(`{"issue": %q, "command": ["true"]}`, h.URL+"/o/app/issues/1")
	id := rig.Decode[rig.Task](w, elsewhere.API().Gets(200, "POST /tasks", request)).ID
	rig.Equal(w, "its repository", w.Show(id).Repo, w.Repo)
}

func planOverHTTP(w *rig.World, api rig.Contract) {
	w.Configure("[agents.planner]\ncommand = ['sh', '-c', 'echo \"- [ ] Greet\" > midwatch-plan-$MIDWATCH_TASK_ID.md']")
	w.Contains("a setting for commits", api.Gets(400, "POST /plans", `{"goal": "Greet", "settings": {"draft": true}}`), "makes no commit")
	id := rig.Decode[rig.Task](w, api.Call("POST /plans", `{"goal": "Greet", "repo": "~/../repo", "settings": {"agent": "planner"}}`)).ID
	w.Midwatch("wait", id)
	w.Contains("the planner", api.Call("GET /tasks/"+id, ""), `"plan":"- [ ] Greet\n"`)
}
