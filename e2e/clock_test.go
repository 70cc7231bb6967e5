//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestHostsKeepTheirOwnHoursAndAddOneOccurrence(t *testing.T) {
	c := rig.NewCluster(t)
	c.Add("--cron", "@yearly", "--at", "now", "--", "sh", "-c", "test -e pushed")
	c.Sh("touch pushed && git add pushed && git commit -qm pushed && git push -q origin HEAD")
	c.Serving("day", "MIDWATCH_HOST_HOURS="+rig.LaterHours())
	c.Eventually("the occurrence waits", func() bool { return strings.Contains(c.Midwatch("ls"), "for the hours of day") })
	c.Contains("the hosts", c.Midwatch("hosts"), "outside its hours until")
	c.Serving("night")
	c.Midwatch("wait")
	tasks := rig.Decode[[]rig.Task](c.World, c.Midwatch("ls", "--all", "--json"))
	rig.Equal(c.World, "tasks", len(tasks), 2)
	rig.Equal(c.World, "where the occurrence ran", tasks[1].Hosts(), "night")
}
