package worktree

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

func TestRefusedWorkIsKeptWhereNoPushFindsIt(t *testing.T) {
	const token = "a8Kd92mZq7Lp01xB"
	ctx, user := t.Context(), newHistory(t)
	user.git = user.git.withEnv("API_TOKEN=" + token)
	user.commit("README", "read me")
	dir := filepath.Join(t.TempDir(), "one")
	tree := user.treeOf(fleet.Spec{}, fleet.Work{Dir: dir, Branch: "midwatch/1"})
	must(t, tree.Create(ctx, nil))

	agent := history{t, user.git.in(dir)}
	leftBehind := agent.commit("dropped", token)
	agent.run("reset", "--hard", "HEAD^")
	agent.run("checkout", "-b", "side")
	onSide := agent.commit("aside", token)
	agent.run("checkout", "midwatch/1")
	agent.write("notes", token)
	must(t, tree.Save(ctx, 1))
	expect.Equal(t, "the strays", tree.Strays, []string{onSide})
	expect.Equal(t, "the secrets in it", len(SecretsInWork(tree)), 1)

	collect := func() {
		user.run("reflog", "expire", "--expire=now", "--all")
		user.run("gc", "--prune=now")
	}
	must(t, os.RemoveAll(dir))
	collect()
	tree.Work = tree.Work.Gone()
	must(t, tree.Create(ctx, nil))
	expect.Equal(t, "what is restored", agent.run("status", "--porcelain"), "?? notes")
	saved := []string{tree.Work.Snapshot + ":notes", onSide + ":aside", leftBehind + ":dropped"}
	for _, file := range saved {
		expect.Equal(t, file, user.run("show", file), token)
	}

	mirror := history{t, user.git.in(t.TempDir())}
	mirror.run("init", "--bare")
	user.run("push", "--mirror", mirror.git.dir)
	expect.Equal(t, "a mirror has the secret", strings.Contains(mirror.run("cat-file", "--batch", "--batch-all-objects"), token), false)

	agent.write("notes", "")
	must(t, tree.Save(ctx, 2))
	remains, err := tree.Cleaner().Remains(ctx)
	must(t, err)
	expect.Equal(t, "what keeps it from being cleaned", remains.Stray, onSide)
	must(t, tree.Cleaner().Clean(ctx, remains.Tip, remains.OnlyCopies))
	collect()
	expect.Equal(t, "an only copy", user.run("show", leftBehind+":dropped"), token)

	must(t, tree.Cleaner().GiveUpRefs(ctx))
	collect()
	expect.Equal(t, "the secret is left", strings.Contains(user.run("cat-file", "--batch", "--batch-all-objects"), token), false)
}

func TestWorkStaysRefusedInAShellThatLacksItsSecret(t *testing.T) {
	const token = "a8Kd92mZq7Lp01xB"
	ctx, user := t.Context(), newHistory(t)
	base := user.commit("README", "read me")
	dir := filepath.Join(t.TempDir(), "one")
	tree := user.treeOf(fleet.Spec{}, fleet.Work{Dir: dir, Branch: "midwatch/1"})
	tree.task.Env = "saved"
	saved := tree.site.Home.EnvFile(tree.task.Env)
	must(t, os.MkdirAll(filepath.Dir(saved), 0o700))
	must(t, os.WriteFile(saved, []byte("API_TOKEN="+token), 0o600))
	must(t, tree.Create(ctx, nil))
	history{t, user.git.in(dir)}.commit("notes", token)

	must(t, tree.Save(ctx, 1))
	expect.Equal(t, "its branch", user.run("rev-parse", "midwatch/1"), base)
	must(t, os.Remove(saved))
	must(t, tree.collect(ctx))
	expect.Equal(t, "its branch once the task has ended", user.run("rev-parse", "midwatch/1"), base)
}
