package watch

import (
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

var portInUse = text.Pattern(`(?i)EADDRINUSE|AddrInUse|address (is )?already in use|\bport\b.{0,40}\b(in use|already (allocated|used))`)

// PortInUse reports whether output says that a port was taken.
func PortInUse(output string) bool { return portInUse().MatchString(output) }

// Company is who listened on which ports while a check ran.
type Company struct {
	Turn       fleet.Turn // that it had
	Repeated   bool       // an earlier try was doubted
	Own        []int      // the ports that its own run listened on
	Neighbours []Neighbour
	DevServers []DevServer // those that something connected to
	// Unseen lists ports that were connected to, and whose servers came and went between two looks.
	Unseen []int
	// BesideCheck means that another check ran meanwhile, and BesideSibling that one of the same project did.
	BesideCheck, BesideSibling bool
	// Portless means that its command has passed before with no server, and has never had one.
	Portless bool
}

// Neighbour is a server that another run had beside a check.
type Neighbour struct {
	Server  Server
	Sibling bool // the run is of the check's project
	Twin    bool // the server is a check's with the same command
	Needed  bool // the check is known to use the port
	Visited bool // something connected to it meanwhile
}

// DoubtCheck returns why a check's result does not count, or nil if it does.
//
// The kernel tells who listens, and that a connection was made, but not who made it. So a check that never
// touched a neighbour may be doubted too. That costs it a try and no strike, and each try gets a stricter turn.
func DoubtCheck(company Company, e Ending) *fleet.Doubt {
	if stop := e.Exit.Stop; e.Exit.StartError != "" || stop != nil && stop.Outcome != fleet.Hung {
		return nil
	}
	return company.doubt(e.Exit.OK(), e.Stdout+e.Stderr)
}

func (c Company) doubt(passed bool, output string) *fleet.Doubt {
	refused := !passed && PortInUse(output)
	doubt := fleet.Doubt{Next: fleet.Turn{Ports: c.Turn.Ports, Vacant: c.Repeated || refused, Alone: c.Repeated}}
	for _, n := range c.Neighbours {
		if c.suspects(n, passed, output) {
			doubt.Reason = n.Server.String()
			doubt.Next.Ports = withPorts([]int{n.Server.Port}, doubt.Next.Ports...)
		}
	}
	unseen := slices.DeleteFunc(slices.Clone(c.Unseen), func(port int) bool { return slices.Contains(c.Turn.Ports, port) })
	fixed := slices.DeleteFunc(slices.Clone(c.Own), MayBeDrawn)
	switch {
	case doubt.Reason != "":
	case c.Turn.Alone:
		return nil
	case refused && c.BesideCheck:
		doubt.Reason = "it found a port in use, while another task's check ran"
		doubt.Next.Alone = true
	case len(unseen) > 0 && c.BesideSibling:
		doubt.Reason = fmt.Sprintf("a server on port %d may have been another task's", unseen[0])
		doubt.Next.Alone = true
	case !passed && len(fixed) > 0 && c.BesideSibling && len(c.Turn.Ports) == 0:
		doubt.Reason = fmt.Sprintf("another task's check may have used its server on port %d", fixed[0])
		doubt.Next.Ports = fixed
	default:
		return nil
	}
	return &doubt
}

// suspects reports whether a neighbour may have decided the result.
func (c Company) suspects(n Neighbour, passed bool, output string) bool {
	switch {
	case n.Needed, !passed && Mentions(output, n.Server.Port):
		return true
	case MayBeDrawn(n.Server.Port): // A command that draws its ports would have had a server of its own.
		return n.Twin && len(c.Own) == 0 && (n.Visited || !passed)
	case passed && n.Sibling: // The work may have given the command its first need of a server.
		return n.Visited && (!c.Portless || !n.Server.Kind.TakesTurns())
	case passed:
		return n.Visited && !c.Portless && len(c.Own) == 0
	}
	return PortInUse(output) || n.Sibling && (n.Visited || n.Server.Kind.TakesTurns() && !c.Portless)
}
