package forge

import (
	"context"
	"strings"
)

// Only GitHub's GraphQL API says whether a thread is resolved.
const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
	repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
		nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
		pageInfo { hasNextPage endCursor }
	} } }
}`

type wireThreadsQuery struct {
	Query     string `json:"query"`
	Variables struct {
		Owner  string `json:"owner"`
		Name   string `json:"name"`
		Number int    `json:"number"`
		After  string `json:"after,omitempty"`
	} `json:"variables"`
}

type wireThreads struct {
	Nodes []struct {
		IsResolved bool
		Comments   struct {
			Nodes []struct{ FullDatabaseID string }
		}
	}
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// resolvedThreads returns the resolved threads of a pull request, by the id of their first comments. A thread that the
// server or the token cannot tell of counts as open, so that no comment is lost. GraphQL's own errors leave the data null.
func (g gitHubRepo) resolvedThreads(ctx context.Context, number int) (map[string]bool, error) {
	type wireData struct {
		Repository struct {
			PullRequest struct{ ReviewThreads wireThreads }
		}
	}
	repo, err := g.Repository(ctx) // It may have moved.
	if err != nil {
		return nil, err
	}
	query := wireThreadsQuery{Query: threadsQuery}
	query.Variables.Owner, query.Variables.Name, _ = strings.Cut(repo.Name, "/")
	query.Variables.Number = number
	resolved := map[string]bool{}
	for range maxPages {
		data, err := post[wireData](ctx, g.server, resource{path: "/graphql", unversioned: true}.under("data"), query)
		if err != nil && !Lasting(err) {
			return nil, err
		}
		threads := data.Repository.PullRequest.ReviewThreads
		for _, thread := range threads.Nodes {
			for _, first := range thread.Comments.Nodes {
				resolved[first.FullDatabaseID] = thread.IsResolved
			}
		}
		if !threads.PageInfo.HasNextPage {
			break
		}
		query.Variables.After = threads.PageInfo.EndCursor
	}
	return resolved, nil
}
