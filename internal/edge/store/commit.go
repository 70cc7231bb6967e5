package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Commit writes all of a change or none. It fails with ErrStale if any record
// in it has changed since it was read.
func (s *Store) Commit(ctx context.Context, c fleet.Change) error {
	if c.Empty() {
		return nil
	}
	filtered, seals, err := s.Secrets.Change(ctx, c)
	switch {
	case err != nil:
		return err
	case seals: // ForgetSealed may delete a value until the write lock is held, so it is sealed again then.
		return s.transact(ctx, func(w *writer) {
			w.flush()
			if w.err == nil {
				filtered, _, w.err = s.Secrets.Change(ctx, c)
				w.write(filtered)
			}
		})
	case !s.Shared(): // A server groups its commits by itself.
		return s.group.commit(ctx, s, filtered)
	}
	err = s.transact(ctx, func(w *writer) { w.write(filtered) })
	if err == nil && len(c.Tasks) >= batchSize {
		s.survey(ctx)
	}
	return err
}

// Exclusive is Update for a decision that many race to make about the head of the
// queue. No other writer gets the tasks that decide reads there, so no writer has to try again.
func (s *Store) Exclusive(ctx context.Context, decide func(Reader) (fleet.Change, error)) error {
	return whileStale(func() error {
		var refusal error
		err := s.transact(ctx, func(w *writer) {
			w.flush()
			if w.err != nil {
				return
			}
			r := s.through(w.conn)
			r.locking = s.dialect.claim
			var change fleet.Change
			change, refusal = decide(r)
			if refusal != nil || change.Empty() {
				return
			}
			change, _, refusal = s.Secrets.Change(ctx, change)
			if refusal == nil {
				w.write(change)
			}
		})
		return cmp.Or(refusal, err)
	})
}

// Series commits all the changes that work passes to write, or none. Its reader sees each change once that is written.
// On SQLite nobody else can write meanwhile.
func (s *Store) Series(ctx context.Context, work func(r Reader, write func(fleet.Change) error) error) error {
	return whileStale(func() error {
		return s.transact(ctx, func(w *writer) {
			r := w.reader()
			if w.err != nil {
				return
			}
			w.err = work(r, func(c fleet.Change) error {
				c, _, err := s.Secrets.Change(ctx, c)
				if err != nil || c.Empty() {
					return err
				}
				w.write(c)
				w.flush()
				return w.err
			})
		})
	})
}

func (w *writer) write(c fleet.Change) {
	w.change, w.numbered = c, map[fleet.GateID]fleet.GateID{}
	w.wakesHosts = w.wakesHosts || c.WakesHosts()
	w.request(c.Request)
	each(c.Tasks, w.task)
	each(c.Tasks, w.reporter)
	each(c.Tasks, w.issue)
	each(c.Prompts, w.prompt)
	each(c.Follows, w.follow)
	each(c.CountOff, w.countOff)
	each(c.Pipelines, w.pipeline)
	each(c.Schedules, w.schedule)
	each(c.Runs, w.run)
	each(c.Gates, w.gate)
	each(c.Ballots, w.ballot)
	each(c.Breakers, w.breaker)
	each(c.Accounts, w.account)
	each(c.Hosts, w.host)
	each(c.Expire, w.expire)
	each(c.Reports, w.report)
	each(c.Events, w.event)
	each(c.Messages, w.message)
	each(c.Ack, w.ack)
	each(c.Clear, w.clear)
	each(c.Raise, w.raise)
}

