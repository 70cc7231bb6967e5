//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/internal/testkit/githubtest"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

func (w *world) api() contract { return w.client(w.ui().URL, "full").contract() }

func TestEveryOperationOfTheAPIWorksAsItsDocumentSays(t *testing.T) {
	w := newWorld(t)
	w.detectRaces()
	api := w.api()
	for _, path := range []string{
		"/status", "/overview", "/summary", "/timeline", "/tasks", "/gates", "/alerts", "/breakers", "/events", "/pipelines",
		"/memory?query=none",
	} {
		api.call("GET "+path, "") // With nothing to tell, a list is still a list.
	}
	superviseOverHTTP(w, api)
	workOverHTTP(w, api)
	decideOverHTTP(w, api)
	runPipelineOverHTTP(w, api)
	undo := decode[[]task](w, api.call("POST /land", `{"tasks": ["1"], "undo": true}`))[0].ID // Task 1 has been cleaned.
	w.exits(5, "wait", undo)                                                                  // Its check needs its work.
	api.call("POST /tasks/"+undo+"/retry", `{"settings": {"check": ["test ! -e work"]}}`)
	w.midwatch("wait", undo)
	equal(w, "what the undo has left", w.tree("main"), "README")

	planOverHTTP(w, api)
	selectOverHTTP(w, api)
	api.call("POST /memory", `{"content": "The login test needs a fixed clock", "tags": ["tests"]}`)
	w.contains("what is recalled", api.call("GET /memory?query=logins&tags=tests", ""), "fixed clock")
	w.contains("what the CLI recalls", w.midwatch("memory", "recall", "login"), "fixed clock")
	api.call("POST /reports/status", `{"service": "billing", "agent": "dev", "status": "RUNNING"}`)
	w.try("patrol")
	w.contains("the patrol", api.call("GET /patrol", ""), `"checks":[{`)
	w.contains("the choices", api.call("GET /choices?repo=.", ""), w.repo, `"name":"review"`)
	w.contains("the figures", api.call("GET /figures?since=1h", ""), " runs: ")
	w.contains("those of a moment", api.call("GET /figures?since=1ms", ""), `"finished":0`)
	const list = `{"text": "- One\n- Two", "defaults": {"external": true, "tags": ["listed"]}}`
	w.contains("a list's preview", api.call("POST /lists/dry-run", list), `"title":"Two"`)
	api.call("POST /lists", list)
	equal(w, "a list's tasks", len(decode[page](w, api.call("GET /tasks?tag=listed", "")).ids()), 2)
	w.contains("the actions", api.call("GET /tasks/1/actions", ""), `"edit"`)
	w.contains("the timeline", api.call("GET /timeline?since=1h", ""), `"outcome":"failed"`, `"actor":"tester (API)"`)
	w.contains("the first event", api.first("/events/stream?after=0"), `"task":"1"`)
	for _, path := range []string{
		"/status", "/overview", "/summary?since=2d", "/tasks", "/gates?all=true", "/alerts?all=true", "/events?task=1",
	} {
		api.call("GET "+path, "")
	}
	for name, op := range api.operations {
		if !op.called {
			t.Errorf("%s was not tried", name)
		}
	}
}

// superviseOverHTTP takes task 1 from a failure to its landing.
func superviseOverHTTP(w *world, api contract) {
	added := api.call("POST /tasks", `{
		"command": ["sh", "-c", "echo trying; test -e $OUT/mended && echo done >> work && head -c 9 /dev/zero > blob"],
		"repo": "~/../repo", "service": "billing", "settings": {"attempts": 1, "check": ["test -s work"]}}`)
	equal(w, "the id", decode[task](w, added).ID, "1")
	w.await("1", "failed")
	w.contains("the log", api.call("GET /tasks/1/log", ""), `"text":"trying"`)
	w.contains("the log's stream", api.first("/tasks/1/log/stream?run=1.1"), `"text":"trying"`)
	w.contains("the breakers", api.call("GET /breakers", ""), "billing")
	w.cue("mended")
	w.contains("a checkout's tasks", api.call("GET /tasks?repo=~/../repo", ""), `"id":"1"`)
	w.contains("another agent", api.gets(409, "POST /tasks/1/retry", `{"settings": {"agent": "codex"}}`), "bare command")
	api.call("POST /tasks/1/retry", `{"note": "It is mended"}`)
	w.await("1", "failed success")
	w.contains("the diff", api.call("GET /tasks/1/diff", ""), `+done`, "Binary files")
	w.contains("the change", api.call("GET /tasks/1/change", ""), `{"new":1,"spans":[{"text":"done"}]}`, `"fold":"binary"`)
	api.call("POST /tasks/1/reply", `{"text": "Once more"}`)
	w.await("1", "failed success success")
	w.contains("the queue", api.call("GET /review", ""), `"count":1`)
	w.contains("an old commit", api.gets(409, "POST /tasks/1/review", `{"decision": "land", "commit": "0000000"}`), "new work")
	api.call("POST /tasks/1/review", `{"decision": "reject"}`)
	api.call("POST /selection/review", `{"tasks": ["1"], "decision": "accept"}`)
	w.contains("the review", api.call("GET /tasks/1/review", ""), `"review_state":"accepted"`)
	w.contains("a dry run", api.call("POST /land/dry-run", `{"tasks": ["1"], "into": "main"}`), `"outcome":"merges"`)
	api.call("POST /land", `{"tasks": ["1"], "into": "main"}`)
	w.midwatch("wait", "1")
	equal(w, "where it landed", decode[task](w, api.call("GET /tasks/1", "")).Evidence.LandedOn, "main")
	api.call("POST /clean", `{"tasks": ["1"]}`)
	equal(w, "the branches", w.sh("git branch --format '%(refname:short)'"), "main")
}

