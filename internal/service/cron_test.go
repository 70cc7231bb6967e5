package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// nightly is a repository whose task 1 repeats, and which no daemon serves.
type nightly struct {
	*testing.T
	s    *Service
	repo string
}

func newNightly(t *testing.T) nightly {
	dir := t.TempDir()
	opened, err := state.Create(t.Context(), proc.Env{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "MIDWATCH_HOME=" + filepath.Join(dir, "state"), "MIDWATCH_HOST_AUTOSTART=false",
		"MIDWATCH_TASK_SANDBOX=false",
	})
	expect.Equal(t, "opening", err, nil)
	t.Cleanup(opened.Close)
	n := nightly{t, New(opened), t.TempDir()}
	n.git("init", "-b", "main")
	n.git("commit", "--allow-empty", "-m", "first")
	_, err = n.s.Add(t.Context(), "", request.NewTask{Prompt: "Update", Command: []string{"true"}, Repo: n.repo, Cron: "0 2 * * *"})
	n.must(err)
	return n
}

func (n nightly) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n nightly) git(args ...string) string {
	cmd := exec.CommandContext(n.Context(), "git", append([]string{"-c", "user.name=T", "-c", "user.email=t@example.com"}, args...)...)
	cmd.Dir, cmd.Env = n.repo, n.s.State.Env
	out, err := cmd.Output()
	n.must(err)
	return strings.TrimSpace(string(out))
}

func (n nightly) task(id fleet.TaskID) fleet.Task {
	t, err := n.s.State.Store.Task(n.Context(), id)
	n.must(err)
	return t
}

// wake has several daemons find, all at once, that the task's time came a week ago. It returns how many occurrences there are then.
func (n nightly) wake() int {
	t := n.task(1)
	t.Cron.Next = time.Now().AddDate(0, 0, -7)
	st := n.s.State
	n.must(st.Store.Commit(n.Context(), fleet.Change{At: time.Now(), Tasks: []fleet.Task{t}}))
	var daemons sync.WaitGroup
	for range 4 {
		daemons.Go(func() {
			if err := Occur(n.Context(), state.ForDaemon(st.Home, st.Store, st.Env), 1); err != nil {
				n.Error(err)
			}
		})
	}
	daemons.Wait()
	next, err := st.Store.NextTaskID(n.Context())
	n.must(err)
	return int(next) - 2
}

func TestAHostThatSleptThroughItsTimesAddsOneOccurrenceFromTheTip(t *testing.T) {
	n := newNightly(t)
	n.git("commit", "--allow-empty", "-m", "second")
	tip := n.git("rev-parse", "HEAD")
	n.git("switch", "-c", "other", "HEAD~")
	expect.Equal(t, "occurrences", n.wake(), 1)
	got := n.task(2)
	prompt, err := n.s.State.Store.Prompt(t.Context(), 2)
	n.must(err)
	expect.Equal(t, "the occurrence", []string{string(got.State), got.Spec.Place.Base, prompt}, []string{"ready", tip, "Update"})
	next := n.task(1).Cron.Next
	expect.Equal(t, "the next time is the coming night's", next.After(time.Now()) && time.Until(next) <= 25*time.Hour, true)
}

func TestOccurrencesDoNotPileUp(t *testing.T) {
	n := newNightly(t)
	ctx := t.Context()
	n.wake()
	expect.Equal(t, "occurrences while one is unfinished", n.wake(), 1)
	expect.Equal(t, "why", n.task(1).Cron.Skipped, "task 2 was unfinished")
	n.mustChange(n.s.Cancel(ctx, request.Only(2), ""))
	n.mustChange(n.s.Pause(ctx, request.Only(1), request.Pause{}))
	expect.Equal(t, "occurrences while it is paused", n.wake(), 1)
	n.mustChange(n.s.Pause(ctx, request.Only(1), request.Pause{Resume: true}))
	expect.Equal(t, "occurrences when it is resumed", n.wake(), 2)
	n.mustChange(n.s.Cancel(ctx, request.Only(3), ""))
	n.mustChange(n.s.Cancel(ctx, request.Only(1), ""))
	expect.Equal(t, "occurrences when it is cancelled", n.wake(), 2)
}

func TestAnOccurrenceWithNoBranchIsTriedAgainAndThenToldOf(t *testing.T) {
	n := newNightly(t)
	alerts := func() int {
		open, err := n.s.State.Store.OpenAlerts(t.Context())
		n.must(err)
		return len(open)
	}
	n.git("branch", "-m", "trunk")
	for _, want := range []int{0, 0, 1} {
		expect.Equal(t, "occurrences and alerts", []int{n.wake(), alerts()}, []int{0, want})
	}
	n.git("branch", "main")
	expect.Equal(t, "occurrences and alerts", []int{n.wake(), alerts()}, []int{1, 0})
}

func TestAFormulaThatSleptThroughItsTimesStartsOnceAndDoesNotPileUp(t *testing.T) {
	n := newNightly(t)
	ctx, st := t.Context(), n.s.State
	formula := filepath.Join(t.TempDir(), "nightly.toml")
	n.must(os.WriteFile(formula, []byte("name = 'nightly'\ncron = '@daily'\n[[steps]]\nid = 'one'\ncommand = 'true'\n"), 0o600))
	id, _, err := n.s.StartPipeline(ctx, request.NewPipeline{Formula: formula, Repo: n.repo})
	n.must(err)
	expect.Equal(t, "the pipeline that starts at once", id, 0)
	schedule := func() fleet.Schedule {
		all, err := st.Store.Schedules().Active(ctx)
		n.must(err)
		return all[0]
	}
	for range 2 {
		missed := schedule()
		missed.Wait.Until = time.Now().AddDate(0, 0, -7)
		n.must(st.Store.Commit(ctx, fleet.Change{At: time.Now(), Schedules: []fleet.Schedule{missed}}))
		due := schedule()
		n.must(n.s.Fire(ctx, due))
		n.must(n.s.Fire(ctx, due))
		expect.Equal(t, "its last pipeline", schedule().Last, 1)
		expect.Equal(t, "its next time is to come", schedule().Wait.Until.After(time.Now()), true)
	}
}
func (n nightly) mustChange(_ state.Selected, err error) { n.must(err) }
