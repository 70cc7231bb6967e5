package store

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// QueueQueries reads the tasks that wait for their turn.
type QueueQueries struct{ r Reader }

// Queue returns the queries about the tasks that wait for their turn.
func (r Reader) Queue() QueueQueries { return QueueQueries{r} }

// holderPatience is how long a task waits for the host that has its conversation to have a free place.
const holderPatience = 2 * time.Minute

const (
	// waitIsOver is fleet.Wait.Left in SQL, with the time as $1.
	waitIsOver = `(wait_until <= $1 OR wait_since > $1)`
	mayStart   = `state = 'ready' AND live = 0 AND paused = 0 AND ` + waitIsOver + `
		AND NOT EXISTS (SELECT 1 FROM breakers b WHERE b.service = t.service AND b.agent = t.agent AND b.is_open = 1)`
	inTurn = ` ORDER BY suspicion, priority DESC, started DESC, id LIMIT $2`
)

// fits is fleet.Host.Fits in SQL, for the host that an expression names.
func fits(host string) string {
	offered := ` IN (SELECT offer FROM offers WHERE offers.host = ` + host + `)`
	hasLabel := `(t.label = '' OR t.label` + offered + `)`
	hasProgram := `(t.program = '' OR t.origin = ` + host + ` OR '` + fleet.ProgramOffer + `' || t.program` + offered + `)`
	return hasLabel + ` AND ` + hasProgram
}

// excluded is fleet.Occupant.Excludes in SQL, for a ready task.
func excluded(o fleet.Occupant, args *params) string {
	folder := `CAST(` + args.add(o.Folder) + ` AS TEXT)`
	inside := `SUBSTR(slot, 1, LENGTH(` + folder + `)) = ` + folder
	around := `SUBSTR(` + folder + `, 1, LENGTH(slot)) = slot`
	condition := `slot <> '' AND (` + inside + ` OR ` + around + `)`
	if o.Lends {
		condition += ` AND NOT (root = ` + args.add(o.Family()) + ` AND parent >= ` + args.add(o.Run.Task) + `)`
	}
	return `(` + condition + `)`
}

// accountColumn is the account of a task's next run. If that has a choice, it is all of them, each between spaces.
func accountColumn(t fleet.Task) string {
	if names := t.NextAccounts(); len(names) > 1 {
		return " " + strings.Join(names, " ") + " "
	}
	return t.NextAgent().Account
}

// Ready returns the first tasks that only a host's admission holds back: the least
// suspect, then by priority, then those that have been started before, then the
// oldest. It leaves a task to the host that has its conversation, while that host may take it.
func (q QueueQueries) Ready(ctx context.Context, now time.Time, host string, full fleet.Full, limit int) ([]fleet.Task, error) {
	args := params{nanos(now), limit, host, nanos(now.Add(-holderPatience))}
	var notFull strings.Builder
	leaveOut := func(column string, names ...string) {
		for _, name := range names {
			notFull.WriteString(` AND ` + column + ` <> ` + args.add(name))
		}
	}
	accountsLeft := "account"
	for _, name := range full.Records {
		if agent, ok := strings.CutPrefix(name, fleet.AgentRecord("")); ok {
			leaveOut("agent", agent)
		} else {
			leaveOut("account", name)
			accountsLeft = `REPLACE(` + accountsLeft + `, ` + args.add(" "+name+" ") + `, ' ')`
		}
	}
	notFull.WriteString(` AND ` + accountsLeft + ` <> ' '`)
	leaveOut("pool", full.Pools...)
	leaveOut("remote", full.Remotes...)
	for _, occupant := range full.Folders {
		notFull.WriteString(` AND NOT ` + excluded(occupant, &args))
	}
	if full.Models {
		notFull.WriteString(` AND account = ''`)
	}
	if full.Closed {
		notFull.WriteString(` AND ` + afterHours)
	}
	notHeld := `(t.holder IN ('', $3) OR t.label = $3 OR NOT EXISTS (SELECT 1 FROM hosts h
		WHERE h.name = t.holder AND h.taking = 1 AND h.due_at > $1
		AND (h.crowded = 0 OR t.moved_at > $4 OR t.wait_until > $4) AND ` + fits("h.name") + `))`
	return q.r.tasks(ctx, `WHERE outside = 0 AND `+mayStart+` AND `+fits("$3")+` AND `+notHeld+notFull.String()+inTurn+q.r.locking, args...)
}

// Unclaimed is Ready for the tasks that are left for outside workers.
func (q QueueQueries) Unclaimed(ctx context.Context, now time.Time, limit int) ([]fleet.Task, error) {
	return q.r.tasks(ctx, `WHERE outside = 1 AND `+mayStart+inTurn+q.r.locking, nanos(now), limit)
}

// Programs returns the programs that waiting tasks need. It takes one step in an index for each, however long the queue is.
func (q QueueQueries) Programs(ctx context.Context) ([]string, error) {
	const next = `SELECT MIN(program) FROM tasks WHERE program <> '' AND state IN ('ready', 'candidate')`
	return collect(ctx, q.r, scanValue[string], `WITH RECURSIVE needed (name) AS (`+next+`
		UNION ALL SELECT (`+next+` AND program > needed.name) FROM needed WHERE name IS NOT NULL)
		SELECT name FROM needed WHERE name IS NOT NULL`)
}