// selectOverHTTP acts on two new tasks by their tag.
func selectOverHTTP(w *world, api contract) {
	var last string
	for range 2 {
		last = decode[task](w, api.call("POST /tasks", `{"prompt": "Sort", "external": true, "tags": ["Pair"]}`)).ID
	}
	both := func(verb, more, want string) {
		equal(w, "tasks with "+want, strings.Count(api.call("POST /selection/"+verb, `{"tag": ["pair"]`+more+`}`), want), 2)
	}
	both("edit", `, "priority": 7`, `"priority":7`)
	both("pause", `, "until": "1h"`, `"paused":true`)
	both("resume", "", `"paused":false`)
	both("reply", `, "text": "By size"`, `"state":"ready"`)
	w.contains("the notes", api.call("GET /tasks/"+last, ""), "By size")
	w.contains("an edit", api.call("POST /tasks/"+last+"/edit", `{"title": "Sort again", "after": []}`), "Sort again")
	api.call("POST /claim", `{"owner": "builder", "task": "`+last+`"}`)
	w.contains("the eviction", api.call("POST /selection/evict", `{"tag": ["pair"], "reason": "gone"}`), `"passed_over":1`)
	both("cancel", "", `"state":"cancelled"`)
	both("retry", "", `"state":"ready"`)
	equal(w, "the tag's tasks", len(decode[page](w, api.call("GET /tasks?tag=pair", "")).ids()), 2)
}

// workOverHTTP does task 2 as an outside worker.
func workOverHTTP(w *world, api contract) {
	claim := func() string {
		return decode[lease](w, api.call("POST /claim", `{"owner": "builder", "lease": "1h"}`)).Token
	}
	equal(w, "the token of an empty queue", claim(), "")
	api.call("POST /tasks", `{"prompt": "Count the lines", "external": true}`)
	token := claim()
	api.call("POST /tasks/2/heartbeat", fmt.Sprintf(`{"token": %q, "progress": "half way"}`, token))
	w.contains("the overview", api.call("GET /overview", ""), "half way")
	api.call("POST /tasks/2/requeue", fmt.Sprintf(`{"token": %q, "reason": "lost count"}`, token))
	late := api.gets(409, "POST /tasks/2/submit", fmt.Sprintf(`{"token": %q, "result": "11"}`, token))
	w.contains("a late submit", late, `"kind":"conflict"`)
	api.call("POST /tasks/2/submit", fmt.Sprintf(`{"token": %q, "result": "12"}`, claim()))
	equal(w, "the result", w.show("2").Result, "12")
	api.call("POST /tick", "")
}

