package worktree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/gitconfig"
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// record is what midwatch knows of one workspace. It lies in the state folder, since all that is in
// the workspace is the agent's to write.
type record struct {
	Dir     string          `json:"dir"`
	Store   string          `json:"store"`
	Task    fleet.TaskID    `json:"task"`
	Env     string          `json:"env,omitempty"` // the name of the task's saved environment
	Place   fleet.Place     `json:"place"`
	Sandbox fleet.Sandbox   `json:"sandbox,omitzero"`
	Allow   fleet.Allowance `json:"allow,omitzero"`
	// Whole is false while the workspace is being made or removed. It then holds nobody's work.
	Whole bool `json:"whole,omitempty"`
	// Start is the commit that was first checked out.
	Start string `json:"start,omitempty"`

	// Branch is the task's, and is empty in a landing's workspace. Agreed is the last commit at which both
	// repositories had it. Theirs is where a person has since moved it, until the workspace has taken that in.
	Branch string `json:"branch,omitempty"`
	Agreed string `json:"agreed,omitempty"`
	Theirs string `json:"theirs,omitempty"`

	// Lent maps the user's refs to the ids that the workspace was given for them.
	Lent map[string]string `json:"lent,omitempty"`
	// Pin is the commit that keeps all that was ever lent from the user's garbage collection.
	Pin string `json:"pin,omitempty"`
	// Saved maps each stray that has been seen to, by its key, to the epoch in which it was saved, or else to notWork.
	Saved map[string]int64 `json:"saved,omitempty"`
	// Refused has the keys of the strays that were saved with no ref that leads to them.
	Refused []string `json:"refused,omitempty"`
	// Secrets are those that the vetter has found in the work. They stay refused, and masked in its diff, once the
	// task's environment is gone.
	Secrets []secret.Secret `json:"secrets,omitempty"`

	User userSettings `json:"user"`
	// Own is what the task's steps have set in the repository's settings.
	Own gitconfig.List `json:"own,omitempty"`
	// Furnished maps files in .git to what the user's repository last had in them: a list's lines, or a hook's digest.
	Furnished map[string]string `json:"furnished,omitempty"`
	// Leftovers are the paths that git is told to ignore, since they are no work of the agent's.
	Leftovers []string `json:"leftovers,omitempty"`
	Checking  checking `json:"checking,omitzero"`
	// Attributes says that the workspace has had a file of attributes, and so may have filters.
	Attributes bool `json:"attributes,omitempty"`
}

// recordPaths is the common part of the paths of a workspace's record, lock, inventory and list of copied files.
type recordPaths string

func recordPathsOf(state home.Dir, workspace string) recordPaths {
	return recordPaths(filepath.Join(state.WorkspaceRecords(), filepath.Base(workspace)))
}

func (p recordPaths) record() string    { return string(p) + ".json" }
func (p recordPaths) lock() string      { return string(p) + ".lock" }
func (p recordPaths) inventory() string { return string(p) + ".files" }
func (p recordPaths) copied() string    { return string(p) + ".copied" }

func (p recordPaths) read() (rec record, found bool) {
	rec, err := files.ReadJSON[record](p.record())
	return rec, err == nil
}

// records returns what is known of each workspace that was made from the site's state folder.
func (s Site) records() (all []record) {
	entries, _ := os.ReadDir(s.Home.WorkspaceRecords()) // Absent until the first workspace is made.
	for _, entry := range entries {
		if name, isRecord := strings.CutSuffix(entry.Name(), ".json"); isRecord {
			if rec, found := recordPathsOf(s.Home, name).read(); found {
				all = append(all, rec)
			}
		}
	}
	return all
}

// Folders returns the site's workspaces, wherever they lie, and whatever else is among those in the state folder.
func (s Site) Folders() (dirs []string) {
	for _, rec := range s.records() {
		dirs = append(dirs, rec.Dir)
	}
	entries, _ := os.ReadDir(s.Home.Worktree("")) // What cannot be listed is left alone.
	for _, entry := range entries {
		dirs = append(dirs, s.Home.Worktree(entry.Name()))
	}
	return slices.Compact(slices.Sorted(slices.Values(dirs)))
}

// TaskOf returns the task that FolderName has named a folder for, if that was in the site's store.
func (s Site) TaskOf(dir string) (id fleet.TaskID, ours bool) {
	name, _, ours := strings.Cut(filepath.Base(dir), "-"+s.Store)
	id, err := fleet.ParseTaskID(name[strings.LastIndexByte(name, '-')+1:])
	return id, ours && err == nil
}

// locate returns where this host has the workspace with a folder's name, or would make it.
func (s Site) locate(name string) string {
	if rec, found := recordPathsOf(s.Home, name).read(); found {
		return rec.Dir
	}
	if linked := s.Home.Worktree(name); files.Exists(linked) {
		return linked
	}
	return filepath.Join(s.Machine().Workspaces, name)
}
