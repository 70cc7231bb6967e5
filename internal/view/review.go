package view

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// ReviewState says where a task stands with its review. It is empty while the task has no finished work.
type ReviewState string

// The states besides the rulings, accepted and rejected.
const (
	Unreviewed ReviewState = "unreviewed"
	Reviewed   ReviewState = "reviewed" // it has landed, is in a pull request, or needs no review
)

func reviewStateOf(t fleet.Task) ReviewState {
	switch {
	case t.Unreviewed():
		return Unreviewed
	case t.State != fleet.TaskDone:
		return ""
	}
	return cmp.Or(ReviewState(t.Appraisal.Ruling), Reviewed)
}

// ReviewQueue is the work that waits for a person's review, the doubtful first.
type ReviewQueue struct {
	Items []ReviewItem `json:"items"`
	Count int          `json:"count" doc:"how many wait in all; the items are the first 500"`
}

// ReviewItem is all that a person needs to decide on a task's work, but for its diff.
type ReviewItem struct {
	Task   Task   `json:"task"`
	Prompt string `json:"prompt" doc:"its beginning, if it is long"`
	Spent  string `json:"spent" doc:"its tokens and cost, in words"`
	// Command is set only for a task that has no prompt.
	Command string `json:"command" doc:"what it ran, if it has no prompt"`
	// Doubts go on from the task as their subject, as a concern's message does.
	Doubts []string `json:"doubts" doc:"its open concerns, and whatever else should give a reviewer pause"`
	Checks []string `json:"checks" doc:"what it has passed, a line each"`

	Overlaps        []Overlap `json:"overlaps" doc:"the unlanded tasks that change the same files"`
	OverlapsUnknown bool      `json:"overlaps_unknown" doc:"it changes too many files to tell"`

	Decisions  []fleet.Decision `json:"decisions" doc:"what can be decided now"`
	Target     string           `json:"target" doc:"the branch that it would land on"`
	Base       string           `json:"base" doc:"the commit since which its work is read"`
	LastReview string           `json:"last_reviewed" doc:"the commit that you last replied to or decided on, if it has moved on since"`
}

// Overlap is another task that changes some of the same files.
type Overlap struct {
	Task  fleet.TaskID `json:"task"`
	Title string       `json:"title"`
	Files []string     `json:"files"`
}

// ReviewQueue lists the work that waits for a review.
func (v Reader) ReviewQueue(ctx context.Context) (q ReviewQueue, err error) {
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		var waiting []fleet.Task
		if waiting, q.Count, err = r.History().Unreviewed(ctx); err != nil {
			return err
		}
		q.Items, err = v.reviewItems(ctx, r, waiting, waiting)
		return err
	})
	rank := func(item ReviewItem) int {
		concerned := slices.ContainsFunc(item.Task.Concerns, func(c Concern) bool { return !c.Accepted })
		return slices.Index([]bool{concerned, len(item.Doubts) > 0, true}, true)
	}
	slices.SortStableFunc(q.Items, func(a, b ReviewItem) int { return rank(a) - rank(b) })
	return q, err
}

// ReviewOf is the queue's items for any tasks, whether they wait for a review or not.
func (v Reader) ReviewOf(ctx context.Context, ids ...fleet.TaskID) (items []ReviewItem, err error) {
	err = v.state.Store.View(ctx, func(r store.Reader) error {
		tasks, err := r.TasksByID(ctx, ids)
		if err != nil {
			return err
		}
		waiting, _, err := r.History().Unreviewed(ctx)
		if err == nil {
			items, err = v.reviewItems(ctx, r, tasks, waiting)
		}
		return err
	})
	return items, err
}

// ReviewAtCommit is one task's item, with the commit that a decision on it would be about.
type ReviewAtCommit struct {
	ReviewItem
	Commit string `json:"commit" doc:"the last on its branch; unlike the task's own, it may have been made by hand"`
}

// Review reads the commit before the item. If new work comes in between, the commit is the old one, and a decision is refused.
func (v Reader) Review(ctx context.Context, id fleet.TaskID) (ReviewAtCommit, error) {
	t, err := v.state.Store.Task(ctx, id)
	if err != nil {
		return ReviewAtCommit{}, err
	}
	commit := worktree.CommitToReview(ctx, v.state.Tree(t))
	items, err := v.ReviewOf(ctx, id)
	if err != nil {
		return ReviewAtCommit{}, err
	}
	return ReviewAtCommit{items[0], commit}, nil
}

