package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// released is set by the linker, in tools/release.sh.
var released string

// version returns the release's version, or else what the Go toolchain stamped: a tag, a commit, or "(devel)".
func version() string {
	if released != "" {
		return released
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.json {
				return printJSON(a.out, struct {
					Version  string `json:"version"`
					Go       string `json:"go"`
					Platform string `json:"platform"`
				}{version(), runtime.Version(), platform})
			}
			a.out.print(normal, "midwatch %s, built with %s for %s", version(), runtime.Version(), platform)
			return nil
		},
	}
}
