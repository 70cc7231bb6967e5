package state

import (
	"context"
	"errors"
	"fmt"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/rules/prompt"
	"github.com/midwatch/midwatch/memory"
	"github.com/midwatch/midwatch/memory/postgres"
	"github.com/midwatch/midwatch/memory/sqlite"
)

// Memory is one partition of a state folder's memory. It needs neither the store nor a daemon.
type Memory struct {
	home      home.Dir
	partition memory.Partition
	address   string // of the shared database that has the memory, or empty if the state folder has it
}

// MemoryOf returns the memory that a request chooses: a session's own if it names one, or else a project's. With no
// folder named, that is the project of the caller's run or working directory.
func MemoryOf(ctx context.Context, env proc.Env, chosen request.Partition) (m Memory, err error) {
	if m.home, err = home.Find(env); err != nil {
		return m, err
	}
	if m.address, err = storeAddress(m.home, env); err != nil {
		return m, err
	}
	if chosen.Session != "" {
		m.partition = memory.Session(chosen.Session)
		return m, nil
	}
	project := env.Get(home.EnvProject)
	if project == "" || chosen.Repo != "" {
		checkout, err := worktree.Find(ctx, env, chosen.Repo)
		if err != nil {
			return m, err
		}
		if m.address != "" && checkout.GitDir != "" {
			checkout.Remote, _ = checkout.SharedRemote(ctx)
		}
		project = checkout.Project()
	}
	m.partition = memory.Project(project)
	return m, nil
}

// ProjectMemory returns the memory that a task shares with its project.
func ProjectMemory(dir home.Dir, t fleet.Task) Memory {
	return memoryIn(dir, memory.Project(t.Spec.Place.Project()))
}

func memoryIn(dir home.Dir, p memory.Partition) Memory {
	joined, _ := dir.Joined() // The caller has opened the store, so this has been read before.
	return Memory{dir, p, joined.URL}
}

// TaskSession names the session whose memory is a task's own, through all its runs.
func TaskSession(id fleet.TaskID) string { return "task-" + id.String() }

func (m Memory) open(ctx context.Context) (*memory.Store, error) {
	if m.address != "" {
		return postgres.Open(ctx, m.address)
	}
	return sqlite.Open(ctx, m.home.Memory())
}

// read lends out the memory's store for a use that adds nothing. If there is no file yet, it makes none.
func (m Memory) read(ctx context.Context, use func(*memory.Store) error) error {
	s := memory.New()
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

// Remember stores an entry, and returns it as stored.
func (m Memory) Remember(ctx context.Context, e memory.Entry) (memory.Entry, error) {
	s, err := m.open(ctx)
	if err != nil {
		return memory.Entry{}, err
	}
	e, err = s.Remember(ctx, m.partition, e)
	return e, explainMemory(errors.Join(err, s.Close()))
}

// Recall returns the entries that match, the most relevant first.
func (m Memory) Recall(ctx context.Context, q memory.Query) (found []memory.Match, err error) {
	err = m.read(ctx, func(s *memory.Store) (err error) {
		found, err = s.Recall(ctx, m.partition, q)
		return err
	})
	return found, err
}

// Forget removes an entry.
func (m Memory) Forget(ctx context.Context, id string) error {
	return m.read(ctx, func(s *memory.Store) error { return s.Forget(ctx, m.partition, id) })
}

// Learn remembers a report's lesson, if it has one.
func (m Memory) Learn(ctx context.Context, r fleet.Report) error {
	if r.Kind != fleet.ReportLesson {
		return nil
	}
	part := func(words string) string { return text.Head(words, memory.MaxContent/5) }
	// The labels are stop words, or every task that says "fix" would recall every lesson.
	content := fmt.Sprintf("When: %s\nBecause: %s\nThen: %s\nFrom now on: %s",
		part(r.Lesson.Problem), part(r.Lesson.RootCause), part(r.Lesson.Fix), part(r.Lesson.Prevention))
	_, err := m.Remember(ctx, memory.Entry{Type: memory.Procedural, Content: content, Tags: []string{"lesson", r.Service}, Importance: 0.7})
	return err
}

// Relevant returns what a task's project, and the task itself, have remembered that bears on the task.
func Relevant(ctx context.Context, dir home.Dir, t fleet.Task, asked string) (found []prompt.Memory, err error) {
	for _, m := range []Memory{ProjectMemory(dir, t), memoryIn(dir, memory.Session(TaskSession(t.ID)))} {
		matches, err := m.Recall(ctx, memory.Query{Text: t.Title + " " + t.Spec.Service + "\n" + asked})
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			found = append(found, prompt.Memory{Content: text.Clean(match.Content), Relevance: match.Relevance})
		}
	}
	return found, nil
}
