package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
	"github.com/midwatch/midwatch/internal/view"
)

func TestAnExcerptKeepsBothEnds(t *testing.T) {
	usage := func(lines int) string { return strings.Repeat("usage\n", lines) }
	expect.Equal(t, "no output", excerpt(""), "")
	expect.Equal(t, "short output", excerpt("cause\n"+usage(22)+"end\n"), "cause\n"+usage(22)+"end")
	expect.Equal(t, "long output", excerpt("cause\n"+usage(98)+"end\n"),
		"cause\n"+usage(5)+"… 82 more lines, which --json has\n"+usage(11)+"end")
}

func TestTheEndOfARunNamesTheCure(t *testing.T) {
	denial := view.Denial{Path: "/data/new", Setting: fleet.SandboxWrite, Allow: "/data"}
	for cure, task := range map[string]view.Task{
		"--sandbox-write":   {ID: 12, State: fleet.TaskBlocked, Runs: []view.Run{{Denied: []view.Denial{denial}}}},
		"midwatch retry 12": {ID: 12, State: fleet.TaskReady, Runs: []view.Run{{Outcome: fleet.Auth}}},
	} {
		out, err := os.Create(filepath.Join(t.TempDir(), "output"))
		if err != nil {
			t.Fatal(err)
		}
		newScreen(out, nil).printConclusion(view.Detail{Task: task})
		if printed := files.Tail(out.Name(), 1<<10); !strings.Contains(printed, cure) {
			t.Errorf("%q is missing from:\n%s", cure, printed)
		}
		out.Close()
	}
}
