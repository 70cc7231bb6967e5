package fleet

// Keyword is the first word of a status.
type Keyword string

// The keywords.
const (
	StatusDone            Keyword = "DONE"
	StatusFailed          Keyword = "FAILED"
	StatusRunning         Keyword = "RUNNING"
	StatusBlocked         Keyword = "BLOCKED"
	StatusBlockedExternal Keyword = "BLOCKED_EXTERNAL"
)

// Status is what an agent says of its own work.
type Status struct {
	Keyword Keyword `json:"keyword"`
	Details string  `json:"details,omitempty"`

	// Only a StatusBlockedExternal has these.
	Category string `json:"category,omitempty"`
	Missing  string `json:"missing,omitempty"`
	Action   string `json:"action,omitempty"`
}

// Review is what an agent says of another's work.
type Review struct {
	Passed   bool     `json:"passed"`
	Summary  string   `json:"summary,omitempty"`
	Findings []string `json:"findings,omitempty"` // each as a person or a model would read it
}
