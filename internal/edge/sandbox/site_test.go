package sandbox_test

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// machine is a user's files in a temporary folder, which scripts know as $D, and the site of a task among them.
type machine struct {
	*testing.T
	dir  string
	site sandbox.Site
}

func newMachine(t *testing.T) *machine {
	t.Parallel()
	dir := files.Resolve(t.TempDir())
	m := &machine{T: t, dir: dir}
	for name := range strings.FieldsSeq(`
		home/notes home/.ssh/id_ed25519 home/.ssh/known_hosts home/.aws/credentials home/.netrc home/.npmrc home/.config/gh/hosts.yml
		home/.config/midwatch/config.toml home/.config/git/ignore home/.mozilla/cookies home/.codex/auth.json home/.cache/tool/entry
		home/.copilot/config.json home/.cline/data/secrets.json
		home/project/README home/project/.git/HEAD home/data/set home/midwatch/own/file home/midwatch/other/file
		home/.local/state/midwatch/token.full home/.local/state/midwatch/step/inbox/letter tmp/file beside/file`) {
		m.write(name, "text\n")
	}
	env := proc.Env{"HOME=" + dir + "/home", "PATH=/usr/bin:/bin", "TMPDIR=" + dir + "/tmp", "XDG_RUNTIME_DIR=" + dir + "/run", "D=" + dir}
	state := dir + "/home/.local/state/midwatch"
	m.site = sandbox.Site{
		Host:     sandbox.Host{Env: env, Home: home.Dir(state), Workspaces: dir + "/home/midwatch"},
		Settings: fleet.Sandbox{On: true}, Env: env,
		Place:     fleet.Place{Root: dir + "/home/project", GitDir: dir + "/home/project/.git"},
		Workspace: dir + "/home/midwatch/own",
		Own:       []sandbox.Rule{{Path: state + "/step/inbox", Access: sandbox.Write}},
	}
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) write(name, content string) {
	path := filepath.Join(m.dir, name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o700))
	m.must(os.WriteFile(path, []byte(content), 0o600))
}

