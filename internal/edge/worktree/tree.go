package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// Tree is a task's workspace, which may or may not exist. Its methods may be
// repeated after a crash, and keep Work up to date for the caller to record.
type Tree struct {
	Work fleet.Work
	// Salvaged is the ref under which an earlier workspace's unsaved edits were put, or after Rewind the folder of its ignored files.
	Salvaged string
	// Strays are the revisions under which Save has put the task's other branches, tags and stashes, in the present epoch.
	Strays []string
	// Undelivered is why Save has left the task's branch where it was, in the user's repository. It is of the kind
	// Conflict if the agent can mend that, and Invalid if only a person can.
	Undelivered error
	// Unsigned says that the user's settings ask for signatures, and a commit has had to go without.
	Unsigned bool
	// OpenInServices, if set, returns the paths of the files that the run's services have open.
	OpenInServices func() []string

	site Site
	task fleet.Task
	repo repository

	forgeTips  []start // what BeginOn has fetched
	scratch    bool
	checkpoint string // the state that pushSnapshot last pushed
	// hasLeftCommits says that the snapshot which Save has just made keeps commits that HEAD has left behind.
	hasLeftCommits bool
}

// Site is where a store's tasks have their workspaces.
type Site struct {
	Store string // the store's id
	Host  string // this host's name
	Home  home.Dir
	// Machine may read the settings, and so is called only when it is needed.
	Machine func() sandbox.Host
}

// TreeOf returns a task's workspace, as this host finds it. timeout bounds each call of git unless it is 0.
func (s Site) TreeOf(t fleet.Task, env proc.Env, timeout time.Duration) *Tree {
	place := t.Spec.Place
	if place.Travels() {
		label := text.Slug("of "+filepath.Base(place.Project()), 40)
		place.GitDir = s.Home.Clone(place.Project(), label)
		if t.Work.Host != s.Host {
			t.Work.Dir = s.locate(filepath.Base(t.Work.Dir))
		}
	}
	if place.Host != "" && t.Work.Host != s.Host && !place.InPlace {
		t.Work = t.Work.OnOtherHost()
	}
	g := newGit(env, place.Root)
	g.timeout = timeout
	if place.Travels() {
		g.targets = remoteHeads
	} else if place.Host != "" && place.Host != s.Host {
		g.refusal = fleet.Conflict.Errorf("the work of task %d is only on the host %s", t.ID, place.Host).Try("run this there")
	}
	repo := repository{
		place: place, store: s.Store, refs: taskRefs(s.Store, t.ID),
		git: g.in(place.GitDir).with("--git-dir=" + place.GitDir), plainGit: g,
	}
	return &Tree{Work: t.Work, site: s, task: t, repo: repo}
}

// Scratch returns a workspace of the task's at another path, for a landing or a trial. It holds nobody's work.
func (t *Tree) Scratch(dir string) *Tree {
	scratch := *t
	scratch.Work.Dir, scratch.scratch = dir, true
	return &scratch
}

// treeOf returns another task's workspace at the same site.
func (t *Tree) treeOf(other fleet.Task) *Tree {
	return t.site.TreeOf(other, t.repo.plainGit.env, t.repo.plainGit.timeout)
}

// Place returns where this host has the task's checkout and repository.
func (t *Tree) Place() fleet.Place { return t.repo.place }

// FolderName returns the name for a task's worktree folder. With the store's id in
// it, a state folder that is made anew never claims an old one's worktrees.
func FolderName(t fleet.Task, store string) string {
	return strings.TrimPrefix(fmt.Sprintf("%s-%d-%s", text.Slug(filepath.Base(t.Spec.Place.Root), 30), t.ID, store), "-")
}

// BranchName returns the name for a task's branch. Create picks another if it is taken.
func BranchName(t fleet.Task) string {
	slug := text.Slug(t.Title, 40)
	if slug == "" {
		slug = "task"
	}
	return fmt.Sprintf("midwatch/%d-%s", t.ID, slug)
}

func (t *Tree) branchRef() string { return heads + t.Work.Branch }

// hasBranch reports whether Work.Branch is ours, and not just a name that we may take.
func (t *Tree) hasBranch() bool { return t.Work.Start != "" && t.Work.Submitted == "" }

// Exists reports whether the worktree was made and its folder is still there.
func (t *Tree) Exists() bool { return t.Work.Tree != fleet.TreeAbsent && files.Exists(t.Work.Dir) }

// Remove deletes the workspace. The caller has saved it, and has recorded the tree as absent. What the agent has
// made and no snapshot holds is moved to the folder that Work.Ignored names.
func (t *Tree) Remove(ctx context.Context) error {
	return t.locked(ctx, func(w *workspace) error { return w.discard(ctx) })
}
