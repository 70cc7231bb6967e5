package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/doctor"
)

func doctorCommand(a *app) *cobra.Command {
	var notify bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that tasks could run here; exits 4 if not",
		Example: `  midwatch doctor
  midwatch doctor --notify`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var checks []doctor.Check
			if notify {
				checks = doctor.TryChannels(cmd.Context(), a.env)
			} else {
				checks = doctor.Examine(cmd.Context(), a.env, "")
			}
			var verdict error
			for _, check := range checks {
				if check.Status == doctor.Broken {
					verdict = exitCode(exitFailure)
				}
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
				if check.Remedy != "" {
					a.out.print(faint, "        %s", check.Remedy)
				}
			}
			return verdict
		},
	}
	cmd.Flags().BoolVar(&notify, "notify", false, "instead, send a test message through each notification channel")
	return cmd
}
