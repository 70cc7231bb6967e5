package cli

import (
	"github.com/spf13/cobra"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/state"
)

func storeCommand(a *app) *cobra.Command {
	var to string
	move := &cobra.Command{
		Use:   "copy [--to URL]",
		Short: "Move this machine's tasks, history and memory to PostgreSQL",
		Long: `Copy this machine's tasks, history and agents' memory into an empty PostgreSQL
database. Either all of it is copied, or nothing is. The command stops the
daemon; running tasks go on.

Afterwards this machine is one of the hosts that share that database, and the
old database in its state folder refuses any change.`,
		Example: "  midwatch store copy --to postgres://midwatch@db.example.com/midwatch",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			moved, err := state.CopyStore(cmd.Context(), a.env, to)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.out, moved)
			}
			a.out.print(normal, "Copied to %s: %s, %s, %s and %s. This is the host %s.", moved.To,
				text.Count(moved.Rows["tasks"], "task"), text.Count(moved.Rows["runs"], "run"),
				text.Count(moved.Rows["events"], "event"), text.Count(moved.Memories, "memory item"), moved.Host)
			if !moved.Configured {
				a.out.print(normal, "Now set url in [store] of %s to the address that you gave.", config.UserFile(a.env))
			}
			a.out.print(normal, "`midwatch serve` goes on with the tasks.")
			return nil
		},
	}
	move.Flags().StringVar(&to, "to", "",
		"the database's `URL` (default: the setting store.url, which keeps the password off the command line)")
	cmd := &cobra.Command{
		Use: "store", Short: "Move the queue to a database that several machines share", Args: cobra.NoArgs, RunE: showHelp,
	}
	cmd.AddCommand(move)
	return cmd
}
