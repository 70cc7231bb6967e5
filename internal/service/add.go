package service

import (
	"cmp"
	"context"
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
	maxReply       = 512 * units.KiB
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
	External bool
	Landing  Landing
	Settings config.Flags

	PR    bool   `json:",omitempty"`
	On    string `json:",omitempty"`
	Issue string `json:",omitempty"` // its address; any Prompt is then added to the issue's

	issue   fleet.Issue // once that has been read
	project string      // whose intake adds it

	// Role is played by the agent that Settings choose, unless it has a CLI of its own.
	Role string     `json:",omitempty"`
	Part fleet.Part `json:",omitzero"`
	Env  []string   `json:",omitempty"`

	// Follows holds the indexes of its predecessors among the tasks added with it.
	Follows []int `json:",omitempty"`
	// Origin, such as a file and line, begins any error about it.
	Origin string `json:"-"`
}

// Added is a new task, with what its owner should know about it.
type Added struct {
	ID    fleet.TaskID
	Notes []string
}

// Add queues one task, with no request id. On an error nothing was added.
func (s *Service) Add(ctx context.Context, n NewTask) (Added, error) {
	ids, notes, err := s.AddAll(ctx, []NewTask{n}, "")
	if err != nil {
		return Added{}, err
	}
	return Added{ids[0], notes}, nil
}

// AddAll queues all of the tasks or none. It returns their ids in the same
// order, and what their owner should know about them.
func (s *Service) AddAll(ctx context.Context, tasks []NewTask, requestID string) (ids []fleet.TaskID, notes []string, err error) {
	if len(tasks) == 0 {
		return nil, nil, nil
	}
	b, err := newBatch(tasks)
	if err != nil {
		return nil, nil, err
	}
	q := newRequest(requestID, "add", b.tasks)
	// Before anything is resolved: a repeat gets its answer even if the
	// repository has moved on.
	first, found, err := replay[fleet.TaskID](ctx, s.store.Reader, q)
	if err != nil {
		return nil, nil, err
	} else if found {
		return b.ids(first), nil, nil
	}
	if err := s.readIssues(ctx, b.tasks); err != nil {
		return nil, nil, err
	}
	specs, notes, err := s.resolveAll(ctx, b.tasks, false)
	if err != nil {
		return nil, nil, err
	}
	env, err := s.saveEnv()
	if err != nil {
		return nil, nil, err
	}
	defer ForgetEnv(ctx, s.store.Reader, s.Home, env)

	first, err = once(ctx, s, q, func(r store.Reader) (change fleet.Change, first fleet.TaskID, err error) {
		if first, err = r.NextTaskID(ctx); err == nil {
			change, err = s.enqueue(ctx, r, b, specs, first, env)
		}
		return change, first, err
	})
	if err != nil {
		return nil, nil, err
	}
	return b.ids(first), append(s.firstUse(specs), notes...), nil
}

// resolveAll returns each task's settings, and each distinct note once. A dry run pushes nothing.
func (s *Service) resolveAll(ctx context.Context, tasks []NewTask, dry bool) (specs []fleet.Spec, notes []string, err error) {
	known := &survey{env: s.env}
	if s.Actor.Kind == fleet.ByRun {
		if known.parent, err = s.store.Task(ctx, s.Actor.Run.Task); err != nil {
			return nil, nil, err
		}
	}
	if err := s.surveyFleet(ctx, known, tasks); err != nil {
		return nil, nil, err
	}
	specs, said := make([]fleet.Spec, len(tasks)), map[string]bool{}
	for i, n := range tasks {
		plan, err := s.resolve(ctx, known, n)
		if err == nil && !dry {
			err = plan.offerBase(ctx, s.store.ID())
		}
		if err != nil {
			return nil, nil, n.blame(err)
		}
		specs[i] = plan.spec
		for _, note := range plan.notes {
			if !said[note] {
				said[note], notes = true, append(notes, note)
			}
		}
	}
	return specs, notes, nil
}

