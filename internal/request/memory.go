package request

// DefaultImportance is the importance of an entry whose request gives none.
const DefaultImportance = 0.5

// Partition chooses a part of the memory. By default it is the project of the caller's run or folder.
type Partition struct {
	Repo    string `json:"repo,omitempty" doc:"the project's folder on the server"`
	Session string `json:"session,omitempty" doc:"a session's own memory instead; a task's is task-12"`
}

// NewEntry asks for something to be remembered.
type NewEntry struct {
	Content    string   `json:"content"`
	Type       string   `json:"type,omitempty" doc:"episodic, semantic (the default), procedural or working"`
	Tags       []string `json:"tags,omitempty"`
	Importance *float64 `json:"importance,omitempty" doc:"from 0 to 1; 0.5 by default"`
	Partition
}

// Recall asks for the entries that bear on some words.
type Recall struct {
	Query string   `json:"query"`
	Type  string   `json:"type,omitempty"`
	Tags  []string `json:"tags,omitempty"`
	Limit int      `json:"limit,omitempty" doc:"10 by default, and never more than 100"`
	Partition
}
