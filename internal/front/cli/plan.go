package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/taskfile"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func planCommand(a *app) *cobra.Command {
	var goal request.NewPlan
	var out, planner, goalFile string
	cmd := &cobra.Command{
		Use:   "plan [flags] GOAL | --task ID",
		Short: "Have an agent split a goal into tasks, for you to edit and add",
		Long: `An agent reads the repository, and splits your goal into a file of tasks with
their order and checks. midwatch validates the file, has the agent fix any
errors, and saves it in this folder. Nothing is queued: read the file, edit it,
and then run "midwatch add --from FILE".

The planning is itself a task, and the flags apply to that task. The exception
is --check, which names a check that every planned task must have.

Ctrl-C cancels the planning. Closing the terminal does not: "midwatch plan
--task ID" saves the plan afterwards.`,
		Example: `  midwatch plan "Move the settings from JSON to TOML" --out tonight.md
  midwatch reply 12 "Split the third task" && midwatch plan --task 12`,
	}
	flags := cmd.Flags()
	flags.StringVarP(&out, "out", "o", "", "save the plan as `FILE`, which must not exist (default: plan-ID.md)")
	namingFlag(cmd, "task", &planner, "task", "wait for the plan that you already asked for as task `ID`, and save it")
	flags.StringVar(&goalFile, "prompt-file", "", "read the goal from `FILE` (- is standard input)")
	encodingFlag(a, cmd)
	flags.StringVar(&goal.Repo, "repo", "", "plan for the folder `DIR` (default: here)")
	flags.StringVar(&goal.Base, "base", "", "plan from the code at `REF`: a branch, tag or commit (default: HEAD)")
	flags.StringVar(&goal.On, "on", "", "run only on a host with this name or `LABEL`")
	requestFlag(cmd, &goal.RequestID)
	goal.Settings = settingFlags(cmd, request.NotForPlanners()...)
	flags.Lookup("check").Usage = "a check `COMMAND` that every planned task must have (repeatable; replaces the list in your settings)"
	flags.SortFlags = false
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if planner != "" && asksForAPlan(flags, args) {
			return fleet.Invalid.Errorf("--task saves a plan that has been asked for, so it takes no goal, and no flag but --out").
				Try("`midwatch reply %s TEXT` has that plan revised", planner)
		}
		return checkPlanPath(out)
	}
	cmd.RunE = a.withNewState(func(ctx context.Context, s *service.Service, args []string) (err error) {
		if planner != "" {
			return savePlanOf(ctx, a, s, planner, out)
		}
		if goal.Goal, err = readPrompt(a, args, goalFile); err != nil {
			return err
		}
		added, err := s.Plan(ctx, goal)
		if err != nil {
			return err
		}
		a.notes(added.Advice)
		id := added.IDs[0]
		if err := s.State.StartDaemon(context.WithoutCancel(ctx)); err != nil {
			return fmt.Errorf("task %d is queued, but %w", id, err)
		}
		a.noteNoDaemon(ctx, s)
		if err := a.attend(ctx, s, id); err != nil {
			return err
		}
		return savePlan(context.WithoutCancel(ctx), a, s, id, out)
	})
	return cmd
}

func asksForAPlan(flags *pflag.FlagSet, args []string) bool {
	asks := len(args) > 0
	flags.Visit(func(f *pflag.Flag) { asks = asks || !slices.Contains([]string{"task", "out", "json"}, f.Name) })
	return asks
}

// checkPlanPath refuses a file that a plan could not be saved as, before any token is spent.
func checkPlanPath(path string) error {
	if path == "" {
		return nil
	}
	format, _ := taskfile.ParseFormat(strings.TrimPrefix(filepath.Ext(path), ".")) // Any other extension leaves it to the content.
	_, err := os.Lstat(path)
	switch {
	case path == "-":
		return fleet.Invalid.Errorf("--out takes a file, for you to read before you add it").Try("--json prints the plan too")
	case cmp.Or(format, taskfile.Markdown) != taskfile.Markdown:
		return fleet.Invalid.Errorf("a plan is Markdown, and %s would be read as %s", path, format).Try("end its name with .md")
	case err == nil:
		return fleet.Conflict.Errorf("%s exists already", path).Try("name another file with --out")
	}
	if err := files.Writable(filepath.Dir(path)); err != nil {
		return fleet.Invalid.Errorf("the plan could not be saved in %s: %w", filepath.Dir(path), files.Cause(err))
	}
	return nil
}

