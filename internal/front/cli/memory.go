package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

func memoryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "memory",
		Short: "Keep and search notes for a project's agents",
		Long: `A project's agents share a memory of notes. Each new conversation is given the
few notes that are most relevant to its task. All checkouts and worktrees of one
repository count as one project.`,
		Example: `  midwatch memory remember "The integration tests need TZ=UTC" --tag tests
  midwatch memory recall "why do the tests fail"`,
		Args: cobra.NoArgs,
		RunE: showHelp,
	}
	var partition request.Partition
	flags := cmd.PersistentFlags()
	flags.StringVar(&partition.Repo, "repo", "", "use the memory of the project at `DIR` (default: here)")
	flags.StringVar(&partition.Session, "session", "", "use the private memory of the session `ID` instead; task 12's session is task-12")
	cmd.AddCommand(rememberCommand(a, &partition), recallCommand(a, &partition), forgetCommand(a, &partition))
	return cmd
}

func rememberCommand(a *app, partition *request.Partition) *cobra.Command {
	var entry request.NewEntry
	cmd := &cobra.Command{Use: "remember TEXT", Short: "Save a note and print its id (TEXT - reads standard input)", Args: wantArgs(1, 0)}
	cmd.Flags().StringVar(&entry.Type, "type", "semantic", "the note's `TYPE`: episodic, semantic, procedural or working")
	cmd.Flags().StringSliceVar(&entry.Tags, "tag", nil, "a `TAG` for the note (repeatable)")
	entry.Importance = cmd.Flags().Float64("importance", request.DefaultImportance, "how much the note matters, as a `NUMBER` from 0 to 1")
	encodingFlag(a, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		entry.Partition = *partition
		if entry.Content, err = wordsOf(a, args); err != nil {
			return err
		}
		stored, err := service.Remember(cmd.Context(), a.env, entry)
		if err != nil || a.json {
			return printUnless(err, a.out, stored)
		}
		a.out.say(stored.ID)
		return nil
	}
	return cmd
}

func recallCommand(a *app, partition *request.Partition) *cobra.Command {
	var query request.Recall
	cmd := &cobra.Command{Use: "recall QUERY", Short: "List the notes that match (QUERY - reads standard input)", Args: wantArgs(1, 0)}
	cmd.Flags().StringVar(&query.Type, "type", "", "list only the notes of this `TYPE`")
	cmd.Flags().StringSliceVar(&query.Tags, "tag", nil, "list only the notes with this `TAG` (repeatable)")
	cmd.Flags().IntVar(&query.Limit, "limit", 10, "list at most `N` notes, and never more than 100")
	encodingFlag(a, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		query.Partition = *partition
		if query.Query, err = wordsOf(a, args); err != nil {
			return err
		}
		return a.recall(cmd.Context(), query)
	}
	return cmd
}

func forgetCommand(a *app, partition *request.Partition) *cobra.Command {
	return &cobra.Command{
		Use:   "forget ID",
		Short: "Remove a note",
		Args:  wantArgs(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := service.Forget(cmd.Context(), a.env, *partition, args[0]); err != nil || a.json {
				return printUnless(err, a.out, struct {
					ID string `json:"id"`
				}{args[0]})
			}
			a.out.print(normal, "%s is forgotten.", args[0])
			return nil
		},
	}
}

func wordsOf(a *app, args []string) (string, error) {
	if len(args) == 1 && args[0] == "-" {
		return readText(a, "the text", "-")
	}
	return strings.Join(args, " "), nil
}

func (a *app) recall(ctx context.Context, query request.Recall) error {
	found, err := view.Recall(ctx, a.env, query)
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
