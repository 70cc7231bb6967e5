package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"strings"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Copied is how many rows each table had.
type Copied map[string]int

// MoveTo copies all of a SQLite store into a shared one that is empty, or nothing.
// What lies on disk stays where it is, so the records that speak of it are tied
// to their host. Afterwards the first store refuses to change.
func (s *Store) MoveTo(ctx context.Context, to *Store, host string) (copied Copied, err error) {
	err = s.transact(ctx, func(source *writer) {
		source.exec(`CREATE TRIGGER IF NOT EXISTS moved BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'moved'); END`)
		if from := source.reader(); source.err == nil {
			source.err = to.transact(ctx, func(w *writer) {
				copied, err = w.copy(from, host)
				w.err = cmp.Or(w.err, err)
			})
		}
	})
	if err == nil {
		to.survey(ctx)
		err = to.readID(ctx)
	}
	return copied, err
}

// MayReceive fails unless nothing has used the store.
func (r Reader) MayReceive(ctx context.Context) error {
	_, used, err := first(ctx, r, scanValue[int], `SELECT 1 FROM tasks UNION ALL SELECT 1 FROM hosts UNION ALL SELECT 1 FROM events LIMIT 1`)
	if used {
		return fleet.Conflict.Errorf("that database has tasks or hosts already, and nothing was copied").Try("copy into an empty one, before any other host joins it")
	}
	return err
}

func (w *writer) copy(from Reader, host string) (Copied, error) {
	w.exec(`LOCK TABLE tasks, hosts, events`)
	if err := w.reader().MayReceive(w.ctx); err != nil {
		return nil, err
	}
	w.exec(`DELETE FROM meta`)
	// In the order that they were made, which is that of their references.
	tables, err := collect(w.ctx, from, scanValue[string], `SELECT name FROM sqlite_schema
		WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'goose_db_version' ORDER BY rowid`)
	copied := Copied{}
	for _, table := range tables {
		if err == nil {
			copied[table], err = w.copyTable(from, table)
		}
	}
	if err != nil {
		return nil, err
	}
	return copied, w.tie(from, host)
}

func (w *writer) copyTable(from Reader, table string) (int, error) {
	var insert string
	var width int
	rows, err := collect(w.ctx, from, func(rows *sql.Rows) (none struct{}, err error) {
		if insert == "" {
			columns, err := rows.Columns()
			if err != nil {
				return none, err
			}
			var values params
			places := make([]string, len(columns))
			for i := range places {
				places[i] = values.add(nil)
			}
			insert, width = fmt.Sprintf(`INSERT INTO %s (%s) VALUES (%s)`, table, strings.Join(columns, ", "), strings.Join(places, ", ")), len(columns)
		}
		values, into := make([]any, width), make([]any, width)
		for i := range values {
			into[i] = &values[i]
		}
		err = rows.Scan(into...)
		w.queue(statement{insert, values, true})
		return none, err
	}, `SELECT * FROM `+table)
	return len(rows), err
}

// tie names the host in the records that have paths of its own.
func (w *writer) tie(from Reader, host string) error {
	for last := fleet.TaskID(0); ; {
		tasks, err := from.tasks(w.ctx, `WHERE id > $1 ORDER BY id LIMIT $2`, last, batchSize)
		if err != nil {
			return err
		} else if len(tasks) == 0 {
			break
		}
		for _, t := range tasks {
			if t.Spec.Place.Host, last = host, t.ID; t.Started() {
				t.Work.Host = host
			}
			w.task(t)
		}
	}
	pipelines, pipelinesErr := from.Pipelines(w.ctx, 0, math.MaxInt32)
	for _, p := range pipelines {
		p.FixSpec.Place.Host = host
		w.pipeline(p)
	}
	schedules, schedulesErr := from.Schedules(w.ctx)
	for _, s := range schedules {
		s.Host = host
		w.schedule(s)
	}
	gates, gatesErr := from.OpenGates(w.ctx)
	for _, g := range gates {
		if g.Finding.Key != "" {
			g.Finding.Host = host
			w.gate(g)
		}
	}
	return cmp.Or(pipelinesErr, schedulesErr, gatesErr)
}
