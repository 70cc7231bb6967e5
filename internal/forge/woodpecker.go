package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/proc"
)

// Woodpecker is one repository on a Woodpecker server.
type Woodpecker struct {
	server *server
	id     int
}

// NewWoodpecker returns a client for a project's CI, with the token that env holds for it.
func NewWoodpecker(p config.Watched, env proc.Env) (*Woodpecker, error) {
	at := p.Woodpecker
	s, err := newServer(at.Server, cmp.Or(p.Forge.Repo, strconv.Itoa(at.RepoID)), at.TokenEnv, env)
	if err != nil {
		return nil, err
	}
	return &Woodpecker{s, at.RepoID}, nil
}

// Pipeline is one run of a repository's CI. A time that has not come is zero.
type Pipeline struct {
	Number                int
	State                 State  // None if it was stopped, skipped, or awaits approval
	Event, Branch, Commit string // for a pull request, Branch is its target
	CreatedAt, StartedAt  time.Time
}

// Filter selects pipelines. An empty field selects all.
type Filter struct {
	Branch, Event string
	Status        string // in Woodpecker's words, such as "running" or "pending"
	Limit         int    // how many of the newest; with 0, all of them
}

// Pipelines lists pipelines, newest first.
func (w *Woodpecker) Pipelines(ctx context.Context, f Filter) ([]Pipeline, error) {
	path, err := w.path(ctx)
	if err != nil {
		return nil, err
	}
	query := url.Values{"perPage": {"50"}}
	for key, value := range map[string]string{"branch": f.Branch, "event": f.Event, "status": f.Status} {
		if value != "" {
			query.Set(key, value)
		}
	}
	seen := 0
	all, err := pages(ctx, w.server, (*wirePipeline).pipeline, func(ctx context.Context, page int) ([]*wirePipeline, bool, error) {
		query.Set("page", strconv.Itoa(page))
		items, err := call[[]*wirePipeline](ctx, w.server, http.MethodGet, path+"?"+query.Encode())
		seen += len(items)
		return items, len(items) > 0 && (f.Limit == 0 || seen < f.Limit), err
	})
	if f.Limit > 0 {
		all = all[:min(len(all), f.Limit)]
	}
	return all, err
}

// Restart runs a pipeline again, and returns the new one. The old one is not stopped.
func (w *Woodpecker) Restart(ctx context.Context, number int) (Pipeline, error) {
	path, err := w.path(ctx)
	if err != nil {
		return Pipeline{}, err
	}
	p, err := call[wirePipeline](ctx, w.server, http.MethodPost, fmt.Sprintf("%s/%d", path, number))
	return p.pipeline(), err
}

func (w *Woodpecker) path(ctx context.Context) (string, error) {
	id := w.id
	if id == 0 {
		repo, err := call[struct{ ID int }](ctx, w.server, http.MethodGet, "/api/repos/lookup/"+w.server.repo)
		if err != nil {
			return "", err
		}
		id = repo.ID
	}
	return fmt.Sprintf("/api/repos/%d/pipelines", id), nil
}

type wirePipeline struct {
	Number                        int
	Status, Event, Branch, Commit string
	Created, Started              int64

	// The same times, before version 3.
	CreatedAt int64 `json:"created_at"`
	StartedAt int64 `json:"started_at"`
}

func (w *wirePipeline) pipeline() Pipeline {
	states := map[string]State{"created": Pending, "pending": Pending, "running": Running, "success": Success, "failure": Failure, "error": Failure}
	return Pipeline{
		Number: w.Number, State: cmp.Or(states[w.Status], None),
		Event: w.Event, Branch: w.Branch, Commit: w.Commit,
		CreatedAt: unix(cmp.Or(w.Created, w.CreatedAt)), StartedAt: unix(cmp.Or(w.Started, w.StartedAt)),
	}
}

func unix(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// Cancel stops a pipeline that has not ended.
func (w *Woodpecker) Cancel(ctx context.Context, number int) error {
	path, err := w.path(ctx)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("%s%s/%d/cancel", w.server.url, path, number), nil)
	if err != nil {
		return w.server.explain(err)
	}
	resp, err := w.server.client().Do(req) // Not call: the answer is empty.
	if err != nil {
		return w.server.explain(err)
	}
	return resp.Body.Close()
}