// task writes a task, and the columns that queries select it by.
func (w *writer) task(t fleet.Task) {
	env := t.Env
	if t.State.Finished() && !t.Live && !t.Followed() {
		env = ""
	}
	var remote string
	if t.Spec.Place.Travels() {
		remote = t.Spec.Place.Remote
	}
	agent := t.NextAgent()
	if agent.Name == t.Spec.Agent.Name {
		agent.Name = t.BreakerKey().Agent
	}
	// The slot is what the task takes turns at. A task in place never lands, so no task has both.
	slot := cmp.Or(t.Slot(), t.SharedFolder())
	w.put(t.Rev,
		`INSERT INTO tasks (rev, id, state, priority, started, live, wait_since, wait_until,
		 service, agent, repo, parent, env, moved_at, body,
		 account, fallback, pool, paused, slot, offered_at, outside, root, title, suspicion, label, program, remote, origin,
		 holder, doubtful, awaiting, followed, paused_until, repeats_at, any_hour, unreviewed)
		 VALUES ($1 + 1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,
		 $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35, $36, $37)`,
		`UPDATE tasks SET rev = $1 + 1, state = $3, priority = $4, started = $5, live = $6, wait_since = $7, wait_until = $8,
		 service = $9, agent = $10, repo = $11, parent = $12, env = $13, moved_at = $14, body = $15,
		 account = $16, fallback = $17, pool = $18, paused = $19, slot = $20, offered_at = $21, outside = $22, root = $23, title = $24,
		 suspicion = $25, label = $26, program = $27, remote = $28, origin = $29, holder = $30, doubtful = $31, awaiting = $32,
		 followed = $33, paused_until = $34, repeats_at = $35, any_hour = $36, unreviewed = $37
		 WHERE id = $2 AND rev = $1`,
		t.ID, t.State, t.Spec.Priority, flag(t.Started()), flag(t.Live), nanos(t.Delay().Since), nanos(t.Delay().Until),
		t.BreakerKey().Service, agent.Name, t.Spec.Place.Root, t.Parent, env, nanos(t.MovedAt), body(w, t),
		accountColumn(t), fallbackColumn(t), t.Spec.Pool, flag(t.Paused), slot, nanos(t.Place()), flag(t.StartedByOthers()), t.Root,
		strings.ToLower(t.Title), t.Suspicion(), t.Label(), t.Program(), remote, t.Origin(), t.Holder(), flag(t.Doubtful()),
		len(t.Awaits), flag(t.Followed()), nanos(t.PausedUntil), nanos(t.NextOccurrence()), flag(t.AtAnyHour()), flag(t.Unreviewed()))
	relinked := slices.Contains(w.change.Relink, t.ID)
	if relinked {
		w.exec(`DELETE FROM follows WHERE task_id = $1`, t.ID)
		w.exec(`DELETE FROM tags WHERE task_id = $1`, t.ID)
	}
	if t.Rev == 0 || relinked {
		for _, after := range t.Spec.After {
			w.follow(fleet.Follow{Task: t.ID, After: after})
		}
		for _, tag := range t.Tags {
			w.exec(`INSERT INTO tags (tag, task_id) VALUES ($1, $2)`, tag, t.ID)
		}
	}
}

func (w *writer) prompt(p fleet.Prompt) {
	w.exec(`INSERT INTO prompts (task_id, prompt) VALUES ($1, $2) ON CONFLICT (task_id) DO UPDATE SET prompt = excluded.prompt`,
		p.Task, p.Text)
}

func (w *writer) run(r fleet.Run) {
	tokens, cost := r.Usage.Known()
	w.put(r.Rev,
		`INSERT INTO runs (rev, task_id, number, host, live, body, agent, account, pool, started_at,
		 ended_at, tokens, cost_usd, outcome, term, abandoned, estimated_usd)
		 VALUES ($1 + 1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)`,
		`UPDATE runs SET rev = $1 + 1, host = $4, live = $5, body = $6, agent = $7, account = $8, pool = $9, started_at = $10,
		 ended_at = $11, tokens = $12, cost_usd = $13, outcome = $14, term = $15, abandoned = $16, estimated_usd = $17
		 WHERE task_id = $2 AND number = $3 AND rev = $1`,
		r.ID.Task, r.ID.Number, r.Host, flag(!r.State.Ended()), body(w, r), r.Agent, r.Account, r.Pool,
		nanos(r.StartedAt), nanos(r.EndedAt), tokens, cost, r.Outcome(), r.Term, flag(r.Abandoned), r.Usage.EstimateChange())
}

func (w *writer) account(a fleet.Account) {
	w.put(a.Rev,
		`INSERT INTO accounts (rev, name, body) VALUES ($1 + 1, $2, $3)`,
		`UPDATE accounts SET rev = $1 + 1, body = $3 WHERE name = $2 AND rev = $1`,
		a.Name, body(w, a))
}

