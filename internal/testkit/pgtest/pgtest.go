// Package pgtest gives tests a PostgreSQL server of their own, in a temporary folder.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// Server listens only on a socket in its folder, and ends with its test.
type Server struct {
	t        testing.TB
	bin, dir string
	owner    *syscall.Credential
	settings []string
	process  *exec.Cmd
}

// Start starts a server that does not sync its disk, or skips the test if none is installed.
// settings, such as "fsync=on", overrule the usual ones.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{t: t, bin: Programs(t)}
	var err error
	s.dir, err = os.MkdirTemp("", "pg") //nolint:usetesting // A socket's path is short, and the server's user must reach it.
	s.must(err)
	t.Cleanup(func() {
		s.Stop()
		_ = os.RemoveAll(s.dir)
	})
	usual := []string{
		"listen_addresses=", "unix_socket_directories=" + s.dir, "fsync=off", "max_connections=300", "dynamic_shared_memory_type=mmap",
	}
	s.settings = slices.Concat(usual, settings)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		s.owner = nobody(t)
		s.must(os.Chown(s.dir, int(s.owner.Uid), int(s.owner.Gid)))
	}
	initdb := s.command("initdb", "--no-sync", "--auth=trust", "--username=midwatch", "--encoding=UTF8", "--locale=C")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Resume()
	return s
}

// Programs returns the folder of PostgreSQL's programs, or skips the test if there is none.
func Programs(t testing.TB) string {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps them off PATH.
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		testneed.Skip(t, "PostgreSQL's initdb and postgres")
	}
	return filepath.Dir(files.Resolve(found[len(found)-1]))
}

func nobody(t testing.TB) *syscall.Credential {
	account, err := user.Lookup("nobody")
	if err != nil {
		t.Fatal(err)
	}
	uid, _ := strconv.ParseUint(account.Uid, 10, 32)
	gid, _ := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v\n%s", err, files.Tail(s.log(), 2000))
	}
}

func (s *Server) log() string { return filepath.Join(s.dir, "log") }

func (s *Server) command(program string, args ...string) *exec.Cmd {
	args = slices.Concat([]string{"-D", filepath.Join(s.dir, "data")}, args)
	cmd := exec.Command(filepath.Join(s.bin, program), args...) //nolint:noctx // Stop ends the server.
	cmd.Dir = s.dir
	cmd.Env = []string{"LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Resume starts a server that was stopped, and waits until it answers.
func (s *Server) Resume() {
	s.t.Helper()
	var args []string
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(s.log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	s.must(err)
	defer log.Close()
	s.process = s.command("postgres", args...)
	s.process.Stderr = log
	s.must(s.process.Start())

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	s.must(files.Poll(ctx, func() (bool, error) { return Exec(ctx, s.address("postgres"), `SELECT 1`) == nil, nil }))
}

// Stop ends the server and all its connections.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGINT)
		_ = s.process.Wait()
		s.process = nil
	}
}

func (s *Server) address(database string) string {
	return fmt.Sprintf("postgres://midwatch@/%s?host=%s&sslmode=disable", database, url.QueryEscape(s.dir))
}

// URL returns the address of a schema that nothing has used.
func (s *Server) URL() string {
	return s.address("postgres") + "&search_path=s" + strings.ToLower(rand.Text())
}

func (s *Server) dial() (net.Conn, error) {
	return new(net.Dialer).DialContext(context.Background(), "unix", filepath.Join(s.dir, ".s.PGSQL.5432"))
}

// Exec runs a statement on a connection of its own.
func Exec(ctx context.Context, address, statement string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, statement)
	return err
}
