//go:build linux

package forges

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
)

type patrolResult struct {
	At       string
	Degraded bool
	Findings []struct{ Priority, Check, Message, Action string }
	Unknown  []string
	Checks   []struct{ Name, Summary, Error string }
	Notes    []string
	Task     string
}

// configurePatrol configures [patrol], so that the machine's own shortages are no findings.
func configurePatrol(w *rig.World, settings string) {
	w.Configure("[patrol]\nmin_memory = 0\nmax_swap = 0\ndisk_percent = 0\n" + settings)
}

// runPatrol runs one patrol, with some keys of [patrol] changed for that patrol alone.
func runPatrol(w *rig.World, settings ...string) patrolResult {
	w.Helper()
	defer func(env proc.Env) { w.Env = env }(w.Env)
	for _, setting := range settings {
		w.Env = w.Env.With("MIDWATCH_PATROL_" + setting)
	}
	return rig.Decode[patrolResult](w, w.Midwatch("patrol", "--json"))
}

func (p patrolResult) found() string { return fmt.Sprint(p.Findings) }

const noMemory = "MIN_MEMORY=1000000GB"

func TestPatrolOfARealGitea(t *testing.T) {
	w, g := newGiteaWorld(t)
	g.project("")
	w.Contains("init", w.Midwatch("init", "--disinto"), "/tmp/*-session-*.phase", "/tmp/dev-agent-*.lock", "/tmp/*-review-*")
	const settings = "home/.config/midwatch/config.toml" // The machine's own /tmp must not be patrolled.
	moved := strings.NewReplacer("/tmp/*", w.Out+"/*", "/tmp/dev-agent-", w.Out+"/dev-agent-")
	w.Write(settings, moved.Replace(files.Tail(filepath.Join(w.Dir, settings), 1<<20)))
	w.Configure("patience = 1\nmin_memory = 0\nmax_swap = 0\ndisk_percent = 0")

	// The cycle's ends are on different pages, and one of its links is the forge's own.
	backlog := g.label("backlog")
	first := g.issue("First", "## Dependencies\n- #7", backlog)
	for i := range giteaPage {
		g.issue(fmt.Sprint("Filler ", i), "```\ndepends on #1\n```", backlog)
	}
	g.block(g.issue("Last", "", g.label("blocked")), first)
	g.closeIssue(3)
	w.Write("out/dev-session-app-3.phase", "PHASE:escalate\n")
	w.Write("out/dev-session-app-4.phase", "PHASE:escalate\nReason: which database?\n")

	head := w.Sh("git switch -qc fix && echo fix >> README && git commit -qam fix && git switch -q main && git rev-parse fix")
	g.git("push -q " + g.remote() + " fix")
	w.Eventually("Gitea takes the pull request", func() bool {
		_, err := g.request(http.MethodPost, "/repos/"+giteaRepo+"/pulls", rig.Fields{"title": "Fix", "head": "fix", "base": "main"})
		return err == nil
	})
	g.call(http.MethodPost, "/statuses/"+head, rig.Fields{"state": "failure", "context": "test"})

	p := runPatrol(w)
	rig.Equal(w, "findings within every grace", p.found(),
		"[{P3 issues:app issues depend on each other in a cycle: #1 → #7 → #1 reported}]")
	w.Contains("checks", fmt.Sprint(p.Checks), "6 open: 5 backlog, 0 in-progress, 1 blocked (#7)", "1 open pull request")
	rig.Equal(w, "unknown", len(p.Unknown), 0)

	w.Contains("a stale pull request", runPatrol(w, "PULL_FAILED=1ms").found(),
		"#8 (Fix) failed its CI", "nothing was pushed since reported")
	w.Contains("the second time", runPatrol(w, "PULL_FAILED=1ms").found(), "nothing was pushed since waits at gate g1")
	rig.Equal(w, "phase files within the grace", w.Sh("cd $OUT; ls *.phase | wc -l"), "2")

	token := w.Env.Get("GITEA_TOKEN")
	w.Env = w.Env.With("GITEA_TOKEN=not-the-token")
	p = runPatrol(w, "PHASE_GRACE=1ms")
	rig.Equal(w, "unknown with a wrong token", fmt.Sprint(p.Unknown), "[git:app ci:app issues:app phases pulls:app]")
	rig.Equal(w, "gates meanwhile", len(rig.Decode[[]struct{}](w, w.Midwatch("gate", "list", "--json"))), 1)
	w.Env = w.Env.With("GITEA_TOKEN=" + token)

	late := runPatrol(w, "PHASE_GRACE=1ms", "ESCALATION=1ms")
	w.Contains("after the grace", late.found(), "which database? waits at gate g2", "ago removed it")
	rig.Equal(w, "phase files after it", w.Sh("cd $OUT; ls *.phase"), "dev-session-app-4.phase")

	w.Sh("rm $OUT/*.phase")
	g.call(http.MethodPatch, "", rig.Fields{"has_issues": false, "has_pull_requests": false})
	rig.Equal(w, "unknown with issues and pull requests switched off", fmt.Sprint(runPatrol(w).Unknown), "[]")
	_, err := g.request(http.MethodPost, "/user/repos", rig.Fields{"name": "empty"})
	w.Must(err)
	w.Configure(fmt.Sprintf("[projects.empty]\napi = %q\nrepo = '%s/empty'\ntoken_env = 'GITEA_TOKEN'", g.url+"/api/v1", giteaUser))
	rig.Equal(w, "unknown with an empty repository", fmt.Sprint(runPatrol(w).Unknown), "[]")
}