// decideOverHTTP holds task 3 in every way, and clears what task 4 and task 5 leave behind.
func decideOverHTTP(w *world, api contract) {
	api.call("POST /tasks", `{"prompt": "Pick a colour", "external": true}`)
	for _, path := range []string{"", "/tasks/3"} {
		w.contains("after the pause", api.call("POST "+path+"/pause", ""), `"paused":true`)
		w.contains("after the resume", api.call("POST "+path+"/resume", ""), `"paused":false`)
	}
	opened := decode[gate](w, api.call("POST /gates", `{"question": "Which?", "options": ["red", "green"], "tasks": ["3"]}`))
	equal(w, "the held task", w.show("3").State, "blocked")
	equal(w, "the answer", decode[gate](w, api.call("POST /gates/"+opened.ID+"/resolve", `{"option": "green"}`)).Answer, "green")
	equal(w, "the cancelled task", decode[task](w, api.call("POST /tasks/3/cancel", "")).State, "cancelled")

	w.run("failed", script("false", "--attempts", "1", "--service", "search")...)
	alerts := decode[page](w, api.call("GET /alerts", "")).ids()
	api.call("POST /alerts/"+alerts[0]+"/ack", "")
	equal(w, "the alerts that are left", len(w.status().Alerts), len(alerts)-1)
	w.contains("the reset", api.call("POST /breakers/reset", `{"service": "search"}`), "search")

	name := decode[struct{ Items []host }](w, api.call("GET /hosts", "")).Items[0].Name
	w.contains("the drained host", api.call("POST /hosts/"+name+"/drain", ""), `"state":"draining"`)
	w.contains("why a task waits", w.show(w.add("--", "true")).Reason, name+" is draining")
	w.contains("the resumed host", api.call("POST /hosts/"+name+"/resume", ""), `"state":"serving"`)

	w.write("limited", "#!/bin/sh"+prelude+`first_run || { finish; exit; }
		echo '{"type":"result","is_error":true,"result":"Claude AI usage limit reached|`+inAnHour()+`"}'; exit 1`)
	w.configure(fmt.Sprintf("[agents.claude]\ncommand = [%q]", filepath.Join(w.dir, "limited")))
	id := w.add("--agent", "claude", "Write the report")
	w.awaitPause("claude")
	api.call("GET /overview", "")
	w.contains("the pause", api.call("POST /accounts/claude/pause", `{"until": "2h"}`), "paused by")
	api.call("POST /accounts/claude/resume", "")
	w.await(id, "rate_limited success")
}

func runPipelineOverHTTP(w *world, api contract) {
	w.write("wait.toml", "name = 'wait'\n[[steps]]\nid = 'first'\ncommand = 'until test -e $OUT/never; do sleep 0.1; done'\n")
	api.call("POST /pipelines", fmt.Sprintf(`{"formula": %q}`, filepath.Join(w.dir, "wait.toml")))
	w.contains("the pipelines", api.call("GET /pipelines", ""), `"formula":"wait"`)
	api.call("POST /pipelines/1/cancel", "")
	w.eventually("the pipeline is cancelled", func() bool {
		return decode[pipeline](w, api.call("GET /pipelines/1", "")).State == "cancelled"
	})
	w.cue("never")
	api.call("POST /pipelines/1/resume", "")
	w.eventually("the pipeline is done", func() bool { return w.pipeline("1").State == "done" })
	api.call("POST /pipelines", fmt.Sprintf(`{"formula": %q, "cron": "@yearly UTC"}`, filepath.Join(w.dir, "wait.toml")))
	w.contains("the schedules", api.call("GET /schedules", ""), `"cron":"@yearly UTC"`)
	w.contains("what was ended", api.call("POST /unschedule", `{"formula": "wait"}`), `"formula":"wait"`)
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
	w := newWorld(t)
	api := w.api()
	add := func(title string) { api.call("POST /tasks", fmt.Sprintf(`{"prompt": %q, "external": true}`, title)) }
	for _, title := range []string{"one", "100% done", "three", "100 done", "five"} {
		add(title)
	}
	var seen []string
	for cursor := new(""); cursor != nil; add("a newcomer") {
		p := decode[page](w, api.call("GET /tasks?limit=2&cursor="+*cursor, ""))
		seen = append(seen, strings.Join(p.ids(), " "))
		cursor = p.Next
	}
	equal(w, "the pages", strings.Join(seen, ", "), "5 4, 3 2, 1")
	equal(w, "those with a word", fmt.Sprint(decode[page](w, api.call("GET /tasks?state=ready,done&title=0%25+DONE", "")).ids()), "[2]")
}

func TestBadRequestsAreRefusedWithTheReason(t *testing.T) {
	w := newWorld(t)
	api := w.api()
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
		w.contains(c.line, api.gets(c.status, c.line, c.body), `{"error":{"kind":`, c.words)
	}
	equal(w, "the tasks", len(w.tasks()), 0)
}

