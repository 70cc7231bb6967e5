package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/front/review"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func reviewCommand(a *app) *cobra.Command {
	var asked request.Review
	cmd := &cobra.Command{
		Use:   "review [ID…]",
		Short: "Read finished work, and merge, answer or reject it with one key",
		Long: `Step through the finished work that you have not yet decided on. Doubtful work
comes first. One key decides each task:

  l  land it: check it again, and merge it    r  reply to its agent
  p  open its pull request                    x  reject it
  a  accept it                                s  skip it
  ?  list all keys

The flags make the same decisions without the screen. With no terminal, review
only prints the tasks.`,
		Example: `  midwatch review
  midwatch review 12 13 --land
  midwatch review 14 --reply "Keep the old flag working"
  midwatch review 15 --reject --note "We chose the other library"`,
		ValidArgsFunction: a.completeTasks(fleet.TaskDone),
	}
	flags := cmd.Flags()
	flags.Bool("land", false, "merge the tasks, checking each again first")
	flags.Bool("pr", false, "push the tasks' branches, and open pull requests")
	flags.BoolVar(&asked.Accept, "accept", false,
		"accept the tasks, even with concerns such as deleted tests; without --land the work stays on its branch")
	reply := flags.String("reply", "", "send `TEXT` to the tasks' agents")
	flags.Bool("reject", false, "reject the tasks: they keep their branches, and are never merged")
	flags.StringVar(&asked.Text, "note", "", "`TEXT` that says why you accept or reject the tasks")
	namingFlag(cmd, "into", &asked.Into, "branch", "merge into `BRANCH` (default: the branch that each task was added on)")
	flags.BoolVar(&asked.Squash, "squash", false, "merge each task's work as one commit")
	selectionFlags(cmd, &asked.Of)
	requestFlag(cmd, &asked.RequestID)
	flags.SortFlags = false
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, _ []string) (err error) {
		if asked.Decision, err = decisionOf(cmd); err != nil {
			return err
		}
		switch {
		case asked.Text != "" && (asked.Decision == "" || *reply != ""):
			return fleet.Invalid.Errorf("--note is for --accept or --reject")
		case asked.Decision == "":
			return readReviews(ctx, a, s, asked)
		case asked.Decision == fleet.DecideReply:
			asked.Text = *reply
		}
		return decideReviews(ctx, a, s, asked)
	})
	return cmd
}

// decisionOf returns the one decision that a command's flags name, or none.
func decisionOf(cmd *cobra.Command) (fleet.Decision, error) {
	var given []fleet.Decision
	for _, decision := range fleet.Decisions() {
		flag := cmd.Flags().Lookup(string(decision))
		if flag.Changed && (decision == fleet.DecideReply || flag.Value.String() == "true") {
			given = append(given, decision)
		}
	}
	switch {
	case len(given) == 0:
		return "", nil
	case len(given) == 1, len(given) == 2 && given[0] == fleet.DecideLand && given[1] == fleet.DecideAccept:
		return given[0], nil
	}
	return "", fleet.Invalid.Errorf("both --%s and --%s were given", given[0], given[1])
}

func decideReviews(ctx context.Context, a *app, s *service.Service, asked request.Review) error {
	done, err := s.Review(ctx, asked)
	if err == nil {
		err = s.State.ReviveDaemon(ctx)
	}
	if err != nil {
		return err
	}
	a.notes(done.Advice)
	if asked.Decision != fleet.DecideAccept && asked.Decision != fleet.DecideReject {
		a.noteNoDaemon(ctx, s)
	}
	switch id := asked.Of.One(); {
	case id == 0:
		return printSelected(ctx, a, s, done.Selected, view.Decided(asked.Decision))
	case a.json:
		return a.printTask(ctx, s, id)
	default:
		a.out.print(normal, "Task %d is %s.", id, view.Decided(asked.Decision))
		return nil
	}
}

func readReviews(ctx context.Context, a *app, s *service.Service, asked request.Review) error {
	queue, err := reviewQueue(ctx, s, asked.Of)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.out, queue)
	case len(queue.Items) == 0:
		a.out.say("Nothing waits for your review.")
		return nil
	case a.out.terminal && term.IsTerminal(int(os.Stdin.Fd())):
		entries, err := review.Run(ctx, s, a.env, queue.Items, asked)
		printReviewed(a, entries, queue.Count)
		return err
	}
	for _, item := range queue.Items {
		a.out.printReviewItem(item)
	}
	if more := queue.Count - len(queue.Items); more > 0 {
		a.out.print(normal, "And %d more.", more)
	}
	a.out.print(faint,
		"`midwatch diff ID` shows a change, and `midwatch review ID` takes --land, --pr, --accept, --reply TEXT or --reject.")
	return nil
}

// printReviewed leaves a record of a review on the terminal, with any words that were not sent.
func printReviewed(a *app, entries []review.Entry, waiting int) {
	var rows [][]cell
	var underWay []string
	for _, e := range entries {
		id := e.Item.Task.ID
		if e.Decision == "" {
			continue
		}
		rows = append(rows, []cell{plain(id), plain(text.Line(e.Item.Task.Title, shortTitle)), {good, view.Decided(e.Decision)}})
		if e.Decision != fleet.DecideAccept && e.Decision != fleet.DecideReject {
			underWay = append(underWay, id.String())
		}
	}
	a.out.table("", rows)
	for _, e := range entries {
		a.notes(e.Advice)
		if e.Unsent != "" {
			a.note("your reply to task %d was not sent: %s", e.Item.Task.ID, e.Unsent)
		}
	}
	if left := waiting - len(rows); left > 0 {
		a.out.print(normal, "Left for later: %s.", text.Count(left, "task"))
	}
	if len(underWay) > 0 {
		a.out.print(faint, "`midwatch wait %s` waits until that is through.", strings.Join(underWay, " "))
	}
}

// reviewQueue returns the tasks that are named, whatever their state, or else those of the selection that wait for a review.
func reviewQueue(ctx context.Context, s *service.Service, of request.Selection) (queue view.ReviewQueue, err error) {
	_ = state.NoteMerged(ctx, s.State)
	if of.Empty() {
		return s.View.ReviewQueue(ctx)
	}
	found, err := s.State.Select(ctx, of)
	if err != nil {
		return queue, err
	}
	if of.Filters() {
		queue, err = s.View.ReviewQueue(ctx)
		queue.Items = slices.DeleteFunc(queue.Items, func(item view.ReviewItem) bool { return !slices.Contains(found.IDs, item.Task.ID) })
	} else {
		queue.Items, err = s.View.ReviewOf(ctx, found.IDs...)
	}
	queue.Count = len(queue.Items)
	return queue, err
}

func (s *screen) printReviewItem(item view.ReviewItem) {
	t := item.Task
	s.print(strong, "Task %d: %s", t.ID, t.Title)
	var changes string
	if t.Changes != nil {
		changes = fmt.Sprintf("%s, on %s", t.Changes, t.Branch)
	}
	s.fields(
		"state", t.Standing(), "doubts", strings.Join(item.Doubts, "\n"), "result", firstLines(strings.TrimSpace(t.Result), 12),
		"changes", changes, "checks", strings.Join(item.Checks, "\n"), "spent", item.Spent,
		"overlaps", strings.Join(view.Each(item.Overlaps, view.Overlap.Line), "\n"), "decisions", text.List(item.Decisions),
	)
	s.say("")
}
