package jobs

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/testkit/expect"
	"github.com/midwatch/midwatch/internal/testkit/githubtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newHost returns a host with an empty store, and some more variables.
func newHost(t *testing.T, variables ...string) *host.Local {
	scratch := t.TempDir()
	env := append(proc.Env{"HOME=" + scratch, "PATH=" + os.Getenv("PATH")}, variables...)
	h := &host.Local{
		Name: "here", Home: home.Dir(filepath.Join(scratch, "state")), Env: env, Lease: host.SoleLease{},
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	must(t, h.Home.Create())
	must(t, h.Settings.Reload(env))
	must(t, store.Migrate(t.Context(), h.Home.Database()))
	var err error
	h.Store, err = store.Open(t.Context(), h.Home.Database())
	must(t, err)
	t.Cleanup(func() { h.Store.Close() })
	return h
}

// hostFollowing returns a host with the default settings, whose tasks have that many green pull requests on the hub.
func hostFollowing(t *testing.T, hub *githubtest.Hub, pulls int) *host.Local {
	h := newHost(t, "GH_TOKEN="+githubtest.Token)
	h.Transport = hub

	var change fleet.Change
	for i := range pulls {
		branch := fmt.Sprint("topic-", i)
		head := hub.Commit(branch, branch, "ours")
		hub.Run(head, githubtest.Passing())
		task := fleet.Task{ID: fleet.TaskID(i + 1), State: fleet.TaskDone}
		task.Spec.Proposal.Forge = fleet.Forge{Kind: fleet.GitHub, API: hub.API, Repo: githubtest.Repo, TokenEnv: "GH_TOKEN"}
		task.Spec.Following = fleet.Following{On: true, Rounds: 3, Quiet: time.Minute}
		number := hub.Open(githubtest.Issue{Branch: branch})
		task.Pull = fleet.Pull{Number: number, Pushed: head, Follow: fleet.PullFollow{Since: time.Now()}}
		change.Tasks = append(change.Tasks, task)
	}
	must(t, h.Store.Update(t.Context(), func(store.Reader) (fleet.Change, error) { return change, nil }))
	return h
}

func TestFiftyIdlePullRequestsUseUnderATwentiethOfGitHubsLimit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		hub := githubtest.New(t)
		hub.Configure(func(s *githubtest.Settings) { s.FineGrained = true }) // Its denials count, too.
		hub.Commit("main", "README", "")
		h := hostFollowing(t, hub, 50)
		watcher := newForgeWatcher(h)
		run := func(d time.Duration) {
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Minute) { // That is the job's own pace.
				_, err := watcher.RunOnce(t.Context())
				must(t, err)
			}
		}
		withinBudget := func(what string) {
			usage := hub.Usage()
			t.Logf("%s: %d of %d requests count", what, usage.Counted, usage.Requests)
			if usage.Counted >= githubtest.HourlyLimit/20 || usage.Requests < 60 {
				t.Errorf("%s: want a poll a minute, and under %d requests that count", what, githubtest.HourlyLimit/20)
			}
		}
		run(2 * time.Minute)
		t.Logf("the first look: %d requests count", hub.Usage().Counted)

		if !testing.Short() { // The next hour asks more.
			run(time.Hour)
			withinBudget("a quiet hour")
		}

		watcher = newForgeWatcher(h) // As in a new daemon.
		for i := range 12 {
			hub.Commit("main", "news", fmt.Sprint(i))
			run(5 * time.Minute)
		}
		withinBudget("an hour with a restart, in which the base moves every 5 minutes")

		hub.Review(7, githubtest.Review{State: githubtest.Approved})
		run(time.Minute)
		for id, want := range map[fleet.TaskID]fleet.PullState{7: fleet.PullReady, 8: fleet.PullUnreviewed} {
			task, err := h.Store.Task(t.Context(), id)
			must(t, err)
			expect.Equal(t, "the state a minute after an approval of the seventh", task.PullState(), want)
		}
	})
}

