package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/midwatch/midwatch/internal/files"
	"github.com/midwatch/midwatch/internal/text"
)

// gitlinks returns the commits that `ls-files --stage` or `ls-tree` lists for
// submodules, by path.
func gitlinks(ctx context.Context, g git, args ...string) (map[string]string, error) {
	entries, err := g.list(ctx, args...)
	links := map[string]string{}
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry, "160000 "); ok {
			about, path, _ := strings.Cut(rest, "\t")
			links[path], _, _ = strings.Cut(strings.TrimPrefix(about, "commit "), " ")
		}
	}
	return links, err
}

func isRepository(dir string) bool { return files.Exists(filepath.Join(dir, ".git")) }

// initSubmodules checks out the submodules below g. Where the user's checkout
// at twin has one already it is cloned from there, which needs no network and
// no passphrase, and finds commits that were never pushed.
//
// It does not use `submodule init`, which would write to the user's config.
func initSubmodules(ctx context.Context, g git, twin string) error {
	if !files.Exists(filepath.Join(g.dir, ".gitmodules")) {
		return nil
	}
	links, err := gitlinks(ctx, g, "ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	declared, _, err := g.ask(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	if err != nil {
		return err
	}
	for _, entry := range splitNUL(declared) {
		key, path, _ := strings.Cut(entry, "\n")
		if links[path] == "" {
			continue
		}
		dir, local := filepath.Join(g.dir, path), filepath.Join(twin, path)
		if err := initSubmodule(ctx, g, strings.TrimSuffix(key, ".path"), path, links[path], local); err != nil {
			return fmt.Errorf("submodule %s: %w", path, err)
		}
		if isRepository(dir) {
			if err := initSubmodules(ctx, g.in(dir), local); err != nil {
				return err
			}
		}
	}
	return nil
}

func initSubmodule(ctx context.Context, g git, section, path, commit, local string) error {
	update := []string{"submodule", "--quiet", "update", "--", ":(literal)" + path}
	g = g.with("-c", section+".active=true")
	if !isRepository(local) || g.in(local).do(ctx, "cat-file", "-e", commit) != nil {
		return g.do(ctx, update...)
	}
	// The file protocol is allowed for this one clone, whose source we chose.
	if err := g.with("-c", section+".url="+local, "-c", "protocol.file.allow=always").do(ctx, update...); err != nil {
		return err
	}
	sub := g.in(filepath.Join(g.dir, path))
	if !isRepository(sub.dir) { // It is set not to be updated.
		return nil
	}
	// The clone began at the twin's HEAD, which is in its reflog but is no work of ours.
	if head, err := g.in(local).commit(ctx, "HEAD"); err == nil {
		_ = sub.do(ctx, "update-ref", cloned, head)
	}
	origin, known, err := g.in(local).ask(ctx, "config", "--get", "remote.origin.url")
	if !known {
		return err
	}
	return sub.do(ctx, "config", "remote.origin.url", origin)
}

const cloned = "refs/midwatch/cloned"

// unsavedBelow says what the repositories inside g's hold that a snapshot of it
// cannot. start is the commit that g's had when the task began, if it had one.
func unsavedBelow(ctx context.Context, g git, start, prefix string) (string, error) {
	links, err := gitlinks(ctx, g, "ls-files", "-z", "--stage")
	if err != nil || len(links) == 0 {
		return "", err
	}
	var began map[string]string
	if start != "" {
		if began, err = gitlinks(ctx, g, "ls-tree", "-z", "-r", "-d", start); err != nil {
			return "", err
		}
	}
	for path := range links {
		sub, name := g.in(filepath.Join(g.dir, path)), prefix+path
		if !isRepository(sub.dir) {
			if entries, _ := filepath.Glob(text.QuoteGlob(sub.dir) + "/*"); len(entries) > 0 {
				return fmt.Sprintf("the submodule %s has files that git does not see", name), nil
			}
			continue
		}
		if status, err := sub.run(ctx, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"); err != nil || status != "" {
			return fmt.Sprintf("the submodule %s has uncommitted changes", name), err
		}
		// Its branches, its stash and all that HEAD has been at. Not its tags: a
		// clone has some that no remote branch reaches.
		args := []string{"rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--branches", "--reflog", "--not", "--remotes", cloned}
		if began[path] != "" {
			args = append(args, began[path])
		}
		if unpushed, err := sub.run(ctx, args...); err != nil || unpushed != "" {
			return fmt.Sprintf("the submodule %s has commits that are not pushed", name), err
		}
		if why, err := unsavedBelow(ctx, sub, began[path], name+"/"); err != nil || why != "" {
			return why, err
		}
	}
	return "", nil
}
