package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/proc"
	"github.com/midwatch/midwatch/internal/prompt"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/worktree"
	"github.com/midwatch/midwatch/memory"
	"github.com/midwatch/midwatch/memory/postgres"
	"github.com/midwatch/midwatch/memory/sqlite"
)

// Memory is one partition of a state folder's memory. It needs neither the store nor a daemon.
type Memory struct {
	home      home.Dir
	partition memory.Partition
	address   string // of the store that hosts share, if it is there
}

// MemoryOf returns a session's own memory, if one is named, or else the
// project's: that of dir, or with none, of the caller's run or folder.
func MemoryOf(ctx context.Context, env proc.Env, dir, session string) (m Memory, err error) {
	if m.home, err = home.Find(env); err != nil {
		return m, err
	}
	if m.address, err = storeAddress(m.home, env); err != nil {
		return m, err
	}
	project := env.Get(home.EnvProject)
	if session == "" && (project == "" || dir != "") {
		checkout, err := worktree.Find(ctx, env, dir)
		if err != nil {
			return m, err
		}
		if m.address != "" && checkout.GitDir != "" {
			checkout.Remote, _ = checkout.Shared(ctx)
		}
		project = checkout.Project()
	}
	if m.partition = memory.Project(project); session != "" {
		m.partition = memory.Session(session)
	}
	return m, nil
}

// Memory is MemoryOf for the service's caller.
func (s *Service) Memory(ctx context.Context, dir, session string) (Memory, error) {
	return MemoryOf(ctx, s.env, dir, session)
}

// TaskSession names the session whose memory is a task's own, through all its runs.
func TaskSession(id fleet.TaskID) string { return "task-" + id.String() }

// Recalled is an entry as users see it.
type Recalled struct {
	ID         string      `json:"id"`
	Type       memory.Type `json:"type"`
	Content    string      `json:"content"`
	Tags       []string    `json:"tags"`
	Importance float64     `json:"importance"`
	Relevance  *float64    `json:"relevance"`
	UpdatedAt  time.Time   `json:"updated_at"`
}

func viewEntry(e memory.Entry, relevance float64) Recalled {
	return Recalled{e.ID, e.Type, text.Clean(e.Content), listed(e.Tags), e.Importance, optional(relevance), e.Updated.UTC()}
}

func (m Memory) open(ctx context.Context) (*memory.Store, error) {
	if m.address != "" {
		return postgres.Open(ctx, m.address)
	}
	return sqlite.Open(ctx, m.home.Memory())
}

func (m Memory) with(ctx context.Context, use func(*memory.Store) error) error {
	s := memory.New() // With no file yet, there is nothing to find, and no need to make one.
	if m.address != "" || files.Exists(m.home.Memory()) {
		var err error
		if s, err = m.open(ctx); err != nil {
			return err
		}
	}
	return explainMemory(errors.Join(use(s), s.Close()))
}

func explainMemory(err error) error {
	switch {
	case errors.Is(err, memory.ErrInvalid):
		return fleet.Invalid.Errorf("%w", err)
	case errors.Is(err, memory.ErrNotFound):
		return fleet.NotFound.Errorf("%w", err).Try("`midwatch memory recall` gives the ids")
	}
	return err
}

// Remember stores an entry. Storing it again changes little, so it needs no request id.
func (m Memory) Remember(ctx context.Context, e memory.Entry) (Recalled, error) {
	s, err := m.open(ctx)
	if err != nil {
		return Recalled{}, err
	}
	e, err = s.Remember(ctx, m.partition, e)
	return viewEntry(e, 0), explainMemory(errors.Join(err, s.Close()))
}

// Recall returns the entries that match, the most relevant first.
func (m Memory) Recall(ctx context.Context, q memory.Query) (found []Recalled, err error) {
	err = m.with(ctx, func(s *memory.Store) error {
		matches, err := s.Recall(ctx, m.partition, q)
		found = views(matches, func(match memory.Match) Recalled { return viewEntry(match.Entry, match.Relevance) })
		return err
	})
	return found, err
}

// Forget removes an entry.
func (m Memory) Forget(ctx context.Context, id string) error {
	return m.with(ctx, func(s *memory.Store) error { return s.Forget(ctx, m.partition, id) })
}

// ProjectMemory returns the memory that a task shares with its project.
func ProjectMemory(dir home.Dir, t fleet.Task) Memory {
	return memoryIn(dir, memory.Project(t.Spec.Place.Project()))
}

func memoryIn(dir home.Dir, p memory.Partition) Memory {
	joined, _ := dir.Joined() // The caller has opened the store by it.
	return Memory{dir, p, joined.URL}
}

// Learn remembers a report's lesson, if it has one.
func (m Memory) Learn(ctx context.Context, r fleet.Report) error {
	if r.Kind != fleet.ReportLesson {
		return nil
	}
	const part = memory.MaxContent / 5
	l := r.Lesson
	// The labels are stop words, or every task that says "fix" would recall every lesson.
	content := fmt.Sprintf("When: %s\nBecause: %s\nThen: %s\nFrom now on: %s", text.Head(l.Problem, part), text.Head(l.RootCause, part), text.Head(l.Fix, part), text.Head(l.Prevention, part))
	_, err := m.Remember(ctx, memory.Entry{Type: memory.Procedural, Content: content, Tags: []string{"lesson", r.Service}, Importance: 0.7})
	return err
}

// Relevant returns what a task's project, and the task itself, have remembered that bears on it.
func Relevant(ctx context.Context, dir home.Dir, t fleet.Task, asked string) (found []prompt.Memory, err error) {
	for _, m := range []Memory{ProjectMemory(dir, t), memoryIn(dir, memory.Session(TaskSession(t.ID)))} {
		entries, err := m.Recall(ctx, memory.Query{Text: t.Title + " " + t.Spec.Service + "\n" + asked})
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			found = append(found, prompt.Memory{Content: e.Content, Relevance: *e.Relevance})
		}
	}
	return found, nil
}
