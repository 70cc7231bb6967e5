package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/doctor"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

// triedSettings are the keys of [task] that doctor has flags for.
var triedSettings = []string{
	"agent", "model", "check", "setup", "copy", fleet.KeyEnv, fleet.KeyServices, fleet.KeyReady, "ready_timeout", fleet.KeyTeardown,
	fleet.SandboxOn, fleet.SandboxWrite, fleet.SandboxRead, fleet.SandboxHide,
}

func doctorCommand(a *app) *cobra.Command {
	var notify, task bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that tasks can run here",
		Long: `Check that tasks can run here. The exit code is 4 if they cannot.

With --task, --agent or --notify, doctor instead tries that one thing for real.
The other flags are settings to try with --task or --agent.`,
		Example: `  midwatch doctor
  midwatch doctor --notify
  midwatch doctor --agent qwen
  midwatch doctor --task
  midwatch doctor --task --setup "npm ci" --check "npm test"`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&notify, "notify", false, "send a test message through each notification channel")
	cmd.Flags().BoolVar(&task, "task", false, "try the setup, services, checks and teardown in a scratch workspace, with no agent")
	var others []string
	for _, setting := range config.Defaults(nil).Task.Settings() {
		if !slices.Contains(triedSettings, setting.Key) {
			others = append(others, setting.Key)
		}
	}
	given := settingFlags(cmd, others...)
	cmd.Flags().Lookup("agent").Usage = "give the agent `NAME` one tiny, real task, and report what works"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		agent := len(given["agent"]) > 0
		switch {
		case task && notify || agent && (task || notify):
			return fleet.Invalid.Errorf("give only one of --agent, --task and --notify")
		case agent:
			return a.try(cmd.Context(), doctor.TryAgent, given)
		case task:
			return a.try(cmd.Context(), doctor.TryTask, given)
		case len(given) > 0:
			return fleet.Invalid.Errorf("a task's settings need --task or --agent")
		case notify:
			return a.printChecks(doctor.TryChannels(cmd.Context(), a.env))
		}
		return a.printChecks(doctor.Examine(cmd.Context(), a.env, ""))
	}
	return cmd
}

// trial is one of the doctor's checks that run a scratch task.
type trial func(ctx context.Context, env proc.Env, given request.Settings, progress func(string)) ([]doctor.Check, error)

func (a *app) try(ctx context.Context, run trial, given request.Settings) error {
	if in, inside := service.Within(a.env); inside {
		return in.Refuse("start a scratch task")
	}
	// Whatever ends the command, it cleans up first.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	checks, err := run(ctx, a.env, given, func(doing string) {
		if !a.json {
			a.out.setLiveLine(text.Line(doing, 200))
		}
	})
	a.out.setLiveLine("")
	if len(checks) == 0 {
		return err
	}
	verdict := a.printChecks(checks)
	return cmp.Or(err, verdict)
}

func (a *app) printChecks(checks []doctor.Check) (verdict error) {
	if slices.ContainsFunc(checks, func(check doctor.Check) bool { return check.Status == doctor.Broken }) {
		verdict = exitCode(exitFailure)
	}
	if a.json {
		return errors.Join(verdict, printJSON(a.out, struct {
			OK     bool           `json:"ok"`
			Checks []doctor.Check `json:"checks"`
		}{verdict == nil, checks}))
	}
	tones := map[doctor.Health]tone{doctor.Healthy: good, doctor.Warning: warn, doctor.Broken: bad}
	for _, check := range checks {
		status := a.out.paint(tones[check.Status], fmt.Sprintf("%-8s", check.Status))
		a.out.say(status + a.out.paint(normal, check.Name+": "+check.Message))
		for line := range strings.Lines(text.Paragraphs(excerpt(check.Output), check.Remedy)) {
			a.out.print(faint, "        %s", strings.TrimSuffix(line, "\n"))
		}
	}
	return verdict
}
