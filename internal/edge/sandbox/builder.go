package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

// builder makes a policy. Its methods ignore an empty path, which is what a variable that is not set gives.
type builder struct {
	Policy
	env proc.Env
	// workspace is allowed last, but what an earlier command may have put there matters from the first rule on.
	workspace string
	// protected are the places that no temporary folder or cache may expose.
	protected []string
}

func (b *builder) protect(access Access, paths ...string) {
	for _, path := range paths {
		if path != "" {
			b.restrict(access, path)
			b.protected = append(b.protected, files.Resolve(path))
		}
	}
}

func (b *builder) restrict(access Access, path string) {
	if path != "" && path != os.DevNull { // That is how people tell a tool that it has no such file.
		b.set(Rule{Path: files.Resolve(path), Access: access})
	}
}

// hideWhole hides a path, and takes back whatever was allowed below it.
func (b *builder) hideWhole(path string) {
	if path != "" {
		path = files.Resolve(path)
		b.Rules = slices.DeleteFunc(b.Rules, func(rule Rule) bool { return within(rule.Path, path) })
		b.set(Rule{Path: path, Access: Hidden})
	}
}

// allow adds to what may be done with a path, and never takes away.
func (b *builder) allow(rule Rule) {
	if rule.Path == "" || b.throughWritableLink(rule.Path) {
		return
	}
	if rule.Replaced {
		rule.Path = filepath.Join(files.Resolve(filepath.Dir(rule.Path)), filepath.Base(rule.Path))
	} else {
		rule.Path = files.Resolve(rule.Path)
	}
	if rule.Access == Read && b.allows(reading, rule.Path) && b.allows(connecting, rule.Path) {
		return // The rule would add nothing, and would keep the path from being written if its folder is allowed later.
	}
	if rule.Access == Read && b.allows(writing, rule.Path) {
		rule.Access = Write
	}
	b.set(rule)
}

// throughWritableLink reports whether a path leads through a link that an earlier command may have made.
func (b *builder) throughWritableLink(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Readlink(path); err != nil {
			continue
		}
		if dir := files.Resolve(filepath.Dir(path)); b.allows(writing, dir) || filepath.IsAbs(b.workspace) && within(dir, b.workspace) {
			return true
		}
	}
	return false
}

func (b *builder) glob(pattern string) []string {
	dir, name := filepath.Split(pattern)
	dir = Expand(b.env, dir)
	if dir == "" {
		return nil
	}
	paths, _ := fs.Glob(os.DirFS(dir), name) // The patterns are ours, and valid.
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	return paths
}

// openScratch allows what any tool expects to write: devices, temporary folders and caches.
func (b *builder) openScratch() {
	writable, temporary := devices, temporary
	if runtime.GOOS == "darwin" { // Terminals are made directly in /dev, and each user's caches lie beside their TMPDIR.
		writable, temporary = []string{"/dev"}, slices.Concat(temporary, []string{"$TMPDIR/../C"})
	}
	for _, pattern := range writable {
		for _, path := range b.glob(pattern) {
			b.allow(Rule{Path: path, Access: Write})
		}
	}
	for _, name := range temporary {
		b.allowScratch(Rule{Path: Expand(b.env, name)})
	}
	b.allowCaches(caches, Rule{})
	b.allowCaches(cacheFiles, Rule{File: true})
}

func (b *builder) allowCaches(caches []cache, rule Rule) {
	for _, cache := range caches {
		_, err := b.env.LookPath(cache.tool, "/")
		rule.Make = cache.tool != "" && err == nil
		for name := range strings.FieldsSeq(cache.paths) {
			rule.Path = Expand(b.env, name)
			b.allowScratch(rule)
		}
	}
}

// allowScratch lets a path be written, unless it holds a protected place. Whoever keeps a checkout in /tmp has other work there too.
func (b *builder) allowScratch(rule Rule) {
	if rule.Path == "" || !rule.Make && !files.Exists(rule.Path) {
		return
	}
	resolved := files.Resolve(rule.Path)
	if !slices.ContainsFunc(b.protected, func(place string) bool { return within(place, resolved) }) {
		rule.Access = Write
		b.allow(rule)
	}
}

func (b *builder) hideCredentials(env proc.Env) {
	hidden := credentials
	if runtime.GOOS == "darwin" {
		hidden = slices.Concat(hidden, macCredentials)
	}
	for _, name := range hidden {
		path := Expand(env, name)
		b.restrict(Hidden, path)
		b.hideLinkedFrom(path, Expand(env, "~"), linkDepth)
	}
	for _, name := range sockets {
		b.restrict(Closed, Expand(env, name))
	}
}

// hideEnvFiles hides the .env files of the user's checkout, at its top and where the task was added, unless the task is given
// copies of them. It spares a folder that may be written, since no file could be made there any more.
func (b *builder) hideEnvFiles(place fleet.Place, copied []string) {
	if place.InPlace || place.Root == "" {
		return
	}
	for _, folder := range slices.Compact([]string{"", place.Subdir}) {
		dir := filepath.Join(place.Root, folder)
		names, _ := fs.Glob(os.DirFS(dir), ".env*") // The pattern is valid.
		for _, name := range names {
			given := slices.Contains(copied, filepath.Join(folder, name))
			path := files.Resolve(filepath.Join(dir, name))
			if !given && !files.IsDir(path) && !b.allows(writing, filepath.Dir(path)) { // A folder .env is Python's.
				b.restrict(Hidden, path)
			}
		}
	}
}

// linkDepth is how many levels of a folder of credentials are searched for links. Browsers' profiles go much deeper.
const linkDepth = 2

// hideLinkedFrom hides the files that a hidden folder has only links to, as managers of dotfiles arrange it. A file
// outside the home folder that anyone may read is no secret.
func (b *builder) hideLinkedFrom(folder, home string, depth int) {
	entries, _ := os.ReadDir(folder) // Most are missing, or are files.
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.IsDir() && depth > 1 {
			b.hideLinkedFrom(path, home, depth-1)
		}
		if entry.Type()&fs.ModeSymlink == 0 {
			continue
		}
		target := files.Resolve(path)
		info, err := os.Stat(target)
		if err != nil || !info.IsDir() && !info.Mode().IsRegular() || !b.allows(reading, target) {
			continue
		}
		exposes := slices.ContainsFunc(b.protected, func(place string) bool { return within(place, target) })
		if !exposes && (within(target, files.Resolve(home)) || info.Mode().Perm()&0o004 == 0) {
			b.restrict(Hidden, target)
		}
	}
}

// openForDependencies takes back from the hidden credentials what it takes to fetch a private dependency.
func (b *builder) openForDependencies(place fleet.Place) {
	public := []string{Expand(b.env, "$SSH_AUTH_SOCK")}
	for _, pattern := range sshPublic {
		public = append(public, b.glob(pattern)...)
	}
	// Go logs in to the server of a private module with what is in this file.
	if b.env.Get("GOPRIVATE") != "" && files.Exists(filepath.Join(place.Root, place.Subdir, "go.mod")) {
		public = append(public, Expand(b.env, "~/.netrc"), Expand(b.env, "$NETRC"))
	}
	for _, path := range public {
		b.allow(Rule{Path: path, Access: Read})
	}
}
