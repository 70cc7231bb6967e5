//go:build linux

package forges

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// envGitea names the Gitea binary.
const envGitea = "MIDWATCH_TEST_GITEA"

const (
	giteaUser = "tester"
	giteaRepo = giteaUser + "/app"
	// giteaPage is the most that a page holds, so that few issues make several pages.
	giteaPage = 5
)

const giteaSettings = `
RUN_USER = %[3]s
WORK_PATH = %[1]s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = %[4]d
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
ENABLED = false
[actions]
ENABLED = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// gitea is a real Gitea on loopback, whose admin has the private repository giteaRepo.
type gitea struct {
	w          *rig.World
	url, token string
	command    func(args ...string) []string // runs its binary, and returns the words of the output
}

// newGiteaWorld makes a world whose repository has been pushed to a Gitea of its
// own. The token is in $GITEA_TOKEN, and no project is configured yet.
func newGiteaWorld(t *testing.T) (*rig.World, *gitea) {
	binary := os.Getenv(envGitea)
	if binary == "" {
		testneed.Skip(t, "Gitea, named by "+envGitea)
	}
	w := rig.NewWorld(t)
	dir := t.TempDir()
	account, err := user.Current()
	w.Must(err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	w.Must(err)
	address := listener.Addr().(*net.TCPAddr) //nolint:errcheck // The listener is for TCP.
	settings := filepath.Join(dir, "app.ini")
	w.Must(os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, dir, address.Port, account.Username, giteaPage), 0o600))

	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), binary, append([]string{"--config", settings, "--work-path", dir}, args...)...)
		cmd.Dir = dir
		cmd.Env = []string{"PATH=" + rig.Tools, "HOME=" + dir, "TMPDIR=" + dir, "USER=" + account.Username}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		return cmd
	}
	run := func(args ...string) []string {
		out, err := command(args...).CombinedOutput()
		if err != nil {
			t.Fatalf("gitea %q: %v\n%s", args, err, out)
		}
		return strings.Fields(string(out))
	}
	run("migrate")
	run("admin", "user", "create", "--admin", "--username", giteaUser, "--email", "tester@example.com",
		"--random-password", "--must-change-password=false")
	words := run("admin", "user", "generate-access-token", "--username", giteaUser, "--scopes", "all", "--raw")
	g := &gitea{w: w, url: "http://" + address.String(), token: words[len(words)-1], command: run}

	log, err := os.Create(filepath.Join(dir, "web.log"))
	w.Must(err)
	defer log.Close()
	web := command("web")
	web.Stdout, web.Stderr = log, log
	w.Must(listener.Close())
	w.Must(web.Start())
	t.Cleanup(func() {
		_ = web.Wait() // The test's context has killed Gitea.
		if t.Failed() {
			t.Logf("Gitea's log:\n%s", files.Tail(log.Name(), 2000))
		}
	})
	w.Eventually("Gitea answers", func() bool {
		_, err := g.request(http.MethodGet, "/version", nil)
		return err == nil
	})
	_, err = g.request(http.MethodPost, "/user/repos", rig.Fields{"name": "app", "private": true, "default_branch": "main"})
	w.Must(err)
	// Each hook starts Gitea's whole binary. These two only guard protected branches, of which there are none.
	for _, hook := range []string{"pre-receive", "update"} {
		w.Must(os.Remove(filepath.Join(dir, "data", "gitea-repositories", giteaRepo+".git", "hooks", hook)))
	}
	w.Env = w.Env.With("GITEA_TOKEN=" + g.token)
	g.git("push -q " + g.remote() + " main")
	// Gitea learns of a push through a queue.
	w.Eventually("Gitea has the first commit", func() bool {
		return !rig.Decode[struct{ Empty bool }](w, g.call(http.MethodGet, "", nil)).Empty
	})
	return w, g
}

func (g *gitea) request(method, path string, body rig.Fields) (string, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, g.url+"/api/v1"+path, bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	req.Header = http.Header{"Authorization": {"token " + g.token}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	data, err = io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, data)
	}
	return string(data), err
}

// call sends a request that must succeed to a path below the repository's, and returns the answer.
func (g *gitea) call(method, path string, body rig.Fields) string {
	g.w.Helper()
	answer, err := g.request(method, "/repos/"+giteaRepo+path, body)
	g.w.Must(err)
	return answer
}

// project configures [projects.app] for the world's repository, with any further lines.
func (g *gitea) project(more string) {
	const table = "[projects.app]\ncheckout = %q\napi = %q\nrepo = %q\ntoken_env = 'GITEA_TOKEN'\n%s"
	g.w.Configure(fmt.Sprintf(table, g.w.Repo, g.url+"/api/v1", giteaRepo, more))
}

func (g *gitea) remote() string { return g.url + "/" + giteaRepo + ".git" }

// git runs git in the world's repository, with the right to push to remote.
func (g *gitea) git(args string) string {
	g.w.Helper()
	return g.w.Sh(`GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraHeader GIT_CONFIG_VALUE_0="Authorization: token $GITEA_TOKEN" git ` + args)
}

// label makes a label, and returns its id.
func (g *gitea) label(name string) int {
	return rig.Decode[struct{ ID int }](g.w, g.call(http.MethodPost, "/labels", rig.Fields{"name": name, "color": "#00aabb"})).ID
}

// issue opens an issue with the labels of some ids, and returns its number.
func (g *gitea) issue(title, body string, labels ...int) int {
	opened := g.call(http.MethodPost, "/issues", rig.Fields{"title": title, "body": body, "labels": labels})
	return rig.Decode[struct{ Number int }](g.w, opened).Number
}

// block records that an issue depends on another.
func (g *gitea) block(issue, by int) {
	g.call(http.MethodPost, fmt.Sprintf("/issues/%d/dependencies", issue), rig.Fields{"owner": giteaUser, "repo": "app", "index": by})
}

func (g *gitea) closeIssue(number int) {
	g.call(http.MethodPatch, fmt.Sprintf("/issues/%d", number), rig.Fields{"state": "closed"})
}
