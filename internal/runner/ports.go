package runner

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/sockets"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

const (
	// portLook is the least time between two looks at who listens. Where a look is slow, the rest is a multiple of what it took.
	portLook = 100 * time.Millisecond
	portRest = 20
	// A server on a port that the kernel may have drawn counts only once it has lasted. Test suites make many that do not.
	lastingServer = time.Second
	// Closed connections are read well before the kernel forgets them.
	visitLook = sockets.VisitsLast / 2
)

// Network is the machine's TCP ports, as far as runners look at them.
type Network interface {
	Listeners() ([]sockets.Listener, error)
	Visits() ([]sockets.Visit, error)
	// Accepted counts all the connections so far.
	Accepted() (uint64, error)
	// Held returns the IDs of a process's sockets.
	Held(pid int) []uint64
}

// portWatch finds out which runs listen on which ports, for as long as any check runs or waits. It is safe for concurrent use.
type portWatch struct {
	network  Network
	executor step.Executor

	mu      sync.Mutex
	turns   watch.Turns
	runs    map[fleet.RunID]watchedRun
	began   map[*watch.Check]beginning
	sockets map[sockets.Listener]*seenSocket // as of the last look
	// harmless has the last time at which a port had a server that is no run's, or was in a live run's block.
	harmless   map[int]time.Time
	visitsRead time.Time
	idle       chan struct{} // closed when the last check leaves
}

// beginning is when a check began, and how many connections there had been by then if that is known.
type beginning struct {
	at       time.Time
	accepted *uint64
}

type watchedRun struct {
	allotment fleet.Allotment
	parent    fleet.RunID
	yields    *atomic.Bool
	steps     []watchedStep
}

type watchedStep struct {
	watch.Party
	folder step.Folder
}

type seenSocket struct {
	since    time.Time
	searched bool
	owner    *watch.Party // nil unless a run has it
}

func newPortWatch(network Network, executor step.Executor) *portWatch {
	return &portWatch{
		network: network, executor: executor,
		runs: map[fleet.RunID]watchedRun{}, began: map[*watch.Check]beginning{}, harmless: map[int]time.Time{},
	}
}

// show says which of a run's steps are live. adopted means that they may have servers which were taken for no run's.
func (p *portWatch) show(id fleet.RunID, run watchedRun, adopted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs[id] = run
	if adopted {
		clear(p.sockets)
	}
}

func (p *portWatch) forget(id fleet.RunID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range fleet.PortsPerTask { // The live checks have yet to read of the connections to its block.
		p.harmless[p.runs[id].allotment.Port+i] = time.Now()
	}
	delete(p.runs, id)
}

// enter adds a check. If an earlier daemon has started it, that was no sooner than startedAfter, which is otherwise zero.
func (p *portWatch) enter(c *watch.Check, startedAfter time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.turns.Checks()) == 0 {
		p.idle = make(chan struct{})
		clear(p.harmless)
		go p.keepLooking(p.idle)
	}
	if startedAfter.IsZero() {
		p.turns.Enter(c)
	} else {
		p.turns.Adopt(c)
		p.began[c] = beginning{at: startedAfter}
	}
	p.look()
}

func (p *portWatch) pause(c *watch.Check) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.Paused = true
}

func (p *portWatch) admit(c *watch.Check) *watch.Obstacle {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.Paused = false
	obstacle := p.turns.Admit(c, func(other fleet.RunID) bool { return p.waitsFor(other, c.Run) })
	if obstacle == nil {
		p.began[c] = beginning{time.Now(), p.accepted()}
	}
	return obstacle
}

func (p *portWatch) accepted() *uint64 {
	n, err := p.network.Accepted()
	if err != nil {
		return nil
	}
	return &n
}

// waitsFor reports whether a run waits for its children, and so for a run that descends from it.
func (p *portWatch) waitsFor(ancestor, run fleet.RunID) bool {
	for above, live := p.runs[run]; live; above, live = p.runs[above.parent] {
		if above.parent == ancestor {
			waiting, live := p.runs[ancestor]
			return live && waiting.yields.Load()
		}
	}
	return false
}

func (p *portWatch) leave(c *watch.Check, exit fleet.Exit) watch.Company {
	p.mu.Lock()
	defer p.mu.Unlock()
	committed := c.Kind == fleet.StepCommit && exit.OK() // That stands, whatever its company.
	if c.Running() && !committed {
		p.look()
		p.readVisits(c)
	}
	company := p.turns.Leave(c, exit.OK())
	delete(p.began, c)
	if len(p.turns.Checks()) == 0 {
		close(p.idle)
	}
	return company
}

func (p *portWatch) keepLooking(idle <-chan struct{}) {
	for rest := portLook; ; {
		select {
		case <-idle:
			return
		case <-time.After(rest):
		}
		p.mu.Lock()
		rest = max(portLook, portRest*p.look())
		if time.Since(p.visitsRead) > visitLook {
			p.visitsRead = time.Now()
			p.readVisits(p.turns.Checks()...)
		}
		p.mu.Unlock()
	}
}

