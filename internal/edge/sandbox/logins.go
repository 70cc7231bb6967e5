package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
)

// This file keeps the logins of accounts apart. Each is hidden from every command but the agents of its own account.

// hideLogin hides the folders and the credentials to which an account's variables point a CLI.
func (b *builder) hideLogin(login proc.Env) {
	for _, path := range b.movedBy(login, slices.Concat(loginFolders(), credentials)) {
		b.restrict(Hidden, path)
	}
}

// openLogin lets an account's agent write its folders, also if its command is a wrapper that no adapter knows.
func (b *builder) openLogin(login proc.Env) {
	for _, folder := range b.movedBy(login, loginFolders()) {
		named := slices.ContainsFunc(login, func(entry string) bool { return strings.HasSuffix(entry, "="+folder) })
		b.allow(Rule{Path: folder, Access: Write, Make: named})
	}
	for _, path := range b.movedBy(login, credentials) {
		b.allow(Rule{Path: path, Access: Read})
	}
}

func loginFolders() (folders []string) {
	for _, name := range logins {
		folders = append(folders, filepath.Dir(name))
	}
	return folders
}

// movedBy returns the places that some names stand for only under a login. A usual place keeps its usual rules, and so
// does one that holds the home folder or a checkout.
func (b *builder) movedBy(login proc.Env, names []string) (moved []string) {
	if len(login) == 0 {
		return nil
	}
	usual := []string{""}
	for _, name := range names {
		usual = append(usual, Expand(b.env, name))
	}
	env := b.env.With(login...)
	for _, name := range names {
		path := Expand(env, name)
		holds := func(place string) bool { return within(place, files.Resolve(path)) }
		if !slices.Contains(usual, path) && !slices.ContainsFunc(b.protected, holds) {
			moved = append(moved, path)
		}
	}
	return moved
}
