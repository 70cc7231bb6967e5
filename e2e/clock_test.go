//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestHostsKeepTheirOwnHoursAndAddOneOccurrence(t *testing.T) {
	c := newCluster(t)
	c.add("--cron", "@yearly", "--at", "now", "--", "sh", "-c", "test -e pushed")
	c.sh("touch pushed && git add pushed && git commit -qm pushed && git push -q origin HEAD")
	c.serving("day", "MIDWATCH_HOST_HOURS="+laterHours())
	c.eventually("the occurrence waits", func() bool { return strings.Contains(c.midwatch("ls"), "for the hours of day") })
	c.contains("the hosts", c.midwatch("hosts"), "outside its hours until")
	c.serving("night")
	c.midwatch("wait")
	tasks := decode[[]task](c.world, c.midwatch("ls", "--all", "--json"))
	equal(c.world, "tasks", len(tasks), 2)
	equal(c.world, "where the occurrence ran", tasks[1].hosts(), "night")
}
