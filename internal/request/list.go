package request

import "github.com/midwatch/midwatch/internal/fleet"

// TaskList asks for all the tasks of a task file, given as text.
type TaskList struct {
	Text     string  `json:"text" doc:"as a file for add --from would have it"`
	Format   string  `json:"format,omitempty" doc:"markdown, jsonl or csv; by default, what the text looks like"`
	Defaults NewTask `json:"defaults,omitzero" doc:"for each task; the paths in the text start from its repo"`
}

// Check refuses defaults that only one task could have.
func (l TaskList) Check() error {
	if d := l.Defaults; d.Prompt != "" || len(d.Command) > 0 || d.Issue != "" {
		return fleet.Invalid.Errorf("the defaults have a prompt, a command or an issue").Try("put that task in the list too")
	}
	return nil
}
