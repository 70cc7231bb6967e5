package worktree

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
)

// Basis is what a patch for review compares. It is the first line of that form, as JSON.
type Basis struct {
	Head        string   `json:"head"` // as CommitToReview has it
	From        string   `json:"from"`
	To          string   `json:"to"`
	SinceReview bool     `json:"since_review,omitempty"`
	Caveat      string   `json:"caveat,omitempty"` // why it is not quite what was asked for
	Generated   []string `json:"generated,omitempty"`
}

// CommitToReview returns the commit that a decision on a task is about. For finished work that is the tip of its branch,
// which a person may have moved since the task's last run. If git cannot tell, it is the recorded commit.
func CommitToReview(ctx context.Context, t *Tree) string {
	if !isFinished(t.task) || !t.hasBranch() || t.task.Spec.Place.InPlace {
		return t.Work.Head
	}
	tip, err := t.tip(ctx)
	if err == nil && tip != t.Work.Head && t.repo.travels() && t.repo.fetch(ctx) == nil { // The clone may only be behind.
		tip, err = t.tip(ctx)
	}
	if err != nil {
		return t.Work.Head
	}
	return tip
}

// writeForReview writes the form ToReview.
func writeForReview(ctx context.Context, t *Tree, w io.Writer, form DiffForm, end string) (err error) {
	b := Basis{Head: t.Work.Head, From: t.task.ReviewBase(), To: end}
	if isFinished(t.task) {
		b.Head = end
	}
	if b.Generated, err = t.repo.generatedIn(ctx, b.From, end); err != nil {
		return err
	}
	if form&SinceReview != 0 {
		narrowToUnseen(ctx, t, &b)
	}
	if err := json.NewEncoder(w).Encode(b); err != nil {
		return err
	}
	// No attribute, NUL or submodule's setting may keep a change out of the patch.
	format := []string{"--patch", "--src-prefix=a/", "--dst-prefix=b/", "--text", "--ignore-submodules=none"}
	if form&WholeFiles != 0 {
		format = append(format, "--unified=10000000")
	}
	g := t.repo.git.with("-c", "core.quotePath=true", "-c", "diff.suppressBlankEmpty=false")
	g.stdout = w
	return g.do(ctx, diffArgs(b.From, end, format...)...)
}

// narrowToUnseen moves the start to the commit that was last reviewed, merged with whatever the branch has taken
// from its target since. A conflict stays in that merge, so that the patch shows how the agent resolved it.
func narrowToUnseen(ctx context.Context, t *Tree, b *Basis) {
	g := t.repo.git
	seen, _ := g.commit(ctx, t.task.Appraisal.Seen)
	if seen == "" {
		b.Caveat = "no commit of an earlier review is here, so this is the whole change"
		return
	}
	taken := b.From
	if shared, found, _ := g.ask(ctx, "merge-base", g.targets+t.task.Target(), b.Head); found && shared != b.Head {
		if later, _ := g.contains(ctx, shared, taken); later {
			taken = shared
		}
	}
	b.From, b.SinceReview = seen, true
	if nothingNew, _ := g.contains(ctx, seen, taken); nothingNew {
		return
	}
	if merged, _, err := g.mergeTree(ctx, seen, taken); err == nil && merged != "" {
		b.From = merged
	} else {
		b.Caveat = "this includes what was merged from " + t.task.Target() + "; leaving that out takes git 2.38"
	}
}

var generatedMark = text.Pattern(`(?m)^\W*(Code generated .*DO NOT EDIT|@generated\b|(?i:(auto-?)?generated\b.*\bdo not edit))`)

// generatedIn lists the changed files that are generated, by the attributes of base or by their first lines there.
// What the change itself says does not count, or an agent could fold its own work away.
func (r repository) generatedIn(ctx context.Context, base, end string) ([]string, error) {
	const firstLines = 1024 // bytes
	raw, err := r.git.list(ctx, "diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=all", base, end, "--")
	if err != nil || len(raw) == 0 {
		return nil, err
	}
	var paths, blobs []string
	blobOf := map[string]string{}
	for entry := range slices.Chunk(raw, 2) { // ":OLDMODE NEWMODE OLDID NEWID STATUS", and the path
		paths = append(paths, entry[1])
		if fields := strings.Fields(entry[0]); strings.HasPrefix(fields[0], ":100") {
			blobOf[entry[1]] = fields[2]
			blobs = append(blobs, fields[2])
		}
	}
	marked := map[string]bool{}
	err = r.git.readObjects(ctx, blobs, func(id string, content *io.LimitedReader) error {
		start, err := io.ReadAll(io.LimitReader(content, firstLines))
		marked[id] = generatedMark().Match(start)
		return err
	})
	if err != nil {
		return nil, err
	}
	declared, err := r.attributeOf(ctx, base, "linguist-generated", paths)
	return slices.DeleteFunc(paths, func(path string) bool {
		if value, said := declared[path]; said {
			return value != "set" && value != "true"
		}
		return !marked[blobOf[path]]
	}), err
}
