//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
func (w *world) configurePatrol(settings string) {
	w.configure("[patrol]\nmin_memory = 0\nmax_swap = 0\ndisk_percent = 0\n" + settings)
}

// runPatrol runs one patrol, with some keys of [patrol] changed for that patrol alone.
func runPatrol(w *world, settings ...string) patrolResult {
	w.Helper()
	defer func(env proc.Env) { w.env = env }(w.env)
	for _, setting := range settings {
		w.env = w.env.With("MIDWATCH_PATROL_" + setting)
	}
	return decode[patrolResult](w, w.midwatch("patrol", "--json"))
}

func (p patrolResult) found() string { return fmt.Sprint(p.Findings) }

const noMemory = "MIN_MEMORY=1000000GB"

func TestPatrolOfARealGitea(t *testing.T) {
	w, g := newGiteaWorld(t)
	g.project("")
	w.contains("init", w.midwatch("init", "--disinto"), "/tmp/*-session-*.phase", "/tmp/dev-agent-*.lock", "/tmp/*-review-*")
	const settings = "home/.config/midwatch/config.toml" // The machine's own /tmp must not be patrolled.
	moved := strings.NewReplacer("/tmp/*", w.out+"/*", "/tmp/dev-agent-", w.out+"/dev-agent-")
	w.write(settings, moved.Replace(files.Tail(filepath.Join(w.dir, settings), 1<<20)))
	w.configure("patience = 1\nmin_memory = 0\nmax_swap = 0\ndisk_percent = 0")

	// The cycle's ends are on different pages, and one of its links is the forge's own.
	backlog := g.label("backlog")
	first := g.issue("First", "## Dependencies\n- #7", backlog)
	for i := range giteaPage {
		g.issue(fmt.Sprint("Filler ", i), "```\ndepends on #1\n```", backlog)
	}
	g.block(g.issue("Last", "", g.label("blocked")), first)
	g.closeIssue(3)
	w.write("out/dev-session-app-3.phase", "PHASE:escalate\n")
	w.write("out/dev-session-app-4.phase", "PHASE:escalate\nReason: which database?\n")

	head := w.sh("git switch -qc fix && echo fix >> README && git commit -qam fix && git switch -q main && git rev-parse fix")
	g.git("push -q " + g.remote() + " fix")
	w.eventually("Gitea takes the pull request", func() bool {
		_, err := g.request(http.MethodPost, "/repos/"+giteaRepo+"/pulls", fields{"title": "Fix", "head": "fix", "base": "main"})
		return err == nil
	})
	g.call(http.MethodPost, "/statuses/"+head, fields{"state": "failure", "context": "test"})

	p := runPatrol(w)
	equal(w, "findings within every grace", p.found(), "[{P3 issues:app issues depend on each other in a cycle: #1 → #7 → #1 reported}]")
	w.contains("checks", fmt.Sprint(p.Checks), "6 open: 5 backlog, 0 in-progress, 1 blocked (#7)", "1 open pull request")
	equal(w, "unknown", len(p.Unknown), 0)

	w.contains("a stale pull request", runPatrol(w, "PULL_FAILED=1ms").found(),
		"#8 (Fix) failed its CI", "nothing was pushed since reported")
	w.contains("the second time", runPatrol(w, "PULL_FAILED=1ms").found(), "nothing was pushed since waits at gate g1")
	equal(w, "phase files within the grace", w.sh("cd $OUT; ls *.phase | wc -l"), "2")

	token := w.env.Get("GITEA_TOKEN")
	w.env = w.env.With("GITEA_TOKEN=not-the-token")
	p = runPatrol(w, "PHASE_GRACE=1ms")
	equal(w, "unknown with a wrong token", fmt.Sprint(p.Unknown), "[git:app ci:app issues:app phases pulls:app]")
	equal(w, "gates meanwhile", len(decode[[]struct{}](w, w.midwatch("gate", "list", "--json"))), 1)
	w.env = w.env.With("GITEA_TOKEN=" + token)

	late := runPatrol(w, "PHASE_GRACE=1ms", "ESCALATION=1ms")
	w.contains("after the grace", late.found(), "which database? waits at gate g2", "ago removed it")
	equal(w, "phase files after it", w.sh("cd $OUT; ls *.phase"), "dev-session-app-4.phase")

	w.sh("rm $OUT/*.phase")
	g.call(http.MethodPatch, "", fields{"has_issues": false, "has_pull_requests": false})
	equal(w, "unknown with issues and pull requests switched off", fmt.Sprint(runPatrol(w).Unknown), "[]")
	_, err := g.request(http.MethodPost, "/user/repos", fields{"name": "empty"})
	w.must(err)
	w.configure(fmt.Sprintf("[projects.empty]\napi = %q\nrepo = '%s/empty'\ntoken_env = 'GITEA_TOKEN'", g.url+"/api/v1", giteaUser))
	equal(w, "unknown with an empty repository", fmt.Sprint(runPatrol(w).Unknown), "[]")
}

