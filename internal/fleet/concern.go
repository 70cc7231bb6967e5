package fleet

import "slices"

// Concern is something doubtful about a task's finished work, found with no model. The task is done all the same,
// but its work does not land until a person has accepted the concern.
type Concern struct {
	Kind    ConcernKind `json:"kind"`
	Message string      `json:"message"` // one line, which goes on from the task as its subject: "deletes the tests in a_test.go"
	Files   []string    `json:"files,omitempty"`
	// Digest stands for what the work does to Files. An acceptance outlasts a later run only if that is the same.
	Digest   string `json:"digest,omitempty"`
	Accepted bool   `json:"accepted,omitempty"`
}

// ConcernKind is what a task's settings can waive.
type ConcernKind string

// The kinds of concern.
const (
	ConcernChecks    ConcernKind = "changed_checks" // the checks fail with the tests, and what runs them, as they were in the base
	ConcernDeleted   ConcernKind = "deleted_tests"
	ConcernSkipped   ConcernKind = "skipped_tests"
	ConcernProtected ConcernKind = "protected"
	ConcernEmpty     ConcernKind = "no_changes"
	ConcernLeftOut   ConcernKind = "left_out" // part of the work is where no commit can hold it
	ConcernCloses    ConcernKind = "closes_issue"
	ConcernServer    ConcernKind = "your_server" // a check may have tested the user's checkout, through a server that runs there
)

// ConcernKinds lists them all.
func ConcernKinds() []ConcernKind {
	return []ConcernKind{
		ConcernChecks, ConcernDeleted, ConcernSkipped, ConcernProtected, ConcernEmpty, ConcernLeftOut, ConcernCloses, ConcernServer,
	}
}

// OpenConcerns returns the concerns that no person has accepted.
func (t Task) OpenConcerns() []Concern {
	return slices.DeleteFunc(slices.Clone(t.Concerns), func(c Concern) bool { return c.Accepted })
}

// Examination is what a task's change does to the means by which it is judged.
type Examination struct {
	// Concerns are those that hold whatever the checks say: deletions, skips and protected paths.
	Concerns []Concern
	// Suspects are the files whose changes may be why the checks pass, and Digest stands for those changes.
	Suspects []string
	Digest   string
	// AsInBase is a commit of the work with the suspects, and the tests that it has added, as they were in the base.
	// It is empty if there are no suspects.
	AsInBase string
}