// enqueue decides what adding a batch changes, with its ids counted from first.
func (s *Service) enqueue(ctx context.Context, r store.Reader, b batch, specs []fleet.Spec, first fleet.TaskID, env string) (fleet.Change, error) {
	var stored memo[fleet.TaskID, fleet.Task]
	intake, ids := rules.NewIntake(s.moment(), len(specs)), b.ids(first)
	for _, i := range b.order {
		n := b.tasks[i]
		t := fleet.Task{ID: ids[i], Title: n.Headline(), Spec: specs[i], Env: env}
		t.Work = s.place(t)
		if err := s.mayTakeIssue(ctx, r, t.Spec.Issue); err != nil {
			return fleet.Change{}, n.blame(err)
		}
		if s.Actor.Kind == fleet.ByRun {
			if err := s.adopt(ctx, r, intake, &t); err != nil {
				return fleet.Change{}, n.blame(err)
			}
		}
		for _, id := range n.After {
			predecessor, err := stored.get(id, func() (fleet.Task, error) { return r.Task(ctx, id) })
			if err == nil {
				err = cmp.Or(mayFollow(t, predecessor), intake.Follow(&t, predecessor))
			}
			if err != nil {
				return fleet.Change{}, n.blame(err)
			}
		}
		for _, other := range n.Follows {
			t.Spec.After, t.Awaits = append(slices.Clip(t.Spec.After), ids[other]), append(t.Awaits, ids[other])
		}
		intake.Add(t, n.Prompt)
	}
	return intake.Change()
}

func (s *Service) adopt(ctx context.Context, r store.Reader, intake *rules.Intake, child *fleet.Task) error {
	settings, err := LoadConfig(s.env, "")
	if err != nil {
		return err
	}
	parent, err := r.Task(ctx, s.Actor.Run.Task)
	if err != nil {
		return err
	}
	return intake.Adopt(child, parent, settings.Host.HostLimits)
}

func (s *Service) place(t fleet.Task) fleet.Work {
	if t.Spec.Place.InPlace {
		return fleet.Work{Dir: t.Spec.Place.Root}
	}
	return fleet.Work{Dir: s.Home.Worktree(worktree.Name(t, s.store.ID())), Branch: worktree.Branch(t)}
}

func (s *Service) firstUse(specs []fleet.Spec) []string {
	first, seen := false, map[string]bool{}
	for _, spec := range specs {
		if name := spec.Agent.Name; !seen[name] && !spec.External {
			seen[name] = true
			first = s.Home.FirstTime("agent-"+name) || first
		}
	}
	if !first {
		return nil
	}
	return []string{"the agent runs unattended, and can run any command as you, with your files, keys and network. " +
		"A worktree keeps its edits apart, but is not a sandbox. (This is said once for each agent.)"}
}

func (n NewTask) check() error {
	switch {
	case len(n.Command) == 0 && n.Issue == "" && strings.TrimSpace(n.Prompt) == "":
		return fleet.Invalid.Errorf("the prompt is empty").Try("say what to do, or give a command to run instead")
	case len(n.Prompt) > int(MaxPrompt):
		return fleet.Invalid.Errorf("the prompt is over %s", MaxPrompt).Try("put the bulk in a file in the repository, and name that")
	case len(n.Command) > 0 && n.Command[0] == "":
		return fleet.Invalid.Errorf("the command is empty")
	case utf8.RuneCountInString(n.Title) > maxTitle:
		return fleet.Invalid.Errorf("the title is over %d characters", maxTitle)
	case len(n.After)+len(n.Follows) > maxPredecessor:
		return fleet.Invalid.Errorf("a task can follow at most %d others", maxPredecessor)
	case n.External && (n.Pool != "" || n.On != "" || len(n.Settings["agent"]) > 0):
		return fleet.Invalid.Errorf("--external leaves the task to outside workers, so it takes no --agent, --pool or --on")
	case n.InPlace && n.Base != "":
		return fleet.Invalid.Errorf("--base needs a worktree, and --in-place has none")
	}
	if err := checkText("the prompt", n.Prompt); err != nil {
		return err
	}
	if err := checkText("the command", n.Command...); err != nil {
		return err
	}
	if n.On != "" {
		if err := config.CheckName("a host or a label", n.On); err != nil {
			return err
		}
	}
	if n.Service != "" {
		return config.CheckName("a service", n.Service)
	}
	return nil
}

// checkWords refuses what is too long, or is no text.
func checkWords(what, words string, limit units.Size) error {
	if len(words) > int(limit) {
		return fleet.Invalid.Errorf("%s is over %s", what, limit)
	}
	return checkText(what, words)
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

// Headline is the title that the task gets.
func (n NewTask) Headline() string {
	const width = 72
	line, _, _ := strings.Cut(strings.TrimLeft(n.Prompt, "# \t\r\n"), "\n")
	return cmp.Or(text.Line(n.Title, maxTitle), text.Line(line, width), text.Line(text.Shell(n.Command...), width), "task")
}
