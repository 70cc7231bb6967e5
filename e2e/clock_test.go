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

func TestARepeatingTaskKeepsOnePullRequestOpen(t *testing.T) {
	w := newWorld(t)
	h := newGitHub(w)
	w.add(script(edit, "--pr", "--cron", "0 2 1 1 *", "--at", "now")...)
	w.eventually("a pull request is open", func() bool { return len(h.Pulls()) == 1 })
	w.await("2", "success")
	w.midwatch("retry", "1")
	w.eventually("the time is skipped", func() bool { return strings.Contains(w.show("1").Reason, "the pull request of task 2 was open") })
}