func (v Reader) reviewItems(ctx context.Context, r store.Reader, tasks, unreviewed []fleet.Task) ([]ReviewItem, error) {
	const longestPrompt = 8 << 10
	described, err := v.Describe(ctx, r, tasks...)
	if err != nil {
		return nil, err
	}
	unlanded, err := r.Watched(ctx)
	if err != nil {
		return nil, err
	}
	touching := whoTouches(slices.Concat(unreviewed, slices.DeleteFunc(unlanded, fleet.Task.Unreviewed)))
	items := make([]ReviewItem, len(tasks))
	for i, t := range tasks {
		prompt, err := r.Prompt(ctx, t.ID)
		if err != nil {
			return nil, err
		}
		shown := described[i]
		items[i] = ReviewItem{
			Task: shown, Prompt: text.Clean(text.Head(v.state.Secrets(ctx, t).Mask(prompt), longestPrompt)), Spent: shown.Spent(),
			Doubts: doubtsOf(t, shown), Checks: shown.Evidence.CheckLines(),
			Overlaps: touching.overlapsOf(t), OverlapsUnknown: t.Work.Changes != nil && t.Work.Changes.Files > len(t.Work.Touched),
			Decisions: listed(rules.DecisionsOn(t)), Target: t.Target(), Base: t.ReviewBase(),
		}
		if prompt == "" {
			items[i].Command = text.Clean(text.Head(v.state.Secrets(ctx, t).Mask(text.Shell(t.Spec.Agent.Command...)), longestPrompt))
		}
		if seen := t.Appraisal.Seen; seen != t.Work.Head {
			items[i].LastReview = seen
		}
	}
	return items, nil
}

func doubtsOf(t fleet.Task, shown Task) []string {
	doubts := Each(t.OpenConcerns(), func(c fleet.Concern) string { return c.Message })
	if t.Proof.Waived {
		doubts = append(doubts, "was taken without its checks")
	}
	if t.Findings != "" {
		doubts = append(doubts, "has findings: "+text.Line(t.Findings, 300))
	}
	if shown.Cargo != nil && len(t.Work.Cargo.Objected(nil).Riders)+len(shown.Cargo.Uncarried) > 0 {
		doubts = append(doubts, Each(shown.Cargo.Notes, func(note string) string {
			return "would land otherwise than it reads: " + note
		})...)
	}
	if n := len(shown.Runs); n > 0 {
		doubts = append(doubts, Each(shown.Runs[n-1].Warnings, func(w string) string { return "had a warning: " + w })...)
	}
	return Each(doubts, text.Clean)
}

// CheckLines words what the work has passed. There may be no evidence.
func (e *Evidence) CheckLines() []string {
	lines := []string{}
	if e == nil {
		return lines
	}
	for _, check := range e.Checks {
		lines = append(lines, text.Line(check.Command, 80)+" "+check.Ending)
	}
	switch {
	case e.Waived:
		lines = append(lines, "its checks were not run")
	case len(e.Checks) == 0:
		lines = append(lines, "it has no checks")
	}
	if e.Reviewer != "" {
		lines = append(lines, e.Reviewer+" approved it")
	}
	return lines
}

// touchers has the tasks that change each file of each repository.
type touchers map[[2]string][]Titled

func whoTouches(tasks []fleet.Task) touchers {
	all := touchers{}
	for _, t := range tasks {
		for _, file := range t.Work.Touched {
			key := [2]string{t.Spec.Place.Repository(), file}
			all[key] = append(all[key], Titled{t.ID, t.Title})
		}
	}
	return all
}

// overlapsOf lists the first few, since a night of tasks that all add to one file would make a square of lists.
func (all touchers) overlapsOf(t fleet.Task) []Overlap {
	const most = 20
	overlaps := []Overlap{}
	for _, file := range t.Work.Touched {
		for _, other := range all[[2]string{t.Spec.Place.Repository(), file}] {
			switch i := slices.IndexFunc(overlaps, func(o Overlap) bool { return o.Task == other.ID }); {
			case i >= 0:
				overlaps[i].Files = append(overlaps[i].Files, file)
			case other.ID != t.ID && len(overlaps) < most:
				overlaps = append(overlaps, Overlap{other.ID, other.Title, []string{file}})
			}
		}
	}
	slices.SortFunc(overlaps, func(a, b Overlap) int { return cmp.Compare(a.Task, b.Task) })
	return overlaps
}

// Line words an overlap.
func (o Overlap) Line() string {
	return fmt.Sprintf("task %d (%s): %s", o.Task, text.Line(o.Title, 40), text.Line(text.List(o.Files), 200))
}