func (m *machine) run(script string) (output string, ok bool) {
	m.Helper()
	testneed.Sandbox(m)
	var out bytes.Buffer
	cmd := exec.CommandContext(m.Context(), "/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = m.site.Workspace, m.site.Env
	cmd.Stdout, cmd.Stderr = &out, &out
	m.must(m.site.Policy().Start(cmd))
	err := cmd.Wait()
	return out.String(), err == nil
}

func (m *machine) can(scripts ...string) {
	m.Helper()
	for _, script := range scripts {
		if output, ok := m.run(script); !ok {
			m.Errorf("`%s` failed: %s", script, output)
		}
	}
}

func (m *machine) cannot(scripts ...string) {
	m.Helper()
	for _, script := range scripts {
		output, ok := m.run(script)
		if denied := strings.Contains(output, "denied") || strings.Contains(output, "not permitted"); ok || !denied {
			m.Errorf("`%s` was not denied: %s", script, output)
		}
	}
}

func TestACommandTouchesOnlyWhatIsItsOwn(t *testing.T) {
	m := newMachine(t)
	m.can(
		`mkdir -p a/b; echo x >a/b/f; mv a/b/f g; ln g h; ln -s g l; mkfifo p; : >g; rm -r a`,
		`echo x >$TMPDIR/new; mv $TMPDIR/new moved; mkdir ~/.cache/new; echo x >~/.cache/new/f; cat ~/.cache/new/f`,
		`echo x >~/.local/state/midwatch/step/inbox/new; echo x >/dev/null`,
		`ls / ~; cat ~/notes ~/.npmrc ~/.config/git/ignore ~/.ssh/known_hosts ~/project/README ~/project/.git/HEAD`,
	)
	m.cannot(
		`rm ~/notes`, `echo x >>~/notes`, `touch ~/new`, `mv ~/notes mine`, `mv ~/data $TMPDIR/data`,
		`echo x >~/project/README`, `touch ~/project/.git/new`, `touch ~/midwatch/other/new`, `touch ~/midwatch/new`,
		`touch $D/beside/new`, `touch $D/new`, `touch ~/.local/state/midwatch/new`, `echo x >>~/.config/midwatch/config.toml`,
		`cat ~/.ssh/id_ed25519`, `cat ~/.aws/credentials`, `cat ~/.netrc`, `cat ~/.config/gh/hosts.yml`, `cat ~/.mozilla/cookies`,
		`cat ~/.copilot/config.json`, `cat ~/.cline/data/secrets.json`,
		`cat ~/.codex/auth.json`, `cat ~/.local/state/midwatch/token.full`, `cat ~/.config/midwatch/config.toml`,
		`ln -s ~/.ssh/id_ed25519 key; cat key`, `ln -s ~/notes notes; echo x >notes`,
	)
	if _, ok := m.run(`ln ~/.ssh/id_ed25519 hard`); ok {
		t.Error("a hidden file could be linked into the workspace")
	}
}

func TestSettingsOpenAndHidePaths(t *testing.T) {
	m := newMachine(t)
	m.site.Settings.Write = []string{"~/data", "~/fresh/cache", "~/.local", "~/.cache/tool"}
	m.site.Settings.Read = []string{"~/.aws", "~/.cache", "~/.local/state/midwatch/token.full"}
	m.site.Settings.Hide = []string{"README", "~/.cache/tool"}
	m.can(`touch ~/data/new ~/fresh/cache/new`, `cat ~/.aws/credentials`)
	m.cannot(`touch ~/.aws/new`, `cat ~/project/README`, `cat ~/.cache/tool/entry`,
		`cat ~/.local/state/midwatch/token.full`, `touch ~/.local/state/midwatch/new`, `mv ~/.local/state ~/data/state`)
}

func TestTheCheckoutsEnvFilesAreHiddenUnlessTheTaskIsGivenThem(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{".env", ".env.local", ".envrc", "web/.env.production", "web/.env/bin/python"} {
		m.write("home/project/"+name, "text\n")
	}
	m.site.Place.Subdir = "web"
	m.cannot(`cat ~/project/.env`, `cat ~/project/.env.local`, `cat ~/project/.envrc`, `cat ~/project/web/.env.production`)
	m.can(`cat ~/project/README ~/project/.git/HEAD ~/project/web/.env/bin/python`)

	m.site.Copied, m.site.Settings.Read = []string{".env.local", "web/.env.production"}, []string{".envrc"}
	m.can(`cat ~/project/.env.local ~/project/.envrc ~/project/web/.env.production`)
	m.cannot(`cat ~/project/.env`)

	m.site.Place.InPlace, m.site.Workspace = true, m.site.Place.Root
	m.can(`cat .env; touch new; echo x >>.envrc`)
}

func TestHidingTheHomeFolderLeavesTheTaskItsOwn(t *testing.T) {
	m := newMachine(t)
	m.site.Settings.Hide = []string{"~"}
	m.can(`cat file ~/project/.git/HEAD; touch new`)
	m.cannot(`cat ~/notes`, `cat ~/project/README`, `cat ~/.ssh/known_hosts`)
}

func TestAVariableCannotOpenAProtectedPlace(t *testing.T) {
	m := newMachine(t)
	m.site.Env = m.site.Env.With("TMPDIR="+m.dir, "XDG_CACHE_HOME="+m.dir+"/home", "KUBECONFIG=/dev/null", "MIDWATCH_CONFIG=/dev/null")
	m.can(`echo x >/dev/null`)
	m.cannot(`rm ~/notes`, `touch $D/beside/new`)
}

func TestALinkThatOneRunPlantsOpensNothingToTheNext(t *testing.T) {
	m := newMachine(t)
	m.site.Env = m.site.Env.With("GOCACHE=" + m.dir + "/home/.cache/go")
	m.can(`rm -rf $GOCACHE; ln -s ~/data $GOCACHE`)
	m.cannot(`touch ~/data/new`)
}

func TestALinkInAFolderThatIsWorkedInOpensNothing(t *testing.T) {
	m := newMachine(t)
	m.site.Place.InPlace = true
	m.site.Workspace = m.site.Place.Root
	m.site.Settings.Write = []string{"build"}
	m.can(`touch .git/new; rm -r .git build; ln -s ~/data .git; ln -s $D/beside build; mkdir sub; ln -s ~/data link`)
	m.cannot(`touch ~/data/new`, `touch $D/beside/new`)

	// A child was added in a folder of its parent's, who then put a link there.
	m.site.Workspace += "/link"
	m.site.Place = fleet.Place{Root: m.site.Workspace, InPlace: true}
	m.cannot(`touch ~/data/new`)
}

func TestACacheThatTheUserHasLinkedElsewhereIsWritable(t *testing.T) {
	m := newMachine(t)
	m.must(os.Symlink(m.dir+"/beside", m.dir+"/home/.npm"))
	m.can(`touch ~/.npm/new`)
}

func TestAToolGetsItsOneFileButNotTheFolderAroundIt(t *testing.T) {
	m := newMachine(t)
	m.write("bin/conda", "")
	m.must(os.Chmod(m.dir+"/bin/conda", 0o700))
	m.site.Env = m.site.Env.With("PATH=" + m.dir + "/bin:" + m.site.Env.Get("PATH"))
	m.can(`echo env >>~/.conda/environments.txt`, `mkdir ~/.conda/pkgs/new`)
	m.cannot(`touch ~/.conda/.condarc`, `mkdir ~/.conda/envs`)
}

func TestAKeyThatIsOnlyLinkedToIsHidden(t *testing.T) {
	m := newMachine(t)
	for name, link := range map[string]string{"key": ".ssh/id_linked", "config": ".ssh/config.d"} {
		m.write("home/dotfiles/"+name, "made up")
		m.must(os.Symlink("../dotfiles/"+name, m.dir+"/home/"+link))
	}
	m.must(os.Symlink("..", m.dir+"/home/.ssh/up"))
	m.cannot(`cat ~/.ssh/id_linked`, `cat ~/dotfiles/key`)
	m.can(`cat ~/.ssh/config.d`, `cat ~/notes`)
}

func TestPrivateGoModulesGetTheirLogin(t *testing.T) {
	m := newMachine(t)
	m.site.Env = m.site.Env.With("GOPRIVATE=example.com")
	m.cannot(`cat ~/.netrc`)
	m.write("home/project/go.mod", "module example.com/m\n")
	m.can(`cat ~/.netrc`)
}

func TestACLIHasItsOwnLogin(t *testing.T) {
	m := newMachine(t)
	m.site.CLI = []sandbox.Rule{{Path: m.dir + "/home/.codex", Access: sandbox.Write}}
	m.can(`cd ~/.codex; cp auth.json new; mv new auth.json; cat auth.json`)
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	m := newMachine(t)
	if slices.Contains(sandbox.Gaps(), sandbox.GapSignals) {
		t.Skip("needs a kernel whose Landlock covers signals")
	}
	bystander := exec.CommandContext(t.Context(), "sleep", "1000")
	m.must(bystander.Start())
	t.Cleanup(func() { _ = bystander.Wait() })
	pid := strconv.Itoa(bystander.Process.Pid)
	m.can(`sleep 1000 & kill $!`)
	m.cannot(`kill `+pid, `kill -0 $PPID`)
	if files.Exists("/proc/self") {
		m.cannot(`cat /proc/` + pid + `/environ`)
	}
}

func TestASocketThatRunsCommandsIsClosed(t *testing.T) {
	m := newMachine(t)
	if slices.Contains(sandbox.Gaps(), sandbox.GapSockets) {
		t.Skip("needs a kernel whose Landlock covers sockets")
	}
	if _, err := m.site.Env.LookPath("perl", "/"); err != nil {
		testneed.Skip(t, "perl")
	}
	m.write("run/gnupg/.keep", "")
	for _, name := range []string{"bus", "database", "gnupg/ssh"} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", m.dir+"/run/"+name)
		m.must(err)
		t.Cleanup(func() { _ = listener.Close() })
	}
	connect := `perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0; connect S, pack_sockaddr_un $ARGV[0] or die $!' $XDG_RUNTIME_DIR/`
	m.can(connect + "database")
	m.cannot(connect+"bus", connect+"gnupg/ssh")
	m.site.Env = m.site.Env.With("SSH_AUTH_SOCK=" + m.dir + "/run/gnupg/ssh")
	m.site.Settings.Read = []string{m.dir + "/run/bus"}
	m.can(connect+"bus", connect+"gnupg/ssh")
}