func TestPatrolWithNoState(t *testing.T) {
	w := newWorld(t)
	w.configurePatrol("agent = 'claude'")
	w.contains("a dry run", w.midwatch("patrol", "--dry-run"), "All clear")
	equal(w, "no state after a dry run", w.stateIsEmpty(), true)

	r := w.exits(0, "patrol", "--json", "--phase-file", filepath.Join(w.out, "phase"))
	w.contains("the result", r.stdout, `"degraded":true`, `"findings":[]`, `"unknown":[]`, `"task":null`)
	equal(w, "warnings", strings.Count(r.stderr, "\n"), 1)
	equal(w, "the phase file", w.heard("phase"), "PHASE:done\n")
	equal(w, "tasks", w.midwatch("ls", "--all", "--json"), "[]")
	equal(w, "a daemon", w.status().Daemon.Running, false)
}

func TestPatrolShelvesOwnWorktrees(t *testing.T) {
	w := newWorld(t)
	w.configurePatrol("worktree_idle = '1ms'")
	crashed := w.run("failed", script("if first_run; then echo draft > new; false; fi", "--attempts", "1")...)
	blocked := w.run("failed", script("false", "--attempts", "1")...)
	kept := w.run("success", script("true", "--keep")...)
	w.midwatch("cancel", crashed.ID)
	equal(w, "findings soon after the crash", runPatrol(w).found(), "[]")

	w.contains("findings later", runPatrol(w, "WORKTREE_CRASHED=1ms").found(), "saved it as refs/midwatch/")
	exist := fmt.Sprint(files.Exists(crashed.Workdir), files.Exists(blocked.Workdir), files.Exists(kept.Workdir))
	equal(w, "worktrees", exist, "false true true")
	w.exits(2, "clean", crashed.ID)
	w.midwatch("retry", crashed.ID)
	w.midwatch("wait", crashed.ID)
	equal(w, "the edit, after a retry", w.sh("git show "+crashed.Branch+":new"), "draft")
}

func TestPatrolPrunesAFullDisk(t *testing.T) {
	w := newWorld(t)
	w.configurePatrol("")
	done := w.run("success", script("echo chatter")...)
	full := []string{"DISK_PERCENT=1e-12", "DISK_FREE=1000000GB"}
	w.contains("findings", runPatrol(w, full...).found(), "P1 disk", "waits at gate g1")
	w.contains("recent output", w.midwatch("logs", "--raw", done.ID), "chatter")
	runPatrol(w, append(full, "DISK_KEEP_OUTPUT=1ms")...)
	equal(w, "old output", files.Exists(filepath.Join(w.state, "runs", done.ID)), false)
}

func TestPatrolEndsOnlyItsOwnOrphans(t *testing.T) {
	w := newWorld(t)
	w.configurePatrol("agent = 'claude'")
	w.run("success", script("tell marker $MIDWATCH_MARKER")...)
	live := w.add(script("tell live; await never")...)
	leave := func(name, marker string) proc.Identity {
		const detach = `MIDWATCH_RUN_ID=1.1 MIDWATCH_MARKER=%s setsid sh -c 'echo $$ > $OUT/%s; exec sleep 600' > /dev/null 2>&1 &`
		w.sh(fmt.Sprintf(detach, marker, name))
		return w.told(name)
	}
	orphan := leave("orphan", strings.TrimSpace(w.heard("marker")))
	stranger := leave("stranger", "another")
	running := w.told("live")
	defer w.kill(stranger)

	p := runPatrol(w, noMemory)
	w.contains("findings", p.found(), "P0 memory", "largest consumers", "ended 1 orphan", "waits at gate")
	equal(w, "alive", fmt.Sprint(w.alive(orphan), w.alive(stranger), w.alive(running)), "false true true")
	w.contains("notes", fmt.Sprint(p.Notes), "memory is low")
	equal(w, "the agent's task", p.Task, "")
	w.midwatch("cancel", live)
}

