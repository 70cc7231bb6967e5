package store

import (
	"cmp"
	"context"
	"database/sql"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

func scanTask(rows *sql.Rows) (t fleet.Task, err error) {
	err = scanRecord(rows, &t, &t.Rev)
	return t, err
}

func (r Reader) tasks(ctx context.Context, rest string, args ...any) ([]fleet.Task, error) {
	tasks, err := collect(ctx, r, scanTask, `SELECT t.body, t.rev FROM tasks t `+rest, args...)
	for i := 0; i < len(tasks) && err == nil; i++ {
		err = dropCountedOff(ctx, r, &tasks[i])
	}
	return tasks, err
}

// Task returns one task.
func (r Reader) Task(ctx context.Context, id fleet.TaskID) (fleet.Task, error) {
	tasks, err := r.tasks(ctx, `WHERE id = $1`, id)
	switch {
	case err != nil:
		return fleet.Task{}, err
	case len(tasks) == 0:
		return fleet.Task{}, NoTask(id)
	}
	return tasks[0], nil
}

// NoTask is the error for an id that no task has.
func NoTask(id fleet.TaskID) error {
	return fleet.NotFound.Errorf("there is no task %d", id).Try("`midwatch ls --all` lists the tasks")
}

// TasksByID returns the tasks with the given ids, all of which must exist.
func (r Reader) TasksByID(ctx context.Context, ids []fleet.TaskID) ([]fleet.Task, error) {
	tasks := make([]fleet.Task, len(ids))
	for i, id := range ids {
		var err error
		if tasks[i], err = r.Task(ctx, id); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

// NextTaskID returns the id for a new task.
func (r Reader) NextTaskID(ctx context.Context) (fleet.TaskID, error) {
	id, err := r.nextID(ctx, "tasks")
	return fleet.TaskID(id), err
}

// Prompt returns a task's whole prompt. A bare command has none.
func (r Reader) Prompt(ctx context.Context, id fleet.TaskID) (string, error) {
	prompt, _, err := first(ctx, r, scanValue[string], `SELECT prompt FROM prompts WHERE task_id = $1`, id)
	return prompt, err
}

// Filter selects tasks. Each field that is set narrows the selection.
type Filter struct {
	States     []fleet.TaskState
	Tags       []string // any of them
	Root       string   // the checkout that the tasks were added in
	Service    string
	MovedSince time.Time
	Words      string // each is in the title, in any case; ids and ranges may instead name the task
	Pausable   bool   // in a state that a pause holds
	Paused     bool   // with a pause of their own
	Before     fleet.TaskID
	Finite     bool // not the repeating tasks, which never finish
	Last       int  // only this many: of the highest ids, or with MovedSince the latest to move
}

const pausable = `state IN ('pending', 'ready', 'running', 'candidate', 'validating', 'reviewing')`

var likeLiteral = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// searchClauses narrows a query to the tasks that have each of some words in their title. The words that are ids or
// ranges may instead name the task: any one of them will do, since no task has two ids.
func searchClauses(args *params, words string) (query string) {
	var numbersInTitle, named []string
	for word := range strings.FieldsSeq(strings.ToLower(words)) {
		inTitle := `title LIKE ` + args.add("%"+likeLiteral.Replace(word)+"%") + ` ESCAPE '!'`
		ranges, err := fleet.ParseTaskRanges(strings.ReplaceAll(word, "#", ""))
		if err != nil {
			query += ` AND ` + inTitle
			continue
		}
		numbersInTitle = append(numbersInTitle, inTitle)
		for _, r := range ranges {
			named = append(named, `id BETWEEN `+args.add(r.First)+` AND `+args.add(r.Last))
		}
	}
	if len(named) > 0 {
		query += ` AND (` + strings.Join(numbersInTitle, ` AND `) + ` OR ` + strings.Join(named, ` OR `) + `)`
	}
	return query
}

// clauses ends a query of the tasks.
func (f Filter) clauses() (query string, args params) {
	arg := args.add
	query = `WHERE 1 = 1`
	if len(f.States) > 0 {
		query += ` AND state IN ` + listOf(&args, f.States)
	}
	if len(f.Tags) > 0 {
		query += ` AND id IN (SELECT task_id FROM tags WHERE tag IN ` + listOf(&args, f.Tags) + `)`
	}
	if f.Root != "" {
		query += ` AND repo = ` + arg(f.Root)
	}
	if f.Service != "" {
		query += ` AND service = ` + arg(f.Service)
	}
	if !f.MovedSince.IsZero() {
		query += ` AND moved_at >= ` + arg(nanos(f.MovedSince))
	}
	query += searchClauses(&args, f.Words)
	if f.Pausable {
		query += ` AND ` + pausable
	}
	if f.Paused {
		query += ` AND paused = 1`
	}
	if f.Finite {
		query += ` AND repeats_at = 0`
	}
	if f.Before != 0 {
		query += ` AND id < ` + arg(f.Before)
	}
	if f.MovedSince.IsZero() {
		query += ` ORDER BY id DESC`
	} else {
		query += ` ORDER BY moved_at DESC`
	}
	if f.Last > 0 {
		query += ` LIMIT ` + arg(f.Last)
	}
	return query, args
}

// listOf adds values to a query's arguments, and returns the list that stands for them.
func listOf[T any](args *params, values []T) string {
	places := make([]string, len(values))
	for i, value := range values {
		places[i] = args.add(value)
	}
	return `(` + strings.Join(places, ", ") + `)`
}

// Tasks returns the tasks that match, by id. For a filter that the whole history may match, use TaskIDs and Each.
func (r Reader) Tasks(ctx context.Context, f Filter) ([]fleet.Task, error) {
	query, args := f.clauses()
	tasks, err := r.tasks(ctx, query, args...)
	slices.SortFunc(tasks, byID)
	return tasks, err
}

// TaskIDs returns the ids of the tasks that match, in order.
func (r Reader) TaskIDs(ctx context.Context, f Filter) ([]fleet.TaskID, error) {
	query, args := f.clauses()
	ids, err := collect(ctx, r, scanValue[fleet.TaskID], `SELECT id FROM tasks `+query, args...)
	slices.Sort(ids)
	return ids, err
}

// Each reads tasks one at a time, and holds no query open in between. An error is the last thing that it yields.
func (r Reader) Each(ctx context.Context, ids []fleet.TaskID) iter.Seq2[fleet.Task, error] {
	return func(yield func(fleet.Task, error) bool) {
		for _, id := range ids {
			if t, err := r.Task(ctx, id); !yield(t, err) || err != nil {
				return
			}
		}
	}
}

func byID(a, b fleet.Task) int { return cmp.Compare(a.ID, b.ID) }

// Children returns the tasks that a task's runs have added.
func (r Reader) Children(ctx context.Context, id fleet.TaskID) ([]fleet.Task, error) {
	return r.tasks(ctx, `WHERE parent = $1 AND parent > 0 ORDER BY id`, id)
}

// Watched returns, by id, the unfinished tasks that have been started or are blocked.
func (r Reader) Watched(ctx context.Context) ([]fleet.Task, error) {
	tasks, err := r.tasks(ctx, `WHERE state IN ('running', 'candidate', 'validating', 'reviewing', 'blocked')
		UNION ALL SELECT body, rev FROM tasks WHERE state = 'ready' AND started = 1`)
	slices.SortFunc(tasks, byID)
	return tasks, err
}

// Counts returns how many tasks are in each state, zeros included.
func (r Reader) Counts(ctx context.Context) (map[fleet.TaskState]int, error) {
	counts := map[fleet.TaskState]int{}
	for _, state := range fleet.TaskStates() {
		counts[state] = 0
	}
	_, err := collect(ctx, r, func(rows *sql.Rows) (state fleet.TaskState, err error) {
		var n int
		err = rows.Scan(&state, &n)
		counts[state] = n
		return state, err
	}, `SELECT state, COUNT(*) FROM tasks
		WHERE state IN ('pending', 'ready', 'running', 'candidate', 'validating', 'reviewing', 'blocked', 'cancelled')
		GROUP BY state UNION ALL SELECT 'done', COALESCE(MAX(id), 0) FROM tasks`)
	// Ids have no gaps and no task is ever deleted, so the history need not be counted.
	for state, n := range counts {
		if state != fleet.TaskDone {
			counts[fleet.TaskDone] -= n
		}
	}
	return counts, err
}

// HasWork reports whether any task is unfinished or followed, any run is live, or any schedule is active.
func (r Reader) HasWork(ctx context.Context) (bool, error) {
	_, found, err := first(ctx, r, scanValue[int], `SELECT 1 FROM runs WHERE live = 1
		UNION ALL SELECT 1 FROM schedules WHERE active = 1
		UNION ALL SELECT 1 FROM tasks WHERE followed = 1
		UNION ALL SELECT 1 FROM tasks WHERE state IN ('pending', 'ready', 'running', 'candidate', 'validating', 'reviewing', 'blocked')
		LIMIT 1`)
	return found, err
}

// EnvInUse reports whether a run may still need a saved environment.
func (r Reader) EnvInUse(ctx context.Context, name string) (bool, error) {
	_, found, err := first(ctx, r, scanValue[int], `SELECT 1 FROM tasks WHERE env = $1 AND env <> ''
		UNION ALL SELECT 1 FROM schedules WHERE env = $1 AND active = 1 LIMIT 1`, name)
	return found, err
}

// Dossier returns a task with all that a decision about it may touch.
func (r Reader) Dossier(ctx context.Context, id fleet.TaskID) (fleet.Dossier, error) {
	return readDossier(ctx, r, id, false)
}

// DossierToFinish is Dossier for a change that takes this task towards done. The change must finish no task outside its set or batch,
// and neither cancel the task nor bring it back. Its cost does not grow with what the followers await.
func (r Reader) DossierToFinish(ctx context.Context, id fleet.TaskID) (fleet.Dossier, error) {
	return readDossier(ctx, r, id, true)
}

func readDossier(ctx context.Context, r Reader, id fleet.TaskID, toFinish bool) (fleet.Dossier, error) {
	d, err := dossierWithoutSet(ctx, r, id, toFinish)
	if err != nil {
		return d, err
	}
	for _, other := range d.Task.Candidate.Set {
		if other == id {
			continue
		}
		member, err := dossierWithoutSet(ctx, r, other, toFinish)
		if err != nil {
			return d, err
		}
		d.Set = append(d.Set, member)
	}
	for _, other := range d.Task.Candidate.Batch.Tasks() {
		member, err := dossierWithoutSet(ctx, r, other, false)
		if err != nil {
			return d, err
		}
		d.Batch = append(d.Batch, member)
	}
	for _, other := range d.Task.Carries() {
		rider, err := r.Task(ctx, other)
		if err != nil {
			return d, err
		}
		d.Riders = append(d.Riders, rider)
	}
	return d, nil
}

func dossierWithoutSet(ctx context.Context, r Reader, id fleet.TaskID, toFinish bool) (d fleet.Dossier, err error) {
	if d.Task, err = r.Task(ctx, id); err != nil {
		return d, err
	}
	if d.Task.FamilyUsage, err = r.Capacity().FamilyUsage(ctx, d.Task); err != nil {
		return d, err
	}
	if d.Task.Live {
		run, err := r.Run(ctx, d.Task.LastRun())
		if err != nil {
			return d, err
		}
		d.Run = &run
	}
	// A set or a batch is done all at once, and may be all that a far follower awaits.
	alone := len(d.Task.Candidate.Set) <= 1 && len(d.Task.Candidate.Batch.Members) == 0
	if err := readFollowers(ctx, r, &d, toFinish && alone); err != nil {
		return d, err
	}
	d.Gates, err = r.Gates().openWith(ctx, `AND id IN (SELECT gate_id FROM gate_tasks
		WHERE task_id = $1 OR task_id IN (SELECT task_id FROM follows WHERE after_id = $1))`, id)
	if err != nil {
		return d, err
	}
	if id := d.Task.Spec.Undoes; id != 0 {
		undoing, err := r.Task(ctx, id)
		if err != nil {
			return d, err
		}
		d.Undoing = &undoing
	}
	if d.Breaker, err = r.Breaker(ctx, d.Task.BreakerKey()); err != nil {
		return d, err
	}
	accounts, err := r.Accounts(ctx)
	if err != nil {
		return d, err
	}
	agent := d.Task.NextAgent()
	if d.Run != nil {
		agent = fleet.Agent{Name: d.Run.Agent, Account: d.Run.Account}
	}
	d.Account = accounts.Get(agent.Account)
	d.Agent = accounts.Get(fleet.AgentRecord(agent.Name))
	d.Fleet = accounts.Get(fleet.FleetRecord)
	if agent.Account != "" {
		d.Peers, _, err = first(ctx, r, scanValue[int], `SELECT COUNT(*) FROM runs WHERE live = 1 AND account = $1`, agent.Account)
	}
	return d, err
}

// Request returns what is remembered under a request id, if anything is.
func (r Reader) Request(ctx context.Context, id string) (fleet.Request, bool, error) {
	return first(ctx, r, func(rows *sql.Rows) (q fleet.Request, err error) {
		err = rows.Scan(&q.ID, &q.Digest, &q.Result)
		return q, err
	}, `SELECT id, digest, result FROM requests WHERE id = $1`, id)
}

// CountInState returns how many tasks are in one state. Unlike Counts, it reads no tasks in other states.
func (r Reader) CountInState(ctx context.Context, state fleet.TaskState) (int, error) {
	n, _, err := first(ctx, r, scanValue[int], `SELECT COUNT(*) FROM tasks WHERE state = $1`, state)
	return n, err
}

// NeededRoots returns the checkouts of the unfinished tasks.
func (r Reader) NeededRoots(ctx context.Context) ([]string, error) {
	return collect(ctx, r, scanValue[string], `SELECT DISTINCT repo FROM tasks WHERE state NOT IN ('done', 'cancelled')`)
}
