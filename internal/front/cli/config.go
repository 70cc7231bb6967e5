package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/state"
)

func configCommand(a *app) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:     "config",
		Short:   "Show the settings that apply here, and where each is set",
		Example: `  midwatch config | grep idle`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checkout, err := worktree.Find(cmd.Context(), a.env, dir)
			if err != nil {
				return err
			}
			c, err := state.LoadConfig(a.env, checkout.Root)
			if err != nil {
				return err
			}
			if config.HidesUserFile(a.env) {
				a.note("this run's sandbox hides %s, so its settings are left out", config.UserFile(a.env))
			}
			if a.json {
				return a.printConfigJSON(c)
			}
			var rows [][]cell
			for _, e := range c.Entries() {
				value := text.Line(config.Literal(e.Value), 60)
				if e.Source.Layer == config.Default {
					rows = append(rows, []cell{plain(e.Key), plain(value), {faint, string(e.Source.Layer)}})
				} else {
					rows = append(rows, []cell{plain(e.Key), {strong, value}, plain(string(e.Source.Layer) + ": " + e.Source.Where)})
				}
			}
			a.out.table("", rows)
			folder, _ := home.Find(a.env) // If there is no state folder, its line is left out.
			a.out.say("")
			a.out.fields("user", config.UserFile(a.env), "project", config.ProjectFile(checkout.Root), "state", string(folder))
			return nil
		},
	}
	cmd.Flags().StringVar(&dir, "repo", "", "show the settings that apply in `DIR` (default: here)")
	return cmd
}

func (a *app) printConfigJSON(c *config.Config) error {
	type entry struct {
		Key    string       `json:"key"`
		Value  any          `json:"value"`
		Layer  config.Layer `json:"layer"`
		Source string       `json:"source"`
	}
	var entries []entry
	for _, e := range c.Entries() {
		entries = append(entries, entry{e.Key, e.Value.Get(), e.Source.Layer, cmp.Or(e.Source.Where, string(config.Default))})
	}
	return printJSON(a.out, entries)
}