func (w *writer) gate(g fleet.Gate) {
	if g.ID <= 0 {
		number := fleet.GateID(w.nextID("gates"))
		w.numbered[g.ID], g.ID = number, number
	}
	var timedOutAt time.Time
	if g.Timeout > 0 {
		timedOutAt = g.ResolvedAt
	}
	w.put(g.Rev,
		`INSERT INTO gates (rev, id, is_open, body, timed_out_at) VALUES ($1 + 1, $2, $3, $4, $5)`,
		`UPDATE gates SET rev = $1 + 1, is_open = $3, body = $4, timed_out_at = $5 WHERE id = $2 AND rev = $1`,
		g.ID, flag(g.Open()), body(w, g), nanos(timedOutAt))
	if g.Rev == 0 {
		for _, task := range g.Tasks {
			w.exec(`INSERT INTO gate_tasks (task_id, gate_id) VALUES ($1, $2)`, task, g.ID)
		}
	}
}

func (w *writer) breaker(b fleet.Breaker) {
	w.put(b.Rev,
		`INSERT INTO breakers (rev, service, agent, is_open, strikes, body) VALUES ($1 + 1, $2, $3, $4, $5, $6)`,
		`UPDATE breakers SET rev = $1 + 1, is_open = $4, strikes = $5, body = $6 WHERE service = $2 AND agent = $3 AND rev = $1`,
		b.Service, b.Agent, flag(b.Open()), b.Strikes, body(w, b))
}

func (w *writer) event(e fleet.Event) {
	w.appendTo("events", `at, actor, kind, task_id, run, from_state, to_state, reason`, `$1, $2, $3, $4, $5, $6, $7, $8`,
		nanos(w.change.At), w.change.Actor.String(), e.Kind, e.Task, e.Run, e.From, e.To, e.Reason)
}

func (w *writer) raise(a fleet.Alert) {
	a.OpenedAt = w.change.At
	insert := `INSERT INTO alerts (id, alert_key, closed_at, body) VALUES ($1, $2, 0, $3)`
	// A caller that has numbered the alert has read the open alerts, so for it a duplicate key makes
	// the change stale. For any other caller a duplicate means that the alert is open already.
	if a.ID == 0 {
		a.ID = w.nextID("alerts")
		insert += ` ON CONFLICT (alert_key) WHERE closed_at = 0 DO NOTHING`
	}
	if !w.wrote(insert, a.ID, a.Key, body(w, a)) {
		return
	}
	w.event(fleet.Event{Kind: fleet.EventAlert, Task: a.Task, To: "open", Reason: fmt.Sprintf("%s %s", a.Priority, a.Message)})
	if !a.Quiet {
		w.message(fleet.Message{Key: a.Key, Type: a.Type, Task: a.Task, Priority: a.Priority, Text: a.Message})
	}
}

func (w *writer) message(m fleet.Message) {
	m.At = w.change.At
	if m.Gate < 0 {
		m.Gate = w.numbered[m.Gate]
	}
	w.appendTo("outbox", `sent_at, body`, `0, $1`, body(w, m))
}

func (w *writer) ack(id int64) { w.exec(`UPDATE alerts SET acked = 1 WHERE id = $1`, id) }

func (w *writer) clear(key string) {
	if w.wrote(`UPDATE alerts SET closed_at = $1 WHERE alert_key = $2 AND closed_at = 0`, nanos(w.change.At), key) {
		w.event(fleet.Event{Kind: fleet.EventAlert, From: "open", To: "closed", Reason: key + ": its cause is gone"})
	}
}

func (w *writer) request(r *fleet.Request) {
	if r != nil {
		w.exec(`INSERT INTO requests (id, digest, result, at) VALUES ($1, $2, $3, $4)`, r.ID, r.Digest, r.Result, nanos(w.change.At))
	}
}

// Forget frees the ids of the requests that were made before a time, and removes the ballots that were retired by then.
func (s *Store) Forget(ctx context.Context, before time.Time) error {
	return s.transact(ctx, func(w *writer) {
		w.exec(`DELETE FROM requests WHERE at < $1`, nanos(before))
		w.exec(`DELETE FROM ballots WHERE retired_at > 0 AND retired_at < $1`, nanos(before))
	})
}
