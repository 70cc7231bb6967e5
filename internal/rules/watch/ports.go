package watch

import (
	"fmt"
	"slices"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Bounds on what is remembered, against a suite that picks many ports at random.
const (
	maxPorts      = 32
	maxNeighbours = 256
	maxCommands   = 10_000
)

// MayBeDrawn reports whether a port is in the range from which kernels serve those who ask for any port.
func MayBeDrawn(port int) bool { return port >= 32768 }

var number = text.Pattern(`\b\d{2,5}\b`)

// Mentions reports whether some text has a port's number.
func Mentions(words string, port int) bool {
	return slices.Contains(number().FindAllString(words, -1), fmt.Sprint(port))
}

// Party is one step of a live run.
type Party struct {
	Run     fleet.RunID
	Project string
	Kind    fleet.StepKind
	Command string
}

// Server is a port that a step listens on, outside its run's own block.
type Server struct {
	Party
	Port int
}

func (s Server) String() string {
	return fmt.Sprintf("task %d's %s listens on port %d", s.Run.Task, s.Kind, s.Port)
}

// Check is a step that takes turns, and is live or waits for its turn.
type Check struct {
	Party
	Asked fleet.Turn
	// Checkout is the user's, unless the check runs in that.
	Checkout string
	// Paused means that a person has paused the check before its turn, so that it holds up no other.
	Paused bool

	running bool
	company Company
}

// Running reports whether the check's turn has come.
func (c *Check) Running() bool { return c.running }

// HadCompany reports whether the connections that were made during the check could bear on its result.
func (c *Check) HadCompany() bool { return c.company.BesideSibling || len(c.company.Neighbours) > 0 }

type checkKey struct{ project, command string }

func (c *Check) key() checkKey { return checkKey{c.Project, c.Command} }

// Turns lets the checks of one host take turns at the ports that they share, and notes the company that each has had.
// What it learns only spares checks a second try, so a new daemon may begin with nothing.
type Turns struct {
	checks  []*Check // in the order of their coming
	servers []Server
	// usual has the ports that a command is known to listen on, and an empty list for one that has passed with none.
	usual map[checkKey][]int
}

// Checks returns the checks that have entered, and not left.
func (t *Turns) Checks() []*Check { return t.checks }

// Enter adds a check that has yet to start.
func (t *Turns) Enter(c *Check) { t.checks = append(t.checks, c) }

// Adopt adds a check that an earlier daemon has started. Nobody knows what ran beside it, so anything may have.
func (t *Turns) Adopt(c *Check) {
	t.Enter(c)
	t.start(c)
	c.company.BesideCheck = true
	c.company.BesideSibling = true
}

// Obstacle is what a check waits for.
type Obstacle struct {
	Reason string
	// Lasting means that it is the server of an agent or a service, which may stay for hours.
	Lasting bool
	// Hopeless means that it will stay until the check has run.
	Hopeless bool
}

// GiveUp returns why a check waits no longer, or nil. It waits for a server as long as a run may take.
func (o Obstacle) GiveUp(waited time.Duration, limits fleet.Limits) *fleet.Stop {
	stop := fleet.Stop{Outcome: fleet.Blocked, Remedy: OwnPortsRemedy}
	switch {
	case o.Hopeless:
		stop.Reason = o.Reason + ", and that task waits for this one"
	case o.Lasting && limits.Timeout > 0 && waited >= limits.Timeout:
		stop.Reason = o.Reason + ", and has done so for " + units.About(waited)
	default:
		return nil
	}
	return &stop
}

// Admit starts a check if its turn has come, or else says what it waits for. waitsForIt tells the runs that cannot
// end before the check has.
func (t *Turns) Admit(c *Check, waitsForIt func(fleet.RunID) bool) *Obstacle {
	if inTheWay := t.inTheWay(c); len(inTheWay) > 0 {
		s := inTheWay[0]
		mutual := slices.ContainsFunc(t.checks, func(other *Check) bool {
			ours := func(own Server) bool { return own.Run == c.Run }
			return other.Run == s.Run && !other.running && slices.ContainsFunc(t.inTheWay(other), ours)
		})
		return &Obstacle{Reason: s.String(), Lasting: !s.Kind.TakesTurns(), Hopeless: mutual || waitsForIt(s.Run)}
	}
	for i, other := range t.checks {
		// One that came earlier goes first, unless a server holds it up.
		ahead := other.running || i < slices.Index(t.checks, c) && !other.Paused && !t.heldUp(other)
		if other != c && ahead && t.exclude(c, other) && !waitsForIt(other.Run) {
			return &Obstacle{Reason: fmt.Sprintf("task %d's %s may need the same port", other.Run.Task, other.Kind)}
		}
	}
	t.start(c)
	return nil
}

// inTheWay returns other runs' servers on the ports that a check must find vacant.
func (t *Turns) inTheWay(c *Check) []Server {
	return slices.DeleteFunc(slices.Clone(t.servers), func(s Server) bool { return s.Run == c.Run || !t.needs(c, s.Port) })
}

func (t *Turns) needs(c *Check, port int) bool {
	return slices.Contains(t.usual[c.key()], port) || Mentions(c.Command, port) || c.Asked.Vacant && slices.Contains(c.Asked.Ports, port)
}

func (t *Turns) heldUp(c *Check) bool {
	return slices.ContainsFunc(t.inTheWay(c), func(s Server) bool { return !s.Kind.TakesTurns() })
}

// ports returns those that a check may use: what it has asked for, its command's usual ones, and its run's servers.
func (t *Turns) ports(c *Check) []int {
	ports := withPorts(c.Asked.Ports, t.usual[c.key()]...)
	for _, s := range t.servers {
		if s.Run == c.Run {
			ports = withPorts(ports, s.Port)
		}
	}
	return ports
}

// exclude reports whether two checks cannot have their turns at once.
func (t *Turns) exclude(a, b *Check) bool {
	theirs := t.ports(b)
	return a.Asked.Alone || b.Asked.Alone || slices.ContainsFunc(t.ports(a), func(port int) bool { return slices.Contains(theirs, port) })
}

func (t *Turns) start(c *Check) {
	c.running = true
	c.company.Repeated = len(c.Asked.Ports) > 0 || c.Asked.Alone
	c.company.Turn = c.Asked
	c.company.Turn.Ports = withPorts(c.Asked.Ports, t.usual[c.key()]...)
	for _, other := range t.checks {
		if other != c && other.running {
			c.noteBeside(other.Party)
			other.noteBeside(c.Party)
		}
	}
	t.Observe(t.servers)
}

func (c *Check) noteBeside(other Party) {
	c.company.BesideCheck = true
	c.company.BesideSibling = c.company.BesideSibling || other.Project == c.Project
}

// Observe takes in the servers that listen now.
func (t *Turns) Observe(servers []Server) {
	t.servers = servers
	for _, c := range t.checks {
		for _, s := range servers {
			switch {
			case !c.running:
			case s.Run != c.Run:
				c.meet(s)
			case !slices.Contains(c.company.Own, s.Port):
				c.company.Own = withPorts(c.company.Own, s.Port)
				if s.Kind.TakesTurns() && (!MayBeDrawn(s.Port) || Mentions(c.Command, s.Port)) {
					t.learn(c, s.Port)
				}
			}
		}
	}
}

func (c *Check) meet(s Server) {
	met := c.company.Neighbours
	if len(met) < maxNeighbours && !slices.ContainsFunc(met, func(n Neighbour) bool { return n.Server == s }) {
		sibling := s.Project == c.Project
		twin := sibling && s.Kind.TakesTurns() && s.Command == c.Command
		c.company.Neighbours = append(c.company.Neighbours, Neighbour{Server: s, Sibling: sibling, Twin: twin})
	}
}

// Visit notes that a connection to a port was closed while the check ran, by whoever it was. accounted says that
// the port is in some run's block, or that its server is known to be no run's.
func (c *Check) Visit(port int, accounted bool) {
	accounted = accounted || slices.Contains(c.company.Own, port)
	for i, n := range c.company.Neighbours {
		if n.Server.Port == port {
			c.company.Neighbours[i].Visited = true
			accounted = true
		}
	}
	if !accounted && (!MayBeDrawn(port) || Mentions(c.Command, port)) {
		c.company.Unseen = withPorts(c.company.Unseen, port)
	}
}

// AssumeVisits is for a kernel that does not tell of closed connections.
func (c *Check) AssumeVisits() {
	for i := range c.company.Neighbours {
		c.company.Neighbours[i].Visited = true
	}
}

// Leave removes a check, and returns the company that it has had.
func (t *Turns) Leave(c *Check, passed bool) Company {
	t.checks = slices.DeleteFunc(t.checks, func(other *Check) bool { return other == c })
	t.servers = slices.DeleteFunc(t.servers, func(s Server) bool { return s.Party == c.Party })
	company := c.company
	usual, known := t.usual[c.key()]
	company.Portless = known && len(usual) == 0
	for i, n := range company.Neighbours {
		company.Neighbours[i].Needed = t.needs(c, n.Server.Port)
	}
	if passed && len(company.Own) == 0 && len(company.Unseen) == 0 && company.doubt(true, "") == nil {
		t.learn(c)
	}
	return company
}

func (t *Turns) learn(c *Check, ports ...int) {
	if t.usual == nil || len(t.usual) > maxCommands {
		t.usual = map[checkKey][]int{}
	}
	t.usual[c.key()] = withPorts(t.usual[c.key()], ports...)
}

// withPorts returns a list with more ports in it, each once. It leaves the given list as it is.
func withPorts(list []int, more ...int) []int {
	for _, port := range more {
		if !slices.Contains(list, port) && len(list) < maxPorts {
			list = append(slices.Clip(list), port)
		}
	}
	return list
}
