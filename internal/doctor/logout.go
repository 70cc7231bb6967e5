package doctor

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// systemdDirs are in order of precedence.
var systemdDirs = []string{"/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd"}

// logout tells whether logind would end runs with the user's session.
//
// Lingering keeps the user's service manager, and with it user units and most
// desktop terminals. It does nothing for the processes of a login session.
func (m machine) logout() (well string, err error) {
	if !m.exists("/run/systemd/system") {
		return "systemd does not run this host, so logind ends no runs", nil
	}
	if unit := m.systemUnit(); unit != "" {
		return "runs belong to " + unit + ", not to your session", nil
	}
	switch managed := m.userUnit() != "" || strings.Contains(m.read("/proc/self/cgroup"), "/user@"); {
	case managed && m.lingers():
		return "your service manager lingers, and runs with it", nil
	case managed:
		return "", fleet.Failure.Errorf("logging out would kill runs: they belong to your service manager, which does not linger").
			Try("`loginctl enable-linger` keeps it")
	}
	conf := m.logind()
	if conf.spares(m.user) {
		return "logind leaves your processes alone", nil
	}
	problem := fleet.Failure.Errorf("logging out would kill runs: logind's KillUserProcesses applies to %s", m.user)
	if conf.kill == "" && len(conf.only) == 0 {
		problem = fleet.Failure.Errorf("logging out may kill runs: " +
			"no file gives logind's KillUserProcesses, which systemd turns on by default")
	}
	linger := "`loginctl enable-linger`, "
	if m.lingers() {
		linger = ""
	}
	return "", problem.Try("before you add tasks: %s`midwatch stop`, then `systemd-run --user -p KillMode=process %s`", linger, m.serve)
}

func (m machine) lingers() bool {
	return m.user != "" && m.exists("/var/lib/systemd/linger/"+m.user)
}

// logindConf is what logind.conf says about killing.
type logindConf struct {
	kill          string // empty if unknown
	only, exclude []string
}

func (m machine) logind() (conf logindConf) {
	var mains []string
	dropIns := map[string]string{} // Of the drop-ins with one name, only the first counts.
	for _, dir := range slices.Backward(systemdDirs) {
		if main := dir + "/logind.conf"; m.exists(main) {
			mains = append(mains, main)
		}
		for _, file := range m.list(dir+"/logind.conf.d", ".conf") {
			dropIns[path.Base(file)] = file
		}
	}
	// The default is compiled in, and the vendor's file shows it as a comment.
	for _, main := range mains {
		for line := range strings.Lines(m.read(main)) {
			if value, ok := strings.CutPrefix(line, "#KillUserProcesses="); ok {
				conf.kill = strings.TrimSpace(value)
			}
		}
	}
	if len(mains) > 0 {
		conf.apply(m.read(mains[len(mains)-1]))
	}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		conf.apply(m.read(dropIns[name]))
	}
	return conf
}

func (c *logindConf) apply(file string) {
	// A list grows with each line, and an empty line clears it.
	extend := func(users []string, value string) []string {
		if value == "" {
			return []string{}
		}
		return append(users, strings.Fields(value)...)
	}
	var section string
	for line := range strings.Lines(file) {
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch {
		case strings.HasPrefix(key, "["):
			section = key
		case section != "[Login]":
		case key == "KillUserProcesses":
			c.kill = value
		case key == "KillOnlyUsers":
			c.only = extend(c.only, value)
		case key == "KillExcludeUsers":
			c.exclude = extend(c.exclude, value)
		}
	}
}

func (c logindConf) spares(user string) bool {
	switch {
	case c.exclude == nil && user == "root", slices.Contains(c.exclude, user):
		return true
	case len(c.only) > 0:
		return !slices.Contains(c.only, user)
	}
	return slices.Contains([]string{"0", "no", "n", "false", "f", "off"}, strings.ToLower(c.kill))
}
