// Package forge talks to GitHub, Gitea and Forgejo, and to Woodpecker. Every call
// has a deadline and a bounded answer, and fails with an *Error that names the
// cause. Titles, bodies and names come from strangers, and are passed on as they are.
package forge

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Forge is one repository on a forge. A list is whole, or else an error. It is
// safe for concurrent use.
type Forge interface {
	// DefaultBranch also proves that the repository can be read.
	DefaultBranch(ctx context.Context) (string, error)
	// Issues lists the open issues that have a label, or all of them if it is empty.
	Issues(ctx context.Context, label string) ([]Issue, error)
	// Issue returns one issue, or the pull request with that number.
	Issue(ctx context.Context, number int) (Issue, error)
	// Blockers lists what the forge's own links say that an issue depends on. See Dependencies.
	Blockers(ctx context.Context, number int) ([]Issue, error)
	// Pulls lists the open pull requests.
	Pulls(ctx context.Context) ([]Pull, error)
	// BranchCI returns the CI of those of a branch's last commits that have any, newest first.
	BranchCI(ctx context.Context, branch string, last int) ([]CI, error)
	// FindPull returns the newest pull request, open or not, from a branch of this repository.
	FindPull(ctx context.Context, branch string) (pull PullRef, found bool, err error)
	// OpenPull opens a pull request.
	OpenPull(ctx context.Context, p Proposal) (PullRef, error)
}

// New returns a client for a repository, with the token that env holds for it. It sends nothing yet.
func New(at fleet.Forge, env proc.Env) (Forge, error) {
	server, err := newServer(at.API, at.Repo, at.TokenEnv, env)
	if err != nil {
		return nil, err
	}
	if at.Kind == fleet.GitHub {
		return newGitHub(server), nil
	}
	return newGitea(server), nil
}

// Issue is an issue. Pull requests share their numbers, and can be depended on like them.
type Issue struct {
	Number      int
	Repo        string // OWNER/NAME of a blocker in another repository; else empty
	Title, Body string
	Labels      []string
	Open        bool
	IsPull      bool
	CreatedAt   time.Time
	ClosedAt    time.Time // zero while it is open
}

// HasLabel ignores letter case, as GitHub does.
func (i Issue) HasLabel(label string) bool {
	return slices.ContainsFunc(i.Labels, func(l string) bool { return strings.EqualFold(l, label) })
}

// matching applies the filter of Issues, which no forge can be trusted with:
// GitHub mixes in pull requests, and Gitea ignores a label that it does not know.
// An issue that is opened between two pages makes another appear on both.
func matching(issues []Issue, label string) []Issue {
	issues = slices.DeleteFunc(issues, func(i Issue) bool { return i.IsPull || !i.Open || label != "" && !i.HasLabel(label) })
	slices.SortFunc(issues, func(a, b Issue) int { return a.Number - b.Number })
	return slices.CompactFunc(issues, func(a, b Issue) bool { return a.Number == b.Number })
}

// PullRef identifies a pull request.
type PullRef struct {
	Number int
	URL    string
	Body   string
	Open   bool
}

// Pull is an open pull request.
type Pull struct {
	PullRef
	Title, Author string
	Head          string // the commit
	Draft         bool
	Mergeable     *bool // nil while the forge has not decided
	CreatedAt     time.Time
	PushedAt      time.Time // when Head became its head; never before CreatedAt
	Reviews       []Review  // submitted, and not dismissed
	CI            CI        // of Head
}

// Review is a review of one commit of a pull request.
type Review struct {
	Author, Commit string
}

// Proposal is a pull request to be opened.
type Proposal struct {
	Branch, Base string
	Title, Body  string
}
