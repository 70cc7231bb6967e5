//go:build linux

package fronts

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/midwatch/midwatch/e2e/internal/rig"
)

func TestEachTokenOpensOnlyItsOwnRoutes(t *testing.T) {
	w := rig.NewWorld(t)
	server := w.Client(w.UI().URL, "full")
	lines := []string{"GET /", "GET /app.js", "GET /metrics", "GET " + rig.APIRoot + "/openapi.json", "GET " + rig.APIRoot + "/nowhere"}
	for pattern := range server.Contract().Operations {
		lines = append(lines, strings.Replace(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(pattern, "9"), " ", " "+rig.APIRoot, 1))
	}
	workers := regexp.MustCompile(`^POST .*/(claim|heartbeat|submit|requeue)$`)
	reader := server.As(w.Midwatch("token", "read"))
	worker := server.As(w.Midwatch("token", "worker"))
	admits := func(c rig.Client, line string) bool {
		r := c.Open(line, nil)
		r.Body.Close()
		return r.StatusCode != http.StatusUnauthorized && r.StatusCode != http.StatusForbidden
	}
	for _, line := range lines {
		server.As("").Gets(401, line, "")
		server.As(server.Token[1:]).Gets(401, line, "")
		rig.Equal(w, "a worker may "+line, admits(worker, line), workers.MatchString(line))
		rig.Equal(w, "a reader may "+line, admits(reader, line), strings.HasPrefix(line, "GET "+rig.APIRoot) || line == "GET /metrics")
	}
	rig.Equal(w, "the fleet's events", w.Midwatch("events", "--json"), "")

	id := w.Add("--external", "Count")
	w.Claim("--owner", "another")
	evict := `{"force": true, "reason": "mine now"}`
	worker.Gets(403, "POST "+rig.APIRoot+"/tasks/"+id+"/requeue", evict)
	server.Gets(200, "POST "+rig.APIRoot+"/tasks/"+id+"/requeue", evict)

	claim := func(task string) string { return `{"owner": "w", "task": "` + task + `"}` }
	worker.Gets(200, "POST "+rig.APIRoot+"/claim", claim(id))
	worker.Gets(404, "POST "+rig.APIRoot+"/claim", claim("99"))
	own := w.Add("--", "true")
	w.Contains("the refusal", worker.Gets(403, "POST "+rig.APIRoot+"/claim", claim(own)), "added as external")
}

func TestARotatedTokenStopsAtOnce(t *testing.T) {
	w := rig.NewWorld(t)
	reader := w.Client(w.UI().URL, "read")
	next := reader.Listen(rig.APIRoot + "/events/stream")
	fresh := w.Midwatch("token", "read", "--rotate")
	reader.Gets(401, "GET /metrics", "")
	reader.As(fresh).Gets(200, "GET /metrics", "")
	_, data := next()
	rig.Equal(w, "what its stream still says", data, "")
	info, err := os.Stat(filepath.Join(w.State, "token.read"))
	w.Must(err)
	rig.Equal(w, "the token's mode", info.Mode().Perm(), 0o600)
}

func TestAgentsGetNoToken(t *testing.T) {
	w := rig.NewWorld(t)
	w.Run("success", rig.Script(`! midwatch token 2> $OUT/token && ! midwatch ui --listen 0 2> $OUT/ui`)...)
	w.Contains("the refusals", w.Heard("token")+w.Heard("ui"), "have a token", "open the dashboard")
}

func TestOtherOriginsAndHostsAreRefused(t *testing.T) {
	w := rig.NewWorld(t)
	seen := w.UI("--allow-host", "fleet.test")
	w.Contains("a name with a port", w.Exits(1, "ui", "--allow-host", "fleet.test:8443").Stderr, "no scheme or port")
	c := w.Client(seen.URL, "full")
	for _, try := range []struct {
		header, value string
		status        int
	}{
		{"Origin", seen.URL, 200},
		{"Origin", "http://elsewhere.test", 403},
		{"Origin", "http://localhost:1", 403},
		{"Origin", "null", 403},
		{"Sec-Fetch-Site", "same-origin", 200},
		{"Sec-Fetch-Site", "cross-site", 403},
		{"Host", "127.0.0.1:8000", 200}, // a forwarded port
		{"Host", "Fleet.Test", 200},
		{"Host", "elsewhere.test", 403},
		{"Host", "localhost.elsewhere.test", 403},
	} {
		r := c.With(try.header, try.value).Try("POST "+rig.APIRoot+"/tick", "")
		rig.Equal(w, "the status with "+try.header+": "+try.value, r.Status, try.status)
		rig.Equal(w, "who else may read it", r.Header.Get("Access-Control-Allow-Origin"), "")
		w.Contains("the policy", r.Header.Get("Content-Security-Policy"), "default-src 'none'")
	}
}

