package pgtest

import (
	"net"
	"net/url"
	"sync"
)

// Proxy is a way to a server that can be cut, as a network is: nothing passes, and neither end is told.
type Proxy struct {
	listener net.Listener

	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

// Proxy listens on loopback until the test ends.
func (s *Server) Proxy() *Proxy {
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	s.must(err)
	p := &Proxy{listener: listener}
	s.t.Cleanup(func() {
		_ = listener.Close()
		p.Mend()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := s.dial()
			if err != nil {
				_ = client.Close()
				continue
			}
			p.mu.Lock()
			p.conns = append(p.conns, client, server)
			p.mu.Unlock()
			go p.pass(client, server)
			go p.pass(server, client)
		}
	}()
	return p
}

func (p *Proxy) pass(from, to net.Conn) {
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		p.mu.Lock()
		cut := p.cut
		p.mu.Unlock()
		if cut {
			return
		}
		if _, writeErr := to.Write(buf[:n]); err != nil || writeErr != nil {
			_ = from.Close()
			_ = to.Close()
			return
		}
	}
}

// URL returns one of the server's addresses, as it is through the proxy.
func (p *Proxy) URL(direct string) string {
	u, _ := url.Parse(direct) // Server.URL has made the address.
	query := u.Query()
	query.Del("host")
	u.Host = p.listener.Addr().String()
	u.RawQuery = query.Encode()
	return u.String()
}

// Cut drops all that is sent from now on.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
}

// Mend lets new connections pass, and resets the old.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.cut = false
	p.conns = nil
}