// look brings the servers up to date, and returns how long the list of sockets took. After a failure the last list stands.
func (p *portWatch) look() time.Duration {
	now := time.Now()
	listeners, err := p.network.Listeners()
	took := time.Since(now)
	if err != nil {
		return took
	}
	seen := map[sockets.Listener]*seenSocket{}
	owners := sync.OnceValues(func() (map[uint64]watch.Party, bool) { return p.findOwners(now) })
	var servers []watch.Server
	for _, l := range listeners {
		socket := p.sockets[l]
		if socket == nil {
			socket = &seenSocket{since: now, searched: l.OtherUser}
		} else if socket.searched && socket.owner == nil { // It has outlived the search, so its owner was there to be found.
			p.harmless[l.Port] = now
		}
		seen[l] = socket
		if !socket.searched && p.matters(l.Port, now.Sub(socket.since)) {
			found, complete := owners()
			if owner, owned := found[l.ID]; owned {
				socket.owner = &owner
			}
			socket.searched = socket.owner != nil || complete || now.Sub(socket.since) > 2*lastingServer
		}
		if socket.owner != nil && !p.runs[socket.owner.Run].allotment.HasPort(l.Port) {
			servers = append(servers, watch.Server{Party: *socket.owner, Port: l.Port})
		}
	}
	p.sockets = seen
	p.turns.Observe(servers)
	return took
}

// matters reports whether a server's owner is worth a search.
func (p *portWatch) matters(port int, age time.Duration) bool {
	named := func(c *watch.Check) bool { return watch.Mentions(c.Command, port) }
	return !watch.MayBeDrawn(port) || age >= lastingServer || slices.ContainsFunc(p.turns.Checks(), named)
}

// findOwners returns the step that has each socket, as of some moment or later. complete is false if a step that is just
// starting may be missing.
func (p *portWatch) findOwners(asOf time.Time) (owners map[uint64]watch.Party, complete bool) {
	owners, complete = map[uint64]watch.Party{}, true
	for _, run := range p.runs {
		for _, s := range run.steps {
			started, err := p.executor.Started(s.folder)
			if err != nil {
				phase, _, _ := p.executor.Probe(s.folder) // Unknown counts as alive.
				complete = complete && phase != step.Alive
				continue
			}
			sample, _ := p.executor.Sample(started, time.Since(asOf)) // A step that has ended has no processes.
			for _, process := range sample.Processes {
				for _, id := range p.network.Held(process.PID) {
					owners[id] = s.Party
				}
			}
		}
	}
	return owners, complete
}

// readVisits tells some checks of the connections that were closed while they ran.
func (p *portWatch) readVisits(checks ...*watch.Check) {
	accepted := sync.OnceValue(p.accepted)
	checks = slices.DeleteFunc(slices.Clone(checks), func(c *watch.Check) bool {
		before := p.began[c].accepted
		alone := !c.HadCompany() && len(p.strangers(c)) == 0
		return alone || before != nil && accepted() != nil && *before == *accepted()
	})
	if len(checks) == 0 {
		return
	}
	visits, err := p.network.Visits()
	now := time.Now()
	for _, c := range checks {
		if err != nil {
			c.AssumeVisits()
		}
		began, visited := p.began[c].at, map[int]bool{}
		for _, visit := range visits {
			for _, port := range visit.Ports {
				if visit.Age <= now.Sub(began)+sockets.AgeError {
					visited[port] = true
				}
			}
		}
		for _, port := range slices.Sorted(maps.Keys(visited)) {
			if c.HadCompany() {
				c.Visit(port, p.harmless[port].After(began) || p.allotted(port))
			}
		}
		p.findDevServers(c, func(port int) bool { return visited[port] || err != nil && watch.Mentions(c.Command, port) })
	}
}

// strangers returns the user's own servers, which are no run's, that a running check may have called.
func (p *portWatch) strangers(c *watch.Check) (listeners []sockets.Listener) {
	for l, socket := range p.sockets {
		if c.Running() && socket.owner == nil && !l.OtherUser && !p.allotted(l.Port) && c.MayCall(l.Port) {
			listeners = append(listeners, l)
		}
	}
	return listeners
}

// findDevServers tells a check of the servers in its user's checkout that were called.
func (p *portWatch) findDevServers(c *watch.Check, called func(port int) bool) {
	listeners := slices.DeleteFunc(p.strangers(c), func(l sockets.Listener) bool { return !called(l.Port) })
	if len(listeners) == 0 {
		return
	}
	table, _ := proc.Scan()
	for _, process := range table.All() {
		if !strings.HasPrefix(process.Dir()+"/", c.Checkout+"/") {
			continue
		}
		held := p.network.Held(process.PID)
		for _, l := range listeners {
			if slices.Contains(held, l.ID) && c.MayCall(l.Port) {
				c.VisitDevServer(watch.DevServer{Program: process.Name, Port: l.Port})
			}
		}
	}
}

func (p *portWatch) allotted(port int) bool {
	for _, run := range p.runs {
		if run.allotment.HasPort(port) {
			return true
		}
	}
	return false
}
