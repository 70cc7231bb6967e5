package watch

import (
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
)

// DevServer is a server that belongs to no run, and works in the user's checkout. It serves the user's code, so a check
// that calls it does not test the task's.
type DevServer struct {
	Program string
	Port    int
}

// servesNoCode has programs that people start in a checkout, and that a check may well share with them.
var servesNoCode = []string{
	"postgres", "postmaster", "mysqld", "mariadbd", "mongod", "redis-server", "valkey-server", "memcached", "etcd", "minio",
	"ssh", "kubectl", "cloud-sql-proxy", "rootlesskit", "rootlessport", "pasta", "ollama", "sccache", "midwatch",
}

// MayCall reports whether a server on some port is worth looking into. Editors and other tools listen on ports that they draw.
func (c *Check) MayCall(port int) bool {
	known := slices.ContainsFunc(c.company.DevServers, func(s DevServer) bool { return s.Port == port })
	return c.Checkout != "" && !known && (!MayBeDrawn(port) || Mentions(c.Command, port))
}

// VisitDevServer notes that something connected to a server in the checkout while the check ran.
func (c *Check) VisitDevServer(s DevServer) {
	if !slices.Contains(servesNoCode, s.Program) && len(c.company.DevServers) < maxPorts {
		c.company.DevServers = append(c.company.DevServers, s)
	}
}

// Describe says what a check that has passed may owe to the server, and whether that is likely. The kernel does not
// say who has connected, and it may have been the user's browser. So it is likely only if the check names the port.
func (s DevServer) Describe(command string, e Ending) (words string, likely bool) {
	const format = "may have passed `%s` against your own code: %s in your checkout listens on port %d, and was called meanwhile"
	words = fmt.Sprintf(format, text.Line(command, 100), text.Line(s.Program, 40), s.Port)
	return words, Mentions(command, s.Port) || Mentions(e.Stdout+e.Stderr, s.Port)
}
