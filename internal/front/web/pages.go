package web

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"time"

	"github.com/midwatch/midwatch/internal/home"
)

//go:embed dashboard
var dashboard embed.FS

// Link returns the address that signs a browser in to the server at a URL.
// A link for a single use is safe to put where others may see it afterwards.
func Link(ctx context.Context, dir home.Dir, url string, singleUse bool) (string, error) {
	scope := home.Full
	if singleUse {
		scope = home.Ticket
	}
	token, err := dir.Token(ctx, scope, singleUse)
	return url + "/signin?token=" + token, err
}

// signIn gives a browser two things. A cookie goes to every port of a host, and
// so to whoever else listens there, so it opens only the dashboard's files. The
// token goes to the page's script, which keeps it for this origin alone.
func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	dir := s.service.State.Home
	given := r.URL.Query().Get("token")
	if !dir.Grants(home.Full, given) && !dir.Grants(home.Ticket, given) {
		signedOut(w)
		return
	}
	token, cookie, err := s.credentials(r)
	if err != nil {
		fail(w, err)
		return
	}
	http.SetCookie(w, cookie)
	http.Redirect(w, r, "/#token="+token, http.StatusSeeOther)
	s.visit()
}

func (s *Server) credentials(r *http.Request) (token string, cookie *http.Cookie, err error) {
	token, err = s.service.State.Home.Token(r.Context(), home.Full, false)
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("pages"))
	folder := sha256.Sum256([]byte(s.service.State.Home)) // Two state folders on one host must not sign each other out.
	return token, &http.Cookie{
		Name: "midwatch-" + hex.EncodeToString(folder[:4]), Value: hex.EncodeToString(mac.Sum(nil)), Path: "/",
		MaxAge: int(90 * 24 * time.Hour / time.Second), HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	}, err
}

func (s *Server) pages() http.Handler {
	root, _ := fs.Sub(dashboard, "dashboard") // The folder is embedded.
	files := http.FileServerFS(root)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, want, err := s.credentials(r)
		if err != nil {
			fail(w, err)
			return
		}
		if got, err := r.Cookie(want.Name); err == nil && hmac.Equal([]byte(got.Value), []byte(want.Value)) || s.scopeOf(r) == home.Full {
			files.ServeHTTP(w, r)
		} else {
			signedOut(w)
		}
	})
}

func signedOut(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	http.Error(w, "This browser is not signed in. Open the link that `midwatch ui` prints.", http.StatusUnauthorized)
}