// fallbackColumn is the same for the tasks of one agent that would fall back alike, and empty for a task with nowhere to go.
func fallbackColumn(t fleet.Task) string {
	own := t.Spec.Agent
	if t.NextAgent().Name != own.Name || len(t.Spec.Fallbacks) == 0 && len(own.AllAccounts()) == len(t.NextAccounts()) {
		return ""
	}
	parts := []string{accountColumn(t), strings.Join(own.Accounts, " ")}
	for _, agent := range t.Spec.Fallbacks {
		parts = append(parts, agent.Name+" "+strings.Join(agent.AllAccounts(), " "))
	}
	return strings.Join(parts, ",")
}

// mayFallBack selects the waiting tasks that have another agent or account to go to.
const mayFallBack = `state = 'ready' AND fallback <> '' AND live = 0`

// FallbackKinds returns one waiting task of each kind that falls back alike.
func (q QueueQueries) FallbackKinds(ctx context.Context) ([]fleet.Task, error) {
	return q.r.tasks(ctx, `WHERE id IN (SELECT MIN(id) FROM tasks WHERE `+mayFallBack+` GROUP BY agent, fallback)`)
}

// WaitingLike returns waiting tasks of the same kind as t.
func (q QueueQueries) WaitingLike(ctx context.Context, t fleet.Task, limit int) ([]fleet.Task, error) {
	const alike = `(agent, fallback) = (SELECT agent, fallback FROM tasks WHERE id = $1)`
	return q.r.tasks(ctx, `WHERE `+mayFallBack+` AND `+alike+` LIMIT $2`, t.ID, limit)
}

// CanGoOn reports whether a run is live, or a task will get one without a
// person's help. Pending tasks are left out: such a task goes on only if a task
// that it follows does. So is what is planned for later: a task with a time to come,
// and, if all hosts are closed, one that waits for their hours.
func (q QueueQueries) CanGoOn(ctx context.Context, now time.Time, closed bool) (bool, error) {
	_, found, err := first(ctx, q.r, scanValue[int], `SELECT 1 FROM runs WHERE live = 1
		UNION ALL SELECT 1 FROM tasks WHERE state IN ('running', 'candidate', 'validating', 'reviewing')
			AND (outside = 0 OR state = 'running')
		UNION ALL SELECT 1 FROM tasks t WHERE state = 'ready' AND outside = 0 AND paused = 0
			AND (wait_since > 0 OR wait_until <= $1) AND any_hour >= $2
			AND NOT EXISTS (SELECT 1 FROM breakers b WHERE b.service = t.service AND b.agent = t.agent AND b.is_open = 1)
		LIMIT 1`, nanos(now), flag(closed))
	return found, err
}

// LandingLine returns the place of every candidate, whether it waits or has its turn, in no order.
func (q QueueQueries) LandingLine(ctx context.Context) ([]fleet.InLine, error) {
	scan := func(rows *sql.Rows) (entry fleet.InLine, err error) {
		var state fleet.TaskState
		err = rows.Scan(&entry.Task, &entry.Slot, instant{&entry.Since}, &entry.Paused, &state)
		entry.HoldsSlot = state != fleet.TaskCandidate
		return entry, err
	}
	return collect(ctx, q.r, scan, `SELECT id, slot, offered_at, paused, state FROM tasks
		WHERE state IN ('candidate', 'validating', 'reviewing')`)
}

// Menders returns the tasks that keep their places in a line while their agents resolve a conflict.
func (q QueueQueries) Menders(ctx context.Context) ([]fleet.Task, error) {
	return q.r.tasks(ctx, `WHERE offered_at > 0 AND state IN ('ready', 'running')`)
}

// Candidates returns those of some candidates that a host may take now, in the order given.
func (q QueueQueries) Candidates(ctx context.Context, now time.Time, host string, ids []fleet.TaskID) (all []fleet.Task, err error) {
	for _, id := range ids {
		tasks, err := q.r.tasks(ctx, `WHERE id = $3 AND state = 'candidate' AND outside = 0 AND paused = 0 AND live = 0
			AND `+waitIsOver+` AND `+fits("$2")+q.r.locking, nanos(now), host, int64(id))
		if err != nil {
			return nil, err
		}
		all = append(all, tasks...)
	}
	return all, nil
}

// Validating returns the candidates that have had their turn, and not yet landed.
func (q QueueQueries) Validating(ctx context.Context) ([]fleet.Task, error) {
	return q.r.tasks(ctx, `WHERE state IN ('validating', 'reviewing')`)
}

// Waiting returns the first tasks that wait, whatever for: the ready ones in
// their turn, and then the candidates and the followers.
func (q QueueQueries) Waiting(ctx context.Context, limit int) (waiting []fleet.Task, err error) {
	for _, which := range []string{
		`state = 'ready' ORDER BY outside, suspicion, priority DESC, started DESC, id`,
		`state = 'candidate' ORDER BY slot, offered_at, id`,
		`state = 'pending' ORDER BY moved_at, id`,
	} {
		tasks, err := q.r.tasks(ctx, `WHERE `+which+` LIMIT $1`, limit-len(waiting))
		if err != nil {
			return nil, err
		}
		waiting = append(waiting, tasks...)
	}
	return waiting, nil
}

// NextDue returns when the next wait ends, if any task waits.
func (q QueueQueries) NextDue(ctx context.Context, now time.Time) (time.Time, bool, error) {
	due, found, err := first(ctx, q.r, scanValue[int64],
		`SELECT wait_until FROM tasks WHERE wait_until > 0 AND wait_until > $1 AND wait_since <= $1 ORDER BY wait_until LIMIT 1`,
		nanos(now))
	return time.Unix(0, due), found, err
}
