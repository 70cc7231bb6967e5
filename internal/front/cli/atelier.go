package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/atelier"
	"github.com/midwatch/midwatch/internal/view"
)

func atelierCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "atelier",
		Short: "Stand in for agent-atelier's watchdog and state-commit",
		Long: `These commands stand in for agent-atelier's watchdog and state-commit. They work
directly on a repository's .agent-atelier folder, and need neither midwatch's
database nor its daemon. They print JSON, even when they refuse a request.`,
		Args: cobra.NoArgs,
		RunE: showHelp,
	}
	cmd.AddCommand(atelierTickCommand(a), atelierCommitCommand(a))
	return cmd
}

func atelierTickCommand(a *app) *cobra.Command {
	var summary bool
	cmd := &cobra.Command{
		Use:     "tick",
		Short:   "Queue stale work items again, and raise alerts",
		Example: "  midwatch atelier tick --root ~/shop --summary",
	}
	cmd.Flags().BoolVar(&summary, "summary", false, "print a summary to read, instead of JSON")
	forPerson := func() bool { return summary && !a.json }
	tick := func(ctx context.Context, repo atelier.Repo, requestID string) error {
		report, err := repo.Tick(ctx, requestID)
		switch {
		case err != nil:
			return err
		case forPerson():
			a.printAtelierTick(report)
			return nil
		}
		return printIndented(a.out, report)
	}
	return a.onAtelier(cmd, tick, func(r *atelier.Refusal) error {
		if forPerson() {
			a.exit(r)
			return nil
		}
		return printIndented(a.out, struct {
			Accepted bool           `json:"accepted"`
			Error    atelier.Reason `json:"error"`
			*atelier.Refusal
		}{false, r.Reason, r})
	})
}

func (a *app) printAtelierTick(r atelier.Report) {
	if r.Repaired != nil {
		a.note("an interrupted transaction was finished first")
	}
	if r.Replayed {
		a.note("this is the result of the first tick with that request id")
	}
	for _, file := range r.Unreadable {
		a.note("%s", file.Message)
	}
	t := view.Tick{Standing: r.Standing, Healthy: r.Healthy}
	for _, item := range r.Recovered {
		t.Recovered = append(t.Recovered, view.Requeued{Task: item.Item, Action: item.Action, Reason: item.Reason})
	}
	for _, alert := range r.Alerts {
		t.Alerts = append(t.Alerts, view.NewAlert{Message: alert.Message})
	}
	for _, e := range r.Escalations {
		t.Escalations = append(t.Escalations, view.Escalation{Task: e.Item, Reason: e.Reason})
	}
	a.out.printTick(t)
}

func atelierCommitCommand(a *app) *cobra.Command {
	var replay bool
	cmd := &cobra.Command{
		Use:   "commit",
		Short: "Apply the transaction or the verb that is on standard input",
		Example: `  midwatch atelier commit < transaction.json
  midwatch atelier commit --replay`,
	}
	cmd.Flags().BoolVar(&replay, "replay", false, "only finish an interrupted transaction, and read no input")
	commit := func(ctx context.Context, repo atelier.Repo, requestID string) (err error) {
		var result atelier.Committed
		switch {
		case replay:
			result, err = repo.Replay(ctx, requestID)
		case term.IsTerminal(int(os.Stdin.Fd())):
			err = fleet.Invalid.Errorf("commit reads a transaction from standard input, which is a terminal")
		default:
			result, err = repo.Commit(ctx, os.Stdin, requestID)
		}
		if err != nil {
			return err
		}
		return printIndented(a.out, result)
	}
	return a.onAtelier(cmd, commit, func(r *atelier.Refusal) error {
		return printIndented(a.out, struct {
			Committed bool `json:"committed"`
			*atelier.Refusal
		}{false, r})
	})
}

// atelierAction is the body of a command that works on agent-atelier's files.
type atelierAction func(ctx context.Context, repo atelier.Repo, requestID string) error

// onAtelier makes act the body of a command. Every error of the command, of usage too, is printed by show.
func (a *app) onAtelier(cmd *cobra.Command, act atelierAction, show func(*atelier.Refusal) error) *cobra.Command {
	var root, requestID string
	cmd.Flags().StringVar(&root, "root", "",
		"the `DIR` that holds .agent-atelier (default: the top of this repository, or else this folder)")
	requestFlag(cmd, &requestID)

	refuse := func(err error) error {
		if err == nil || errors.Is(err, context.Canceled) {
			return err
		}
		r := atelier.Explain(err)
		if err := show(r); err != nil {
			return err
		}
		return exitCode(exitCodeOf(r.Reason.Kind()))
	}
	misused := func(_ *cobra.Command, err error) error {
		return refuse(fleet.Invalid.Errorf("%w; see `%s --help`", err, cmd.CommandPath()))
	}
	cmd.SetFlagErrorFunc(misused)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return misused(cmd, errors.New(cmd.Name()+" takes no arguments"))
		}
		return nil
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		dir, err := a.atelierRoot(cmd.Context(), root)
		if err == nil {
			err = act(cmd.Context(), atelier.Repo{Root: dir, Now: time.Now}, requestID)
		}
		return refuse(err)
	}
	return cmd
}

func (a *app) atelierRoot(ctx context.Context, given string) (string, error) {
	if given == "" {
		checkout, err := worktree.Find(ctx, a.env, ".")
		return checkout.Root, err
	}
	if info, err := os.Stat(given); err != nil || !info.IsDir() {
		return "", fleet.Invalid.Errorf("--root %s is not a folder", given)
	}
	return filepath.Abs(given)
}

// printIndented lays JSON out as agent-atelier does, on a pipe too, since callers grep it.
func printIndented[T any](s *screen, v T) error {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	document := b.String()
	if s.terminal {
		document = text.Clean(document)
	}
	_, err := s.file.Write([]byte(document))
	return err
}