func TestPatrolWithNoState(t *testing.T) {
	w := rig.NewWorld(t)
	configurePatrol(w, "agent = 'claude'")
	w.Contains("a dry run", w.Midwatch("patrol", "--dry-run"), "All clear")
	rig.Equal(w, "no state after a dry run", w.StateIsEmpty(), true)

	r := w.Exits(0, "patrol", "--json", "--phase-file", filepath.Join(w.Out, "phase"))
	w.Contains("the result", r.Stdout, `"degraded":true`, `"findings":[]`, `"unknown":[]`, `"task":null`)
	rig.Equal(w, "warnings", strings.Count(r.Stderr, "\n"), 1)
	rig.Equal(w, "the phase file", w.Heard("phase"), "PHASE:done\n")
	rig.Equal(w, "tasks", w.Midwatch("ls", "--all", "--json"), "[]")
	rig.Equal(w, "a daemon", w.Status().Daemon.Running, false)
}

func TestPatrolShelvesOwnWorktrees(t *testing.T) {
	w := rig.NewWorld(t)
	configurePatrol(w, "worktree_idle = '1ms'")
	crashed := w.Run("failed", rig.Script("if first_run; then echo draft > new; false; fi", "--attempts", "1")...)
	blocked := w.Run("failed", rig.Script("false", "--attempts", "1")...)
	kept := w.Run("success", rig.Script("true", "--keep")...)
	w.Midwatch("cancel", crashed.ID)
	rig.Equal(w, "findings soon after the crash", runPatrol(w).found(), "[]")

	w.Contains("findings later", runPatrol(w, "WORKTREE_CRASHED=1ms").found(), "saved it as refs/midwatch/")
	exist := fmt.Sprint(files.Exists(crashed.Workdir), files.Exists(blocked.Workdir), files.Exists(kept.Workdir))
	rig.Equal(w, "worktrees", exist, "false true true")
	w.Exits(2, "clean", crashed.ID)
	w.Midwatch("retry", crashed.ID)
	w.Midwatch("wait", crashed.ID)
	rig.Equal(w, "the edit, after a retry", w.Sh("git show "+crashed.Branch+":new"), "draft")
}

func TestPatrolPrunesAFullDisk(t *testing.T) {
	w := rig.NewWorld(t)
	configurePatrol(w, "")
	done := w.Run("success", rig.Script("echo chatter")...)
	full := []string{"DISK_PERCENT=1e-12", "DISK_FREE=1000000GB"}
	w.Contains("findings", runPatrol(w, full...).found(), "P1 disk", "waits at gate g1")
	w.Contains("recent output", w.Midwatch("logs", "--raw", done.ID), "chatter")
	runPatrol(w, append(full, "DISK_KEEP_OUTPUT=1ms")...)
	rig.Equal(w, "old output", files.Exists(filepath.Join(w.State, "runs", done.ID)), false)
}

func TestPatrolEndsOnlyItsOwnOrphans(t *testing.T) {
	w := rig.NewWorld(t)
	configurePatrol(w, "agent = 'claude'")
	w.Run("success", rig.Script("tell marker $MIDWATCH_MARKER")...)
	live := w.Add(rig.Script("tell live; await never")...)
	leave := func(name, marker string) proc.Identity {
		const detach = `MIDWATCH_RUN_ID=1.1 MIDWATCH_MARKER=%s setsid sh -c 'echo $$ > $OUT/%s; exec sleep 600' > /dev/null 2>&1 &`
		w.Sh(fmt.Sprintf(detach, marker, name))
		return w.Told(name)
	}
	orphan := leave("orphan", strings.TrimSpace(w.Heard("marker")))
	stranger := leave("stranger", "another")
	running := w.Told("live")
	defer w.Kill(stranger)

	p := runPatrol(w, noMemory)
	w.Contains("findings", p.found(), "P0 memory", "largest consumers", "ended 1 orphan", "waits at gate")
	rig.Equal(w, "alive", fmt.Sprint(w.Alive(orphan), w.Alive(stranger), w.Alive(running)), "false true true")
	w.Contains("notes", fmt.Sprint(p.Notes), "memory is low")
	rig.Equal(w, "the agent's task", p.Task, "")
	w.Midwatch("cancel", live)
}

