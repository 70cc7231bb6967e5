package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// wantArgs accepts from least to most arguments. With most 0 there is no bound.
func wantArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing from `%s`", usage)
		case most > 0 && len(args) > most:
			return fmt.Errorf("%q is one argument too many for `%s`", text.Line(args[most], 60), usage)
		}
		return nil
	}
}

// wantIDs accepts from least to most arguments that are ids. With most 0 there is no bound.
func wantIDs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("%s needs a task's id", cmd.Name())
		}
		if given := len(args) + strings.Count(strings.Join(args, ""), ","); most > 0 && given > most {
			return fmt.Errorf("%s takes one id, not %d", cmd.Name(), given)
		}
		for _, arg := range args {
			if _, err := fleet.ParseRunID(arg); err == nil && cmd.Name() == "logs" {
				continue
			}
			ids, err := taskIDs([]string{arg})
			if err != nil {
				return err
			}
			if most > 0 && len(ids) > most {
				return fmt.Errorf("%s takes one id, and not a range", cmd.Name())
			}
		}
		return nil
	}
}

// completeTasks offers the ids of the tasks in some states, or in any.
func (a *app) completeTasks(states ...fleet.TaskState) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		s, err := a.open(cmd.Context(), state.Open)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer s.State.Close()
		tasks, _ := s.View.List(cmd.Context(), view.Listing{States: states, Last: 500}) // A shell is no place for an error.
		var ids []cobra.Completion
		for _, t := range tasks {
			ids = append(ids, cobra.CompletionWithDesc(t.ID.String(), t.Title))
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}

func requestFlag(cmd *cobra.Command, id *string) {
	cmd.Flags().StringVar(id, "request-id", "",
		"make the command safe to repeat: with the same `ID` again, it changes nothing and gives the first result")
}

// namingFlag adds a flag that cannot be empty, so that a script's unset variable does not pass for the default.
func namingFlag(cmd *cobra.Command, name string, value *string, of, usage string) {
	cmd.Flags().Func(name, usage, func(s string) error {
		*value = s
		if s == "" {
			return errors.New("it names no " + of)
		}
		return nil
	})
}

// optionalDuration adds a flag whose value stays nil unless it is given.
func optionalDuration(cmd *cobra.Command, name string, length **request.Duration, usage string) {
	cmd.Flags().Func(name, usage, func(s string) error {
		parsed, err := units.ParseDuration(s)
		*length = new(request.Duration(parsed))
		return err
	})
}

// settingFlags gives a command a flag for each key of [task], except some.
func settingFlags(cmd *cobra.Command, except ...string) request.Settings {
	given := request.Settings{}
	for _, setting := range config.Defaults(nil).Task.Settings() {
		if !slices.Contains(except, setting.Key) {
			if config.Accumulates(setting.Value) {
				setting.Help += " (repeatable; adds to the list in your settings)"
			} else if setting.Value.Kind() == config.KindList {
				setting.Help += " (repeatable; replaces the list in your settings)"
			}
			flag := cmd.Flags().VarPF(settingFlag{setting, given}, config.FlagName(setting.Key), "", setting.Help)
			if setting.Value.Kind() == config.KindBool {
				flag.NoOptDefVal = "true"
			}
			if flag.DefValue == "true" {
				flag.Usage += "; --" + flag.Name + "=false turns that off"
			}
		}
	}
	return given
}

// settingFlag only collects: values are read when the layers are put together.
type settingFlag struct {
	setting config.Setting
	given   request.Settings
}

func (f settingFlag) Type() string {
	if f.setting.Value.Kind() == config.KindList {
		return "string"
	}
	return f.setting.Value.Kind()
}

// String gives the default for the help, where "" and "0" mean that there is none.
func (f settingFlag) String() string {
	if value := fmt.Sprint(f.setting.Value.Get()); value != "[]" && value != "0B" {
		return value
	}
	return ""
}

func (f settingFlag) Set(value string) error {
	if f.setting.Value.Kind() != config.KindList {
		f.given[f.setting.Key] = nil
	}
	f.given[f.setting.Key] = append(f.given[f.setting.Key], value)
	return nil
}

// withTask is withState for a command whose argument is one task.
func (a *app) withTask(act func(context.Context, *service.Service, fleet.TaskID) error) func(*cobra.Command, []string) error {
	return a.withState(func(ctx context.Context, s *service.Service, args []string) error {
		id, err := fleet.ParseTaskID(args[0])
		if err != nil {
			return err
		}
		return act(ctx, s, id)
	})
}
