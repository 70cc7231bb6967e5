package mcp

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

// brief is as much of a task as a model needs. The whole would crowd its context.
type brief struct {
	ID      fleet.TaskID    `json:"id"`
	Title   string          `json:"title"`
	State   fleet.TaskState `json:"state"`
	Reason  string          `json:"reason"`
	Branch  string          `json:"branch,omitempty"`
	Changes *fleet.Diffstat `json:"changes,omitempty"`
	Result  string          `json:"result,omitempty"`

	Concerns []view.Concern `json:"concerns,omitempty"`
}

func briefs(tasks []view.Task, longestResult int) []brief {
	all := make([]brief, len(tasks))
	for i, t := range tasks {
		all[i] = brief{t.ID, t.Title, t.State, t.Reason, t.Branch, t.Changes, "", t.Concerns}
		if longestResult > 0 {
			all[i].Result = text.Head(t.Result, longestResult)
		}
	}
	return all
}

const (
	wholeResult = 32 << 10
	mostListed  = 200
)

type oneTask struct {
	ID string `json:"id" jsonschema:"the task's id, such as 12"`
}

func parseIDs(words []string) (ids []fleet.TaskID, err error) {
	ids = make([]fleet.TaskID, len(words))
	for i, word := range words {
		if ids[i], err = fleet.ParseTaskID(word); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// await waits for tasks, or for all that the caller may wait for, and says where they stand.
// A patience of 0 has no end.
func await(ctx context.Context, svc *service.Service, ids []fleet.TaskID, patience time.Duration) ([]brief, error) {
	impatient := errors.New("impatient")
	began := time.Now()
	ids, err := svc.View.Wait(ctx, ids, func() error {
		if patience > 0 && time.Since(began) >= patience {
			return impatient
		}
		return nil
	})
	if err != nil && !errors.Is(err, impatient) {
		return nil, err
	}
	tasks, err := svc.View.Tasks(ctx, ids[:min(len(ids), mostListed)]...)
	return briefs(tasks, wholeResult/max(len(tasks), 1)), err
}

// offerTaskTools adds the tools that a person and a run both have. Their descriptions call the tasks in reach whose.
func (s server) offerTaskTools(whose string, patience time.Duration) {
	offerOnState(s, "show", reads, "Show one of "+whose+": its state, result, runs, evidence and gates.",
		func(ctx context.Context, svc *service.Service, in oneTask) (view.Detail, error) {
			id, err := fleet.ParseTaskID(in.ID)
			if err == nil {
				err = svc.MayTouch(ctx, id)
			}
			if err != nil {
				return view.Detail{}, err
			}
			t, err := svc.View.Show(ctx, id)
			t.Prompt = text.Head(t.Prompt, wholeResult)
			return t, err
		})
	type waiting struct {
		IDs     []string `json:"ids,omitempty" jsonschema:"the tasks to wait for; by default, all that are unfinished"`
		Timeout string   `json:"timeout,omitempty" jsonschema:"return after this long, such as 30s, though they go on"`
	}
	offerOnState(s, "wait", reads, "Wait until some of "+whose+" are finished or need a person, and return their states and results.",
		func(ctx context.Context, svc *service.Service, in waiting) ([]brief, error) {
			ids, err := parseIDs(in.IDs)
			timeout, timeoutErr := units.ParseDuration(cmp.Or(in.Timeout, units.Duration(patience)))
			if err != nil || timeoutErr != nil {
				return nil, cmp.Or(err, timeoutErr)
			}
			return await(ctx, svc, ids, timeout)
		})
	offerOnState(s, "cancel", stops, "Cancel one of "+whose+", and the tasks that it has added. Its work is kept.",
		func(ctx context.Context, svc *service.Service, in oneTask) ([]brief, error) {
			id, err := fleet.ParseTaskID(in.ID)
			if err == nil {
				_, err = svc.Cancel(ctx, request.Only(id), "")
			}
			if err != nil {
				return nil, err
			}
			tasks, err := svc.View.Tasks(ctx, id)
			return briefs(tasks, 0), err
		})
}
