package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func summaryCommand(a *app) *cobra.Command {
	var since, format string
	var markdown bool
	var period time.Duration
	cmd := &cobra.Command{
		Use:   "summary",
		Short: "Sum up the night: what needs you, what finished, what it cost",
		Example: `  midwatch summary
  midwatch summary --since 48h --markdown > weekend.md`,
		Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) (err error) {
			if format, err = summaryFormat(format, markdown, a.json); err != nil {
				return err
			}
			a.json = format == "json"
			if period, err = units.ParseDuration(since); err != nil || period == 0 {
				return fleet.Invalid.Errorf("--since: %q is not a period such as 12h or 2d", since)
			}
			return nil
		},
		RunE: a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
			_ = state.NoteMerged(ctx, s.State)
			report, err := s.View.Summary(ctx, period)
			if err != nil {
				return err
			}
			title := fmt.Sprintf("The last %s, since %s", units.Duration(period), report.Since.Local().Format("Mon 2 Jan 15:04"))
			if a.json {
				return printDocument(ctx, a.out, &report)
			}
			write, titleWidth, columns := a.out.summaryText, shortTitle, a.out.width()
			next := a.out.paint(strong, "Next: ") + report.Next
			if format == "markdown" {
				write, titleWidth, columns, next = a.out.summaryMarkdown, summaryLineWidth, 0, "Next: `"+report.Next+"`"
			}
			finished, err := summaryFinished(ctx, report, titleWidth, columns)
			if err == nil {
				write(title, summaryParts(report, finished, titleWidth))
				a.out.say("\n" + next)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&since, "since", "12h", "cover this `PERIOD` before now")
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print Markdown")
	cmd.Flags().StringVar(&format, "format", "", "print this `FORMAT`: text, markdown or json")
	return cmd
}

func summaryFormat(named string, markdown, json bool) (string, error) {
	switch {
	case !slices.Contains([]string{"", "text", "markdown", "json"}, named):
		return "", fleet.Invalid.Errorf("unknown format %q", named).Try("the formats are text, markdown and json")
	case markdown && (json || cmp.Or(named, "markdown") != "markdown"), json && cmp.Or(named, "json") != "json":
		return "", fleet.Invalid.Errorf("more than one format was given")
	case markdown:
		return "markdown", nil
	case json:
		return "json", nil
	}
	return named, nil
}

// summaryPart is a part of the report, in no format yet: a table, then sentences.
type summaryPart struct {
	title   cell
	columns []string
	rows    [][]cell
	below   []string // if set, has a line for beneath each row
	lines   []string
}

func summaryParts(r view.Summary, finished summaryPart, titleWidth int) []summaryPart {
	title := func(words string) cell { return plain(text.Line(words, titleWidth)) }
	recovered := summaryPart{title: cell{strong, "Recovered"}, columns: []string{"Task", "Title", "Done after"}}
	for _, t := range r.Recovered {
		recovered.rows = append(recovered.rows, []cell{plain(t.Task), title(t.Title), plain(text.List(t.Outcomes))})
	}

	unfinished := summaryPart{title: cell{strong, "Running and waiting"}, columns: []string{"Task", "State", "Agent", "Title", "Doing"}}
	unfinished.rows = titledRows(slices.Concat(r.Running, r.Waiting), titleWidth)
	if more := r.Queued - len(r.Waiting); more > 0 {
		unfinished.lines = []string{fmt.Sprintf("And %d more; midwatch ls lists them.", more)}
	}

	lost := summaryPart{title: cell{strong, "Lost to limits"}, columns: []string{"Account", "Time"}}
	for _, l := range r.Lost {
		waited := time.Duration(l.Seconds * float64(time.Second)).Round(time.Second)
		lost.rows = append(lost.rows, []cell{plain(l.Account), plain(units.About(waited))})
	}

	quota := summaryPart{title: cell{strong, "Quota"}, columns: []string{"Account", "Window", "Use"}, rows: quotaRows(r.Accounts)}
	usage := summaryPart{title: cell{strong, "Usage"}, lines: []string{r.Spending.Line()}}
	timedOut := summaryPart{title: cell{warn, "Decided without you"}, lines: view.Each(r.TimedOut, view.Gate.TimeoutLine)}
	pulls := summaryPart{title: cell{strong, "Pull requests"}, columns: []string{"Task", "Title", "State", "Address"}}
	pulls.rows = pullRows(r.PullRequests, titleWidth)
	return slices.DeleteFunc([]summaryPart{summaryNeeds(r), timedOut, finished, pulls, recovered, unfinished, lost, quota, usage},
		func(p summaryPart) bool { return len(p.rows)+len(p.lines) == 0 })
}

func summaryNeeds(r view.Summary) summaryPart {
	var lines []string
	if daemon, amiss := r.Daemon.Line(r.Queued+len(r.Running)+len(r.PullRequests) > 0); amiss {
		lines = append(lines, daemon)
	}
	for _, alert := range r.Alerts {
		if !alert.Echo {
			lines = append(lines, alert.Priority+" "+alert.Message)
		}
	}
	for _, gate := range r.Gates {
		line := gateLine(gate)
		if gate.Remedy != "" {
			line += " (" + gate.Remedy + ")"
		}
		lines = append(lines, line+" → "+resolveLine(gate))
	}
	lines = append(lines, r.RemarkLines(len(r.Doubtful)+len(r.PullRequests)+len(r.Warnings))...)
	if len(lines) == 0 {
		return summaryPart{title: cell{strong, "Needs you"}, lines: []string{"Nothing."}}
	}
	return summaryPart{title: cell{bad, "Needs you"}, lines: lines}
}

const summaryLineWidth = 1000

func (s *screen) summaryText(title string, parts []summaryPart) {
	s.print(faint, "%s", title)
	for _, part := range parts {
		s.say("\n" + s.paint(part.title.tone, part.title.words))
		for i, row := range s.aligned("  ", part.rows) {
			s.say(row)
			if part.below != nil && part.below[i] != "" {
				s.print(faint, "      %s", s.fit(part.below[i], len("      ")))
			}
		}
		for _, line := range part.lines {
			s.say("  " + text.Line(line, summaryLineWidth))
		}
	}
}

func (s *screen) summaryMarkdown(title string, parts []summaryPart) {
	s.say("# " + title)
	for _, part := range parts {
		s.say("\n## " + part.title.words)
		if len(part.rows) > 0 {
			s.say("\n| " + strings.Join(part.columns, " | ") + " |\n" + strings.Repeat("|---", len(part.columns)) + "|")
		}
		for _, row := range part.rows {
			cells := make([]string, len(row))
			for i, c := range row {
				cells[i] = markdownText(c.words)
			}
			s.say("| " + strings.Join(cells, " | ") + " |")
		}
		if len(part.lines) > 0 {
			s.say("")
		}
		for _, line := range part.lines {
			s.say("- " + markdownText(line))
		}
	}
}

// markdownActive matches what could begin markup, a link, a mention or a formula
// within a line. The start of a line is always midwatch's own.
var markdownActive = text.Pattern("[\\\\`*_\\[\\]<>|~&#@$]|://")

// markdownText puts words on one line that shows as they were written.
func markdownText(words string) string {
	escaped := markdownActive().ReplaceAllString(text.Line(words, summaryLineWidth), `\$0`)
	return strings.ReplaceAll(escaped, "www.", `www\.`)
}
