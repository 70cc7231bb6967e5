package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/rules/unfit"
)

// search looks through a task's commits for what is unfit for history. It reads each new object once, with one git.
// Only if it finds something does it ask what the base has.
type search struct {
	vetter
	commit   string
	filtered bool // some file may have a filter

	secrets *secret.Set
	found   []sighting
}

// sighting is a finding that the base, a filter or the setting allow may yet excuse.
type sighting struct {
	unfit.Finding
	in      change
	secrets []secret.Secret
}

func (s *search) run(ctx context.Context, commits []string, changes []change) ([]unfit.Finding, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	s.secrets = secret.NewSet(secretsOf(ctx, s.tree)...)
	uses := map[string][]change{}
	for _, c := range changes {
		uses[c.blob] = append(uses[c.blob], c)
		if _, isCopy := slices.BinarySearch(s.copies, c.path); isCopy && c.added {
			s.see(unfit.Copied, c)
		}
		if folder := unfit.DependencyFolder(c.path); folder != "" {
			s.found = append(s.found, sighting{Finding: unfit.Finding{Kind: unfit.Dependencies, Path: folder}, in: c})
		}
	}
	if !s.secrets.Empty() {
		for _, id := range commits {
			uses[id] = []change{{path: unfit.Message, blob: id}}
		}
	}
	err := s.repo.git.readObjects(ctx, slices.Sorted(maps.Keys(uses)), func(id string, content *io.LimitedReader) error {
		return s.read(uses[id], content)
	})
	if err != nil {
		return nil, err
	}
	return s.unexcused(ctx)
}

func (s *search) see(kind unfit.Kind, c change, secrets ...secret.Secret) {
	s.found = append(s.found, sighting{unfit.Finding{Kind: kind, Path: c.path}, c, secrets})
	for _, found := range secrets {
		if s.rec != nil && !slices.Contains(s.rec.Secrets, found) {
			s.rec.Secrets = append(s.rec.Secrets, found)
		}
	}
}

// read judges one object, under each path that it has had.
func (s *search) read(uses []change, content *io.LimitedReader) error {
	size := content.N
	start := make([]byte, min(size, unfit.MaxCredentials))
	if _, err := io.ReadFull(content, start); err != nil {
		return err
	}
	secrets, err := s.secrets.All(io.MultiReader(bytes.NewReader(start), content))
	if pointer := lfsPointer().FindSubmatch(start); pointer != nil && err == nil {
		secrets, err = s.secretsInLFS(string(pointer[1]))
	}
	for _, c := range uses {
		if all := append(s.secrets.In(c.path), secrets...); len(all) > 0 {
			s.see(unfit.Secret, c, all...)
		}
		switch {
		case c.link && unfit.LeadsOut(c.path, string(start)):
			s.see(unfit.OutsideLink, c)
		case size > unfit.MaxSize:
			s.see(unfit.TooLarge, c)
		case !c.link && c.path != unfit.Message && size <= unfit.MaxCredentials && unfit.IsCredentials(c.path, start):
			s.see(unfit.Credentials, c)
		}
	}
	return err
}

var lfsPointer = text.Pattern(`^version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n`)

