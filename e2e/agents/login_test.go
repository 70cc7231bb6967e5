//go:build linux

package agents

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/midwatch/midwatch/e2e/internal/rig"
	"github.com/midwatch/midwatch/internal/testkit/testneed"
)

// A login that is renewed and not saved is lost, since its old refresh token no longer works.
func TestRealClaudeRenewsItsLoginInTheSandbox(t *testing.T) {
	script := []rig.Turn{{Shell: "touch ok"}, {Say: "Done."}}
	rig.WithEachAs(t, rig.OrdinaryUser, rig.RealCLIsNamed("claude"), script, func(w *rig.World, _ *rig.Model, _ string) {
		testneed.Sandbox(w)
		const scopes = "user:inference user:profile"
		w.Env = w.Env.Without("ANTHROPIC_API_KEY", "CLAUDE_CONFIG_DIR")
		w.Write("home/.claude.json", `{"hasCompletedOnboarding": true}`)
		w.Write("home/.claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "sk-ant-oat01-old", "refreshToken": "sk-ant-ort01-old",
			"expiresAt": 1, "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}}`)
		serveLogins(w, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/oauth/token") {
				http.NotFound(out, r)
				return
			}
			out.Header().Set("Content-Type", "application/json")
			const renewed = `{"access_token": "sk-ant-oat01-new", "refresh_token": "sk-ant-ort01-new", "expires_in": 28800, "scope": %q}`
			fmt.Fprintf(out, renewed, scopes)
		}))

		got := w.Run("success", "Make it ok")
		rig.Equal(w, "its sandbox", rig.SandboxOf(w, got.ID).Sandbox, true)
		w.Contains("the saved login", w.Sh("cat ~/.claude/.credentials.json"), "sk-ant-oat01-new", "sk-ant-ort01-new")
	})
}

// serveLogins gives the world a proxy on loopback that answers every HTTPS request itself, and a certificate to trust it by.
func serveLogins(w *rig.World, handler http.Handler) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.Must(err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{"*.claude.com", "*.anthropic.com"}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	w.Must(err)
	w.Write("authority.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))

	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		inner, err := new(net.Dialer).DialContext(r.Context(), "tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer func() { _ = inner.Close() }()
		client, _, err := http.NewResponseController(out).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, inner) }()
		_, _ = io.Copy(inner, client)
	}))
	w.Cleanup(server.Close)
	w.Cleanup(proxy.Close)
	w.Env = w.Env.With("HTTPS_PROXY="+proxy.URL, "NO_PROXY=127.0.0.1", "NODE_EXTRA_CA_CERTS="+filepath.Join(w.Dir, "authority.pem"))
}