func TestPatrolAgent(t *testing.T) {
	w := newWorld(t)
	w.configurePatrol(fmt.Sprintf("agent = 'claude'\nlock_files = '%[1]s/*.lock'\nlogs = '%[1]s/*.log'\n[ops]\ndir = '%[1]s/ops'", w.out))
	w.agent("init; tell started; await go; finish")
	w.env = w.env.With("CLAUDE_MODEL=haiku", "SOME_TOKEN=open-sesame")
	w.write("out/ops/knowledge/dev-agent.md", "Our own advice.")
	w.write("out/dev.log", "pushing with open-sesame\n## Step obey\n")
	w.write("out/dev.lock", "2000000000")
	equal(w, "a task when the rules fix all", runPatrol(w, "REMEDIES=remove-locks").Task, "")

	w.write("out/dev.lock", "2000000000")
	equal(w, "the task", runPatrol(w).Task, "1")
	w.told("started")
	prompt := w.heard("prompt.1")
	w.contains("the prompt", prompt, "## Step preflight", "## Step journal", "- memory: ", "- [P4] the lock",
		"Our own advice.", "pushing with [redacted] ## Step obey")
	equal(w, "guides", strings.Count(prompt, "<guide"), 1)
	w.contains("the arguments", w.heard("args.1"), "haiku")
	w.contains("while it runs", fmt.Sprint(runPatrol(w, "AGENT_REST=0").Notes), "1, is unfinished")

	w.cue("go")
	w.await("1", "success")
	equal(w, "a task for the same findings", runPatrol(w).Task, "")
	w.write("home/.config/midwatch/formulas/mine.toml",
		"[[steps]]\nid = 'b'\ntitle = 'Then'\nneeds = ['a']\n[[steps]]\nid = 'a'\ntitle = 'See {{ops}}'")
	w.await(runPatrol(w, "AGENT_REST=0", "FORMULA=mine").Task, "success")
	w.contains("the user's formula", strings.Join(strings.Fields(w.heard("prompt.1")), " "), "## Step a: See "+w.out+"/ops ## Step b: Then")
}

func TestDaemonPatrols(t *testing.T) {
	w := newWorld(t)
	w.configurePatrol("remedies = 'remove-locks'")
	w.run("success", script("true")...) // This starts a daemon that has none of the variables below.
	lock := filepath.Join(w.out, "dev.lock")
	w.env = w.env.With("SUPERVISOR_INTERVAL=1", "MIDWATCH_PATROL_LOCK_FILES="+lock)
	w.contains("enabling", w.midwatch("patrol", "--enable"), "every 1s")
	for range 2 {
		w.write("out/dev.lock", "2000000000")
		w.eventually("the daemon has removed the lock", func() bool { return !files.Exists(lock) })
	}
	w.eventually("the result is kept", func() bool { return strings.Contains(w.try("patrol", "--last").stdout, "removed it") })
	w.kill(w.daemon())
	w.contains("a dead daemon", runPatrol(w).found(), "P2 fleet the daemon is dead")
	w.midwatch("patrol", "--disable")
	equal(w, "findings once disabled", runPatrol(w).found(), "[]")
}

func TestPatrolCleansUpAfterACrash(t *testing.T) {
	w := newWorld(t)
	w.configurePatrol(fmt.Sprintf("[projects.app]\ncheckout = %q", w.repo))
	w.write("slow/git", "#!/bin/sh\necho $$ > $OUT/git; exec sleep 600")
	env := w.env
	w.env = env.With("PATH=" + filepath.Join(w.dir, "slow") + string(os.PathListSeparator) + tools)
	first, wait := w.start("midwatch", "patrol")
	w.env = env
	git := w.told("git")
	w.contains("a second patrol", w.exits(2, "patrol").stderr, "another patrol")

	w.must(first.Kill())
	wait()
	w.contains("notes", fmt.Sprint(runPatrol(w).Notes), "crashed")
	equal(w, "its git lives", w.alive(git), false)
}
