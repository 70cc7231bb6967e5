package web

import (
	"errors"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/service"
)

// workerRoutes are all that a worker's token opens.
func workerRoutes() []route {
	all := []route{
		post("/claim", "claim", "Lease a ready task; its task is null if there is none", func(c call, in claim) (service.Leased, error) {
			return c.Claim(c.ctx, service.Claim{Task: in.Task, Owner: in.Owner, Lease: (*time.Duration)(in.Lease), RequestID: c.requestID()})
		}),
		post("/tasks/{task}/heartbeat", "heartbeat", "Renew a lease", ofTask(func(c call, id fleet.TaskID, in heartbeat) (service.Leased, error) {
			return c.Heartbeat(c.ctx, service.Heartbeat{Task: id, Token: in.Token, Progress: in.Progress, Lease: (*time.Duration)(in.Lease), RequestID: c.requestID()})
		})),
		post("/tasks/{task}/submit", "submit", "End a lease with a result, or with a commit to check and land", ofTask(submit)),
		post("/tasks/{task}/requeue", "requeue", "Give a leased task back, or evict its owner", ofTask(requeue)),
	}
	for i := range all {
		all[i].scope = home.Worker
	}
	return all
}

type claim struct {
	Owner string       `json:"owner" doc:"the worker's name"`
	Task  fleet.TaskID `json:"task,omitempty" doc:"by default, the first that was added as external"`
	Lease *duration    `json:"lease,omitempty" doc:"how long it lasts after each heartbeat"`
}

type heartbeat struct {
	Token    string    `json:"token" doc:"the lease's, from the claim"`
	Progress *string   `json:"progress,omitempty"`
	Lease    *duration `json:"lease,omitempty"`
}

type submission struct {
	Token  string `json:"token" doc:"the lease's, from the claim"`
	Result string `json:"result,omitempty"`
	Branch string `json:"branch,omitempty" doc:"with the work, in the task's repository"`
	Commit string `json:"commit,omitempty"`
	With   []held `json:"with,omitempty" doc:"further tasks, that land with it as one set"`
}

type held struct {
	Task  fleet.TaskID `json:"task"`
	Token string       `json:"token"`
}

func submit(c call, id fleet.TaskID, in submission) (service.Detail, error) {
	sub := service.Submission{Result: in.Result, Branch: in.Branch, Commit: in.Commit, RequestID: c.requestID()}
	for _, h := range append([]held{{id, in.Token}}, in.With...) {
		if sub.Tasks = append(sub.Tasks, h.Task); h.Token != "" {
			sub.Tokens = append(sub.Tokens, h.Token)
		}
	}
	tasks, err := c.Submit(c.ctx, sub)
	if err != nil {
		return service.Detail{}, err
	}
	return tasks[0], nil
}

type giveBack struct {
	Token       string `json:"token,omitempty" doc:"the lease's, from the claim"`
	Reason      string `json:"reason,omitempty" doc:"what went wrong, for the next worker"`
	Fingerprint string `json:"fingerprint,omitempty" doc:"a name for the finding; the same one three times is escalated"`
	Force       bool   `json:"force,omitempty" doc:"evict an owner that is gone; not with a worker's token"`
	Owner       string `json:"owner,omitempty" doc:"with force, only this one"`
}

var errNotAWorkers = errors.New("a worker token may not evict another worker")

func requeue(c call, id fleet.TaskID, in giveBack) (service.Detail, error) {
	if in.Force && c.server.scopeOf(c.request) != home.Full {
		return service.Detail{}, errNotAWorkers
	}
	return c.Requeue(c.ctx, service.Requeue{
		Task: id, Token: in.Token, Reason: in.Reason, Fingerprint: in.Fingerprint, Force: in.Force, Owner: in.Owner, RequestID: c.requestID(),
	})
}
