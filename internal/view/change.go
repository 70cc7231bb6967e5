package view

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/patch"
)

// Change is a task's work as a reviewer reads it.
type Change struct {
	Task        fleet.TaskID `json:"task"`
	Commit      string       `json:"commit" doc:"the last on its branch, to be sent with a decision"`
	Version     string       `json:"version" doc:"differs if the files or their lines may"`
	SinceReview bool         `json:"since_review" doc:"it is only what is new since the last review"`
	Caveat      string       `json:"caveat,omitempty" doc:"why it is not quite what was asked for"`
	Added       int          `json:"insertions"`
	Deleted     int          `json:"deletions"`
	Files       []patch.File `json:"files" doc:"a folder's own files come before its folders"`
}

// Reading is how to read a change.
type Reading struct {
	SinceReview bool `json:"since_review,omitempty" doc:"only what is new since the last review, less what was merged from the target"`
	WholeFiles  bool `json:"whole_files,omitempty" doc:"with all the lines that have not changed"`
}

// Change reads a task's work, wherever it is. Edits that are not committed count, as they do in Diff.
func (v Reader) Change(ctx context.Context, id fleet.TaskID, how Reading) (Change, error) {
	form := worktree.ToReview
	if how.SinceReview {
		form |= worktree.SinceReview
	}
	if how.WholeFiles {
		form |= worktree.WholeFiles
	}
	var answer reviewForm
	if _, err := v.Diff(ctx, id, &answer, form); err != nil {
		return Change{}, err
	}
	var basis worktree.Basis
	if len(answer.basis) > 0 { // A task that has not begun has none.
		if err := json.Unmarshal(answer.basis, &basis); err != nil {
			return Change{}, fmt.Errorf("read the change of task %d: %w", id, err)
		}
	}
	c := Change{
		Task: id, Commit: basis.Head, Version: fmt.Sprintf("%.12s..%.12s", basis.From, basis.To),
		SinceReview: basis.SinceReview, Caveat: basis.Caveat, Files: answer.patch.Files(basis.Generated),
	}
	slices.SortStableFunc(c.Files, func(a, b patch.File) int { return slices.Compare(foldersOf(a), foldersOf(b)) })
	for _, f := range c.Files {
		c.Added += f.Added
		c.Deleted += f.Deleted
	}
	return c, nil
}

func foldersOf(f patch.File) []string {
	names := strings.Split(f.Path, "/")
	return names[:len(names)-1]
}

// reviewForm parts the form worktree.ToReview into its first line and its patch.
type reviewForm struct {
	basis   []byte
	inPatch bool
	patch   patch.Collector
}

func (r *reviewForm) Write(p []byte) (int, error) {
	rest := p
	if !r.inPatch {
		var first []byte
		first, rest, r.inPatch = bytes.Cut(p, []byte("\n"))
		r.basis = append(r.basis, first...)
	}
	_, err := r.patch.Write(rest)
	return len(p), err
}
