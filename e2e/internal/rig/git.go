//go:build linux

package rig

import (
	"slices"
	"strings"
)

// AddSubmodules gives the repository lib, which itself has deep. Their origins
// are then removed, as if there were no network.
func AddSubmodules(w *World) {
	w.Sh(`add() { git -C "$1" -c protocol.file.allow=always submodule -q add "$OUT/$2" "$2"; git -C "$1" commit -qm "$2"; }
		for name in deep lib; do
			git init -q "$OUT/$name"; echo $name > "$OUT/$name/file"; git -C "$OUT/$name" add .; git -C "$OUT/$name" commit -qm first
		done
		add "$OUT/lib" deep; add . lib
		git -c protocol.file.allow=always submodule -q update --init --recursive
		mv "$OUT/lib" "$OUT/lib.away"; mv "$OUT/deep" "$OUT/deep.away"`)
}

// Reflog returns every commit that a branch has pointed to, oldest first.
func (w *World) Reflog(branch string) []string {
	commits := strings.Fields(w.Sh("git rev-list --walk-reflogs " + branch))
	slices.Reverse(commits)
	return commits
}

// ExtraWorktrees returns the worktrees that git knows beside the checkout.
func (w *World) ExtraWorktrees() string { return w.Sh("git worktree list | sed 1d") }
