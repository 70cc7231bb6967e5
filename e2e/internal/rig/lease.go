//go:build linux

package rig

// Lease is what `claim --json` prints.
type Lease struct {
	Task      *Task
	Token     string
	StartFrom []string `json:"start_from"`
}

// Claim asks for a task, as an outside worker.
func (w *World) Claim(args ...string) Lease {
	w.Helper()
	return Decode[Lease](w, w.Midwatch(append([]string{"claim", "--json", "--owner", "worker"}, args...)...))
}