func TestWhoeverStartsACommandStaysFree(t *testing.T) {
	m := newMachine(t)
	testneed.Sandbox(t)
	policy := m.site.Policy()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 20 {
				cmd := exec.CommandContext(t.Context(), "true")
				if err := policy.Start(cmd); err != nil || cmd.Wait() != nil {
					t.Errorf("a confined command failed: %v", err)
				}
				if err := os.WriteFile(m.dir+"/home/notes", nil, 0o600); err != nil {
					t.Errorf("a goroutine outside the sandbox was confined: %v", err)
				}
			}
		})
	}
	group.Wait()
}

func TestAFolderThatHoldsAProtectedPlaceIsNoWorkspace(t *testing.T) {
	m := newMachine(t)
	fits := map[string]bool{"home/project": true, "beside": true, "home": false, "home/.config": false, "home/midwatch": false}
	for folder, fit := range fits {
		m.site.Workspace = filepath.Join(m.dir, folder)
		m.site.Place = fleet.Place{Root: m.site.Workspace, InPlace: true}
		if err := m.site.CheckWorkspace(); (err == nil) != fit {
			t.Errorf("in %s: %v", folder, err)
		}
	}
}

func TestDenialsAreReadFromWhatToolsSay(t *testing.T) {
	m := newMachine(t)
	m.site.Settings.Hide = []string{"~/project/README"}
	at := strings.NewReplacer("@", m.dir+"/home").Replace
	for _, c := range []struct{ output, path, setting, allow string }{
		{"touch: cannot touch '@/data/my file': Permission denied", "@/data/my file", "sandbox_write", "@/data"},
		{"/bin/sh: 1: cannot create @/notes: Permission denied", "@/notes", "sandbox_write", "@/notes"},
		{"/usr/bin/bash: line 1: @/data/set: Permission denied", "@/data/set", "sandbox_write", "@/data"},
		{"mkdir: cannot create directory ‘@/.tool’: Permission denied", "@/.tool", "sandbox_write", "@/.tool"},
		{"rm: cannot remove '../other/file': Permission denied", "@/midwatch/other/file", "sandbox_write", "@/midwatch/other"},
		{"PermissionError: [Errno 13] Permission denied: '@/.aws/credentials'", "@/.aws/credentials", "sandbox_read", "@/.aws/credentials"},
		{"Error: EACCES: permission denied, mkdir '@/data/x'\n    at /usr/lib/node.js", "@/data/x", "sandbox_write", "@/data"},
		{"go: open @/data/set: permission denied", "@/data/set", "sandbox_write", "@/data"},
		{"error: could not write `@/data/x`\n\nCaused by:\n  Permission denied (os error 13)", "@/data/x", "sandbox_write", "@/data"},
		{`{"cwd":"/usr","content":"ok\ncat: @/.netrc: Permission denied\n/usr/bin"}`, "@/.netrc", "sandbox_read", "@/.netrc"},
		{`{"cwd":"/usr","content":"cat: @/.netrc: Permission denied","in":"/usr/bin"}`, "@/.netrc", "sandbox_read", "@/.netrc"},
		{"cat: @/project/README: Operation not permitted", "@/project/README", "sandbox_hide", ""},
		{"cat: @/.local/state/midwatch/token.full: Permission denied", "@/.local/state/midwatch/token.full", "", ""},
		{output: "sh: 1: @/midwatch/own/file: Permission denied"}, // It lacks its x bit.
		{output: "/bin/sh: 1: ./file: Permission denied"},
		{output: "git@example.com: Permission denied (publickey)."},
		{output: "wrote @/data/set"},
	} {
		var want []fleet.Denial
		if c.path != "" {
			want = []fleet.Denial{{Path: at(c.path), Setting: c.setting, Allow: at(c.allow)}}
		}
		if got := m.site.Denials(watch.DeniedPaths(at(c.output)), m.site.Workspace); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %v\nwant %v", c.output, got, want)
		}
	}
}

