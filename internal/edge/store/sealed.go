package store

import (
	"context"
	"database/sql"

	"github.com/midwatch/midwatch/internal/fleet"
)

// ForgetSealed deletes the sealed values that only cleaned tasks refer to. It holds the write lock, under which every
// change is sealed, so it never deletes a value that a change is about to refer to.
func (s *Store) ForgetSealed(ctx context.Context) error {
	if !s.Secrets.HasSealed() {
		return nil
	}
	return s.Exclusive(ctx, func(r Reader) (fleet.Change, error) {
		texts, err := sealedTexts(ctx, r)
		if err != nil {
			return fleet.Change{}, err
		}
		return fleet.Change{}, s.Secrets.ForgetSealed(texts)
	})
}

// sealedTexts returns the prompts and records that may have a reference which is still needed.
func sealedTexts(ctx context.Context, r Reader) ([]string, error) {
	const masked = `'%[secret:%'`
	texts, err := collect(ctx, r, scanValue[string], `SELECT body FROM schedules WHERE active = 1 AND body LIKE `+masked+`
		UNION ALL SELECT body FROM runs WHERE live = 1`)
	if err != nil {
		return nil, err
	}
	pipelines := map[int64]bool{} // that have a task which is not cleaned
	_, err = collect(ctx, r, func(rows *sql.Rows) (none struct{}, err error) {
		var t fleet.Task
		var record, prompt string
		err = scanRecord(rows, &t, &record, &prompt)
		if !t.Work.Cleaned || !t.State.Finished() {
			texts, pipelines[t.Spec.Part.Pipeline] = append(texts, record, prompt), true
		}
		return none, err
	}, `SELECT t.body, t.body, COALESCE(p.prompt, '') FROM tasks t LEFT JOIN prompts p ON p.task_id = t.id
		WHERE t.body LIKE `+masked+` OR p.prompt LIKE `+masked+` OR t.body LIKE '%"pipeline":%'`)
	if err != nil {
		return nil, err
	}
	_, err = collect(ctx, r, func(rows *sql.Rows) (id int64, err error) {
		var record string
		err = rows.Scan(&id, &record)
		if pipelines[id] {
			texts = append(texts, record)
		}
		return id, err
	}, `SELECT id, body FROM pipelines WHERE body LIKE `+masked)
	return texts, err
}
