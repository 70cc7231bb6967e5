package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] PROMPT | -- COMMAND…",
		Short: "Add a task, follow it, and exit with its outcome",
		Long: `Add a task, follow it, and exit with its outcome: 0 if it is done, 5 if it is
blocked or cancelled. Ctrl-C cancels the task; closing the terminal does not.`,
		Example: `  midwatch run "Fix the flaky login test" --check "go test ./..."
  midwatch run --setup "npm ci" --copy .env "Upgrade React"
  midwatch run --idle 2m -- ./my-agent.py --fast`,
	}
	a.addsTask(cmd, a.follow)
	return cmd
}

func (a *app) follow(interruptible context.Context, s *service.Service, id fleet.TaskID) error {
	ctx := context.WithoutCancel(interruptible)
	meanwhile := func() error { return nil }
	if !a.json {
		log, err := s.Log(ctx, fleet.RunID{Task: id}, a.out.narrator(true))
		if err != nil {
			return err
		}
		meanwhile = a.progress(ctx, s, id, log)
	}
	_, err := s.Wait(interruptible, []fleet.TaskID{id}, meanwhile)
	if interruptible.Err() != nil {
		a.out.tick("")
		a.note("cancelling task %d", id)
		if err = s.Cancel(ctx, id, ""); fleet.Conflict.Of(err) { // It was done just in time.
			err = nil
		}
		if err == nil {
			_, err = s.AwaitStop(ctx, id)
		}
	}
	if err == nil {
		err = meanwhile()
	}
	a.out.tick("")
	if err != nil {
		return err
	}
	return a.outcome(ctx, s, id)
}

// outcome says how a task that was waited for has ended, and gives the exit code for that.
func (a *app) outcome(ctx context.Context, s *service.Service, id fleet.TaskID) error {
	a.mirror(ctx, s)
	t, err := s.Show(ctx, id)
	switch {
	case err != nil:
	case a.json:
		err = printJSON(a.out, t)
	default:
		a.out.say("")
		a.conclude(t)
	}
	if err == nil && t.State != fleet.TaskDone {
		return exitCode(exitNeedsPerson)
	}
	return err
}

var countdown = text.Pattern(`(?:[\d.]+(?:ms|[smhd]))+\b`)

// progress returns a function that shows what is new, and keeps a terminal's last line live.
func (a *app) progress(ctx context.Context, s *service.Service, id fleet.TaskID, log *service.Log) func() error {
	var told string
	began := time.Now()
	return func() error {
		if err := log.Read(ctx); err != nil {
			return err
		}
		tasks, err := s.Tasks(ctx, id)
		if err != nil {
			return err
		}
		t := tasks[0]
		// With no live line, a wait that is more than a moment is said once.
		gist := countdown().ReplaceAllString(t.Reason, "")
		if held := strings.HasPrefix(gist, "waits"); held && !a.out.terminal && gist != told && time.Since(began) > time.Second {
			told = gist
			a.out.print(faint, "Task %d %s.", id, t.Reason)
		}
		a.out.tick(fmt.Sprintf("task %d · %s · %s", id, t.State, text.Line(doing(t), 200)))
		return nil
	}
}

// conclude says how a task has ended, and what to type next.
func (a *app) conclude(t service.Detail) {
	var took time.Duration
	for _, run := range t.AllRuns() {
		took += run.Duration()
	}
	switch t.State {
	case fleet.TaskDone:
		a.out.print(good, "Task %d is done.", t.ID)
	case fleet.TaskCancelled:
		a.out.print(warn, "Task %d was %s.", t.ID, t.Reason)
	case fleet.TaskBlocked:
		a.out.print(bad, "Task %d is blocked: %s", t.ID, t.Reason)
	default:
		a.out.print(warn, "Task %d is %s, and cannot go on without you: %s", t.ID, t.State, t.Reason)
	}
	a.workFields(t.Task)
	if len(t.Runs) > 0 {
		a.out.fields("time", fmt.Sprintf("%s, in %s", units.About(took), text.Count(len(t.Runs), "run")), "spent", spent(t.AllRuns()...))
	}
	a.nextSteps(t)
}

func (a *app) workFields(t service.Task) {
	var branch, changes, worktree, landed string
	if t.Cleaned && t.Branch != "" {
		branch = t.Branch + " (removed by clean)"
	} else if t.BaseCommit != "" {
		branch = t.Branch
	}
	if e := t.Evidence; e != nil && e.LandedOn != "" {
		landed = "on " + e.LandedOn
	}
	if t.Changes != nil {
		changes = t.Changes.String()
	}
	if t.HasWorktree {
		worktree = t.Workdir
	}
	if t.WorktreeKept != "" {
		worktree += "\nkept, because " + t.WorktreeKept
	}
	a.out.fields("branch", branch, "changes", changes, "landed", landed, "pr", t.PullRequest, "worktree", worktree)
}

func (a *app) nextSteps(t service.Detail) {
	var rows [][]cell
	next := func(command, purpose string) { rows = append(rows, []cell{plain(command), {faint, purpose}}) }
	changed := t.Changes != nil && t.Changes.Files > 0
	if changed {
		next(fmt.Sprintf("midwatch diff %d", t.ID), "read the change")
	}
	if changed && t.State == fleet.TaskDone && !t.Cleaned && t.Evidence.LandedOn == "" && t.PullRequest == "" {
		next(fmt.Sprintf("midwatch land %d", t.ID), "merge it, checked again")
		if t.Remote == "" {
			next("git merge "+t.Branch, "or take it yourself")
		} else {
			next(text.Shell("git", "pull", t.Remote, t.Branch), "or take it yourself")
		}
	}
	if len(t.Runs) > 0 {
		next(fmt.Sprintf("midwatch logs %d", t.ID), "read the transcript")
	}
	switch t.State {
	case fleet.TaskDone:
		next(fmt.Sprintf("midwatch reply %d \"…\"", t.ID), "ask for more")
	case fleet.TaskBlocked:
		for _, gate := range t.Gates {
			next(resolveLine(gate), "answer its gate")
		}
		if len(t.Runs) > 0 {
			next(fmt.Sprintf("midwatch reply %d \"…\"", t.ID), "or tell it what to do")
			next(fmt.Sprintf("midwatch takeover %d", t.ID), "or go on yourself")
		}
	case fleet.TaskCancelled:
		next(fmt.Sprintf("midwatch retry %d", t.ID), "go on from where it was")
	default:
		next("midwatch status", "see what holds it")
	}
	for _, gate := range t.Gates {
		if gate.Kind == fleet.GateQuestion {
			a.out.fields("question", firstLines(gate.Question, 30), "why", lastLines(gate.Why), "advice", gate.Recommendation)
		}
		a.out.fields("remedy", gate.Remedy)
	}
	if len(rows) > 0 {
		a.out.say("\nNext:")
		a.out.table("  ", rows)
	}
}
