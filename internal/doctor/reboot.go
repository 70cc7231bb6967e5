package doctor

import (
	"path"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"

	"github.com/midwatch/midwatch/internal/fleet"
)

var (
	unitStartsUs = text.Pattern(`(?m)^[ \t]*ExecStart[ \t]*=.*midwatch`)
	cronStartsUs = text.Pattern(`(?m)^[ \t]*@reboot[ \t][^#\n]*midwatch`)
)

// reboot tells what would start the daemon after a reboot.
func (m machine) reboot() (well string, err error) {
	const starts = " starts the daemon"
	if unit := m.systemUnit(); unit != "" {
		return unit + starts, nil
	}
	if cronStartsUs().MatchString(m.crontab) {
		return "your crontab" + starts, nil
	}
	for _, file := range append(m.list("/etc/cron.d", ""), "/etc/crontab") {
		if cronStartsUs().MatchString(m.read(file)) {
			return file + starts, nil
		}
	}
	for _, dir := range []string{path.Join(m.home, "Library/LaunchAgents"), "/Library/LaunchAgents", "/Library/LaunchDaemons"} {
		for _, file := range m.list(dir, ".plist") {
			if strings.Contains(m.read(file), "midwatch") {
				return file + starts, nil
			}
		}
	}
	switch unit := m.userUnit(); {
	case unit == "":
		return "", fleet.Failure.Errorf("nothing would restart the daemon, "+
			"so unfinished tasks would wait for your next `midwatch run`, `add` or `wait`").
			Try("`midwatch init --systemd` prints a unit; or add this line with `crontab -e`: @reboot %s >/dev/null 2>&1", m.serve)
	case !m.lingers():
		return "", fleet.Failure.Errorf("%s starts the daemon only once you log in", unit).Try("`loginctl enable-linger` starts it at boot")
	default:
		return unit + starts, nil
	}
}

func (m machine) systemUnit() string { return m.enabledUnit("/etc/systemd/system") }

func (m machine) userUnit() string {
	return m.enabledUnit(path.Join(m.configHome, "systemd/user"), "/etc/systemd/user")
}

// enabledUnit names a service that runs midwatch and that some target wants.
func (m machine) enabledUnit(dirs ...string) string {
	for _, dir := range dirs {
		for _, wants := range slices.Concat(m.list(dir, ".wants"), m.list(dir, ".requires")) {
			for _, unit := range m.list(wants, ".service") {
				content, name := m.read(unit), path.Base(unit)
				if unitStartsUs().MatchString(content) || content != "" && strings.Contains(name, "midwatch") {
					return name
				}
			}
		}
	}
	return ""
}