// secretsInLFS searches an object of Git LFS, which goes wherever its pointer does, as far as a file in git could reach.
func (s *search) secretsInLFS(id string) ([]secret.Secret, error) {
	store := filepath.Join(s.repo.place.GitDir, "lfs")
	if s.rec != nil {
		store = cmp.Or(s.rec.User.LFS, store)
	}
	object, err := os.Open(filepath.Join(store, lfsObject(id)))
	if errors.Is(err, fs.ErrNotExist) { // This host cannot push it either.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return s.secrets.All(io.LimitReader(object, unfit.MaxSize))
}

// unexcused returns the findings that are new to the repository, and that nobody has allowed.
func (s *search) unexcused(ctx context.Context) (findings []unfit.Finding, err error) {
	allow := s.tree.task.Spec.Allow
	s.found = slices.DeleteFunc(s.found, func(f sighting) bool {
		return unfit.Finding{Kind: f.Kind, Path: f.in.path}.Allowed(allow)
	})
	if len(s.found) == 0 {
		return nil, nil
	}
	base, err := listBase(ctx, s.repo.git, s.start)
	if err != nil {
		return nil, err
	}
	filterOf, err := s.filtersOfCredentials(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range s.found {
		excused := false
		switch f.Kind {
		case unfit.Dependencies:
			excused = base.folders[f.Path]
		case unfit.Credentials: // A filter such as git-crypt has the file stored as the project wants it.
			filter := filterOf[f.Path]
			excused = base.files[f.Path] != "" || base.blobs[f.in.blob] || filter != "" && filter != lfsFilter
		case unfit.TooLarge:
			excused = base.blobs[f.in.blob]
		case unfit.OutsideLink:
			excused = base.files[f.Path] == f.in.blob
		case unfit.Secret:
			if f.Secrets, err = base.newSecrets(ctx, f, s.secrets); err != nil {
				return nil, err
			}
			excused = f.Secrets == ""
		}
		if !excused {
			f.Path = s.secrets.Mask(f.Path)
			findings = append(findings, f.Finding)
		}
	}
	return withoutContents(findings), nil
}

func (s *search) filtersOfCredentials(ctx context.Context) (map[string]string, error) {
	var changes []change
	for _, f := range s.found {
		if f.Kind == unfit.Credentials {
			changes = append(changes, f.in)
		}
	}
	if !s.filtered || len(changes) == 0 {
		return nil, nil
	}
	// The task cannot have changed the attributes of the start.
	return s.repo.filtersOf(ctx, s.start, changes)
}

// withoutContents drops the findings within a folder that is a finding itself.
func withoutContents(findings []unfit.Finding) []unfit.Finding {
	folders := map[string]bool{}
	for _, f := range findings {
		if f.Kind == unfit.Dependencies {
			folders[f.Path] = true
		}
	}
	return slices.DeleteFunc(findings, func(f unfit.Finding) bool { return folders[unfit.DependencyFolder(f.Path)] })
}

// baseCommit is what a repository had before a task.
type baseCommit struct {
	git            git
	id             string
	files          map[string]string // the blob of each path
	folders, blobs map[string]bool
	has            map[string]bool // whether it has a value, for those that were looked for
}

func listBase(ctx context.Context, g git, id string) (baseCommit, error) {
	b := baseCommit{g, id, map[string]string{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	listed, err := g.list(ctx, "ls-tree", "-rz", "--full-tree", id)
	for _, entry := range listed {
		about, file, _ := strings.Cut(entry, "\t")
		blob := about[strings.LastIndexByte(about, ' ')+1:]
		b.files[file], b.blobs[blob] = blob, true
		for dir := path.Dir(file); !b.folders[dir]; dir = path.Dir(dir) {
			b.folders[dir] = true
		}
	}
	return b, err
}

// newSecrets names those of a sighting's secrets that the base has neither in the same file, in any form, nor plainly in another.
func (b baseCommit) newSecrets(ctx context.Context, f sighting, set *secret.Set) (string, error) {
	var had []secret.Secret
	if blob := b.files[f.Path]; blob != "" {
		err := b.git.readObjects(ctx, []string{blob}, func(_ string, content *io.LimitedReader) (err error) {
			had, err = set.All(content)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	var names []string
	for _, s := range f.secrets {
		if _, asked := b.has[s.Value]; !asked && !strings.Contains(s.Value, "\n") { // Git would take each line by itself.
			grep := b.git
			grep.stdin = s.Value + "\n" // Not among its arguments, which any process can read.
			_, found, err := grep.ask(ctx, "grep", "--quiet", "--fixed-strings", "-f", "-", b.id, "--", ":(top)")
			if err != nil {
				return "", err
			}
			b.has[s.Value] = found
		}
		if !b.has[s.Value] && !slices.Contains(had, s) && !slices.Contains(names, s.String()) {
			names = append(names, s.String())
		}
	}
	return text.List(names), nil
}