func TestABodyOfUnknownLengthIsCappedToo(t *testing.T) {
	w := rig.NewWorld(t)
	r := w.Client(w.UI().URL, "worker").Open("POST "+rig.APIRoot+"/claim", io.MultiReader(strings.NewReader(strings.Repeat(" ", 32<<20+1))))
	r.Body.Close()
	rig.Equal(w, "the status", r.StatusCode, http.StatusRequestEntityTooLarge)
}

func TestTheCookieOpensOnlyTheDashboardsFiles(t *testing.T) {
	w := rig.NewWorld(t)
	seen := w.UI()
	browser := w.Client(seen.URL, "full").As("")
	browser.Gets(401, "GET /signin?token="+w.Midwatch("token", "worker"), "")
	cookie, _, _ := strings.Cut(browser.Try("GET "+strings.TrimPrefix(seen.Link, seen.URL), "").Header.Get("Set-Cookie"), ";")
	browser = browser.With("Cookie", cookie)
	browser.Gets(200, "GET /app.js", "")
	browser.Gets(401, "GET "+rig.APIRoot+"/status", "")
	_, value, _ := strings.Cut(cookie, "=")
	browser.As(value).Gets(401, "GET "+rig.APIRoot+"/status", "")
}

func TestNothingListensUntilAskedAndThenOnLoopback(t *testing.T) {
	w := rig.NewWorld(t)
	w.Add(rig.Script("tell started; await never")...)
	w.Told("started")
	for _, p := range w.Processes() {
		openFiles := w.Sh("ls -l /proc/" + strconv.Itoa(p.PID) + "/fd || true")
		isOpen := func(inode string) bool { return strings.Contains(openFiles, "socket:["+inode+"]") }
		if slices.ContainsFunc(listeningSockets(w), isOpen) {
			t.Errorf("%+v listens", p)
		}
	}

	w.Env = w.Env.With("SSH_CONNECTION=192.0.2.1 50000 192.0.2.7 2222")
	seen := w.UI()
	port, local := strings.CutPrefix(seen.URL, "http://127.0.0.1:")
	rig.Equal(w, "it is on loopback", local, true)
	rig.Equal(w, "the forward", seen.Forward, "ssh -N -L "+port+":127.0.0.1:"+port+" -p 2222 tester@192.0.2.7")
	w.Contains("a second ui", w.Midwatch("ui"), seen.Link, seen.Forward)
	w.Contains("one on the same port", w.Exits(2, "ui", "--listen", port).Stderr, "another program listens")
}

// listeningSockets returns the inodes of the TCP sockets that are listening.
func listeningSockets(w *rig.World) (inodes []string) {
	for line := range strings.Lines(w.Sh("cat /proc/net/tcp*")) {
		if columns := strings.Fields(line); columns[3] == "0A" {
			inodes = append(inodes, columns[9])
		}
	}
	return inodes
}

func TestTLS(t *testing.T) {
	w := rig.NewWorld(t)
	// This server lends its certificate for loopback, and a client that trusts the certificate.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	w.Must(err)
	w.Write("repo/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	w.Write("repo/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	refused := w.Exits(1, "ui", "--listen", "0", "--tls-cert", "README", "--tls-key", "key.pem")
	w.Contains("the refusal", refused.Stderr, "cannot use the certificate")

	seen := w.UI("--tls-cert", "cert.pem", "--tls-key", "key.pem")
	c := w.Client(seen.URL, "full")
	c.HTTP.Transport = lender.Client().Transport
	w.Contains("the link", seen.Link, "https://")
	w.Contains("the cookie", c.Try("GET "+strings.TrimPrefix(seen.Link, seen.URL), "").Header.Get("Set-Cookie"), "Secure", "HttpOnly")
	c.Gets(200, "GET "+rig.APIRoot+"/status", "")
}
