package store

import (
	"context"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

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

// Queue returns the first tasks that only a host's admission holds back: the least
// suspect, then by priority, then those that have been started before, then the
// oldest. It leaves a task to the host that has its conversation, while that host may take it.
func (r Reader) Queue(ctx context.Context, now time.Time, host string, full fleet.Full, limit int) ([]fleet.Task, error) {
	args := params{nanos(now), limit, host, nanos(now.Add(-holderPatience))}
	var notFull strings.Builder
	leaveOut := func(column string, names ...string) {
		for _, name := range names {
			notFull.WriteString(` AND ` + column + ` <> ` + args.add(name))
		}
	}
	for _, name := range full.Records {
		if agent, ok := strings.CutPrefix(name, fleet.AgentRecord("")); ok {
			leaveOut("agent", agent)
		} else {
			leaveOut("account", name)
		}
	}
	leaveOut("pool", full.Pools...)
	leaveOut("remote", full.Remotes...)
	if full.Models {
		notFull.WriteString(` AND account = ''`)
	}
	notHeld := `(t.holder IN ('', $3) OR t.label = $3 OR NOT EXISTS (SELECT 1 FROM hosts h
		WHERE h.name = t.holder AND h.taking = 1 AND h.due_at > $1
		AND (h.crowded = 0 OR t.moved_at > $4 OR t.wait_until > $4) AND ` + fits("h.name") + `))`
	return r.tasks(ctx, `WHERE outside = 0 AND `+mayStart+` AND `+fits("$3")+` AND `+notHeld+notFull.String()+inTurn+r.locking, args...)
}

// Unclaimed is Queue for the tasks that are left for outside workers.
func (r Reader) Unclaimed(ctx context.Context, now time.Time, limit int) ([]fleet.Task, error) {
	return r.tasks(ctx, `WHERE outside = 1 AND `+mayStart+inTurn+r.locking, nanos(now), limit)
}

// Programs returns the programs that waiting tasks need. It takes one step in an index for each, however long the queue is.
func (r Reader) Programs(ctx context.Context) ([]string, error) {
	const next = `SELECT MIN(program) FROM tasks WHERE program <> '' AND state IN ('ready', 'candidate')`
	return collect(ctx, r, scanValue[string], `WITH RECURSIVE needed (name) AS (`+next+`
		UNION ALL SELECT (`+next+` AND program > needed.name) FROM needed WHERE name IS NOT NULL)
		SELECT name FROM needed WHERE name IS NOT NULL`)
}
