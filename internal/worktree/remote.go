package worktree

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/text"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Remote is a repository elsewhere.
type Remote struct {
	Address string // a URL, or the name of one of the repository's remotes
	Token   string // for that URL alone; with none, git uses its own credentials
}

// Push puts a commit on the remote's branch of the task's name, and never by
// force. An error of the kind Conflict means that the branch there has other
// commits, and Invalid that the remote refuses.
func (t *Tree) Push(ctx context.Context, to Remote, commit string) error {
	g := t.common.with("-c", "advice.pushUpdateRejected=false")
	return to.run(ctx, g, "push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", "--", to.Address, commit+":"+t.branchRef())
}

// Fetch returns the commit that a remote's branch is at. It keeps that under a
// private ref, and moves none of the user's branches.
func (c Checkout) Fetch(ctx context.Context, from Remote, branch string, timeout time.Duration) (string, error) {
	g, ref := c.git, "refs/midwatch/fetched/"+branch
	g.timeout = timeout
	err := from.run(ctx, g, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--recurse-submodules=no", "--refmap=", "--", from.Address, "+"+heads+branch+":"+ref)
	if err != nil {
		return "", err
	}
	return g.commit(ctx, ref)
}

var (
	diverged = text.Pattern(`\[rejected\]`)
	refused  = text.Pattern(`(?i)\[remote rejected\]|authentication failed|could not read (username|password)|permission denied|` +
		`host key verification failed|returned error: (30\d|40[134])|repository.* not found|does not appear to be a git repository`)
)

func (r Remote) run(ctx context.Context, g git, args ...string) error {
	var secrets []string
	if r.Token != "" {
		// In the environment, since anyone can read a command line. git sends the
		// header to this URL only, but would take it along on a redirect.
		basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + r.Token))
		g.env = g.env.Without("GIT_TRACE_REDACT", "GIT_ASKPASS", "SSH_ASKPASS")
		g = g.configured("http."+r.Address+".extraHeader", "Authorization: Basic "+basic).
			configured("http."+r.Address+".followRedirects", "false").
			configured("credential.helper", "")
		secrets = []string{r.Token, "[token]", basic, "[token]"}
	}
	err := g.do(ctx, args...)
	e, ran := errors.AsType[*gitError](err)
	if !ran {
		return err
	}
	switch e.stderr = strings.NewReplacer(secrets...).Replace(e.stderr); {
	case diverged().MatchString(e.stderr):
		return fleet.Conflict.Errorf("%w", e)
	case refused().MatchString(e.stderr):
		return fleet.Invalid.Errorf("%w", e)
	}
	return e
}

// configured adds a setting through the environment, after those that are there.
func (g git) configured(key, value string) git {
	n, _ := strconv.Atoi(g.env.Get("GIT_CONFIG_COUNT"))
	return g.setting(fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1), fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, value))
}

// Trunk returns the local branch that origin has as its default, or else one with a usual name, or nothing.
func (c Checkout) Trunk(ctx context.Context) string {
	head, _, _ := c.git.ask(ctx, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
	names := []string{"main", "master"}
	if name, ok := strings.CutPrefix(head, "refs/remotes/origin/"); ok {
		names = []string{name}
	}
	for _, name := range names {
		if _, err := c.BranchTip(ctx, name); err == nil {
			return name
		}
	}
	return ""
}

// Origin returns the address of the remote "origin", if there is one.
func (c Checkout) Origin(ctx context.Context) string {
	address, _, _ := c.git.ask(ctx, "config", "--get", "remote.origin.url")
	return address
}
