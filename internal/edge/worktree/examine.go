package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/tamper"
)

// Messages returns the messages of a task's commits, from Work.Start to Work.Head.
func Messages(ctx context.Context, t *Tree) (string, error) {
	if t.Work.Start == "" || t.Work.Head == "" {
		return "", nil
	}
	return t.repo.git.run(ctx, "log", "--format=%B.", "--no-show-signature", t.Work.Head, "--not", t.Work.Start, "--")
}

// Examine finds what the commits from Work.Start to Work.Head do to the task's tests, to what its checks run, and to its
// protected paths. It needs no workspace. AsInBase is a child of Work.Head that no ref keeps; a repeat gives the same commit.
func (t *Tree) Examine(ctx context.Context) (fleet.Examination, error) {
	if t.Work.Start == "" || t.Work.Head == "" || t.Work.Head == t.Work.Start {
		return fleet.Examination{}, nil
	}
	c := comparison{git: t.repo.git, base: t.Work.Start, head: t.Work.Head}
	if err := c.list(ctx); err != nil || len(c.paths) == 0 {
		return fleet.Examination{}, err
	}
	changed, err := c.read(ctx)
	if err != nil {
		return fleet.Examination{}, err
	}
	found := tamper.Examine(tamper.Change{
		Files: changed, Checks: t.task.Spec.Checks, Protect: t.task.Spec.Protect,
		ReadBase: func(file string) (string, bool) {
			content, exists, readErr := c.readBase(ctx, file)
			err = errors.Join(err, readErr)
			return content, exists
		},
	})
	if err != nil {
		return fleet.Examination{}, err
	}
	e := fleet.Examination{Concerns: found.Concerns, Suspects: found.Suspects}
	for i, concern := range e.Concerns {
		e.Concerns[i].Digest = c.digest(concern.Files)
	}
	if len(e.Suspects) > 0 {
		e.Digest = c.digest(e.Suspects)
		e.AsInBase, err = c.revert(ctx, found.Reversions)
	}
	return e, err
}

// comparison is the difference between two commits.
type comparison struct {
	git           git
	base, head    string
	paths         []string
	before, after map[string]treeEntry
}

// treeEntry is a file in a commit. Its mode and id are all zeros if the commit lacks the file.
type treeEntry struct{ mode, id string }

func (e treeEntry) exists() bool    { return strings.Trim(e.mode, "0") != "" }
func (e treeEntry) isRegular() bool { return strings.HasPrefix(e.mode, "100") }

func (c *comparison) list(ctx context.Context) error {
	listed, err := c.git.list(ctx, "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", c.base, c.head, "--")
	c.before, c.after = map[string]treeEntry{}, map[string]treeEntry{}
	for entry := range slices.Chunk(listed, 2) {
		if f := strings.Fields(strings.TrimPrefix(entry[0], ":")); len(entry) == 2 && len(f) == 5 { // two modes, two ids, and the status
			c.paths = append(c.paths, entry[1])
			c.before[entry[1]], c.after[entry[1]] = treeEntry{f[0], f[2]}, treeEntry{f[1], f[3]}
		}
	}
	slices.Sort(c.paths)
	return err
}

// read returns the changed files, with the text that the rules ask for, as far as their limits go.
func (c *comparison) read(ctx context.Context) ([]tamper.File, error) {
	var ids []string
	for _, path := range c.paths {
		for _, entry := range []treeEntry{c.before[path], c.after[path]} {
			if entry.isRegular() && tamper.Reads(path) {
				ids = append(ids, entry.id)
			}
		}
	}
	sizes, err := c.git.sizesOf(ctx, ids)
	if err != nil {
		return nil, err
	}
	var total int64
	texts, err := c.git.textsOf(ctx, slices.DeleteFunc(ids, func(id string) bool {
		if sizes[id] > tamper.MaxFileSize {
			return true
		}
		total += sizes[id]
		return total > tamper.MaxTotalSize
	}))
	version := func(entry treeEntry) tamper.Version {
		content, read := texts[entry.id]
		return tamper.Version{Exists: entry.exists(), Text: content, Unread: entry.exists() && !read}
	}
	var changed []tamper.File
	for _, path := range c.paths {
		changed = append(changed, tamper.File{Path: path, Before: version(c.before[path]), After: version(c.after[path])})
	}
	return changed, err
}

// readBase returns a file of the base. One that is too large to read is empty.
func (c *comparison) readBase(ctx context.Context, path string) (content string, exists bool, err error) {
	if !filepath.IsLocal(path) {
		return "", false, nil
	}
	listed, err := c.git.run(ctx, "ls-tree", "-z", "--long", "--full-tree", c.base, "--", ":(literal)"+path)
	f := strings.Fields(listed) // the mode, type, id and size
	if len(f) < 4 || f[1] != "blob" {
		return "", false, err
	}
	if size, _ := strconv.Atoi(f[3]); size <= tamper.MaxFileSize {
		content, err = c.git.run(ctx, "cat-file", "blob", f[2])
	}
	return content, true, err
}

// digest stands for what the change does to some files.
func (c *comparison) digest(paths []string) string {
	sum := sha256.New()
	for _, path := range paths {
		fmt.Fprintf(sum, "%s\x00%s %s\x00", path, c.before[path], c.after[path])
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

// revert commits the head with some files put back.
func (c *comparison) revert(ctx context.Context, reversions []tamper.Reversion) (string, error) {
	var removals, others []string // Removals go first, since a file may have taken a folder's place.
	for _, r := range reversions {
		entry := c.before[r.Path]
		if r.Partial {
			writer := c.git
			writer.stdin = r.Text
			id, err := writer.run(ctx, "hash-object", "-w", "--no-filters", "--stdin")
			if err != nil {
				return "", err
			}
			entry = treeEntry{c.after[r.Path].mode, id}
		}
		line := entry.mode + " " + entry.id + "\t" + r.Path
		if entry.exists() {
			others = append(others, line)
		} else {
			removals = append(removals, line)
		}
	}
	scratch, err := os.MkdirTemp("", "midwatch-index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	g := c.git.withEnv("GIT_INDEX_FILE="+filepath.Join(scratch, "index")).
		with("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
	err = cmp.Or(
		g.do(ctx, "read-tree", c.head),
		g.withPaths(slices.Concat(removals, others)...).do(ctx, "update-index", "--add", "--replace", "-z", "--index-info"),
	)
	if err != nil {
		return "", err
	}
	tree, err := g.run(ctx, "write-tree", "--missing-ok")
	if err != nil {
		return "", err
	}
	const date = "@1000000000 +0000"
	return c.git.asMidwatch().withEnv("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date).
		run(ctx, "commit-tree", "--no-gpg-sign", "-m", "The work, with its tests as they were in the base", "-p", c.head, tree)
}
