package memory

import (
	"fmt"
	"strconv"
	"strings"
)

// Partition is a set of entries. What is in one partition has no effect on another.
// The zero value is not a partition.
type Partition struct{ owner, name string }

// Session returns a session's own partition.
func Session(id string) Partition { return Partition{"session", id} }

// Project returns the partition that a project's agents share.
func Project(name string) Partition { return Partition{"project", name} }

// String returns a printable key that no other partition has, such as project:"shop".
func (p Partition) String() string { return p.owner + ":" + strconv.QuoteToASCII(p.name) }

// ParsePartition reads what String returns.
func ParsePartition(key string) (Partition, error) {
	owner, quoted, _ := strings.Cut(key, ":")
	name, err := strconv.Unquote(quoted)
	if p := (Partition{owner, name}); err == nil && (p == Session(name) || p == Project(name)) {
		return p, p.check()
	}
	return Partition{}, fmt.Errorf("%w partition %.64q", ErrInvalid, key)
}

// Name returns the session's id or the project's name.
func (p Partition) Name() string { return p.name }

func (p Partition) check() error {
	if p.name == "" {
		return fmt.Errorf("%w partition: it needs a session's id or a project's name", ErrInvalid)
	}
	return nil
}

// Topology says whose memory an agent uses.
type Topology string

// The topologies.
const (
	Single Topology = "single" // its session's own
	Shared Topology = "shared" // its project's
)

// Partition returns the partition of an agent in a session of a project.
func (t Topology) Partition(session, project string) (Partition, error) {
	var p Partition
	switch t {
	case Single:
		p = Session(session)
	case Shared:
		p = Project(project)
	default:
		return p, fmt.Errorf("%w topology %.64q: use single or shared", ErrInvalid, t)
	}
	return p, p.check()
}
