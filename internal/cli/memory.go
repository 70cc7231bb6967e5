package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/memory"
)

func (a *app) memoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "memory",
		Short: "Remember and recall what a project's agents should know",
		Long: `A project's agents share a memory, and each new conversation gets the few entries
that bear most on its task. All checkouts and worktrees of a repository are one project.`,
		Example: `  midwatch memory remember "The integration tests need TZ=UTC" --tag tests
  midwatch memory recall "why do the tests fail"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	dir := cmd.PersistentFlags().String("repo", "", "use the memory of the project at `DIR` (default: here)")
	session := cmd.PersistentFlags().String("session", "", "use the own memory of the session `ID` instead; a task's is task-12")
	with := func(act func(context.Context, service.Memory, []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			m, err := service.MemoryOf(cmd.Context(), a.env, *dir, *session)
			if err != nil {
				return err
			}
			return act(cmd.Context(), m, args)
		}
	}

	var entry memory.Entry
	remember := &cobra.Command{Use: "remember TEXT", Short: "Store an entry, and print its id; - is standard input", Args: wantArgs(1, 0)}
	remember.Flags().StringVar((*string)(&entry.Type), "type", "semantic", "its `TYPE`: episodic, semantic, procedural or working")
	remember.Flags().StringSliceVar(&entry.Tags, "tag", nil, "a `TAG` for it (repeatable)")
	remember.Flags().Float64Var(&entry.Importance, "importance", 0.5, "from 0 to 1")
	remember.RunE = with(func(ctx context.Context, m service.Memory, args []string) (err error) {
		if entry.Content, err = wordsOf(args); err != nil {
			return err
		}
		stored, err := m.Remember(ctx, entry)
		if err != nil || a.json {
			return printUnless(err, a.out, stored)
		}
		a.out.say(stored.ID)
		return nil
	})

	var query memory.Query
	recall := &cobra.Command{Use: "recall QUERY", Short: "List the entries that bear on some words; - is standard input", Args: wantArgs(1, 0)}
	recall.Flags().StringVar((*string)(&query.Type), "type", "", "only those of this `TYPE`")
	recall.Flags().StringSliceVar(&query.Tags, "tag", nil, "only those with this `TAG` (repeatable)")
	recall.Flags().IntVar(&query.Limit, "limit", 10, "at most `N`, and never more than 100")
	recall.RunE = with(func(ctx context.Context, m service.Memory, args []string) (err error) {
		if query.Text, err = wordsOf(args); err != nil {
			return err
		}
		return a.recall(ctx, m, query)
	})

	cmd.AddCommand(remember, recall, &cobra.Command{
		Use: "forget ID", Short: "Remove an entry", Args: wantArgs(1, 1),
		RunE: with(func(ctx context.Context, m service.Memory, args []string) error {
			if err := m.Forget(ctx, args[0]); err != nil || a.json {
				return printUnless(err, a.out, map[string]string{"id": args[0]})
			}
			a.out.print(normal, "%s is forgotten.", args[0])
			return nil
		}),
	})
	return cmd
}

func wordsOf(args []string) (string, error) {
	if len(args) == 1 && args[0] == "-" {
		return service.ReadText("the text", "-")
	}
	return strings.Join(args, " "), nil
}

func (a *app) recall(ctx context.Context, m service.Memory, query memory.Query) error {
	found, err := m.Recall(ctx, query)
	if err != nil || a.json {
		return printUnless(err, a.out, found)
	}
	if len(found) == 0 {
		a.note("nothing that is remembered bears on that")
	}
	for _, e := range found {
		about := append([]string{e.ID, string(e.Type), fmt.Sprintf("relevance %.2f", *e.Relevance), ago(e.UpdatedAt)}, e.Tags...)
		a.out.print(faint, "%s", strings.Join(about, " · "))
		a.out.print(normal, "%s", indented("  ", e.Content))
	}
	return nil
}
