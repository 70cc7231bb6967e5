package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/report"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func reportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Report a status, a review, a stage or a lesson, as an agent",
		Long: `An agent uses this command to say how its work stands.

Inside a run, midwatch knows the service and the agent, and acts on the status:
FAILED fails the run, RUNNING counts as progress, and BLOCKED asks a person.

Outside a run, give --service and --agent. The report is then recorded, but
changes no task.`,
		Example: report.Forms(""),
		Args:    cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return report.Refuse("", fleet.Invalid.Errorf("say what to report: status, review, stage or lesson"))
			}
			return report.Refuse("", fleet.Invalid.Errorf("%q is not a kind of report", text.Line(args[0], 60)))
		},
	}
	cmd.SetFlagErrorFunc(withForms(""))
	cmd.AddCommand(
		reportKindCommand(a, fleet.ReportStatus, "KEYWORD [DETAILS]", "Say DONE, FAILED, RUNNING, BLOCKED or BLOCKED_EXTERNAL"),
		reportKindCommand(a, fleet.ReportReview, "[JSON | FILE | -]", "Give a review's verdict and findings"),
		reportKindCommand(a, fleet.ReportStage, "--project NAME --service NAME --state STATE",
			"Say which stage a service has reached, such as DEPLOYED"),
		reportKindCommand(a, fleet.ReportLesson, "--problem TEXT --root-cause TEXT --fix TEXT --prevention TEXT",
			"Record a problem and its fix, for others to learn from"),
	)
	return cmd
}

func withForms(kind fleet.ReportKind) func(*cobra.Command, error) error {
	return func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; the valid forms are:\n%s", err, report.Forms(kind))
	}
}

func reportKindCommand(a *app, kind fleet.ReportKind, usage, short string) *cobra.Command {
	form := report.Form{Kind: kind, Flags: map[report.Field]string{}}
	var file, requestID string
	cmd := &cobra.Command{Use: string(kind) + " " + usage, Short: short, Example: report.Forms(kind)}
	cmd.SetFlagErrorFunc(withForms(kind))
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(report.FieldNamed(name))
	})
	for _, field := range report.Fields(kind) {
		cmd.Flags().Func(string(field), field.Help(), func(value string) error {
			if form.Flags[field] != "" && form.Flags[field] != value {
				return fleet.Invalid.Errorf("it is given twice")
			}
			form.Flags[field] = value
			return nil
		})
	}
	cmd.Flags().StringVar(&file, "file", "", "read the report as JSON from `FILE` (- is standard input)")
	encodingFlag(a, cmd)
	requestFlag(cmd, &requestID)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if form.Args, form.Document, err = reportDocument(a, kind, args, file); err != nil {
			return report.Refuse(kind, err)
		}
		filed, err := a.fileReport(cmd.Context(), form, requestID)
		switch {
		case err != nil:
			return err
		case a.json:
			return printJSON(a.out, filed)
		}
		by := fleet.Reporter{Service: filed.Service, Agent: filed.Agent}
		a.out.print(normal, "Reported the %s of %s: %s", kind, by.Name(), filed.Gist)
		if filed.Run != nil && filed.Status != nil && filed.Status.Blocks() {
			a.out.say("A person is asked. End your turn now: the answer will reach you here.")
		}
		return nil
	}
	return cmd
}

// reportDocument finds a report's JSON, if it has any, and returns the other arguments too.
func reportDocument(a *app, kind fleet.ReportKind, args []string, file string) (rest []string, document string, err error) {
	// A review's JSON may follow a service and an agent. The JSON of any other kind stands alone.
	review := kind == fleet.ReportReview
	n := len(args)
	switch {
	case file != "":
	case n == 1 || review && n == 3:
		switch last := args[n-1]; {
		case strings.IndexAny(strings.TrimSpace(last), "{[`") == 0:
			return args[:n-1], last, nil
		case review || last == "-":
			args, file = args[:n-1], last
		default:
			return args, "", nil
		}
	case !review || term.IsTerminal(int(os.Stdin.Fd())):
		return args, "", nil
	}
	document, err = readText(a, "the "+string(kind), file)
	return args, document, err
}

func (a *app) fileReport(ctx context.Context, form report.Form, requestID string) (view.Report, error) {
	if step, inside := service.Within(a.env); inside {
		return step.Report(form, requestID)
	}
	r, err := form.Read(fleet.Reporter{})
	if err != nil {
		return view.Report{}, err
	}
	s, err := a.open(ctx, state.Create)
	if err != nil {
		return view.Report{}, err
	}
	defer s.State.Close()
	defer a.updateOpsFolder(ctx, s)
	return s.Report(ctx, r, requestID)
}

// reportLines says what a run has reported.
func reportLines(reports []view.Report, run fleet.RunID) string {
	var lines []string
	for _, r := range reports {
		if r.Run == nil || *r.Run != run {
			continue
		}
		lines = append(lines, string(r.Kind)+" "+r.Gist)
		if r.Review != nil {
			for _, finding := range r.Review.Findings {
				lines = append(lines, "  - "+text.Line(finding, 300))
			}
		}
	}
	return strings.Join(lines, "\n")
}
