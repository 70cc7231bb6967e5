package request

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

// MaxPredecessors is how many tasks one task can follow.
const MaxPredecessors = 1000

// NewTask asks for a task: a prompt for an agent, or a command.
type NewTask struct {
	Prompt  string   `json:"prompt,omitempty"`
	Command []string `json:"command,omitempty" doc:"a program and its arguments, instead of an agent"`
	Issue   string   `json:"issue,omitempty" doc:"the address of an issue to make it from"` // Any Prompt is added to the issue's.
	Title   string   `json:"title,omitempty"`
	Tags    []string `json:"tags,omitempty"`

	//nolint:lll // A tag cannot be broken.
	Repo string `json:"repo,omitempty" doc:"a folder on the server; by default, the checkout of the issue's project, or else where the server was started"`

	Base     string         `json:"base,omitempty"`
	Service  string         `json:"service,omitempty"`
	Pool     string         `json:"pool,omitempty"`
	On       string         `json:"on,omitempty" doc:"a host's name or label"`
	Priority int            `json:"priority,omitempty"`
	After    []fleet.TaskID `json:"after,omitempty"`
	InPlace  bool           `json:"in_place,omitempty"`
	Keep     bool           `json:"keep,omitempty"`
	External bool           `json:"external,omitempty" doc:"leave it for an outside worker"`
	PR       bool           `json:"pr,omitempty"`
	Settings Settings       `json:"settings,omitempty" doc:"keys of [task], such as agent, check and timeout"`
	Landing

	At   Time `json:"at,omitempty" doc:"its earliest start: RFC 3339, a duration, or 22:00 by the server's clock; now ignores host.hours"`
	Cron Cron `json:"cron,omitempty" doc:"a cron expression; the task then never runs, and adds a copy of itself at each of those times"`
	// AtOnce means that a person is waiting for the task, so that it ignores the hosts' hours.
	AtOnce bool `json:"-"`

	// Follows holds the indexes of the task's predecessors among the tasks that are added with it.
	Follows []int `json:"-"`
	// List is the name of the file that has the task, which is one more tag.
	List string `json:"-"`
	// Origin, such as a file and line, begins any error about the task.
	Origin string `json:"-"`
}

// Check refuses what is wrong whatever the settings and the checkout are.
func (n NewTask) Check() error {
	switch {
	case len(n.Command) == 0 && n.Issue == "" && strings.TrimSpace(n.Prompt) == "":
		return fleet.Invalid.Errorf("the prompt is empty").Try("say what to do, or give a command to run instead")
	case len(n.Prompt) > int(MaxPrompt):
		return fleet.Invalid.Errorf("the prompt is over %s", MaxPrompt).Try("put the bulk in a file in the repository, and name that")
	case len(n.Command) > 0 && n.Command[0] == "":
		return fleet.Invalid.Errorf("the command is empty")
	case utf8.RuneCountInString(n.Title) > MaxTitle:
		return fleet.Invalid.Errorf("the title is over %d characters", MaxTitle)
	case len(n.After)+len(n.Follows) > MaxPredecessors:
		return fleet.Invalid.Errorf("a task can follow at most %d others", MaxPredecessors)
	case n.External && (n.Pool != "" || n.On != "" || len(n.Settings["agent"]) > 0):
		return fleet.Invalid.Errorf("--external leaves the task to outside workers, so it takes no --agent, --pool or --on")
	case n.Cron != "" && (n.Issue != "" || len(n.After)+len(n.Follows) > 0):
		return fleet.Invalid.Errorf("--cron starts each occurrence afresh, so it takes no --after or --issue").
			Try("`pipeline start --cron` repeats several steps")
	case n.InPlace && n.Base != "":
		return fleet.Invalid.Errorf("--base needs a workspace, and --in-place has none")
	}
	if err := cmp.Or(CheckText("the prompt", n.Prompt), CheckText("the command", n.Command...), checkTags(n.Tags)); err != nil {
		return err
	}
	if n.On != "" {
		if err := config.CheckName("a host or a label", n.On); err != nil {
			return err
		}
	}
	if strings.Contains(strings.TrimSpace(n.Service), " ") {
		return fleet.Invalid.Errorf("%q cannot name a service", text.Head(n.Service, 80)).
			Try("--service takes one word, for a breaker; a command that lives beside the task goes in --services")
	}
	if n.Service != "" {
		return config.CheckName("a service", n.Service)
	}
	return nil
}

// Headline is the title that the task gets.
func (n NewTask) Headline() string {
	const width = 72
	line, _, _ := strings.Cut(strings.TrimLeft(n.Prompt, "# \t\r\n"), "\n")
	line, _, _ = strings.Cut(line, "\r")
	return cmp.Or(text.Line(n.Title, MaxTitle), text.Line(line, width), text.Line(text.Shell(n.Command...), width), "task")
}

