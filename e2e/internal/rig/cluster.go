//go:build linux

package rig

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/testkit/pgtest"
)

// Cluster is a person's world, which only adds tasks, with a database and a bare repository that hosts share.
type Cluster struct {
	*World
	Server        *pgtest.Server
	Address, Bare string
}

// NewCluster starts PostgreSQL, and lets the test run beside others.
func NewCluster(t *testing.T) *Cluster {
	t.Parallel()
	server := pgtest.Start(t)
	c := &Cluster{World: WorldIn(t, t.TempDir()), Server: server, Address: server.URL()}
	c.Bare = filepath.Join(c.Dir, "remote.git")
	c.Sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git && git fetch -q")
	c.Configure("autostart = false\nname = 'desk'")
	c.Env = c.Env.With("MIDWATCH_STORE_URL=" + c.Address)
	return c
}

// host returns another machine, whose runs see its name as $HOST. The variables overrule its settings.
func (c *Cluster) host(name string, variables ...string) *World {
	h := *c.World
	h.State = filepath.Join(c.Dir, name)
	h.Env = c.Env.With("MIDWATCH_HOME="+h.State, "MIDWATCH_HOST_NAME="+name, "HOST="+name).With(variables...)
	h.InstallBinary()
	c.Cleanup(func() { h.Try("stop", "--cancel") })
	return &h
}

// Serving returns another machine, as host does, and starts its daemon.
func (c *Cluster) Serving(name string, variables ...string) *World {
	h := c.host(name, variables...)
	h.Serve()
	return h
}

// Serve starts a daemon as a service manager would, and waits until it serves.
func (w *World) Serve() {
	w.Helper()
	cmd := w.Command(w.Context(), "sh", "-c", `"$0" serve >> "$MIDWATCH_HOME/daemon.log" 2>&1 &`, w.resident)
	w.Must(cmd.Run())
	w.Cleanup(func() {
		if w.Failed() {
			w.Logf("%s:\n%s", w.State, files.Tail(filepath.Join(w.State, "daemon.log"), 3000))
		}
	})
	w.Eventually("the daemon serves", func() bool { return home.Dir(w.State).Daemon().Running })
}

// Host is an entry of `hosts --json`.
type Host struct {
	Name, State, Trouble string
	Labels, Agents       []string
	Runs                 int `json:"live_runs"`
}

// HostStatus returns what `hosts` says of a host, or the zero Host.
func (c *Cluster) HostStatus(name string) Host {
	c.Helper()
	hosts := Decode[[]Host](c.World, c.Midwatch("hosts", "--json"))
	if i := slices.IndexFunc(hosts, func(h Host) bool { return h.Name == name }); i >= 0 {
		return hosts[i]
	}
	return Host{}
}

// Remote runs git in the bare repository.
func (c *Cluster) Remote(command string) string {
	c.Helper()
	return c.Sh(fmt.Sprintf("cd %q && git %s", c.Bare, command))
}

// Hosts names the host of each run, with spaces between.
func (t Task) Hosts() string {
	var all []string
	for _, r := range t.Runs {
		all = append(all, r.Host)
	}
	return strings.Join(all, " ")
}
