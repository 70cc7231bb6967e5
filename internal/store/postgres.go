package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/pg"
	"github.com/midwatch/midwatch/internal/text"
)

// server is what a store on PostgreSQL has beyond its SQL. Where the store calls
// a method of a nil one, that does what is right for SQLite.
type server struct {
	config *pgx.ConnConfig
	self   string // tells this process's notifications from others'
	clock  atomic.Pointer[reading]
}

// Connect opens a PostgreSQL database, and makes its tables or brings them up to
// date. host, if it is not empty, is the one whose daemon the connections serve.
func Connect(ctx context.Context, address, host string) (*Store, error) {
	name := config.ShowStore(address)
	settings, err := pg.Config(address)
	if err != nil { // Its error would quote the address.
		return nil, fleet.Invalid.Errorf("the address of the database %s has an option that is not valid: %w", name, errors.Unwrap(err))
	}
	if host != "" {
		settings.RuntimeParams["application_name"] = application(settings, host)
	}
	const conns = 4
	db := stdlib.OpenDB(*settings)
	db.SetMaxOpenConns(conns)
	db.SetMaxIdleConns(conns)
	db.SetConnMaxIdleTime(time.Minute)
	s := &Store{
		Reader: Reader{dialect: postgresDialect(name), q: db}, db: db, name: name, writer: make(chan struct{}, conns-1),
		server: &server{config: settings, self: rand.Text()},
	}
	if err := s.prepare(ctx); err != nil {
		_ = db.Close()
		return nil, err
	}
	s.server.keepTime(ctx, s.Reader)
	return s, nil
}

func application(settings *pgx.ConnConfig, host string) string {
	return fmt.Sprintf("midwatch %x %.30s", uint64(pg.Key(settings.RuntimeParams["search_path"], host)), host)
}

func (s *Store) prepare(ctx context.Context) error {
	current := func() (bool, error) {
		// While another host makes the first tables, there is not even a version.
		if made, _, err := first(ctx, s.Reader, scanValue[bool], `SELECT to_regclass('meta') IS NOT NULL`); !made {
			return false, err
		}
		if version, err := s.Version(ctx); version != Schema || err != nil {
			return false, err
		}
		err := s.readID(ctx)
		return s.id != "", err
	}
	if ok, err := current(); ok || err != nil {
		return err
	}
	err := pg.Alone(ctx, s.server.config, func(*pgx.Conn) error { return migrate(ctx, goose.DialectPostgres, s.db) })
	if err != nil {
		return s.failure(ctx, err)
	}
	_, err = current()
	return err
}

func postgresDialect(name string) *dialect {
	return &dialect{
		// A reader locks nothing, and may call git between two queries.
		beginRead:  `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '15min'`,
		beginWrite: `BEGIN ISOLATION LEVEL READ COMMITTED`,
		claim:      ` FOR NO KEY UPDATE OF t SKIP LOCKED`,
		now:        `(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000000)::bigint`,
		bound: func(ctx context.Context) (context.Context, context.CancelFunc) {
			return context.WithTimeout(ctx, pg.Patience)
		},
		args:    plainArgs,
		send:    sendBatch,
		explain: func(err error) error { return explainPostgres(name, err) },
	}
}

// plainArgs takes the names off our types, and out of text what PostgreSQL cannot hold.
func plainArgs(args []any) []any {
	plain := make([]any, len(args))
	for i, arg := range args {
		v, err := driver.DefaultParameterConverter.ConvertValue(arg)
		if s, isText := v.(string); isText {
			v = strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
		} else if err != nil {
			v = arg
		}
		plain[i] = v
	}
	return plain
}

func native(conn *sql.Conn, use func(*pgx.Conn) error) error {
	return conn.Raw(func(raw any) error { return use(raw.(*stdlib.Conn).Conn()) }) //nolint:errcheck // Connect has chosen the driver.
}

