package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/doctor"
	"github.com/midwatch/midwatch/internal/patrol"
)

func initCommand(a *app) *cobra.Command {
	var dir string
	var disinto, systemd bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write the project's settings file, with suggested checks",
		Long: `Write this project's settings file, .midwatch/config.toml, unless it exists. The
file suggests checks, setup commands and ignored files to copy, all commented
out: remove the # before those that you want.`,
		Example: `  midwatch init
  mkdir -p ~/.config/systemd/user
  midwatch init --systemd > ~/.config/systemd/user/midwatch.service`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if disinto {
				return a.initDisinto()
			}
			if systemd {
				return a.initSystemd()
			}
			result, err := doctor.Init(cmd.Context(), a.env, dir)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a.out, result)
			case result.Created:
				a.out.print(normal, "Wrote %s, with every line commented out.", result.Path)
			default:
				a.out.print(normal, "%s exists already, and was not changed.", result.Path)
			}
			if len(result.Missing) > 0 {
				a.out.print(warn, "\nInstall %s first: the commands below cannot work without that.", text.List(result.Missing))
			}
			if len(result.Check) > 0 {
				a.out.print(normal, "\nWithout a check, a task is done when its agent says so. Suggested, under [task]:\n  check = %s",
					config.ListLiteral(result.Check))
			}
			if len(result.Setup) > 0 {
				a.out.print(normal, "\nA new workspace has no dependencies installed. Suggested, under [task]:\n  setup = %s",
					config.ListLiteral(result.Setup))
			}
			if len(result.Copy) > 0 {
				a.out.print(normal, "\nA new workspace has no ignored files. If agents may read these, "+
					"suggested, under [task]:\n  copy = %s", config.ListLiteral(result.Copy))
			}
			if len(result.Check)+len(result.Setup) > 0 {
				a.out.print(normal, "\nThen `midwatch doctor --task` tries them, with no agent.")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&dir, "repo", "", "set up the project at `DIR` (default: here)")
	cmd.Flags().BoolVar(&disinto, "disinto", false,
		"instead, change your own settings so that the patrol watches and tidies the files of the tool disinto")
	cmd.Flags().BoolVar(&systemd, "systemd", false,
		"instead, print a systemd user unit for the daemon; running tasks survive a restart of that unit")
	cmd.MarkFlagsMutuallyExclusive("repo", "disinto", "systemd")
	return cmd
}

func (a *app) initSystemd() error {
	unit, err := doctor.SystemdUnit(a.env)
	if err != nil || a.json {
		return printUnless(err, a.out, struct {
			Unit string `json:"unit"`
		}{unit})
	}
	_, err = fmt.Fprint(a.out.file, unit)
	return err
}

func (a *app) initDisinto() error {
	d, err := patrol.InitDisinto(a.env)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.out, d)
	case d.Written:
		a.out.print(normal, "Added to %s:\n\n%s\n`midwatch patrol --dry-run` shows what that would remove.", d.Path, d.Section)
	default:
		a.out.print(normal, "%s has a [patrol] already, and was not changed. For disinto it needs:\n\n%s", d.Path, d.Section)
	}
	return nil
}
