package store

import (
	"context"
	"database/sql/driver"
	"errors"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// sqliteConnector opens connections that keep their statements, as pgx's do.
// Parsing a statement costs SQLite more than running it.
type sqliteConnector string

func (sqliteConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c sqliteConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(string(c))
	if err != nil {
		return nil, err
	}
	return &keepingConn{Conn: conn, kept: map[string]keptStatement{}}, nil
}

// maxKept bounds the statements of a connection, since some are put together from filters.
const maxKept = 256

// keepingConn relies on collect, which reads all rows of one query before the next begins.
type keepingConn struct {
	driver.Conn
	kept     map[string]keptStatement
	readOnly bool // SQLite has refused a write on it
}

type keptStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// statement fails with driver.ErrSkip to have database/sql prepare a statement that is not kept.
func (c *keepingConn) statement(query string) (keptStatement, error) {
	if s := c.kept[query]; s != nil {
		return s, nil
	}
	if len(c.kept) == maxKept {
		return nil, driver.ErrSkip
	}
	prepared, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	s, ok := prepared.(keptStatement)
	if !ok {
		return nil, errors.Join(errors.New("the driver's statements take no context"), prepared.Close())
	}
	c.kept[query] = s
	return s, nil
}

func (c *keepingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	s, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	result, err := s.ExecContext(uninterrupted(ctx), args)
	if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code()&primaryCode == codes.SQLITE_READONLY {
		c.readOnly = true
	}
	return result, err
}

// IsValid has the pool drop a connection that cannot write. SQLite opens a file that is read-only
// for the moment as read-only for good, so such a connection would outlast its cause.
func (c *keepingConn) IsValid() bool { return !c.readOnly }

func (c *keepingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return s.QueryContext(uninterrupted(ctx), args)
}

// uninterrupted spares the driver a goroutine for each statement, and the
// connection an interrupt that comes late and hits the next statement.
func uninterrupted(ctx context.Context) context.Context { return context.WithoutCancel(ctx) }

func (c *keepingConn) Close() error {
	for _, s := range c.kept {
		_ = s.Close()
	}
	return c.Conn.Close()
}
