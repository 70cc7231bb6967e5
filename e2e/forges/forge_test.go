//go:build linux

package forges

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/fleet"
)

func TestTheClientReadsARealGitea(t *testing.T) {
	w, g := newGiteaWorld(t)
	ctx := t.Context()
	connect := func(repo, token string) forge.Forge {
		at := fleet.Forge{Kind: fleet.Gitea, API: g.url + "/api/v1", Repo: repo, TokenEnv: "T"}
		f, err := forge.Poller{Dir: filepath.Join(w.Dir, "poller")}.Open(at, proc.Env{"T=" + token})
		w.Must(err)
		return f
	}
	f := connect(giteaRepo, g.token)
	backlog := g.label("backlog")

	first := g.issue("First", "Depends on #2, #3 and #999", backlog)
	for range giteaPage + 1 {
		g.block(first, g.issue("Other", ""))
	}
	g.closeIssue(2)
	w.Sh("git checkout -qb topic && git commit -q --allow-empty -m more")
	g.git("push -q " + g.remote() + " topic")
	_, found, err := f.FindPull(ctx, "topic")
	w.Must(err)
	rig.Equal(w, "a pull request before it is opened", found, false)
	opened, err := f.OpenPull(ctx, forge.Proposal{Branch: "topic", Base: "main", Title: "More"})
	w.Must(err)
	again, _, err := f.FindPull(ctx, "topic")
	w.Must(err)
	rig.Equal(w, "the pull request that is found", again, opened)

	for label, want := range map[string]int{"": giteaPage + 1, "Backlog": 1, "misspelt": 0} {
		issues, err := f.Issues(ctx, label)
		w.Must(err)
		rig.Equal(w, "open issues with the label "+label, len(issues), want)
	}
	closed, err := f.Issue(ctx, 2)
	w.Must(err)
	rig.Equal(w, "closed, and known when", !closed.Open && !closed.ClosedAt.IsZero(), true)
	issue, err := f.Issue(ctx, first)
	w.Must(err)
	on, err := forge.Dependencies(ctx, f, []forge.Issue{issue})
	w.Must(err)
	rig.Equal(w, "dependencies", len(on[first]), giteaPage+1)

	head := w.Sh("git rev-parse topic")
	for _, state := range []string{"pending", "pending", "success", "pending", "pending", "failure"} {
		g.call(http.MethodPost, "/statuses/"+head, rig.Fields{"context": "test", "state": state})
	}
	g.call(http.MethodPost, fmt.Sprintf("/pulls/%d/reviews", opened.Number), rig.Fields{"event": "COMMENT", "body": "Hm."})
	g.call(http.MethodPost, fmt.Sprintf("/issues/%d/labels", opened.Number), rig.Fields{"labels": []int{backlog}})
	pulls, err := f.Pulls(ctx)
	w.Must(err)
	if len(pulls) != 1 {
		t.Fatalf("pull requests = %+v, want one", pulls)
	}
	if p := pulls[0]; p.Head != head || p.PushedAt.IsZero() ||
		p.CI.State != forge.Failure || p.CI.EndedAt.IsZero() || len(p.Reviews) != 1 {
		t.Errorf("pull request = %+v, want a failed and commented one from topic at %s", p, head)
	}
	history, err := f.BranchCI(ctx, "topic", 5)
	w.Must(err)
	rig.Equal(w, "commits with CI", len(history), 1)

	failsOnGiteasActions(w, g, f)
	reviewsAndMergesOnGitea(w, g, f, opened.Number)

	_, err = connect(giteaRepo, "wrong").Issues(ctx, "")
	w.Contains("a wrong token's error", fmt.Sprint(err), "refused the token in T")
	_, err = connect("tester/none", g.token).Issues(ctx, "")
	w.Contains("a missing repository's error", fmt.Sprint(err), "the repository tester/none, does not exist")
}

