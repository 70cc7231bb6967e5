package mcp

import (
	"context"
	"strconv"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
)

// taskParameters returns the parameters that add and delegate share, and some more.
func taskParameters(more ...parameter) []parameter {
	return append([]parameter{
		{name: "prompt", required: true, description: "the whole task; its agent sees nothing else of this conversation"},
		{name: "title"},
		{name: "agent", description: "an agent or a role, if not the usual one"},
		{name: "check", description: "shell commands that must pass before it is done"},
		{name: "after", description: "the ids of tasks whose work it starts from"},
		{name: "request_id", description: "a repeat with the same id adds nothing"},
	}, more...)
}

// taskExtras are the arguments for a new task that are no fields of its request.
type taskExtras struct {
	Agent      string   `json:"agent"`
	Check      []string `json:"check"`
	Env        []string `json:"env"`
	Services   []string `json:"services"`
	Ready      []string `json:"ready"`
	Teardown   []string `json:"teardown"`
	Protect    []string `json:"protect"`
	Waive      []string `json:"waive"`
	Follow     *bool    `json:"follow"`
	AutoMerge  *bool    `json:"auto_merge"`
	RequestID  string   `json:"request_id"`
	Background bool     `json:"background"`
}

type addedTask struct {
	ID    fleet.TaskID `json:"id"`
	Notes []string     `json:"notes,omitempty"`
}

// addTask queues a task, and sees that a daemon will run it.
func addTask(ctx context.Context, svc *service.Service, n request.NewTask, extras taskExtras) (addedTask, error) {
	n.Settings = request.Settings{}
	if extras.Agent != "" {
		n.Settings["agent"] = []string{extras.Agent}
	}
	lists := request.Settings{
		"check": extras.Check, fleet.KeyEnv: extras.Env, fleet.KeyProtect: extras.Protect, fleet.KeyWaive: extras.Waive,
		fleet.KeyServices: extras.Services, fleet.KeyReady: extras.Ready, fleet.KeyTeardown: extras.Teardown,
	}
	for key, words := range lists {
		if len(words) > 0 {
			n.Settings[key] = words
		}
	}
	for key, given := range map[string]*bool{"follow": extras.Follow, config.KeyAutoMerge: extras.AutoMerge} {
		if given != nil {
			n.Settings[key] = []string{strconv.FormatBool(*given)}
		}
	}
	added, err := svc.Add(ctx, extras.RequestID, n)
	if err != nil {
		return addedTask{}, err
	}
	if err := svc.State.StartDaemon(context.WithoutCancel(ctx)); err != nil {
		added.Advice = append(added.Advice, "it is queued, but "+err.Error())
	}
	return addedTask{added.IDs[0], added.Advice}, nil
}

// offerAdd lets a person's assistant add tasks.
func (s server) offerAdd() {
	const description = "Queue a task for an unattended coding agent. It works on a branch of its own, from what is committed."
	parameters := taskParameters(
		parameter{name: "repo", description: "the folder to add it in; by default, this server's"},
		parameter{name: "priority", description: "higher starts sooner"},
		parameter{name: "at", description: "its earliest start, such as 22:00, 2h or RFC 3339; now ignores the host's hours"},
		parameter{name: "cron",
			description: "a cron expression, at each of whose times a copy of the task is added, until it is cancelled"},
		parameter{name: fleet.KeyEnv, description: "NAME=value; $MIDWATCH_PORT is the first of ten ports of its own"},
		parameter{name: fleet.KeyServices, description: "shell commands, such as a database, that live until its last check"},
		parameter{name: fleet.KeyReady, description: "for each service, a shell command that passes once that is ready"},
		parameter{name: fleet.KeyTeardown, description: "shell commands for the end of each run"},
		parameter{name: fleet.KeyProtect, description: "globs of the paths whose change a person must accept"},
		parameter{name: fleet.KeyWaive, description: "kinds of concern that the task is meant to raise, such as deleted_tests"},
		parameter{name: "pr", description: "open a pull request, whose failed CI, comments and conflicts go back to the agent"},
		parameter{name: "follow", description: "false leaves the pull request alone once it is open"},
		parameter{name: config.KeyAutoMerge, description: "merge the pull request once it is green and approved"},
	)
	add := func(ctx context.Context, n request.NewTask, more taskExtras) (addedTask, error) {
		return onState(ctx, s, func(svc *service.Service) (addedTask, error) { return addTask(ctx, svc, n, more) })
	}
	offerRequest(s, "add", starts, description, parameters, add)
}

// offerDelegate lets a run add children.
func (s server) offerDelegate() {
	const description = "Have another agent do a part of your task, and return its result. It starts from what you have committed, " +
		"works on a branch of its own, which you may then merge, and shares your budget."
	parameters := taskParameters(
		parameter{name: "background", description: "return its id at once, so as to start others; wait gets its result"},
	)
	delegate := func(ctx context.Context, n request.NewTask, more taskExtras) ([]brief, error) {
		n.Repo = s.env.Get("PWD")
		return onState(ctx, s, func(svc *service.Service) ([]brief, error) {
			added, err := addTask(ctx, svc, n, more)
			if err != nil {
				return nil, err
			}
			if !more.Background {
				return await(ctx, svc, []fleet.TaskID{added.ID}, 0)
			}
			tasks, err := svc.View.Tasks(ctx, added.ID)
			return briefs(tasks, 0), err
		})
	}
	offerRequest(s, "delegate", starts, description, parameters, delegate)
}
