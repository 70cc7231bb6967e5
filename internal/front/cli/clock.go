package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/request"
)

// timeFlag gives a command a flag that takes a time. The usage ends where the word TIME follows.
func timeFlag(cmd *cobra.Command, name string, into *request.Time, usage string) {
	cmd.Flags().Func(name, usage+" `TIME`, such as 22:00, 7am, \"fri 18:00\" or 90m", setFilled(into))
}

// cronFlag gives a command --cron. The usage says what happens on the schedule.
func cronFlag(cmd *cobra.Command, into *request.Cron, usage string) {
	cmd.Flags().Func("cron", usage+" on the cron `SCHEDULE`, such as \"0 2 * * *\" or @weekly", setFilled(into))
}

// setFilled refuses an empty value, as a shell's unset variable gives, which would otherwise mean "now" or "for ever".
func setFilled[T ~string](into *T) func(string) error {
	return func(s string) error {
		if s == "" {
			return errors.New("it is empty")
		}
		*into = T(s)
		return nil
	}
}
