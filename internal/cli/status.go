package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
	"github.com/midwatch/midwatch/internal/view"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show what needs you, and then how the fleet stands",
		Example: `  midwatch status --json | jq .counts`,
		Args:    cobra.NoArgs,
		RunE: a.withState(func(ctx context.Context, s *service.Service, _ []string) error {
			status, err := s.View.Status(ctx)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.out, status)
			}
			a.printStatus(status)
			return nil
		}),
	}
}

func (a *app) printStatus(s view.Status) {
	waiting := s.Counts[fleet.TaskPending] + s.Counts[fleet.TaskReady]
	landing := s.Counts[fleet.TaskCandidate] + s.Counts[fleet.TaskValidating] + s.Counts[fleet.TaskReviewing]
	daemon, amiss := daemonLine(s.Daemon, waiting+landing+s.Counts[fleet.TaskRunning] > 0)
	s.Alerts = slices.DeleteFunc(s.Alerts, func(a view.Alert) bool { return a.Echo })
	if amiss || s.Paused || len(s.Gates)+len(s.Alerts) > 0 {
		a.out.print(bad, "Needs you")
		if amiss {
			a.out.print(normal, "  %s", daemon)
		}
		a.printNeeds(s)
		a.out.say("")
	}
	a.printAccounts(s.Accounts)
	a.statusGroup("Running", s.Running, s.Counts[fleet.TaskRunning])
	a.statusGroup("Landing", s.Landing, landing)
	a.statusGroup("Waiting", s.Waiting, waiting)
	a.statusGroup("Done in the last day", s.Finished, 0)

	var counts []string
	for _, state := range fleet.TaskStates() {
		if n := s.Counts[state]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, state))
		}
	}
	if len(counts) == 0 {
		counts = []string{"none yet"}
	}
	a.out.print(normal, "Tasks: %s.", strings.Join(counts, ", "))
	if !amiss {
		a.out.print(faint, "%s", daemon)
	}
}

func (a *app) printAccounts(accounts []view.Account) {
	if len(accounts) == 0 {
		return
	}
	a.out.print(strong, "Paused")
	for _, account := range accounts {
		when := "until its next run gets an answer"
		if left := time.Until(*account.PausedUntil); left > 0 {
			when = fmt.Sprintf("until %s, in %s", account.PausedUntil.Local().Format("Mon 15:04"), units.About(left))
		} else if account.Probing {
			when = "being probed"
		}
		a.out.print(normal, "  %s, %s: %s", account.Name, when, account.Reason)
	}
	a.out.say("")
}

func (a *app) printNeeds(s view.Status) {
	if s.Paused {
		a.out.print(normal, "  The fleet is paused, until `midwatch resume`.")
	}
	for _, alert := range s.Alerts {
		a.out.say("  " + a.out.paint(warn, alert.Priority) + " " + a.out.paint(normal, alert.Message))
	}
	for _, gate := range s.Gates {
		a.out.print(normal, "  %s", gateLine(gate))
		if gate.Remedy != "" {
			a.out.print(faint, "    %s", gate.Remedy)
		}
		a.out.print(faint, "    %s", resolveLine(gate))
	}
}

func (a *app) statusGroup(title string, tasks []view.Task, total int) {
	if len(tasks) == 0 {
		return
	}
	a.out.print(strong, "%s", title)
	rows := taskRows(tasks, a.out.width())
	for i, t := range tasks {
		if t.State == fleet.TaskDone && t.Branch != "" {
			rows[i][len(rows[i])-1].words = t.Branch + " · " + strings.TrimPrefix(t.Reason, "finished: ")
		}
	}
	a.out.table("  ", rows)
	if total > len(tasks) {
		a.out.print(faint, "  and %d more; `midwatch ls` lists them", total-len(tasks))
	}
	a.out.say("")
}

// daemonLine describes the daemon, and reports whether a person must see to it.
func daemonLine(d view.Daemon, needed bool) (line string, amiss bool) {
	switch {
	case d.Stalled:
		return fmt.Sprintf("The daemon (pid %d) has stopped ticking; its last tick was %s. Runs go on unwatched: `midwatch stop`, then `midwatch serve`.",
			*d.PID, ago(*d.LastTickAt)), true
	case d.Trouble != "":
		return fmt.Sprintf("The daemon (pid %d) is in trouble: %s", *d.PID, d.Trouble), true
	case d.Draining:
		return fmt.Sprintf("The daemon (pid %d) is draining: it starts nothing, and leaves after its last run.", *d.PID), false
	case d.Running && d.Others > 0:
		return fmt.Sprintf("The daemon is running (pid %d), and so is one on %s.", *d.PID, text.Count(d.Others, "other host")), false
	case d.Running:
		return fmt.Sprintf("The daemon is running (pid %d).", *d.PID), false
	case d.Others > 0:
		return "No daemon is running here, but there is one on " + text.Count(d.Others, "other host") + ".", false
	case !needed:
		return "The daemon is not running; it starts with the next task.", false
	case d.Stopped:
		return "The daemon is not running: it was stopped, and tasks wait for it. `midwatch serve`, `run` or `add` starts it.", true
	}
	return "The daemon is not running: it is dead, and tasks wait for it. `midwatch wait` or `serve` starts it.", true
}