func TestWhatADenialSuggestsAllowsIt(t *testing.T) {
	for _, script := range []string{`touch ~/data/new`, `echo x >>~/notes`, `mkdir -p ~/.tool/cache`, `rm ~/data/set`, `cat ~/.netrc`} {
		t.Run(script, func(t *testing.T) {
			m := newMachine(t)
			output, _ := m.run(script)
			denials := m.site.Denials(watch.DeniedPaths(output), m.site.Workspace)
			if len(denials) != 1 {
				t.Fatalf("%q gave %v", output, denials)
			}
			if denials[0].Setting == fleet.SandboxWrite {
				m.site.Settings.Write = []string{denials[0].Allow}
			} else {
				m.site.Settings.Read = []string{denials[0].Allow}
			}
			m.can(script)
		})
	}
}

func BenchmarkStart(b *testing.B) {
	testneed.Sandbox(b)
	env := proc.Env{"HOME=" + b.TempDir(), "PATH=/usr/bin:/bin"}
	for _, on := range []bool{false, true} {
		site := sandbox.Site{Host: sandbox.Host{Env: env, Home: home.Dir(b.TempDir())}, Env: env, Settings: fleet.Sandbox{On: on}}
		b.Run("sandbox="+strconv.FormatBool(on), func(b *testing.B) {
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), "true")
				if err := site.Policy().Start(cmd); err != nil || cmd.Wait() != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestALinkInPlaceOfAReplacedFileOpensNothing(t *testing.T) {
	m := newMachine(t)
	lock := m.dir + "/home/.tool.lock"
	m.site.CLI = []sandbox.Rule{{Path: lock, Access: sandbox.Write, Replaced: true}}
	m.must(os.Symlink(m.dir+"/home/.ssh", lock))
	if !m.site.Policy().Hides(m.dir + "/home/.ssh/id_ed25519") {
		t.Error("the key may be read")
	}
}
