package patrol

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

// site is a host with settings, a state folder and a repository, and a clock that tests move.
type site struct {
	testing.TB
	dir   string
	env   proc.Env
	state *state.State
	now   time.Time
}

// newSite takes lines of [patrol], in which $DIR is the site's folder. The
// machine's own memory and disk are kept out of it.
func newSite(t testing.TB, settings string) *site {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	s := &site{TB: t, now: time.Now().Truncate(time.Second)}
	var err error
	s.dir, err = filepath.EvalSymlinks(t.TempDir())
	s.must(err)
	s.env = proc.Env{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "GIT_CONFIG_NOSYSTEM=1",
		"MIDWATCH_HOME=" + s.path("state"), "MIDWATCH_CONFIG=" + s.path("config.toml"),
		"MIDWATCH_HOST_AUTOSTART=false", "MIDWATCH_PATROL_MIN_MEMORY=0", "MIDWATCH_PATROL_MAX_SWAP=0", "MIDWATCH_PATROL_DISK_PERCENT=0",
	}
	s.write("config.toml", "[patrol]\n"+strings.ReplaceAll(settings, "$DIR", s.dir))
	s.write(".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
	s.sh("git init -qb main repo && git -C repo commit -qm first --allow-empty")
	s.state, err = state.Create(t.Context(), s.env)
	s.must(err)
	t.Cleanup(s.state.Close)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }
func (s *site) read(name string) string { return files.Tail(s.path(name), 1<<20) }

func (s *site) write(name, content string) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *site) sh(script string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, s.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// list returns the names that a glob matches, in one string.
func (s *site) list(glob string) string {
	paths, _ := filepath.Glob(s.path(glob))
	for i, path := range paths {
		paths[i] = filepath.Base(path)
	}
	return strings.Join(paths, " ")
}

func (s *site) run(dryRun bool) view.Patrol {
	s.Helper()
	result, err := Run(s.Context(), Options{Env: s.env, State: s.state, Now: s.now, DryRun: dryRun})
	s.must(err)
	if len(result.Failures) > 0 {
		s.Fatal(result.Failures)
	}
	return result
}

// patrol moves the clock and patrols. It requires one finding for each of wants, with those words in it.
func (s *site) patrol(after time.Duration, wants ...string) view.Patrol {
	s.Helper()
	s.now = s.now.Add(after)
	result := s.run(false)
	if !slices.EqualFunc(result.Findings, wants, func(f view.Finding, want string) bool {
		return strings.Contains(fmt.Sprintf("%s %s — %s.", f.Priority, f.Message, f.Action), want)
	}) {
		s.Fatalf("found %+v\nwant %q\nchecks: %+v", result.Findings, wants, result.Checks)
	}
	return result
}

func (s *site) equal(what, got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("%s: %q, want %q", what, got, want)
	}
}

func (s *site) contains(what, got string, wants ...string) {
	s.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			s.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}

func (s *site) journal(folder string) string {
	return s.read(folder + "/journal/supervisor/" + s.now.UTC().Format(time.DateOnly) + ".md")
}

// deadPID is above what any kernel hands out.
const deadPID = "2000000000"

func TestAFindingFilesOnce(t *testing.T) {
	s := newSite(t, "[projects.app]\ncheckout = '$DIR/repo'\nprimary_branch = 'main'")
	s.sh("git -C repo switch -qc 'wip<b>'")
	s.patrol(0, "not on main — waits at gate g1")
	const item = "supervisor-git-app-branch-1.md"
	s.contains("the vault item", s.read("state/vault/pending/"+item),
		"# P2: the checkout", "wip&lt;b>", "## What", "## Why\n\nPriority P2", "## Unblocks")
	s.contains("the journal", s.journal("state"), "\n## Supervisor run", "### Health status", "- [P2] the checkout", "— waits at gate g1",
		"### Actions taken", "### Vault items filed\n\n- vault/pending/"+item)

	// Neither lost counts nor a check that fails opens or closes anything.
	s.write("state/patrol/ledger.json", "{")
	s.patrol(0, "waits at gate g1")
	s.sh("mv repo away")
	s.equal("unknown", fmt.Sprint(s.patrol(0).Unknown), "[git:app]")
	s.equal("pending", s.list("state/vault/pending/*"), item)
	s.sh("mv away repo")

	_, err := service.New(s.state).ResolveGate(t.Context(), request.Answer{Gate: "1", Option: "acknowledge"})
	s.must(err)
	s.equal("pending after the answer", s.list("state/vault/pending/*"), "")
	s.patrol(0, "gate g1 was answered")

	// A finding that has gone and come back is news again, and a gate goes with its cause.
	s.sh("git -C repo switch -q main")
	s.patrol(0)
	s.sh("git -C repo switch -q --detach")
	s.patrol(0, "waits at gate g2")
	s.sh("git -C repo switch -q main")
	s.patrol(0)
	open, err := view.Of(s.state).Gates(t.Context(), view.GateFilter{})
	s.must(err)
	s.equal("gates and items", fmt.Sprint(len(open), s.list("state/vault/pending/*")), "0")
	s.equal("warnings", fmt.Sprint(strings.Count(s.read("state/supervisor.log"), "degraded")), "2") // One more for the lost ledger.
}

