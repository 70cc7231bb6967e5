// Package web serves the dashboard, the JSON API and the metrics, on top of packages service and view.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/service"
)

const (
	loopback    = "127.0.0.1"
	defaultPort = "7477"
)

// Options say where and how to serve.
type Options struct {
	// Address is [HOST:]PORT, and with no host on loopback. If it is empty, the usual port is tried, and then a free one.
	Address   string
	Hosts     []string // further names that the server is known by
	Cert, Key string   // PEM files, for TLS
	Dir       string   // where tasks are added unless they say otherwise
	Log       *slog.Logger
}

// Server listens from Start until Close.
type Server struct {
	// URL reaches the server, from other hosts too unless the server is Local.
	URL   string
	Local bool

	options  Options
	service  *service.Service
	http     *http.Server
	withdraw func()

	streams    context.Context // of all the open streams
	endStreams context.CancelFunc
	// visited is closed once a browser has signed in.
	visited chan struct{}
	visit   func()
}

// Start begins to serve.
func Start(ctx context.Context, s *service.Service, o Options) (*Server, error) {
	if err := s.State.MayGovern("serve the API"); err != nil {
		return nil, err
	}
	for _, name := range o.Hosts {
		if _, err := netip.ParseAddr(name); err != nil && (name == "" || strings.ContainsAny(name, ":/[* ")) {
			return nil, fleet.Invalid.Errorf("%q is not a host's name", name).Try("give the whole name, with no scheme or port")
		}
	}
	secure, err := o.tls()
	if err != nil {
		return nil, err
	}
	listener, host, err := listen(ctx, o.Address)
	if err != nil {
		return nil, err
	}
	server := &Server{options: o, service: s, visited: make(chan struct{})}
	server.visit = sync.OnceFunc(func() { close(server.visited) })
	server.streams, server.endStreams = context.WithCancel(context.WithoutCancel(ctx))
	server.name(host, netip.MustParseAddrPort(listener.Addr().String()), secure != nil)
	if server.withdraw, err = s.State.Home.Announce(ctx, server.URL); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server.http = &http.Server{
		Handler: server.handler(), ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	go func() {
		if err := server.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			o.Log.Error("cannot go on listening", "error", err)
		}
	}()
	return server, nil
}

func listen(ctx context.Context, address string) (listener net.Listener, host string, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = "", cmp.Or(address, defaultPort)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, "", fleet.Invalid.Errorf("%q is not an address to listen on", address).
			Try("give a port, or HOST:PORT; with no host it is loopback")
	}
	host = cmp.Or(host, loopback)
	listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	switch taken := errors.Is(err, syscall.EADDRINUSE); {
	case taken && address == "":
		return listen(ctx, "0")
	case taken:
		return nil, "", fleet.Conflict.Errorf("another program listens on %s", net.JoinHostPort(host, port)).
			Try("choose another port; 0 takes a free one")
	}
	return listener, host, err
}

// name works out the server's URL, and so one of its names.
func (s *Server) name(host string, bound netip.AddrPort, secure bool) {
	s.Local = bound.Addr().IsLoopback()
	if name, err := os.Hostname(); err == nil && bound.Addr().IsUnspecified() {
		host = name
	}
	scheme := "http"
	if secure {
		scheme = "https"
	}
	s.options.Hosts = append(slices.Clip(s.options.Hosts), host)
	if !s.Local { // On loopback, the other names are a proxy's.
		host = s.options.Hosts[0]
	}
	s.URL = fmt.Sprintf("%s://%s", scheme, net.JoinHostPort(host, strconv.Itoa(int(bound.Port()))))
}

func (o Options) tls() (*tls.Config, error) {
	if o.Cert == "" && o.Key == "" {
		return nil, nil
	}
	first, err := tls.LoadX509KeyPair(o.Cert, o.Key)
	if err != nil {
		return nil, fleet.Invalid.Errorf("cannot use the certificate and its key: %w", err).
			Try("--tls-cert and --tls-key each name a PEM file")
	}
	// A renewed certificate needs no restart.
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if current, err := tls.LoadX509KeyPair(o.Cert, o.Key); err == nil {
			return &current, nil
		}
		return &first, nil
	}}, nil
}

// Visited is closed once a browser has signed in.
func (s *Server) Visited() <-chan struct{} { return s.visited }

// Close ends the streams, and gives other requests a moment to finish.
func (s *Server) Close() {
	s.withdraw()
	s.endStreams()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.health)
	mux.Handle("GET /metrics", s.permit(home.Read, s.metrics()))
	mux.HandleFunc("GET /signin", s.signIn)
	mux.Handle(apiRoot+"/", s.api())
	mux.Handle("/", s.pages())
	return s.guard(mux)
}

// health needs no token, and so says little.
func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	switch daemon := s.service.View.Daemon(); {
	case !daemon.Running:
		http.Error(w, "the daemon is not running", http.StatusServiceUnavailable)
	case daemon.Stalled:
		http.Error(w, "the daemon has stalled", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}
