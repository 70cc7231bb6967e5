package web

import (
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// selectionRoutes are the operations on a task, for all of several tasks or none.
func selectionRoutes() []route {
	return []route{
		onEach("edit", "editTasks", "Change tasks that are not running", func(c call, in editOfMany) (state.Selected, error) {
			in.Of, in.RequestID = in.Selection, c.requestID()
			edited, err := c.service.Edit(c.ctx, in.Edit)
			return edited.Selected, err
		}),
		onEach("cancel", "cancelTasks", "End tasks; their work is kept", func(c call, in request.Selection) (state.Selected, error) {
			return c.service.Cancel(c.ctx, in, c.requestID())
		}),
		onEach("pause", "pauseTasks", "Freeze tasks, or keep them from starting", func(c call, in pauseOfMany) (state.Selected, error) {
			return c.service.Pause(c.ctx, in.Selection, c.pause(in.Pause))
		}),
		onEach("resume", "resumeTasks", "Let paused tasks go on", func(c call, in request.Selection) (state.Selected, error) {
			return c.service.Pause(c.ctx, in, c.resume())
		}),
		onEach("retry", "retryTasks", "Give tasks all their attempts again", func(c call, in retryOfMany) (state.Selected, error) {
			in.Of, in.RequestID = in.Selection, c.requestID()
			retried, err := c.service.Retry(c.ctx, in.Retry)
			return retried.Selected, err
		}),
		onEach("reply", "replyToTasks", "Tell the agents of tasks the same", func(c call, in replyToMany) (state.Selected, error) {
			in.Of, in.RequestID = in.Selection, c.requestID()
			replied, err := c.service.Reply(c.ctx, in.Reply)
			return replied.Selected, err
		}),
		onEach("evict", "evictOwners", "Take leased tasks from their owners", func(c call, in eviction) (state.Selected, error) {
			back := request.Requeue{Force: true, Reason: in.Reason, Owner: in.Owner, RequestID: c.requestID()}
			return c.service.Evict(c.ctx, in.Selection, back)
		}),
	}
}

type eviction struct {
	request.Selection
	Reason string `json:"reason"`
	Owner  string `json:"owner,omitempty" doc:"refuse if any has another"`
}

type pauseOfMany struct {
	request.Selection
	request.Pause
}

type editOfMany struct {
	request.Selection
	request.Edit
}

type retryOfMany struct {
	request.Selection
	request.Retry
}

type replyToMany struct {
	request.Selection
	request.Reply
}

type changedTasks struct {
	Tasks      []view.Task `json:"tasks" doc:"as they are now"`
	PassedOver int         `json:"passed_over" doc:"how many have the tag, and are in no state that the operation is for"`
}

func onEach[In any](verb, name, summary string, do func(call, In) (state.Selected, error)) route {
	return post("/selection/"+verb, name, summary, func(c call, in In) (changedTasks, error) {
		found, err := do(c, in)
		if err != nil {
			return changedTasks{}, err
		}
		tasks, err := c.view.Tasks(c.ctx, found.IDs...)
		return changedTasks{tasks, found.PassedOver}, err
	})
}