func TestARepeatedRequestChangesNothing(t *testing.T) {
	w := newWorld(t)
	api := w.api().with("Idempotency-Key", "once")
	for range 2 {
		equal(w, "the id", decode[task](w, api.gets(200, "POST /tasks", `{"prompt": "Count", "external": true}`)).ID, "1")
	}
	api.gets(409, "POST /tasks", `{"prompt": "Count again", "external": true}`)
	equal(w, "the tasks", len(w.tasks()), 1)
}

func TestEventStreamResumesFromItsLastID(t *testing.T) {
	w := newWorld(t)
	w.detectRaces()
	api := w.api()
	w.add("--external", "Before anyone listens")
	quiet := api.open("GET /events/stream", nil)
	defer quiet.Body.Close()
	opening, err := bufio.NewReader(quiet.Body).ReadString('\n')
	w.must(err)
	w.contains("how a quiet stream opens", opening, "id: ")
	next := api.listen("/events/stream")
	w.add("--external", "Heard")
	last, data := next()
	w.contains("the first event", data, `"task":"2"`)

	w.run("success", script("true")...)
	missed := decode[struct{ Items []struct{ ID int } }](w, api.call("GET /events?cursor="+last, "")).Items
	if len(missed) < 5 {
		t.Fatalf("a whole run has only %d events", len(missed))
	}
	next = api.with("Last-Event-ID", last).listen("/events/stream")
	for _, e := range missed {
		id, _ := next()
		equal(w, "the next id", id, strconv.Itoa(e.ID))
	}
}

func TestExampleWorkerGetsAHungTaskBackFromTheWatchdog(t *testing.T) {
	// The python3 on PATH may be a shim that needs the caller's environment.
	python, err := exec.CommandContext(t.Context(), "python3", "-c", "import sys; print(sys.executable, end='')").Output()
	if err != nil {
		testneed.Skip(t, "python3")
	}
	w := newWorld(t)
	example, err := filepath.Abs("../examples/worker.py")
	w.must(err)
	hopeless := w.add("--external", "nothing")
	id := w.add("--external", "the changelog")
	worker, wait := w.start("env", "MIDWATCH_URL="+w.ui().URL, "MIDWATCH_TOKEN="+w.midwatch("token", "worker"), "LEASE_SECONDS=4",
		string(python), example, "sh", "-c", prelude+`
		read -r what; echo reading
		if test "$what" = nothing; then tell failed; exit 1; fi
		if ! test -e $OUT/hung; then tell hung; exec sleep 600; fi
		echo "I have read $what"; sleep 600 &`)

	hung := w.told("hung")
	w.midwatch("wait", id)
	w.must(worker.Signal(syscall.SIGINT))
	r := wait()
	equal(w, "its exit code and complaints", fmt.Sprint(r.code, r.stderr), "0")
	w.contains("its output", r.stdout, "task 2 hung")
	equal(w, "the tries of one that always fails", w.count("failed"), 3)
	w.contains("that task", w.midwatch("show", hopeless, "--json"), "gave up", `"lease_expires_at":null`)
	w.contains("the events", w.midwatch("events"), "lease")
	equal(w, "the result", w.show(id).Result, "I have read the changelog")
	equal(w, "the watchdog has stepped in", decode[struct {
		Count int `json:"stale_requeue_count"`
	}](w, w.midwatch("show", id, "--json")).Count > 0, true)
	equal(w, "the hung sub-agent lives", w.alive(hung), false)
}

func TestATaskFromAnIssueRunsInItsProjectsCheckoutWhereverTheServerIs(t *testing.T) {
	w := newWorld(t)
	h := newGitHub(w)
	elsewhere := *w
	elsewhere.repo = w.out
	h.Open(githubtest.Issue{Title: "It is slow"})
	request := fmt.Sprintf(`{"issue": %q, "command": ["true"]}`, h.URL+"/o/app/issues/1")
	id := decode[task](w, elsewhere.api().gets(200, "POST /tasks", request)).ID
	equal(w, "its repository", w.show(id).Repo, w.repo)
}

func planOverHTTP(w *world, api contract) {
	w.configure("[agents.planner]\ncommand = ['sh', '-c', 'echo \"- [ ] Greet\" > midwatch-plan-$MIDWATCH_TASK_ID.md']")
	w.contains("a setting for commits", api.gets(400, "POST /plans", `{"goal": "Greet", "settings": {"draft": true}}`), "makes no commit")
	id := decode[task](w, api.call("POST /plans", `{"goal": "Greet", "repo": "~/../repo", "settings": {"agent": "planner"}}`)).ID
	w.midwatch("wait", id)
	w.contains("the planner", api.call("GET /tasks/"+id, ""), `"plan":"- [ ] Greet\n"`)
}