func TestJournalSkipsRepeatedAllClears(t *testing.T) {
	s := newSite(t, "lock_files = '$DIR/*.lock'")
	s.env = s.env.With("OPS_REPO_ROOT="+s.path("ops"), "SOME_TOKEN=open-sesame")
	if !s.patrol(0).Degraded {
		t.Error("a missing ops folder is not degraded")
	}
	s.write("ops/README", "")
	s.patrol(0)
	s.patrol(0)
	s.write("open-sesame.lock", deadPID)
	s.patrol(0, "/[redacted].lock names process")
	s.sh("rm *.lock")
	s.patrol(0)
	s.patrol(0)
	journal := s.journal("ops")
	if strings.Count(journal, "\n## ") != 3 || strings.Contains(journal, "sesame") {
		t.Errorf("want three entries and no secret:\n%s", journal)
	}
}

func TestOthersFilesNeedTheirRemediesListed(t *testing.T) {
	s := newSite(t, "lock_files = '$DIR/t/*.lock'\nlogs = '$DIR/t/*.log*'\nmax_log = 5\nworktrees = '$DIR/t/*-worktree-*'")
	s.write("t/dead.lock", "\ufeff"+deadPID+"\r\n")
	s.write("t/live.lock", fmt.Sprintln(os.Getpid()))
	s.write("t/flocked.lock", deadPID)
	s.write("t/prose.lock", "pid "+deadPID)
	s.write("t/a.log", "first\n")
	s.must(syscall.Mkfifo(s.path("t/pipe.lock"), 0o600))
	s.sh("ln -s ../config.toml t/link.log; git -C repo worktree add -q ../t/app-worktree-1")
	held, err := files.TryAcquire(s.path("t/flocked.lock"))
	s.must(err)
	defer held.Release()
	writer, err := os.OpenFile(s.path("t/a.log"), os.O_WRONLY|os.O_APPEND, 0)
	s.must(err)
	defer writer.Close()

	before := s.contents()
	result := s.patrol(3*hour, `lacks "remove-locks"`, `lacks "rotate-logs"`, `lacks "remove-worktrees"`)
	s.equal("unknown", fmt.Sprint(result.Unknown), "[locks logs]")
	s.env = s.env.With(`MIDWATCH_PATROL_REMEDIES=["remove-locks", "rotate-logs", "remove-worktrees"]`)
	ledger := s.read("state/patrol/ledger.json") + s.journal("state")
	s.contains("a dry run", fmt.Sprint(s.run(true).Findings), "would remove it", "would rotate it", "would save its work")
	if !maps.Equal(before, s.contents()) || ledger != s.read("state/patrol/ledger.json")+s.journal("state") {
		t.Fatal("something changed before its time")
	}

	s.patrol(0, "removed it", "rotated it", "saved it as")
	_, err = writer.WriteString("next")
	s.must(err)
	s.equal("what is left", s.list("t/*"), "a.log a.log.old flocked.lock link.log live.lock pipe.lock prose.lock")
	s.equal("the log", s.read("t/a.log.old")+s.read("t/a.log"), "first\nnext")
	s.patrol(0)
}

// contents returns the regular files outside the state folder.
func (s *site) contents() map[string]string {
	all := map[string]string{}
	s.must(filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !inside(path, s.path("state")) {
			all[path] = files.Tail(path, 1<<20)
		}
		return err
	}))
	return all
}

func TestForeignWorktreesAreSavedOrStay(t *testing.T) {
	s := newSite(t, "worktrees = '$DIR/t/*-worktree-*'\nphase_files = '$DIR/t/*.phase'\nremedies = 'remove-worktrees'")
	s.sh(`for n in edited nested locked 4 entered; do git -C repo worktree add -q --detach ../t/app-worktree-$n; done; cd t
		git -C app-worktree-edited commit -qm detached --allow-empty; echo draft > app-worktree-edited/new
		git init -q app-worktree-nested/inner
		git -C ../repo worktree lock ../t/app-worktree-locked
		echo PHASE:awaiting_review > dev-session-app-4.phase
		git init -q app-worktree-whole; mkdir app-worktree-plain; cp -R app-worktree-4 app-worktree-copy`)
	visitor := exec.CommandContext(t.Context(), "cat")
	visitor.Dir = s.path("t/app-worktree-entered")
	stdin, err := visitor.StdinPipe()
	s.must(err)
	s.must(visitor.Start())
	defer func() { _, _ = stdin.Close(), visitor.Wait() }()

	s.patrol(23 * hour)
	s.patrol(2*hour, "and removed it", "could not save its work and remove it: inner is a repository of its own; waits at gate g1")
	s.equal("what is left", strings.ReplaceAll(s.list("t/app-*"), "app-worktree-", ""), "4 copy entered locked nested plain whole")
	const showSaved = `cd repo; ref=$(git for-each-ref --format='%(refname)' refs/midwatch)
		git show $ref:new; git log -1 --format=%s $ref^`
	s.equal("what is saved", s.sh(showSaved), "draft\ndetached")
	s.equal("git's records", s.sh("git -C repo worktree list | grep -c edited || true"), "0")
}

