package web

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/home"
)

// policy lets a page use the server's own files and nothing else. With trusted
// types required and none allowed, no script can turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard refuses what another site's page could have a browser ask.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !s.isNamed(r):
			refuse(w, http.StatusForbidden, "this server is not known by the name in the Host header", "--allow-host NAME adds a name")
		case isForeign(r):
			refuse(w, http.StatusForbidden, "requests from other origins are refused", "")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isNamed keeps out a site that has pointed a name of its own at this server. The port is
// not checked, since a forwarded port differs.
func (s *Server) isNamed(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if ip.IsLoopback() || local != nil && ip == local.AddrPort().Addr().Unmap() {
			return true
		}
	}
	named := func(name string) bool { return strings.EqualFold(name, host) }
	return named("localhost") || slices.ContainsFunc(s.options.Hosts, named)
}

func isForeign(r *http.Request) bool {
	if header := r.Header.Get("Origin"); header != "" {
		origin, err := url.Parse(header)
		return err != nil || !strings.EqualFold(origin.Host, r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Mode") != "navigate"
}

// scopeOf returns the scope of a request's token, or nothing.
func (s *Server) scopeOf(r *http.Request) home.Scope {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	for _, scope := range []home.Scope{home.Full, home.Read, home.Worker} {
		if strings.EqualFold(scheme, "Bearer") && s.service.State.Home.Grants(scope, strings.TrimSpace(token)) {
			return scope
		}
	}
	return ""
}

// permit lets through the full token, and the token of one more scope.
func (s *Server) permit(allowed home.Scope, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch scope := s.scopeOf(r); scope {
		case home.Full, allowed:
			next.ServeHTTP(w, r)
		case "":
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "the request has no valid token",
				"send `Authorization: Bearer TOKEN`, with one from `midwatch token`")
		default:
			refuse(w, http.StatusForbidden, "a "+string(scope)+" token may not do that", "`midwatch token` prints one that may")
		}
	})
}
