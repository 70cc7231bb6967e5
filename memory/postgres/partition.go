package postgres

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/midwatch/midwatch/memory"
)

// partition is one partition within a transaction.
type partition struct {
	tx       pgx.Tx
	id       int64 // 0, which no row has, if the partition has never had an entry
	entries  int
	deadline time.Time // the transaction's, which a reader's context lacks
}

// stored is an entry as its row has it.
type stored struct {
	Type       memory.Type `json:"type"`
	Content    string      `json:"content"`
	Tags       []string    `json:"tags"`
	Importance float64     `json:"importance"`
	Created    time.Time   `json:"created"`
	Updated    time.Time   `json:"updated"`
}

func (p *partition) prefix() string { return strconv.FormatInt(p.id, 10) + "_" }

// tokens keeps a search from reading another partition's postings.
func (p *partition) tokens(terms []string) []string {
	tokens := make([]string, len(terms))
	for i, term := range terms {
		tokens[i] = p.prefix() + term
	}
	return tokens
}

func (p *partition) replace(ctx context.Context, id string, change func(*memory.Record) (*memory.Record, error)) error {
	id = strings.ReplaceAll(strings.ToValidUTF8(id, "?"), "\x00", "?") // An id given to Forget may hold anything.
	found, err := p.records(ctx, `partition = $1 AND id = $2`, p.id, id)
	if err != nil {
		return err
	}
	var old *memory.Record
	if len(found) > 0 {
		old = &found[0]
	}
	next, err := change(old)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	if old != nil {
		p.entries--
		batch.Queue(`DELETE FROM memory_entries WHERE partition = $1 AND id = $2`, p.id, id)
		batch.Queue(`DELETE FROM memory_counts WHERE entries = 1 AND token = ANY ($1)`, p.tokens(old.Terms))
		batch.Queue(`UPDATE memory_counts SET entries = entries - 1 WHERE token = ANY ($1)`, p.tokens(old.Terms))
	}
	if next != nil {
		entry, err := json.Marshal(stored{next.Type, next.Content, next.Tags, next.Importance, next.Created, next.Updated})
		if err != nil {
			return err
		}
		p.entries++
		batch.Queue(`INSERT INTO memory_entries (partition, id, entry, tokens) VALUES ($1, $2, $3, $4)`,
			p.id, id, entry, p.tokens(next.Terms))
		batch.Queue(`INSERT INTO memory_counts AS c SELECT unnest($1::text[]), 1
			ON CONFLICT (token) DO UPDATE SET entries = c.entries + 1`, p.tokens(next.Terms))
	}
	batch.Queue(`UPDATE memory_partitions SET entries = $2 WHERE id = $1`, p.id, p.entries)
	return p.tx.SendBatch(ctx, &batch).Close()
}

func (p *partition) Count(ctx context.Context, terms []string) (int, []int, error) {
	ctx, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	rows, _ := p.tx.Query(ctx, `SELECT COALESCE((SELECT entries FROM memory_counts c WHERE c.token = asked.token COLLATE "C"), 0)
		FROM unnest($1::text[]) WITH ORDINALITY AS asked (token, place) ORDER BY place`, p.tokens(terms)) // CollectRows returns the error.
	each, err := pgx.CollectRows(rows, pgx.RowTo[int])
	return p.entries, each, err
}

func (p *partition) Find(ctx context.Context, terms []string, limit int) ([]int64, error) {
	ctx, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	// With the sum, the planner cannot walk all serials in search of a rare term.
	const query = `SELECT serial FROM memory_entries WHERE tokens @> $1 ORDER BY serial + 0 DESC LIMIT $2`
	rows, _ := p.tx.Query(ctx, query, p.tokens(terms), limit)
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}

func (p *partition) Load(ctx context.Context, serials []int64) ([]memory.Record, error) {
	ctx, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	return p.records(ctx, `serial = ANY ($1) ORDER BY serial`, serials)
}

func (p *partition) records(ctx context.Context, where string, args ...any) ([]memory.Record, error) {
	rows, _ := p.tx.Query(ctx, `SELECT id, entry, tokens FROM memory_entries WHERE `+where, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (r memory.Record, err error) {
		var data []byte
		var s stored
		if err = row.Scan(&r.ID, &data, &r.Terms); err == nil {
			err = json.Unmarshal(data, &s)
		}
		r.Entry = memory.Entry{
			ID: r.ID, Type: s.Type, Content: s.Content, Tags: s.Tags, Importance: s.Importance, Created: s.Created, Updated: s.Updated,
		}
		for i, token := range r.Terms {
			r.Terms[i] = strings.TrimPrefix(token, p.prefix())
		}
		return r, err
	})
}
