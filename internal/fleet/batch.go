package fleet

import (
	"slices"
	"time"
)

// Batch is a candidate's part in landing together with others. Its leader's run merges and checks them all, while
// the others stay candidates.
type Batch struct {
	// Members follow a leader, in order.
	Members []Member `json:"members,omitempty"`
	// Suspect marks the candidates of which one has made a batch fail. Spared are those that a leader has left out this time.
	Suspect bool     `json:"suspect,omitempty"`
	Spared  []TaskID `json:"spared,omitempty"`
	// Failures counts the whole batches that have failed with the candidate in them.
	Failures int `json:"failures,omitempty"`
}

// Tasks returns the members and the spared.
func (b Batch) Tasks() []TaskID {
	ids := slices.Clone(b.Spared)
	for _, m := range b.Members {
		ids = append(ids, m.Task)
	}
	return ids
}

// Member is a candidate in another's batch.
type Member struct {
	Task  TaskID    `json:"task"`
	Since time.Time `json:"since"`          // tells this offer of its work from a later one
	Merge Merge     `json:"merge,omitzero"` // of its work with all that is ahead of it
	// Riders are the other tasks whose commits that merge brings.
	Riders []TaskID `json:"riders,omitempty"`
}

// Race is what is known of a task whose work has conflicted with its target.
type Race struct {
	// Since is its place in the queue, which it keeps while its agent resolves the conflict.
	Since time.Time `json:"since,omitzero"`
	// LostTo is where the target stood, and Lost how many races it has lost with no strike.
	LostTo string `json:"lost_to,omitempty"`
	Lost   int    `json:"lost,omitempty"`
}

// Clash is a landing's conflict.
type Clash struct {
	Base string `json:"base"` // where the target stood
	// Unheeded says that the work still lacks what it conflicted with the last time.
	Unheeded bool `json:"unheeded,omitempty"`
}

// Place returns when the task joined the queue for its target, or zero if it has no place there.
func (t Task) Place() time.Time {
	if t.Offered() {
		return t.Candidate.Since
	}
	return t.Race.Since
}

// MaxTouched is how many of the files that a task changes are kept by name.
const MaxTouched = 100

// Overlaps reports whether two changes may touch the same file.
func (w Work) Overlaps(other Work) bool {
	unnamed := func(w Work) bool { return w.Changes != nil && len(w.Touched) < w.Changes.Files }
	shared := func(file string) bool { return slices.Contains(other.Touched, file) }
	return unnamed(w) || unnamed(other) || slices.ContainsFunc(w.Touched, shared)
}
