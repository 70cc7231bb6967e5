package service

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
	"github.com/midwatch/midwatch/internal/worktree"
)

// Limits on what a task may be given.
const (
	MaxPrompt      = 10 * units.MiB
	maxNote        = 64 * units.KiB
	maxTitle       = 200
	maxPredecessor = 1000
)

// NewTask asks for a task: a prompt for an agent, or a command.
type NewTask struct {
	Prompt  string
	Command []string

	Title    string
	Dir      string // where it is added
	Base     string
	Service  string
	Pool     string
	Priority int
	After    []fleet.TaskID
	InPlace  bool
	Keep     bool
	Settings config.Flags

	RequestID string
}

// Added is a new task, with what its owner should know about it.
type Added struct {
	ID    fleet.TaskID
	Notes []string
}

// Add queues a task. On an error nothing was added.
func (s *Service) Add(ctx context.Context, n NewTask) (Added, error) {
	if err := n.check(); err != nil {
		return Added{}, err
	}
	n.Dir, _ = filepath.Abs(n.Dir) // With no working directory, resolve says so.
	n.After = slices.Compact(slices.Sorted(slices.Values(n.After)))
	q, err := newRequest(n.RequestID, n)
	if err != nil {
		return Added{}, err
	}
	// Before anything is resolved: a repeat gets its answer even if the
	// repository has moved on.
	if id, err := q.replay(ctx, s.store.Reader); id != 0 || err != nil {
		return Added{ID: id}, err
	}
	plan, err := s.resolve(ctx, n)
	if err != nil {
		return Added{}, err
	}
	env, err := s.Home.SaveEnv(ownEnv(s.env))
	if err != nil {
		return Added{}, err
	}
	defer ForgetEnv(ctx, s.store.Reader, s.Home, env)

	t := fleet.Task{Title: n.title(), Spec: plan.spec, Parent: s.Actor.Run.Task, Env: env}
	err = s.update(ctx, func(r store.Reader) (change fleet.Change, err error) {
		if t.ID, err = q.replay(ctx, r); t.ID != 0 || err != nil {
			return change, err
		}
		predecessors, err := r.TasksByID(ctx, n.After)
		if err != nil {
			return change, err
		}
		if t.ID, err = r.NextTaskID(ctx); err != nil {
			return change, err
		}
		t.Work = s.place(t)
		change, err = rules.Add(s.moment(), t, n.Prompt, predecessors)
		change.Request = q.answered(t.ID)
		return change, err
	})
	if err != nil {
		return Added{}, err
	}
	return Added{t.ID, append(s.firstUse(t.Spec.Agent), plan.notes...)}, nil
}

func (s *Service) place(t fleet.Task) fleet.Work {
	if t.Spec.Place.InPlace {
		return fleet.Work{Dir: t.Spec.Place.Root}
	}
	return fleet.Work{Dir: s.Home.Worktree(worktree.Name(t, s.store.ID())), Branch: worktree.Branch(t)}
}

func (s *Service) firstUse(agent fleet.Agent) []string {
	if !s.Home.FirstTime("agent-" + agent.Name) {
		return nil
	}
	return []string{"the agent runs unattended, and can run any command as you, with your files, keys and network. " +
		"A worktree keeps its edits apart, but is not a sandbox. (This is said once.)"}
}

func (n NewTask) check() error {
	switch {
	case len(n.Command) == 0 && strings.TrimSpace(n.Prompt) == "":
		return fleet.Invalid.Errorf("the prompt is empty").Try("say what to do, in quotes or with --prompt-file, or give a command after --")
	case len(n.Prompt) > int(MaxPrompt):
		return fleet.Invalid.Errorf("the prompt is over %s", MaxPrompt).Try("put the bulk in a file in the repository, and name that")
	case len(n.Command) > 0 && n.Command[0] == "":
		return fleet.Invalid.Errorf("the command is empty")
	case utf8.RuneCountInString(n.Title) > maxTitle:
		return fleet.Invalid.Errorf("the title is over %d characters", maxTitle)
	case len(n.After) > maxPredecessor:
		return fleet.Invalid.Errorf("a task can follow at most %d others", maxPredecessor)
	case n.InPlace && n.Base != "":
		return fleet.Invalid.Errorf("--base needs a worktree, and --in-place has none")
	}
	if err := checkText("the prompt", n.Prompt); err != nil {
		return err
	}
	if err := checkText("the command", n.Command...); err != nil {
		return err
	}
	if n.Service != "" {
		return config.CheckName("a service", n.Service)
	}
	return nil
}

// checkText refuses what would not come back from the store as it went in.
func checkText(what string, texts ...string) error {
	for _, s := range texts {
		if !utf8.ValidString(s) || strings.ContainsRune(s, 0) {
			return fleet.Invalid.Errorf("%s is not UTF-8 text", what)
		}
	}
	return nil
}

func (n NewTask) title() string {
	const width = 72
	line, _, _ := strings.Cut(strings.TrimLeft(n.Prompt, "# \t\r\n"), "\n")
	return cmp.Or(text.Line(n.Title, maxTitle), text.Line(line, width), text.Line(text.Shell(n.Command...), width), "task")
}