func TestAConflictShowsAtOnceAmongManyPullRequests(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		hub := githubtest.New(t)
		hub.Commit("main", "README", "")
		h, dir := hostFollowing(t, hub, 9), t.TempDir()
		clone := exec.CommandContext(t.Context(), "git", "clone", "--quiet", "--no-local", hub.GitDir, dir)
		clone.Env = h.Env
		must(t, clone.Run())
		checkout, err := worktree.Find(t.Context(), h.Env, dir)
		must(t, err)
		must(t, h.Store.Update(t.Context(), func(r store.Reader) (change fleet.Change, err error) {
			change.Tasks, err = r.TasksByID(t.Context(), []fleet.TaskID{1, 2})
			for i := range change.Tasks {
				task := &change.Tasks[i]
				task.Spec.Place, task.Spec.Proposal.Remote, task.Work.Head = checkout.Place, hub.GitDir, task.Pull.Pushed
			}
			return change, err
		}))
		watcher := newForgeWatcher(h)
		poll := func(times int) {
			for range times {
				time.Sleep(time.Minute)
				_, err := watcher.RunOnce(t.Context())
				must(t, err)
			}
		}
		poll(3)
		hub.Commit("main", "topic-0", "theirs")
		hub.Commit("main", "topic-2", "theirs")
		poll(2) // GitHub first answers that it has not decided.
		// The third conflicts too, but has no repository here, and so shows that the forge was not asked anyway.
		for id, want := range map[fleet.TaskID]fleet.PullState{1: fleet.PullConflicted, 2: fleet.PullUnreviewed, 3: fleet.PullUnreviewed} {
			task, err := h.Store.Task(t.Context(), id)
			must(t, err)
			expect.Equal(t, fmt.Sprint("the state of task ", id), task.PullState(), want)
		}
	})
}

func TestCommentsAreTakenAsTheyAreNowThoughThePullRequestShowsNoChange(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		hub := githubtest.New(t)
		hub.Commit("main", "README", "")
		h := hostFollowing(t, hub, 1)
		edit := func(change func(*fleet.Task)) {
			must(t, h.Store.Update(t.Context(), func(r store.Reader) (fleet.Change, error) {
				task, err := r.Task(t.Context(), 1)
				change(&task)
				return fleet.Change{Tasks: []fleet.Task{task}}, err
			}))
		}
		watcher := newForgeWatcher(h)
		after := func(wait time.Duration) fleet.Pull {
			time.Sleep(wait)
			_, err := watcher.RunOnce(t.Context())
			must(t, err)
			task, err := h.Store.Task(t.Context(), 1)
			must(t, err)
			return task.Pull
		}
		edit(func(task *fleet.Task) { task.Prompted, task.Spec.Following.Bots = true, []string{"lint[bot]"} })
		edit(func(task *fleet.Task) { task.Spec.Following.Quiet = 3 * time.Minute })
		hub.Review(1, githubtest.Review{State: githubtest.Commented, Comments: []githubtest.Comment{{File: "a.go", Body: "Why?"}}})
		after(time.Minute) // GitHub decides whether it can be merged.
		expect.Equal(t, "with a comment", after(time.Minute).State, fleet.PullChanges)
		hub.Revise(1, hub.Comments(1)[0].ID, func(c *githubtest.Comment) { c.Resolved = true })
		expect.Equal(t, "when its round is due, and its thread is resolved", after(2*time.Minute).State, fleet.PullUnreviewed)

		for _, author := range []string{"lint[bot]", githubtest.Writer} {
			hub.Say(1, author, "Use a map")
			heard := after(time.Minute).Follow.Comments.Key
			edit(func(task *fleet.Task) { task.Pull.Follow.Heard = append(task.Pull.Follow.Heard, heard) })
			expect.Equal(t, "once it is heard", after(time.Minute).State, fleet.PullUnreviewed)
			comments := hub.Comments(1)
			hub.Revise(1, comments[len(comments)-1].ID, func(c *githubtest.Comment) { c.Body = "Use a list" })
			expect.Equal(t, "an edit by "+author+" is news", after(commentsLife).State == fleet.PullChanges, author == githubtest.Writer)
		}
	})
}