// savePlanOf is `plan --task`. As with `wait`, Ctrl-C leaves the task at work.
func savePlanOf(ctx context.Context, a *app, s *service.Service, named, out string) error {
	id, err := fleet.ParseTaskID(named)
	if err != nil {
		return err
	}
	tasks, err := s.View.Tasks(ctx, id)
	if err != nil {
		return err
	}
	if !tasks[0].Planner {
		return fleet.Conflict.Errorf("task %d was not asked for a plan", id).Try("`midwatch plan GOAL` asks for one")
	}
	if _, err := s.View.Wait(ctx, []fleet.TaskID{id}, func() error { return nil }); err != nil {
		return err
	}
	return savePlan(ctx, a, s, id, out)
}

// savedPlan is a planner, with the file that its plan is in.
type savedPlan struct {
	view.Task
	view.Particulars
	File string `json:"file"`
}

// savePlan saves and shows the plan of a task that has been waited for, or else says how that task has ended.
func savePlan(ctx context.Context, a *app, s *service.Service, id fleet.TaskID, out string) error {
	t, err := s.View.Show(ctx, id)
	if err != nil {
		return err
	}
	if t.State != fleet.TaskDone {
		return a.printOutcome(ctx, s, id)
	}
	path, err := writePlan(t, out)
	if err != nil {
		return fleet.Failure.Errorf("the plan could not be saved: %w", err).Try("`midwatch plan --task %d --out FILE` tries again", id)
	}
	if a.json {
		path, _ = filepath.Abs(path) // It has just been written.
		return printJSON(a.out, savedPlan{t.Task, t.Particulars, path})
	}
	showPlan(ctx, a, s, t, path)
	return nil
}

// writePlan replaces no file. With no name given, it takes the first that is free or has this plan already.
func writePlan(t view.Detail, out string) (path string, err error) {
	if out != "" {
		return out, createFile(out, t.Plan)
	}
	path = fmt.Sprintf("plan-%d.md", t.ID)
	for n := 2; ; n++ {
		err = createFile(path, t.Plan)
		switch {
		case !errors.Is(err, fs.ErrExist):
			return path, err
		case files.Tail(path, int64(len(t.Plan))+1) == t.Plan:
			return path, nil
		}
		path = fmt.Sprintf("plan-%d-%d.md", t.ID, n)
	}
}

func createFile(path, content string) error {
	//nolint:gosec // The umask decides, as for any file of the person's.
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path) // Half a plan would be a valid one.
	}
	return err
}

// showPlan is a dry run of the saved file. It then lists the checks whole, since a table cuts them to the screen.
func showPlan(ctx context.Context, a *app, s *service.Service, t view.Detail, path string) {
	add := []string{"midwatch", "add", "--from", path}
	defaults := request.NewTask{Repo: t.Folder, Settings: request.Settings{}}
	if here, _ := os.Getwd(); files.Resolve(here) != t.Folder {
		add = append(add, "--repo", t.Folder)
	}
	if t.Base != "" {
		defaults.Base = t.Base
		add = append(add, "--base", t.Base)
	}
	a.out.say("")
	tasks, err := readTasks(a, path, "", defaults)
	if err == nil {
		err = previewTasks(ctx, a, s, tasks, "")
	}
	if err != nil { // The fault is this shell's or the settings', and the plan stands.
		a.note("as things are here, adding it would be refused: %v", err)
	}
	var checks []string
	for _, n := range tasks {
		for _, check := range n.Settings["check"] {
			if !slices.Contains(checks, check) {
				checks = append(checks, check)
			}
		}
	}
	if len(checks) > 0 {
		a.out.print(warn, "\nIts tasks would run these commands, as checks:")
		a.out.say(indented("  ", a.out.paint(normal, strings.Join(checks, "\n"))))
	}
	a.out.print(good, "\nThe plan is in %s, and nothing is queued.", path)
	a.out.fields("spent", t.Spent())
	a.out.printRemarks(t.Task)
	a.out.say("\nRead it and edit it. Then:")
	a.out.print(normal, "  %s", text.Shell(add...))
	a.out.print(faint, "Or have it revised:\n  midwatch reply %d \"…\" && midwatch plan --task %[1]d", t.ID)
}