func sendBatch(ctx context.Context, conn *sql.Conn, statements []statement) (wrote bool, err error) {
	var batch pgx.Batch
	var stale error
	for _, s := range statements {
		batch.Queue(s.query, plainArgs(s.args)...).Exec(func(tag pgconn.CommandTag) error {
			if wrote = tag.RowsAffected() > 0; s.vital && !wrote {
				stale = ErrStale // As this function's error, it would cost the connection its prepared statements.
			}
			return nil
		})
	}
	err = native(conn, func(c *pgx.Conn) error { return c.SendBatch(ctx, &batch).Close() })
	return wrote, cmp.Or(stale, err)
}

// lockLog is sent together with the commit, so no host holds the lock while it waits for the network.
func (p *server) lockLog(w *writer) {
	if p != nil {
		w.exec(`SELECT pg_advisory_xact_lock($1)`, pg.Key(w.store.id, "log"))
	}
}

// hangUp ends the connections of a host that is lost, and so frees all that they have locked.
func (p *server) hangUp(w *writer, host string) {
	if w.flush(); p != nil && application(p.config, host) != p.config.RuntimeParams["application_name"] {
		w.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE application_name = $1 AND usename = current_user AND datname = current_database()`, application(p.config, host))
	}
}

// survey has the planner learn of a queue that has grown at once, which it would otherwise sort for each claim.
func (s *Store) survey(ctx context.Context) {
	if s.Shared() {
		ctx, cancel := s.dialect.bound(ctx)
		defer cancel()
		_, _ = s.db.ExecContext(ctx, `ANALYZE (SKIP_LOCKED) tasks`) // The server does it too, within minutes.
	}
}

// reading is how far the database's clock was ahead of ours.
type reading struct {
	at    time.Time
	ahead time.Duration
}

// Now is the time by the store's clock, so that hosts agree on it.
func (s *Store) Now() time.Time {
	now := time.Now().UTC()
	if s.Shared() {
		if last := s.server.clock.Load(); last != nil {
			return now.Add(last.ahead)
		}
	}
	return now
}

// keepTime reads the database's clock again if that was long ago, or ours has been set since.
func (p *server) keepTime(ctx context.Context, r Reader) {
	if p == nil {
		return
	}
	if last, now := p.clock.Load(), time.Now(); last != nil {
		if age := now.Sub(last.at); age < 10*time.Second && (now.Round(0).Sub(last.at)-age).Abs() < time.Millisecond {
			return
		}
	}
	if theirs, _, err := first(ctx, r, scanValue[int64], `SELECT `+r.dialect.now); err == nil { // What follows meets the error too.
		now := time.Now()
		p.clock.Store(&reading{now, time.Unix(0, theirs).Sub(now)})
	}
}

func explainPostgres(name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	const uniqueViolation, deadlock, idleTransaction, tooManyConnections = "23505", "40P01", "25P03", "53300"
	_, network := errors.AsType[net.Error](err)
	e, said := errors.AsType[*pgconn.PgError](err)
	switch cause := text.Line(text.LastLine(err.Error()), 300); {
	case errors.Is(err, ErrStale), said && (e.Code == uniqueViolation || e.Code == deadlock):
		return errTryAgain
	case said && (strings.HasPrefix(e.Code, "57P") || strings.HasPrefix(e.Code, "08") || e.Code == idleTransaction || e.Code == tooManyConnections),
		!said && (network || pgconn.SafeToRetry(err) || isAny(err, io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrConnDone, pgconn.ErrConnClosed)):
		return fleet.Failure.Errorf("the database %s %w: %s", name, ErrUnreachable, cause).Try("see that its server runs, and that store.url is right")
	case said && (strings.HasPrefix(e.Code, "28") || e.Code == "3D000" || e.Code == "42501"):
		return fleet.Failure.Errorf("the database %s refuses: %s", name, e.Message).Try("store.url must name a database that exists, and a role that may make tables in it")
	}
	return fmt.Errorf("the database %s: %w", name, err)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
