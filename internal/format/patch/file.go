package patch

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/midwatch/midwatch/internal/base/text"
)

// File is the change to one path. Its lines are parsed and coloured only when Hunks is called.
// A file that becomes a link, or the reverse, is two: one deleted and one added.
type File struct {
	Path    string `json:"path"`
	OldPath string `json:"old_path,omitempty" doc:"if it was renamed"`
	Status  Status `json:"status" doc:"added, deleted, modified or renamed"`
	Added   int    `json:"insertions"`
	Deleted int    `json:"deletions"`

	Fold      Fold     `json:"fold,omitempty" doc:"why it starts folded: lock file, generated or binary"`
	Notes     []string `json:"notes,omitempty" doc:"what its lines do not show, such as a new mode"`
	Invisible bool     `json:"invisible,omitempty" doc:"it gains characters that cannot be seen, other than line ends"`
	TooLarge  bool     `json:"too_large,omitempty" doc:"its patch is over 4 MiB, so it has no hunks"`

	body string
	link bool
}

// Status is what became of a file.
type Status string

// The statuses.
const (
	Added    Status = "added"
	Deleted  Status = "deleted"
	Modified Status = "modified"
	Renamed  Status = "renamed"
)

// Fold is why a file starts folded.
type Fold string

// The reasons.
const (
	LockFile  Fold = "lock file"
	Generated Fold = "generated"
	Binary    Fold = "binary"
)

// Git's modes.
const (
	modeExecutable fs.FileMode = 0o100755
	modeLink       fs.FileMode = 0o120000
	modeSubmodule  fs.FileMode = 0o160000
)

var lockFiles = strings.Fields(`package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock deno.lock
	go.sum go.work.sum Cargo.lock Pipfile.lock poetry.lock uv.lock pdm.lock pixi.lock Gemfile.lock composer.lock mix.lock
	pubspec.lock Podfile.lock Package.resolved packages.lock.json gradle.lockfile flake.lock .terraform.lock.hcl`)

// Size is the length of the file's patch, to which the cost of Hunks is proportional.
func (f File) Size() int { return len(f.body) }

func (s *section) file(generated map[string]bool) File {
	f := File{Status: Modified, Added: s.added, Deleted: s.deleted, TooLarge: s.cut, body: s.body.String()}
	parsed, _, err := gitdiff.Parse(strings.NewReader(s.header.String()))
	if err != nil || len(parsed) != 1 { // It is listed all the same, under git's own words.
		first, _, _ := strings.Cut(s.header.String(), "\n")
		f.Path = revealLine(strings.TrimPrefix(first, fileMark))
		return f
	}
	git := parsed[0]
	name, mode := cmp.Or(git.NewName, git.OldName), cmp.Or(git.NewMode, git.OldMode)
	f.Path, f.link, f.Notes = revealLine(name), mode == modeLink, modeNotes(git)
	switch {
	case git.IsNew:
		f.Status = Added
	case git.IsDelete:
		f.Status = Deleted
	case git.IsRename:
		f.Status, f.OldPath = Renamed, revealLine(git.OldName)
	}
	switch {
	case s.binary():
		f.Fold, f.Added, f.Deleted = Binary, 0, 0
		return f
	case f.Status == Renamed || f.link || mode == modeExecutable && git.OldMode != mode: // A name alone earns no fold.
	case slices.Contains(lockFiles, path.Base(name)):
		f.Fold = LockFile
	case generated[name]:
		f.Fold = Generated
	}
	f.Invisible = f.gainsInvisible()
	if f.TooLarge {
		f.Notes = append(f.Notes, "too large to show")
	}
	if crlf := strings.Count(f.body, "\r\n"); crlf > 0 && f.marksCR() {
		f.Notes = append(f.Notes, text.Count(crlf, "CRLF line end"))
	}
	return f
}

func modeNotes(git *gitdiff.File) []string {
	switch mode := cmp.Or(git.NewMode, git.OldMode); {
	case mode == modeLink:
		return []string{"symbolic link"}
	case mode == modeSubmodule:
		return []string{"submodule"}
	case git.NewMode == modeExecutable && git.IsNew:
		return []string{"executable"}
	case git.NewMode == 0 || git.OldMode == 0 || git.NewMode == git.OldMode:
		return nil
	case git.NewMode == modeExecutable:
		return []string{"now executable"}
	}
	return []string{"no longer executable"}
}

func (f File) gainsInvisible() bool {
	for line := range strings.Lines(f.body) {
		if content := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); line[0] == '+' && revealLine(content) != content {
			return true
		}
	}
	return false
}

// marksCR is false for a file that had CRLF line ends and keeps them, where a mark on every line would tell nothing.
func (f File) marksCR() bool {
	hadCR := false
	bare := false // the last line had no CR, which is no change of line ends if it had no end at all
	for line := range strings.Lines(f.body) {
		if bare && line[0] != '\\' {
			return true
		}
		crlf := strings.HasSuffix(line, "\r\n")
		bare = !crlf && line[0] != '@' && line[0] != '\\'
		hadCR = hadCR || crlf && line[0] != '+'
	}
	return bare || !hadCR
}
