package worktree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/gitconfig"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

var filterAttribute = text.Pattern(`(?m)^[^#\n]*\sfilter=(\S+)`)

// declaredFilters returns the filters that the attributes of some commits, or the repository's own, name.
func declaredFilters(ctx context.Context, g git, gitDir string, commits ...string) ([]string, error) {
	args := slices.Concat([]string{"grep", "-h", "--no-color", "--no-line-number", "--no-column", "-F", "-e", "filter="},
		commits, []string{"--", ":(top,glob)**/.gitattributes"})
	lines, _, err := g.ask(ctx, args...)
	var names []string
	for _, match := range filterAttribute().FindAllStringSubmatch(lines+"\n"+readUsers(gitDir, "info/attributes"), -1) {
		names = append(names, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

// Filters returns the filters that a commit's files need and that the checkout has, other than LFS.
func (c Checkout) Filters(ctx context.Context, commit string) []string {
	names, _ := declaredFilters(ctx, c.git, c.GitDir, commit) // Whichever host runs the task looks again.
	return slices.DeleteFunc(names, func(name string) bool {
		return name == lfsFilter || len(c.git.settings(ctx, `^filter\.`+regexp.QuoteMeta(name)+`\.`)) == 0
	})
}

// unfiltered is objection for the files that have a filter, by the attributes of a commit.
func (v vetter) unfiltered(ctx context.Context, attributesOf string, changes []change) (objection, err error) {
	filterOf, err := v.repo.filtersOf(ctx, attributesOf, changes)
	if err != nil {
		return nil, err
	}
	tasksOwn := v.rec.Own.Filters() // These may be setup's, and are no commands to run outside the sandbox.
	for _, c := range changes {
		name := filterOf[c.path]
		filter, usersOwn := v.rec.User.Filters[name]
		if _, own := tasksOwn[name]; name != "" && !usersOwn && !own {
			return fleet.Invalid.Errorf("%s needs the git filter %s, which is not set up on this host", c.path, name).
				Try("set it up in your checkout, as `git-crypt unlock` or `git lfs install` does, then `midwatch retry %d`; "+
					"to store such files as they are, `git config %s cat`", v.rec.Task, text.Shell("filter."+name+".clean")), nil
		}
		if filter.Clean == "" || name == lfsFilter {
			continue
		}
		switch plain, err := v.isPlain(ctx, filter, c); {
		case err != nil:
			return nil, err
		case plain:
			return fleet.Conflict.Errorf("%s was stored without the git filter %s; "+
				"add it again with `git add --renormalize`, and rewrite any commit that has it as it was", c.path, name), nil
		}
	}
	return nil, nil
}

// filtersOf maps the paths that have a filter, by the attributes of a commit, to its name.
func (r repository) filtersOf(ctx context.Context, commit string, changes []change) (map[string]string, error) {
	var paths []string
	for _, c := range changes {
		paths = append(paths, c.path)
	}
	filterOf, err := r.attributeOf(ctx, commit, "filter", paths)
	maps.DeleteFunc(filterOf, func(_, value string) bool { return value == "set" || value == "unset" })
	return filterOf, err
}

// attributeOf maps the paths for which a commit specifies an attribute to its value, which may be "set" or "unset".
func (r repository) attributeOf(ctx context.Context, commit, name string, paths []string) (map[string]string, error) {
	scratch, err := os.MkdirTemp("", "midwatch-index-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	g := r.git.withEnv("GIT_INDEX_FILE="+filepath.Join(scratch, "index")).
		with("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
	if r.travels() {
		g = g.with("-c", "core.attributesFile="+filepath.Join(r.userGitDir(), "info", "attributes"))
	}
	if err := g.do(ctx, "read-tree", commit); err != nil {
		return nil, err
	}
	listed, err := g.withPaths(paths...).list(ctx, "check-attr", "--cached", "-z", "--stdin", name)
	valueOf := map[string]string{}
	for answer := range slices.Chunk(listed, 3) { // the path, the name, and the value
		if len(answer) == 3 && answer[2] != "unspecified" {
			valueOf[answer[0]] = answer[2]
		}
	}
	return valueOf, err
}

// isPlain reports whether a blob is one that the filter would change on its way into git, and makes nothing of on its
// way out. That also holds for a cipher which never gives the same text twice.
func (v vetter) isPlain(ctx context.Context, filter gitconfig.Filter, c change) (bool, error) {
	blob, err := scratchFile(v.home)
	if err != nil {
		return false, err
	}
	defer blob.Close()
	stored := newDigest()
	reader := v.repo.git
	reader.stdout = io.MultiWriter(blob, stored)
	if err := reader.do(ctx, "cat-file", "blob", c.blob); err != nil || stored.size == 0 {
		return false, err
	}
	if filter.Smudge != "" {
		decoded, err := v.runFilter(ctx, filter.Smudge, c.path, blob)
		if err != nil || decoded.size > 0 && !decoded.equals(stored) {
			return false, err
		}
		if decoded.size == 0 { // The file is empty, or the filter has given up on it.
			empty, err := v.runFilter(ctx, filter.Clean, c.path, nil)
			if err != nil || empty.size == stored.size {
				return false, err
			}
		}
	}
	cleaned, err := v.runFilter(ctx, filter.Clean, c.path, blob)
	return err == nil && cleaned.size > 0 && !cleaned.equals(stored), err
}

// runFilter runs a filter's command as git would in the user's checkout. A command that fails has no output.
func (v vetter) runFilter(ctx context.Context, command, path string, input *os.File) (*digest, error) {
	if input != nil {
		if _, err := input.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
	}
	out := newDigest()
	g := v.repo.userGit().marked(v.rec.Dir)
	g.input, g.stdout = input, out
	command = strings.NewReplacer("%%", "%", "%f", text.Shell(path)).Replace(command)
	err := g.withConfig("alias.midwatch-filter", "!"+command).do(ctx, "midwatch-filter")
	if _, ran := errors.AsType[*gitError](err); ran {
		return newDigest(), nil
	}
	return out, err
}

// digest stands for all that was written to it, which may not fit in memory.
type digest struct {
	sum  hash.Hash
	size int
}

func newDigest() *digest { return &digest{sum: sha256.New()} }

func (d *digest) Write(p []byte) (int, error) {
	d.size += len(p)
	return d.sum.Write(p)
}

func (d *digest) equals(other *digest) bool { return bytes.Equal(d.sum.Sum(nil), other.sum.Sum(nil)) }
