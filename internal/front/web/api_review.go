package web

import (
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func reviewRoutes() []route {
	const decide = "Land finished work, open its pull request, accept it, reply to it or reject it"
	return []route{
		get("/review", "getReviewQueue", "The work that waits for a review, the doubtful first", getReviewQueue),
		get("/tasks/{task}/review", "getReview", "What a reviewer needs to know of a task", ofTask(getReview)),
		post("/tasks/{task}/review", "reviewTask", decide, ofTask(reviewTask)),
		onEach("review", "reviewTasks", decide, func(c call, in reviewOfMany) (state.Selected, error) {
			in.Of, in.RequestID = in.Selection, c.requestID()
			done, err := c.service.Review(c.ctx, in.Review)
			return done.Selected, err
		}),
	}
}

type reviewOfMany struct {
	request.Selection
	request.Review
}

type reviewedTask struct {
	view.ReviewItem
	Commit string   `json:"commit" doc:"the last on its branch"`
	Advice []string `json:"advice" doc:"what else the decision concerns"`
}

func getReviewQueue(c call, _ none) (view.ReviewQueue, error) {
	_ = state.NoteMerged(c.ctx, c.service.State)
	return c.view.ReviewQueue(c.ctx)
}

func getReview(c call, id fleet.TaskID, _ none) (view.ReviewAtCommit, error) {
	return c.view.Review(c.ctx, id)
}

func reviewTask(c call, id fleet.TaskID, in request.Review) (reviewedTask, error) {
	in.Of, in.RequestID = request.Only(id), c.requestID()
	done, err := c.service.Review(c.ctx, in)
	if err != nil {
		return reviewedTask{}, err
	}
	item, err := getReview(c, id, none{})
	return reviewedTask{item.ReviewItem, item.Commit, append([]string{}, done.Advice...)}, err
}
