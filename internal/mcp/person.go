package mcp

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/units"
	"github.com/midwatch/midwatch/internal/view"
)

// Many clients give up on a call after a minute.
const personPatience = 50 * time.Second

func (s server) offerPersonTools() {
	type addition struct {
		newTask
		Repo     string `json:"repo,omitempty" jsonschema:"the folder to add it in; by default, this server's"`
		Priority int    `json:"priority,omitempty" jsonschema:"higher starts sooner"`
	}
	type added struct {
		ID    fleet.TaskID `json:"id"`
		Notes []string     `json:"notes,omitempty"`
	}
	offerOnState(s, "add", "Queue a task for an unattended coding agent. It works on a branch of its own, from what is committed.",
		func(ctx context.Context, s *service.Service, in addition) (added, error) {
			id, notes, err := in.add(ctx, s, request.NewTask{Repo: in.Repo, Priority: in.Priority})
			return added{id, notes}, err
		})

	type listing struct {
		All bool `json:"all,omitempty" jsonschema:"list finished tasks too"`
	}
	offerOnState(s, "list", fmt.Sprintf("List the latest %d unfinished tasks, with what each does or waits for.", mostListed),
		func(ctx context.Context, s *service.Service, in listing) ([]brief, error) {
			states := fleet.UnfinishedStates()
			if in.All {
				states = nil
			}
			tasks, err := s.View.List(ctx, view.Listing{States: states, Last: mostListed})
			return briefs(tasks, 0), err
		})

	type period struct {
		Since string `json:"since,omitempty" jsonschema:"how far back, such as 2d; by default 12h"`
	}
	type summary struct {
		view.Summary
		Finished  []brief `json:"finished"`
		Cancelled []brief `json:"cancelled"`
		Running   []brief `json:"running"`
		Waiting   []brief `json:"waiting"`
	}
	offerOnState(s, "summary", "Report on the night: what needs the user, what finished, what was recovered, and what it cost.",
		func(ctx context.Context, s *service.Service, in period) (summary, error) {
			since, err := units.ParseDuration(cmp.Or(in.Since, "12h"))
			if err != nil {
				return summary{}, err
			}
			r, err := s.View.Summary(ctx, since)
			return summary{r, briefs(r.Finished, 300), briefs(r.Cancelled, 0), briefs(r.Running, 0), briefs(r.Waiting, 0)}, err
		})
	s.offerTaskTools("the tasks", personPatience)
}
