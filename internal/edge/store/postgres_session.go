package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/midwatch/midwatch/internal/base/pg"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Session is a daemon's own connection to a shared store. It renews the host's
// lease, and holds the locks on work that only one host may do.
type Session struct {
	store  *Store
	host   fleet.Host
	tenure fleet.Tenure
	db     *sql.DB

	mu   sync.Mutex
	conn *sql.Conn
	// alive ends with conn, and so with the locks.
	alive context.Context
	end   context.CancelFunc
}

// Session returns a session that connects when it is first renewed.
func (s *Store) Session(host fleet.Host, tenure fleet.Tenure) *Session {
	// The server frees the locks of a host that has gone silent, but only after the host has given them up.
	settings := s.server.config.With(map[string]string{"idle_session_timeout": fmt.Sprint(tenure.Due().Milliseconds())})
	db := stdlib.OpenDB(*settings.ConnConfig)
	db.SetMaxIdleConns(0)
	return &Session{store: s, host: host, tenure: tenure, db: db}
}

// Renew extends the host's lease by the database's clock, and returns its term.
func (c *Session) Renew(ctx context.Context) (term int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		if err != nil {
			c.drop()
		}
	}()
	if c.conn == nil {
		if err := c.connect(ctx); err != nil {
			return 0, err
		}
	}
	if version, _, err := ask[int64](ctx, c, versionQuery); err != nil || version > Schema {
		return 0, cmp.Or(err, tooNew(c.store.name, version))
	}
	now := c.store.dialect.now
	term, found, err := ask[int64](ctx, c, `UPDATE hosts
		SET seen_at = `+now+`, due_at = `+now+` + $3, expires_at = GREATEST(expires_at, `+now+` + $4)
		WHERE name = $1 AND folder = $2 RETURNING term`, c.host.Name, c.host.Folder, c.tenure.Due(), c.tenure.Expiry())
	if err == nil && !found {
		err = fleet.NotFound.Errorf("another state folder has become the host %s", c.host.Name).Try("give this one another host.name")
	}
	return term, err
}

// connect also takes the host's own lock. Otherwise a copy of the host's state folder would run its runs a second time.
func (c *Session) connect(ctx context.Context) (err error) {
	bounded, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	if c.conn, err = c.db.Conn(bounded); err != nil {
		return c.store.failure(ctx, err)
	}
	c.alive, c.end = context.WithCancel(context.Background())
	locked, _, err := ask[bool](ctx, c, `SELECT pg_try_advisory_lock($1)`, pg.Key(c.store.id, "host", c.host.Name))
	if err == nil && !locked {
		err = fleet.Conflict.Errorf("another daemon serves as the host %s", c.host.Name).
			Try("each host needs a state folder of its own, and not a copy of another's")
	}
	return err
}

func (c *Session) patience() time.Duration { return 2 * c.tenure.Interval() }

// ask runs a query on the session's connection. Any error drops the connection, since its locks are then in doubt.
func ask[T any](ctx context.Context, c *Session, query string, args ...any) (T, bool, error) {
	d := *c.store.dialect
	d.bound = func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithTimeout(ctx, c.patience())
	}
	v, found, err := first(context.WithoutCancel(ctx), Reader{dialect: &d, q: c.conn}, scanValue[T], query, args...)
	if err != nil {
		c.drop()
	}
	return v, found, err
}

func (c *Session) drop() {
	if c.conn != nil {
		c.end()
		_ = c.conn.Close()
		c.conn = nil
	}
}

// Close frees the locks. The lease runs on.
func (c *Session) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop()
	_ = c.db.Close()
}

// Lock takes the lock on a piece of work, if no other host has it. The context
// ends when the lock is in doubt. One goroutine at a time may ask for a name.
func (c *Session) Lock(ctx context.Context, name string) (held context.Context, release func(), ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil {
		return nil, nil, false
	}
	key := pg.Key(c.store.id, "work", name)
	alive := c.alive
	if locked, _, _ := ask[bool](ctx, c, `SELECT pg_try_advisory_lock($1)`, key); !locked { // The next renewal reports a failure.
		return nil, nil, false
	}
	held, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(alive, cancel)
	return held, func() {
		stop()
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		if alive.Err() == nil {
			_, _, _ = ask[bool](ctx, c, `SELECT pg_advisory_unlock($1)`, key) // A failure drops the connection, and so the lock.
		}
	}, true
}
