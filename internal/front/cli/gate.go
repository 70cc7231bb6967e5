package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func gateCommand(a *app) *cobra.Command {
	var all bool
	list := a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
		gates := s.View.EachGate(ctx, all)
		if a.json {
			return printDocument(ctx, a.out, gates)
		}
		listed := false
		for gate, err := range gates {
			if err != nil {
				return err
			}
			if listed {
				a.out.say("")
			}
			a.out.printGate(gate)
			listed = true
		}
		if !listed {
			a.out.say("No gate is open.")
		}
		return nil
	})
	cmd := &cobra.Command{
		Use:   "gate",
		Short: "List and answer the questions that tasks are waiting on",
		Long: `A gate is a question for you, with answers to choose from. Every blocked task
has one. Only the tasks that a gate names wait for the answer; all other work
goes on.

"midwatch gate" lists the open questions, and "midwatch gate resolve" answers
one.`,
		Example: `  midwatch gate list
  midwatch gate resolve g3 retry --note "Use the v2 API"`,
		Args: cobra.NoArgs,
		RunE: list,
	}
	listing := &cobra.Command{Use: "list", Short: "List the open questions", Args: cobra.NoArgs, RunE: list}
	for _, lister := range []*cobra.Command{cmd, listing} {
		lister.Flags().BoolVarP(&all, "all", "a", false, "also list the questions that have been answered")
	}
	cmd.AddCommand(listing, gateOpenCommand(a), gateResolveCommand(a))
	return cmd
}

func (s *screen) printGate(gate view.Gate) {
	s.say(s.paint(strong, "Gate "+gate.Name+": ") + s.paint(normal, firstLines(gate.Question, 30)))
	s.fields(
		"holds", taskList(gate.Tasks), "opened", ago(gate.OpenedAt)+", by "+gate.OpenedBy,
		"why", excerpt(gate.Why), "remedy", gate.Remedy, "advice", gate.Recommendation,
	)
	if gate.ResolvedAt != nil {
		s.fields("answer", gate.Answer+", by "+gate.ResolvedBy, "note", gate.Note)
	} else {
		s.fields("answer", resolveLine(gate))
	}
}

func taskList(ids []fleet.TaskID) string {
	if len(ids) == 0 {
		return ""
	}
	return "task " + text.List(ids)
}

// gateLine puts a gate's question on one line. The gates that midwatch opens name their task in the question.
func gateLine(gate view.Gate) string {
	line := text.Line(gate.Question, 600)
	if gate.Kind == fleet.GateQuestion && len(gate.Tasks) > 0 {
		line = "About " + taskList(gate.Tasks) + ": " + line
	}
	if gate.Recommendation != "" {
		line += " (recommended: " + gate.Recommendation + ")"
	}
	return line
}

// resolveLine is the command that answers a gate, with each option as a shell would need it.
func resolveLine(gate view.Gate) string {
	options := make([]string, len(gate.Options))
	for i, option := range gate.Options {
		options[i] = text.Shell(option)
	}
	return fmt.Sprintf("midwatch gate resolve %s {%s}", gate.Name, strings.Join(options, " | "))
}

func gateOpenCommand(a *app) *cobra.Command {
	var n request.NewGate
	var listed, tasks []string
	cmd := &cobra.Command{
		Use:   "open QUESTION",
		Short: "Ask a person a question, and print the gate's id",
		Long: `Ask a person a question, and print the gate's id. The tasks that you name with
--task wait for the answer, and their agents are then told it. The answer
"cancel" cancels those tasks instead.

When an agent asks from inside its run, its own task waits. The agent should
then end its turn.`,
		Example: `  midwatch gate open "Which database?" --why "The spec names both" \
    --option postgres --option sqlite --recommend sqlite --task 12`,
		Args: wantArgs(0, 1),
	}
	flags := cmd.Flags()
	flags.StringVar(&n.Question, "question", "", "give the question as `TEXT` here, instead of as an argument")
	flags.StringVar(&n.Why, "why", "", "`TEXT` that says why the question matters")
	flags.StringArrayVar(&n.Options, "option", nil, "a possible `ANSWER` (repeatable; default: continue and cancel)")
	flags.StringSliceVar(&listed, "options", nil, "several possible `ANSWERS`, separated by commas")
	flags.StringVar(&n.Recommendation, "recommend", "", "the `ANSWER` that you would choose")
	flags.StringArrayVar(&tasks, "task", nil, "stop task `ID` until the question is answered (repeatable)")
	requestFlag(cmd, &n.RequestID)
	flags.SortFlags = false
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName { // Agents guess at names.
		aliases := map[string]string{"recommendation": "recommend", "recommended": "recommend", "tasks": "task", "hold": "task"}
		return pflag.NormalizedName(cmp.Or(aliases[name], name))
	})
	cmd.RunE = a.withNewState(func(ctx context.Context, s *service.Service, args []string) (err error) {
		if len(args) > 0 && n.Question != "" {
			return fleet.Invalid.Errorf("the question was given twice")
		}
		n.Question += strings.Join(args, "")
		n.Options = append(n.Options, listed...)
		if n.Tasks, err = taskIDs(tasks); err != nil {
			return err
		}
		gate, err := s.OpenGate(ctx, n)
		if err == nil {
			err = s.State.ReviveDaemon(ctx)
		}
		switch {
		case err != nil:
			return err
		case slices.Contains(gate.Tasks, s.State.Actor.Run.Task):
			a.note("your question is with a person. End your turn now, and do not wait: you will be resumed with the answer")
		}
		if a.json {
			return printJSON(a.out, gate)
		}
		if a.out.terminal {
			a.out.say(gate.Name)
		} else { // A program compares it with the ids in JSON.
			a.out.say(gate.ID)
		}
		return nil
	})
	return cmd
}

func gateResolveCommand(a *app) *cobra.Command {
	var answer request.Answer
	cmd := &cobra.Command{
		Use:               "resolve GATE OPTION [--note TEXT]",
		Short:             "Answer a question, so that its tasks go on",
		Example:           `  midwatch gate resolve g3 sqlite --note "Keep the schema portable"`,
		Args:              wantArgs(2, 2),
		ValidArgsFunction: a.completeAnswers,
	}
	cmd.Flags().StringVar(&answer.Note, "note", "", "pass `TEXT` to the agent with your answer")
	requestFlag(cmd, &answer.RequestID)
	cmd.RunE = a.withState(func(ctx context.Context, s *service.Service, args []string) error {
		answer.Gate, answer.Option = args[0], args[1]
		gate, err := s.ResolveGate(ctx, answer)
		if err == nil {
			err = s.State.ReviveDaemon(ctx)
		}
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, gate)
		}
		a.out.print(normal, "Gate %s is resolved: %s.", gate.Name, gate.Answer)
		tasks, err := s.View.Tasks(ctx, gate.Tasks...)
		a.out.table("  ", taskRows(tasks, a.out.width()))
		return err
	})
	return cmd
}

// completeAnswers offers the open gates, and then the options of the one chosen.
func (a *app) completeAnswers(cmd *cobra.Command, args []string, _ string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
	if s, err := a.open(cmd.Context(), state.Open); err == nil {
		defer s.State.Close()
		gates, _ := s.View.Gates(cmd.Context(), view.GateFilter{}) // A shell is no place for an error.
		for _, gate := range gates {
			if len(args) == 0 {
				offers = append(offers, cobra.CompletionWithDesc(gate.Name, text.Line(gate.Question, 80)))
			} else if len(args) == 1 && (args[0] == gate.Name || args[0] == gate.ID) {
				offers = gate.Options
			}
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
