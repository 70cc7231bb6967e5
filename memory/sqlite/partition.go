package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/memory"
)

// partition is one partition within a transaction.
type partition struct {
	tx      *sql.Tx
	name    string
	id      int64 // 0, which no row has, while the partition is empty
	entries int
	find    *sql.Stmt // prepared at its first use, and closed with the transaction
}

func (b *backend) within(ctx context.Context, mode sql.TxOptions, name memory.Partition, do func(*partition) error) error {
	return b.transact(ctx, mode, func(tx *sql.Tx) error {
		// A newer program may have migrated the file since it was opened.
		if err := checkVersion(ctx, tx); err != nil {
			return err
		}
		p := &partition{tx: tx, name: name.String()}
		err := tx.QueryRowContext(ctx, `SELECT id, entries FROM partitions WHERE name = ?`, p.name).Scan(&p.id, &p.entries)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		return do(p)
	})
}

func (b *backend) View(ctx context.Context, name memory.Partition, read func(memory.Index) error) error {
	return b.within(ctx, reading, name, func(p *partition) error { return read(p) })
}

func (b *backend) Update(ctx context.Context, name memory.Partition, id string, change func(*memory.Record) (*memory.Record, error)) error {
	select {
	case b.writer <- struct{}{}:
		defer func() { <-b.writer }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var forgotten bool
	err := b.within(ctx, writing, name, func(p *partition) error {
		found, err := p.records(ctx, `partition = ? AND id = ?`, p.id, id)
		if err != nil {
			return err
		}
		var old *memory.Record
		if len(found) > 0 {
			old = &found[0]
		}
		next, err := change(old)
		if err == nil && old != nil {
			err = p.remove(ctx, old)
		}
		if err == nil && next != nil {
			err = p.add(ctx, next)
		}
		forgotten = old != nil && next == nil
		return err
	})
	if err == nil && forgotten {
		b.emptyLog(ctx)
	}
	return err
}

// emptyLog clears the write-ahead log, which still has the pages as they were. If others keep the file busy for
// long, that is left to the last of them to close it.
func (b *backend) emptyLog(ctx context.Context) {
	const tries = 20 // Each waits for the busy timeout.
	for range tries {
		var busy, frames, moved int
		err := b.db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
		if err != nil || busy == 0 {
			return
		}
	}
}

func (b *backend) List(ctx context.Context, each func(memory.Partition, memory.Record) error) error {
	var keys []string
	err := b.transact(ctx, reading, func(tx *sql.Tx) error {
		var list []byte
		if err := tx.QueryRowContext(ctx, `SELECT json_group_array(name) FROM partitions`).Scan(&list); err != nil {
			return err
		}
		return json.Unmarshal(list, &keys)
	})
	for _, key := range keys {
		var records []memory.Record
		name, err := memory.ParsePartition(key)
		if err == nil {
			err = b.within(ctx, reading, name, func(p *partition) (err error) {
				records, err = p.records(ctx, `partition = ? ORDER BY serial`, p.id)
				return err
			})
		}
		for i := 0; i < len(records) && err == nil; i++ {
			err = each(name, records[i])
		}
		if err != nil {
			return err
		}
	}
	return err
}

type statement struct {
	sql  string
	args []any
}

func (p *partition) exec(ctx context.Context, statements []statement) error {
	for _, s := range statements {
		if _, err := p.tx.ExecContext(ctx, s.sql, s.args...); err != nil {
			return err
		}
	}
	return nil
}

func (p *partition) add(ctx context.Context, r *memory.Record) error {
	err := p.tx.QueryRowContext(ctx, `INSERT INTO partitions (name, entries) VALUES (?, 1)
		ON CONFLICT DO UPDATE SET entries = entries + 1 RETURNING id`, p.name).Scan(&p.id)
	if err != nil {
		return err
	}
	return p.exec(ctx, []statement{
		{`INSERT INTO entries (partition, ` + columns + `) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			[]any{p.id, r.ID, string(r.Type), r.Content, array(r.Tags), r.Importance,
				r.Created.UnixMicro(), r.Updated.UnixMicro(), strings.Join(r.Terms, " ")}},
		{`INSERT INTO postings (rowid, tokens) VALUES (last_insert_rowid(), ?)`, []any{p.tokens(r.Terms)}},
		{`INSERT INTO counts SELECT ?, value, 1 FROM json_each(?) WHERE true
			ON CONFLICT DO UPDATE SET entries = entries + 1`, []any{p.id, array(r.Terms)}},
	})
}

func (p *partition) remove(ctx context.Context, r *memory.Record) error {
	const recordCounts = `partition = ? AND term IN (SELECT value FROM json_each(?))`
	terms := array(r.Terms)
	return p.exec(ctx, []statement{
		// Without this setting, the index would keep a removed entry's words until its segments are next merged.
		{`INSERT INTO postings (postings, rank) VALUES ('secure-delete', 1)`, nil},
		{`INSERT INTO postings (postings, rowid, tokens)
			SELECT 'delete', serial, ? FROM entries WHERE partition = ? AND id = ?`, []any{p.tokens(r.Terms), p.id, r.ID}},
		{`DELETE FROM entries WHERE partition = ? AND id = ?`, []any{p.id, r.ID}},
		{`DELETE FROM counts WHERE entries = 1 AND ` + recordCounts, []any{p.id, terms}},
		{`UPDATE counts SET entries = entries - 1 WHERE ` + recordCounts, []any{p.id, terms}},
		{`DELETE FROM partitions WHERE entries = 1 AND id = ?`, []any{p.id}},
		{`UPDATE partitions SET entries = entries - 1 WHERE id = ?`, []any{p.id}},
	})
}

// tokens prefixes terms with the partition's id, so that a search reads no
// other partition's postings. The result is both a document and a query for
// all of them: a token that starts with a digit is never an operator.
func (p *partition) tokens(terms []string) string {
	prefix := strconv.FormatInt(p.id, 10) + "_"
	return prefix + strings.Join(terms, " "+prefix)
}

func (p *partition) Count(ctx context.Context, terms []string) (int, []int, error) {
	const query = `SELECT key, entries FROM json_each(?) CROSS JOIN counts ON partition = ? AND term = value`
	rows, err := p.tx.QueryContext(ctx, query, array(terms), p.id)
	if err != nil {
		return 0, nil, err
	}
	defer rows.Close()
	each := make([]int, len(terms))
	for rows.Next() {
		var i, entries int
		if err := rows.Scan(&i, &entries); err != nil {
			return 0, nil, err
		}
		each[i] = entries
	}
	return p.entries, each, rows.Err()
}

func (p *partition) Find(ctx context.Context, terms []string, limit int) ([]int64, error) {
	// One row for all, since crossing the driver costs more than finding a serial.
	const query = `SELECT coalesce(group_concat(rowid, ' '), '')
		FROM (SELECT rowid FROM postings(?) ORDER BY rowid DESC LIMIT ?)`
	if p.find == nil {
		var err error
		if p.find, err = p.tx.PrepareContext(ctx, query); err != nil {
			return nil, err
		}
	}
	var list string
	if err := p.find.QueryRowContext(ctx, p.tokens(terms), limit).Scan(&list); err != nil {
		return nil, err
	}
	var serials []int64
	for field := range strings.FieldsSeq(list) {
		serial, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return nil, err
		}
		serials = append(serials, serial)
	}
	return serials, nil
}

func (p *partition) Load(ctx context.Context, serials []int64) ([]memory.Record, error) {
	return p.records(ctx, `serial IN (SELECT value FROM json_each(?)) ORDER BY serial`, array(serials))
}

const columns = `id, type, content, tags, importance, created, updated, terms`

func (p *partition) records(ctx context.Context, where string, args ...any) ([]memory.Record, error) {
	rows, err := p.tx.QueryContext(ctx, `SELECT `+columns+` FROM entries WHERE `+where, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var records []memory.Record
	for rows.Next() {
		var (
			r                memory.Record
			tags             []byte
			created, updated int64
			terms            string
		)
		if err := rows.Scan(&r.ID, &r.Type, &r.Content, &tags, &r.Importance, &created, &updated, &terms); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(tags, &r.Tags); err != nil {
			return nil, err
		}
		r.Created = time.UnixMicro(created).UTC()
		r.Updated = time.UnixMicro(updated).UTC()
		r.Terms = strings.Split(terms, " ")
		records = append(records, r)
	}
	return records, rows.Err()
}

func array[T string | int64](values []T) string {
	data, _ := json.Marshal(values) // Strings and integers always encode.
	return string(data)
}