// AllTags is the tags that the task gets.
func (n NewTask) AllTags() []string {
	return fleet.TagsOf(append(slices.Clip(n.Tags), n.List)...)
}

// Blame begins an error with the task's Origin, if it has one.
func (n NewTask) Blame(err error) error {
	if n.Origin == "" {
		return err
	}
	return fmt.Errorf("%s: %w", n.Origin, err)
}

// Human names the reviewer who is a person.
const Human = "human"

// Landing says what is to become of finished work.
type Landing struct {
	Into   string   `json:"into,omitempty" doc:"the branch to land on"`
	Squash bool     `json:"squash,omitempty"`
	Review []string `json:"review,omitempty" doc:"an agent, human, or both"`
}

// Asked reports whether a landing or a review is wanted at all.
func (l Landing) Asked() bool { return l.Into != "" || l.Squash || len(l.Review) > 0 }

// Land asks for done tasks to be merged.
type Land struct {
	Selection
	All  bool   `json:"all,omitempty" doc:"instead, each done task of one repository that nothing speaks against"`
	Repo string `json:"repo,omitempty" doc:"a folder in that repository; by default, where the server was started"`
	Undo bool   `json:"undo,omitempty" doc:"add a task for each, which reverts its landing"`
	Landing
	Accept    bool   `json:"accept,omitempty" doc:"accept the tasks' concerns, without which such a task is refused"`
	RequestID string `json:"-"`
}

// Check refuses what is wrong whatever the tasks are.
func (l Land) Check() error {
	switch {
	case l.All && (len(l.Tasks)+len(l.State) > 0 || l.Undo):
		return fleet.Invalid.Errorf("--all chooses the tasks to land, so it takes no ids, --state or --undo")
	case l.All && l.Accept:
		return fleet.Invalid.Errorf("--accept is for the concerns of tasks that you name, so it does not go with --all")
	case !l.All && l.Empty():
		return fleet.Invalid.Errorf("no task was named").Try("list their ids under tasks")
	case !l.All && l.Repo != "":
		return fleet.Invalid.Errorf("--repo is the repository of --all, which was not given")
	case l.Undo && (l.Into != "" || l.Accept):
		return fleet.Invalid.Errorf("--undo reverts a landing where it was made, so it takes no --into or --accept")
	}
	return nil
}

// Retry asks for another go at a task.
type Retry struct {
	Of        Selection `json:"-"`
	Note      string    `json:"note,omitempty" doc:"for the agent to read"`
	Rollback  bool      `json:"rollback,omitempty" doc:"save its work, and start again from its base commit"`
	Settings  Settings  `json:"settings,omitempty" doc:"keys of [task], to replace its own; agent hands the work over"`
	Reload    bool      `json:"reload,omitempty" doc:"read the settings files again"`
	RequestID string    `json:"-"`
}

// Check refuses what is wrong whatever the task is.
func (r Retry) Check() error { return CheckWords("the note", r.Note, maxNote) }

// Reply gives a task's agent a person's words.
type Reply struct {
	Of        Selection `json:"-"`
	Text      string    `json:"text"`
	Interrupt bool      `json:"interrupt,omitempty"` // stop a live run, even if its agent could take the reply as it works
	RequestID string    `json:"-"`
}

// Check refuses what is wrong whatever the task is.
func (r Reply) Check() error {
	if strings.TrimSpace(r.Text) == "" {
		return fleet.Invalid.Errorf("the reply is empty").Try("say what the agent is to do next")
	}
	return CheckWords("the reply", r.Text, maxReply)
}

// Cleanup asks for finished tasks to be cleaned.
type Cleanup struct {
	Selection        // By default, all tasks that are finished.
	Repo      string `json:"repo,omitempty"` // If set, only the tasks of the checkout that holds this folder.
	DryRun    bool   `json:"dry_run,omitempty"`
	Force     bool   `json:"force,omitempty" doc:"unmerged work too"`
	RequestID string `json:"-"`
}

// NewPipeline asks for a formula to be run.
type NewPipeline struct {
	Formula   string            `json:"formula" doc:"a name, or a file on the server"`
	Repo      string            `json:"repo,omitempty"`
	Base      string            `json:"base,omitempty"`
	Service   string            `json:"service,omitempty"`
	On        string            `json:"on,omitempty" doc:"a host's name or label"`
	Priority  int               `json:"priority,omitempty"`
	Vars      map[string]string `json:"vars,omitempty"`
	Settings  Settings          `json:"settings,omitempty" doc:"keys of [task]"`
	Every     *Duration         `json:"every,omitempty" doc:"instead of the formula's; 0 runs it once"`
	At        Time              `json:"at,omitempty" doc:"its earliest start: RFC 3339, a duration, or 22:00 by the server's clock"`
	Cron      Cron              `json:"cron,omitempty" doc:"a cron expression; it then starts at those times, and not now"`
	RequestID string            `json:"-"`
}