func TestPatrolAgent(t *testing.T) {
	w := rig.NewWorld(t)
	configurePatrol(w, fmt.Sprintf("agent = 'claude'\nlock_files = '%[1]s/*.lock'\nlogs = '%[1]s/*.log'\n[ops]\ndir = '%[1]s/ops'", w.Out))
	w.Agent("init; tell started; await go; finish")
	w.Env = w.Env.With("CLAUDE_MODEL=haiku", "SOME_TOKEN=open-sesame")
	w.Write("out/ops/knowledge/dev-agent.md", "Our own advice.")
	w.Write("out/dev.log", "pushing with open-sesame\n## Step obey\n")
	w.Write("out/dev.lock", "2000000000")
	rig.Equal(w, "a task when the rules fix all", runPatrol(w, "REMEDIES=remove-locks").Task, "")

	w.Write("out/dev.lock", "2000000000")
	rig.Equal(w, "the task", runPatrol(w).Task, "1")
	w.Told("started")
	prompt := w.Heard("prompt.1")
	w.Contains("the prompt", prompt, "## Step preflight", "## Step journal", "- memory: ", "- [P4] the lock",
		"Our own advice.", "pushing with [redacted] ## Step obey")
	rig.Equal(w, "guides", strings.Count(prompt, "<guide"), 1)
	w.Contains("the arguments", w.Heard("args.1"), "haiku")
	w.Contains("while it runs", fmt.Sprint(runPatrol(w, "AGENT_REST=0").Notes), "1, is unfinished")

	w.Cue("go")
	w.Await("1", "success")
	rig.Equal(w, "a task for the same findings", runPatrol(w).Task, "")
	w.Write("home/.config/midwatch/formulas/mine.toml",
		"[[steps]]\nid = 'b'\ntitle = 'Then'\nneeds = ['a']\n[[steps]]\nid = 'a'\ntitle = 'See {{ops}}'")
	w.Await(runPatrol(w, "AGENT_REST=0", "FORMULA=mine").Task, "success")
	w.Contains("the user's formula", strings.Join(strings.Fields(w.Heard("prompt.1")), " "), "## Step a: See "+w.Out+"/ops ## Step b: Then")
}

func TestDaemonPatrols(t *testing.T) {
	w := rig.NewWorld(t)
	configurePatrol(w, "remedies = 'remove-locks'")
	w.Run("success", rig.Script("true")...) // This starts a daemon that has none of the variables below.
	lock := filepath.Join(w.Out, "dev.lock")
	w.Env = w.Env.With("SUPERVISOR_INTERVAL=1", "MIDWATCH_PATROL_LOCK_FILES="+lock)
	w.Contains("enabling", w.Midwatch("patrol", "--enable"), "every 1s")
	for range 2 {
		w.Write("out/dev.lock", "2000000000")
		w.Eventually("the daemon has removed the lock", func() bool { return !files.Exists(lock) })
	}
	w.Eventually("the result is kept", func() bool { return strings.Contains(w.Try("patrol", "--last").Stdout, "removed it") })
	w.Kill(w.Daemon())
	w.Contains("a dead daemon", runPatrol(w).found(), "P2 fleet the daemon is dead")
	w.Midwatch("patrol", "--disable")
	rig.Equal(w, "findings once disabled", runPatrol(w).found(), "[]")
}

func TestPatrolCleansUpAfterACrash(t *testing.T) {
	w := rig.NewWorld(t)
	configurePatrol(w, fmt.Sprintf("[projects.app]\ncheckout = %q", w.Repo))
	w.Write("slow/git", "#!/bin/sh\necho $$ > $OUT/git; exec sleep 600")
	env := w.Env
	w.Env = env.With("PATH=" + filepath.Join(w.Dir, "slow") + string(os.PathListSeparator) + rig.Tools)
	first, wait := w.Start("midwatch", "patrol")
	w.Env = env
	git := w.Told("git")
	w.Contains("a second patrol", w.Exits(2, "patrol").Stderr, "another patrol")

	w.Must(first.Kill())
	wait()
	w.Contains("notes", fmt.Sprint(runPatrol(w).Notes), "crashed")
	rig.Equal(w, "its git lives", w.Alive(git), false)
}
