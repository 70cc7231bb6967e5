package worktree

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/gitconfig"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/home"
)

// Git in a sandbox: midwatch's own, and a step's.

// Guard is what a task's repository needs around each step that runs in a sandbox. For any other task it does nothing.
type Guard struct{ tree *Tree }

// Guard returns that of the task.
func (t *Tree) Guard() Guard { return Guard{t} }

func (w *workspace) sandboxed() bool { return w.rec.Sandbox.On && !w.linked }

// confineGit gives midwatch's git in the workspace what a step's git has, and no more: the task's sandbox, its
// environment and its own settings. So no filter, hook or link that an agent has put there is a way out.
func (w *workspace) confineGit() {
	w.git = w.unconfined
	if w.sandboxed() {
		t := w.tree
		env := t.Guard().confinedEnv()
		site := t.site.Machine().SiteOf(t.task, env)
		site.Place, site.Workspace, site.Copied = t.repo.place, w.dir, w.copied()
		w.git.policy = site.Policy()
		w.git.env = newGit(env, w.dir).marked(w.dir).env
		for _, e := range w.rec.Own { // Between steps, the file of settings lacks them.
			if e.Includes() {
				e.Value = anchored(w.admin, e.Value)
			}
			w.git = w.git.withConfig(e.Key, e.Value)
		}
	}
	// If .git is damaged, git must not go on to some repository further up.
	w.git = w.git.withEnv("GIT_CEILING_DIRECTORIES=" + filepath.Dir(w.dir))
}

// confinedEnv returns the environment of the task's steps. A finished task has none, and the caller's may hold
// secrets that the task never had. Git then gets only what it takes to find its programs and settings.
func (g Guard) confinedEnv() proc.Env {
	t := g.tree
	for _, path := range []string{t.site.Home.EnvFile(t.task.Env), t.site.Home.HostEnv()} {
		if env, err := home.ReadEnv(path); err == nil {
			return env
		}
	}
	needed := []string{"PATH", "HOME", "XDG_CONFIG_HOME", "GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}
	return slices.DeleteFunc(slices.Clone(t.repo.plainGit.env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(needed, name)
	})
}

// nowhere stands in for the address of every push. Git prints it as it fails.
const nowhere = "/midwatch: a task in a sandbox cannot push; its branch is brought back when it is done. "

// unsigned keeps git from asking for a key, which a sandbox hides.
var unsigned = gitconfig.List{}.Add("commit.gpgsign", "false").Add("tag.gpgsign", "false").Add("tag.forcesignannotated", "false")

// inSandbox returns a private repository's settings, changed so that git neither pushes nor signs.
func inSandbox(list gitconfig.List) gitconfig.List {
	list = list.Without(func(e gitconfig.Entry) bool { return strings.HasSuffix(e.Key, ".pushinsteadof") })
	for _, remote := range remotesIn(list) {
		list = list.Set("remote."+remote+".pushurl", nowhere)
	}
	return list.Overlaid(unsigned).Add("url."+nowhere+".pushinsteadof", "")
}

func remotesIn(list gitconfig.List) (names []string) {
	for _, e := range list {
		if section, remote, name := e.Parts(); section == "remote" && name == "url" {
			names = append(names, remote)
		}
	}
	return names
}

// Env returns the entry of a sandboxed step's environment that reaches the repositories whose settings are not
// midwatch's to write: those that tests make, and the user's own for a task in place. Git signs in none of them, and
// does not push to the remotes of the user's.
func (g Guard) Env(ctx context.Context) string {
	t := g.tree
	over := unsigned
	if place := t.repo.place; place.InPlace && place.GitDir != "" {
		for _, e := range t.repo.plainGit.settings(ctx, `^remote\..*\.(url|pushurl)$`) {
			rewrite := "pushinsteadof"
			if strings.HasSuffix(e.Key, ".pushurl") { // Git applies only the other kind of rewriting to those.
				rewrite = "insteadof"
			}
			over = over.Add("url."+nowhere+"."+rewrite, e.Value)
		}
	}
	const name = "GIT_CONFIG_PARAMETERS"
	return name + "=" + strings.TrimSpace(t.repo.plainGit.env.Get(name)+" "+over.Parameters())
}