func TestAWorktreeIsKeptUntilItsSessionHasEnded(t *testing.T) {
	s := newSite(t, "worktrees = '$DIR/t/*-review-*'\nphase_files = '$DIR/t/*.phase'\nremedies = 'remove-worktrees'")
	s.sh(`for n in 1 2 3; do git -C repo worktree add -q --detach ../t/app-review-$n; done; cd t
		echo PHASE:merged > review-session-app-1.phase
		echo PHASE:awaiting_changes > review-session-app-2.phase
		echo PHASE:unheard_of > review-session-app-3.phase
		touch app-review-status`)
	s.patrol(3*hour, "app-review-1 has been unused")
	s.equal("what is left", s.list("t/app-*"), "app-review-2 app-review-3 app-review-status")
}

func TestNoWorkGoesWithAWorktree(t *testing.T) {
	s := newSite(t, "worktrees = '$DIR/t/*'\nremedies = 'remove-worktrees'\n"+
		"[projects.app]\ncheckout = '$DIR/t/watched'\nprimary_branch = 'watched'")
	s.sh(`echo /deps >> repo/.git/info/exclude
		for n in watched queued staged cache clone inner; do git -C repo worktree add -q ../t/$n; done; cd t
		echo first > staged/file; git -C staged add file; echo second > staged/file
		git clone -q ../repo cache/deps/lib; mkdir cache/deps/other; touch cache/deps/other/.git
		git clone -q ../repo clone/deps/lib; git -C clone/deps/lib -c user.name=t -c user.email=t@example.com commit -qm mine --allow-empty
		git -C inner worktree add -q deps/tree`)
	_, err := service.New(s.state).Add(t.Context(), "", request.NewTask{Repo: s.path("t/queued"), Command: []string{"true"}})
	s.must(err)

	_, err = Run(t.Context(), Options{Env: s.env, State: s.state, Now: time.Now().Add(25 * hour)})
	s.must(err)
	s.equal("what is left", s.list("t/*"), "clone inner queued watched")
	const showSaved = `cd repo; ref=$(git for-each-ref --format='%(refname)' 'refs/midwatch/patrol/*staged*')
		git show $ref:file $ref^2:file`
	s.equal("what is saved", s.sh(showSaved), "second\nfirst")
}

func TestALogThatIsNotAppendedToIsRotatedOnce(t *testing.T) {
	s := newSite(t, "logs = '$DIR/a.log'\nmax_log = '3MB'\nremedies = 'rotate-logs'")
	log, err := os.Create(s.path("a.log"))
	s.must(err)
	defer log.Close()
	_, err = log.WriteString(strings.Repeat("line\n", 1<<20))
	s.must(err)
	s.patrol(0, "rotated it")
	_, err = log.WriteString("more\n")
	s.must(err)
	s.patrol(0)
	s.equal("the copy", s.sh("head -1 a.log.old"), "line")
}

func TestPhaseFilesAsToolsAndEditorsWriteThem(t *testing.T) {
	s := newSite(t, "")
	for content, want := range map[string]string{
		"PHASE:escalate\nReason: a: b\n":                             "escalate|a: b|false",
		"\ufeffphase: Escalate \r\n\r\nreason:why\r\n":               "escalate|why|false",
		"\xff\xfeP\x00H\x00A\x00S\x00E\x00:\x00d\x00o\x00n\x00e\x00": "done||false",
		"":                "||false",
		"PHASE:new_one":   "new_one||false",
		"PHASE:two words": "two words||true",
		"escalate":        "||true",
	} {
		s.write("f", content)
		f, err := readPhase(s.path("f"))
		s.equal(content, fmt.Sprintf("%s|%s|%t", f.phase, f.reason, err != nil), want)
	}
}

func TestOnePatrolAtATime(t *testing.T) {
	s := newSite(t, "")
	s.write("state/patrol/lock", "CRASHED\n")
	s.write("state/patrol/.ledger.json-123", "{")
	other, err := files.TryAcquire(s.path("state/patrol/lock"))
	s.must(err)
	if _, err := Run(t.Context(), Options{Env: s.env, State: s.state}); !fleet.Conflict.Of(err) {
		t.Fatalf("beside another patrol: %v", err)
	}
	other.Release()
	s.contains("the notes", fmt.Sprint(s.patrol(0).Notes), "crashed")
	s.equal("what the crash left", s.list("state/patrol/.*"), "")
	s.equal("the next notes", fmt.Sprint(s.patrol(0).Notes), "[]")
}

func BenchmarkHealthyPatrol(b *testing.B) {
	s := newSite(b, "[projects.app]\ncheckout = '$DIR/repo'\nprimary_branch = 'main'")
	for b.Loop() {
		s.patrol(0)
	}
}
