// Package pg says how the store and the shared memory connect to PostgreSQL.
package pg

import (
	"cmp"
	"context"
	"database/sql"
	"hash/fnv"
	"time"

	"github.com/jackc/pgx/v5"
)

// Timeout bounds each exchange. A network that drops packets reports nothing.
const Timeout = 30 * time.Second

// session holds the settings of each connection, unless its address has others.
var session = map[string]string{
	"application_name": "midwatch",
	"search_path":      "midwatch",
	// A client that is cut off must not keep its locks from the rest.
	"idle_in_transaction_session_timeout": "30s",
	"tcp_keepalives_idle":                 "10",
	"tcp_keepalives_interval":             "5",
	"tcp_keepalives_count":                "3",
	// Each query is written for an index, and a plan made for an empty table outlives its emptiness.
	"enable_seqscan": "off",
	"jit":            "off",
}

// Config reads a database's address.
func Config(address string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	for name, value := range session {
		config.RuntimeParams[name] = cmp.Or(config.RuntimeParams[name], value)
	}
	return config, nil
}

// Key returns the advisory lock that stands for some names.
func Key(names ...string) int64 {
	sum := fnv.New64a()
	for _, name := range names {
		_, _ = sum.Write(append([]byte(name), 0))
	}
	return int64(sum.Sum64())
}

// WithSchemaLock makes a connection's schema if need be, and runs build while no other
// process does. So hosts may start together.
func WithSchemaLock(ctx context.Context, config *pgx.ConnConfig, build func(*pgx.Conn) error) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // Closing frees the lock.

	schema := config.RuntimeParams["search_path"]
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, Key("schema", schema)); err != nil {
		return err
	}
	// Ask before making the schema, since a role that has been given its schema may lack the right to make one.
	var current sql.NullString
	if err := conn.QueryRow(ctx, `SELECT current_schema()`).Scan(&current); err != nil {
		return err
	}
	if !current.Valid {
		if _, err := conn.Exec(ctx, `CREATE SCHEMA `+pgx.Identifier{schema}.Sanitize()); err != nil {
			return err
		}
	}
	return build(conn)
}