// asRunner makes a call of the protocol by which Gitea's runners take jobs and report on them.
func (g *gitea) asRunner(call string, header http.Header, body rig.Fields) string {
	g.w.Helper()
	data, err := json.Marshal(body)
	g.w.Must(err)
	address := g.url + "/api/actions/runner.v1.RunnerService/" + call
	req, err := http.NewRequestWithContext(g.w.Context(), http.MethodPost, address, bytes.NewReader(data))
	g.w.Must(err)
	req.Header = header
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	g.w.Must(err)
	defer resp.Body.Close()
	data, err = io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		g.w.Fatalf("%s: %s: %s %v", call, resp.Status, data, err)
	}
	return string(data)
}

// failsOnGiteasActions plays the runner of a workflow whose second step fails.
func failsOnGiteasActions(w *rig.World, g *gitea, f forge.Forge) {
	w.Sh("git checkout -qb workflow main; mkdir -p .gitea/workflows")
	w.Write("repo/.gitea/workflows/ci.yml", `{name: CI, on: push, jobs: {test: {runs-on: host,
  steps: [{name: Build, run: make}, {name: Check, run: make test}, {name: Tidy, run: make clean}]}}}`)
	commit := w.Sh("git add . && git commit -qm CI && git rev-parse HEAD")
	g.git("push -q " + g.remote() + " workflow")

	ticket := rig.Decode[struct{ Token string }](w, g.call(http.MethodPost, "/actions/runners/registration-token", nil)).Token
	registered := g.asRunner("Register", http.Header{}, rig.Fields{"name": "runner", "token": ticket, "labels": []string{"host"}})
	runner := rig.Decode[struct{ Runner struct{ UUID, Token string } }](w, registered).Runner
	header := http.Header{"X-Runner-Uuid": {runner.UUID}, "X-Runner-Token": {runner.Token}}
	var job string
	w.Eventually("Gitea has a job", func() bool {
		job = rig.Decode[struct{ Task struct{ ID string } }](w, g.asRunner("FetchTask", header, rig.Fields{})).Task.ID
		return job != ""
	})
	var rows, steps []rig.Fields
	const failure = "  ❌  Failure - Main Check" // Gitea 1.25 lists no steps, so only the runner's line names this one.
	for i, step := range [][2]string{{"built", "SUCCESS"}, {failure, "FAILURE"}, {"tidied", "SUCCESS"}} {
		at := time.Now().Add(time.Duration(i) * time.Minute)
		rows = append(rows, rig.Fields{"time": at, "content": step[0]})
		steps = append(steps, rig.Fields{
			"id": i, "result": "RESULT_" + step[1], "startedAt": at, "stoppedAt": at, "logIndex": i, "logLength": 1,
		})
	}
	g.asRunner("UpdateLog", header, rig.Fields{"taskId": job, "rows": rows, "noMore": true})
	g.asRunner("UpdateTask", header,
		rig.Fields{"state": rig.Fields{"id": job, "result": "RESULT_FAILURE", "stoppedAt": time.Now(), "steps": steps}})

	failed, err := f.BaseFailures(w.Context(), "workflow")
	w.Must(err)
	want := forge.FailedJob{
		Key: "CI / test > Check", Job: "CI / test (push)", Step: "Check", Log: "built\n" + failure,
		URL: g.url + "/" + giteaRepo + "/actions/runs/1/jobs/0",
	}
	rig.Equal(w, "the failures of "+commit, fmt.Sprint(failed), fmt.Sprint([]forge.FailedJob{want}))
}

