package adapter

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "modernc.org/sqlite" // opencode's database

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/edge/sandbox"
	"github.com/midwatch/midwatch/internal/fleet"
)

// opencodeUsage is that of one response, in the stream and in the database alike.
type opencodeUsage struct {
	Cost   float64 `json:"cost"`
	Tokens *struct {
		Input, Output, Reasoning int64
		Cache                    struct{ Read, Write int64 }
	} `json:"tokens"`
}

func (u opencodeUsage) item(model string) fleet.Item {
	t := u.Tokens
	item := fleet.Item{Kind: fleet.ItemTurnUsage, Tokens: fleet.Tokens{
		Model: model, Input: t.Input, Output: t.Output + t.Reasoning, CacheRead: t.Cache.Read, CacheWrite: t.Cache.Write,
	}}
	if u.Cost > 0 { // A cost of 0 may mean that opencode does not know the model's price.
		item.CostUSD = &u.Cost
	}
	return item
}

// opencodeLedger reads opencode's database, which alone has the usage of sub-agents, the names of the models, and
// the tool call that is under way.
func opencodeLedger(env proc.Env, session string, began time.Time) Ledger {
	return databaseOf("opencode", env, session, began)
}

// kiloLedger reads that of Kilo, a fork of opencode. Over ACP both report only a turn's last response.
func kiloLedger(env proc.Env, session string, began time.Time) Ledger {
	return databaseOf("kilo", env, session, began)
}

func databaseOf(program string, env proc.Env, session string, began time.Time) Ledger {
	path := cmp.Or(env.Get(strings.ToUpper(program)+"_DB"), program+".db")
	if !filepath.IsAbs(path) {
		path = filepath.Join(sandbox.Expand(env, "$XDG_DATA_HOME/"+program), path)
	}
	return &databaseLedger{path: path, session: session, began: began, seen: map[uint64]bool{}}
}

type databaseLedger struct {
	path, session string
	began         time.Time

	read    [2]fileVersion  // the database and its log, as they were last read
	updated int64           // when the latest message that was read had changed, in milliseconds
	seen    map[uint64]bool // the messages that have been counted
	call    string          // the id of the tool call that was last seen running
}

type fileVersion struct{ size, modified int64 }

// opencodeMessages lists the messages of a session and its descendants. A step may write to the database, so what is read is bounded.
const opencodeMessages = `
	WITH RECURSIVE family (id) AS (
		SELECT :session UNION SELECT session.id FROM session JOIN family ON session.parent_id = family.id LIMIT :sessions)
	SELECT message.id, session_id = :session, time_updated, data FROM family JOIN message ON session_id = family.id
	WHERE time_created >= :began AND time_updated >= :updated AND octet_length(data) <= 65536
	ORDER BY time_updated LIMIT 100000`

// opencodeRunningCall finds a tool call that is under way, among the session's latest parts. One that an earlier run
// was killed in stays "running" for good.
const opencodeRunningCall = `
	SELECT json_remove(data, '$.state.metadata') FROM part
	WHERE id IN (SELECT id FROM part WHERE session_id = :session ORDER BY id DESC LIMIT 64) AND time_created >= :began
		AND CASE WHEN octet_length(data) <= 1048576 AND json_valid(data) THEN data ->> '$.state.status' END = 'running'
	ORDER BY id DESC LIMIT 1`

const (
	maxLedgerQuery = 2 * time.Second
	// commitLag is how long after its time a message may be committed, and so appear behind later ones.
	commitLag = time.Minute
)

func (l *databaseLedger) Read(ctx context.Context, emit func(fleet.Item)) {
	if now, readable := l.version(); readable && now != l.read && l.query(ctx, emit) == nil {
		l.read = now
	}
}

// version tells whether the database has changed. It is not readable if one of its files is a pipe or the like, which could
// hold its reader for ever.
func (l *databaseLedger) version() (v [2]fileVersion, readable bool) {
	for i, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		info, err := os.Stat(l.path + suffix)
		switch {
		case err != nil:
		case !info.Mode().IsRegular():
			return v, false
		case i < len(v):
			v[i] = fileVersion{info.Size(), info.ModTime().UnixNano()}
		}
	}
	return v, v[0].size > 0
}

func (l *databaseLedger) query(ctx context.Context, emit func(fleet.Item)) error {
	ctx, cancel := context.WithTimeout(ctx, maxLedgerQuery)
	defer cancel()
	source := url.URL{Scheme: "file", Path: l.path, RawQuery: "mode=ro&_pragma=busy_timeout(500)&_pragma=trusted_schema(OFF)"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return err
	}
	defer db.Close()
	return errors.Join(l.queryUsage(ctx, db, emit), l.queryCall(ctx, db, emit))
}

// queryCall emits the start of the call that is under way, or the end of the last one. A call that cannot be seen has ended.
func (l *databaseLedger) queryCall(ctx context.Context, db *sql.DB, emit func(fleet.Item)) error {
	var data []byte
	var part opencodePart
	row := db.QueryRowContext(ctx, opencodeRunningCall, sql.Named("session", l.session), sql.Named("began", l.began.UnixMilli()))
	err := row.Scan(&data)
	running := err == nil && unmarshal(data, &part)
	switch {
	case part.CallID == l.call:
	case running:
		emit(toolOpened(part.CallID, part.Tool, part.State.Input, false))
	default:
		emit(fleet.Item{Kind: fleet.ItemToolClosed, ID: l.call})
	}
	l.call = part.CallID
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

func (l *databaseLedger) queryUsage(ctx context.Context, db *sql.DB, emit func(fleet.Item)) error {
	rows, err := db.QueryContext(ctx, opencodeMessages, sql.Named("session", l.session), sql.Named("sessions", maxLedgerFiles),
		sql.Named("began", l.began.UnixMilli()), sql.Named("updated", l.updated-commitLag.Milliseconds()))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id, data []byte
		var main bool
		if err := rows.Scan(&id, &main, &l.updated, &data); err != nil {
			return err
		}
		if key := digest(id); !l.seen[key] && decodeOpencodeMessage(data, main, emit) {
			l.seen[key] = true
		}
	}
	return rows.Err()
}

// decodeOpencodeMessage reports whether a message has its usage, which it gets at the end of its step.
func decodeOpencodeMessage(data []byte, main bool, emit func(fleet.Item)) bool {
	var m struct {
		opencodeUsage
		Provider string `json:"providerID"`
		Model    string `json:"modelID"`
		Summary  bool   `json:"summary"` // the response compacts the conversation, perhaps with another model
	}
	if !unmarshal(data, &m) || m.Tokens == nil {
		return false
	}
	item := m.item(m.Provider + "/" + m.Model)
	if main && !m.Summary {
		emit(fleet.Item{Kind: fleet.ItemNotice, Model: item.Tokens.Model})
	}
	if item.Tokens.Total() == 0 {
		return false
	}
	emit(item)
	return true
}