// reviewsAndMergesOnGitea has a writer who is no administrator do the rest, under the repository's old name.
func reviewsAndMergesOnGitea(w *rig.World, g *gitea, owner forge.Forge, number int) {
	ctx := w.Context()
	w.Sh("git checkout -q topic; echo changed > README; git commit -qam Change")
	head := w.Sh("git rev-parse topic")
	g.git("push -q " + g.remote() + " topic")
	w.Eventually("Gitea has the push", func() bool {
		p, err := owner.Pull(ctx, number)
		return err == nil && p.Head == head && p.Mergeable != nil && *p.Mergeable
	})
	reviewer := g.person("reviewer", "write")
	g.person("reader", "read")
	g.person("bot", "write")
	g.label("Agent")
	f := g.clientOf("bot")
	w.Contains("an unknown reviewer", fmt.Sprint(f.RequestReviews(ctx, number, []string{"nobody", "reviewer"})), "nobody cannot be asked")
	reviewer(fmt.Sprintf("/pulls/%d/reviews", number), rig.Fields{"event": "APPROVED", "body": "Nearly.", "comments": []rig.Fields{
		{"path": "README", "new_position": 1, "body": "New?"}, {"path": "README", "old_position": 1, "body": "Old?"},
	}})
	g.call(http.MethodPatch, "", rig.Fields{"name": "renamed", "default_merge_style": "squash"})

	for user, want := range map[string]bool{"reviewer": true, giteaUser: true, "reader": false, "nobody": false} {
		can, err := f.CanWrite(ctx, user)
		w.Must(err)
		rig.Equal(w, user+" can write", can, want)
	}
	w.Contains("an unknown label", fmt.Sprint(f.Label(ctx, number, []string{"agent", "misspelt"})), "has no label misspelt")
	w.Must(f.EditPull(ctx, number, forge.Edit{Body: "Edited."}))
	edited, err := f.Issue(ctx, number)
	w.Must(err)
	rig.Equal(w, "its label and description", fmt.Sprintf("%t %s", edited.HasLabel("Agent"), edited.Body), "true Edited.")

	asked, err := f.Comments(ctx, number)
	w.Must(err)
	for _, c := range append(asked, asked...) {
		w.Must(f.Answer(ctx, number, c.Thread, "1", "Yes."))
	}
	all, err := f.Comments(ctx, number)
	w.Must(err)
	threads := map[string]string{}
	for _, c := range all {
		threads[c.Thread] += c.Body
	}
	rig.Equal(w, "the threads", fmt.Sprint(threads), "map[README:-1:Old?Yes. README:1:New?Yes. conversation:Hm.Nearly.Yes.]")

	// If the rename has cut short Gitea's check of the last push, only another push makes it check again.
	head = w.Sh("git commit -qm Again --allow-empty; git rev-parse topic")
	g.git("push -q " + strings.Replace(g.remote(), giteaRepo, giteaUser+"/renamed", 1) + " topic")
	w.Eventually("Gitea has checked it", func() bool {
		err = f.Merge(ctx, number, w.Sh("git rev-parse main"))
		return !forge.Unavailable.Of(err)
	})
	rig.Equal(w, "a merge of another commit is refused", forge.Refused.Of(err), true)
	w.Eventually("Gitea has checked it again", func() bool { return !forge.Unavailable.Of(f.Merge(ctx, number, head)) })
	w.Must(f.Merge(ctx, number, head)) // As after a crash.
	watched, err := f.Watch(ctx, []int{number, 999})
	w.Must(err)
	rig.Equal(w, "it is merged, and alone", watched[number].Merged && watched[number].MergeCommit != "" && len(watched) == 1, true)
	repo, err := f.Repository(ctx)
	w.Must(err)
	rig.Equal(w, "the repository's name", repo.Name, giteaUser+"/renamed")
}

// clientOf returns a client with a user's token, which has only the scopes that the manual asks for.
func (g *gitea) clientOf(user string) forge.Forge {
	token := g.command("admin", "user", "generate-access-token", "--username", user, "--scopes", "write:repository,write:issue", "--raw")
	at := fleet.Forge{Kind: fleet.Gitea, API: g.url, Repo: giteaRepo, TokenEnv: "T"}
	f, err := forge.Poller{}.Open(at, proc.Env{"T=" + token[len(token)-1]})
	g.w.Must(err)
	return f
}
