package rules

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules/watch"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

var (
	noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	ada  = fleet.Actor{Kind: fleet.ByPerson, Name: "ada"}
)

type ids = []fleet.TaskID

// world is a fleet in memory. It stands in for the store, and audits every
// change, so that each scenario also tests the invariants.
type world struct {
	moment   Moment
	t        expect.Tester
	tasks    map[fleet.TaskID]fleet.Task
	runs     map[fleet.RunID]fleet.Run
	breakers map[fleet.BreakerKey]fleet.Breaker
	accounts fleet.Accounts
	stopAt   map[string]float64
	gates    []fleet.Gate
	alerts   map[string]fleet.Alert
	raised   int
	messages []fleet.Message
	// lax leaves the audit of the whole state to the test, for a large fleet.
	lax bool
}

func newWorld(t expect.Tester) *world {
	return &world{
		moment: Moment{Now: noon, Actor: ada}, t: t,
		tasks: map[fleet.TaskID]fleet.Task{}, runs: map[fleet.RunID]fleet.Run{},
		breakers: map[fleet.BreakerKey]fleet.Breaker{}, alerts: map[string]fleet.Alert{}, accounts: fleet.Accounts{},
	}
}

func (w *world) commit(c fleet.Change, err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("refused: %v", err)
	}
	w.auditMoves(c)
	for _, t := range c.Tasks {
		expect.Equal(w.t, "revision of task "+t.ID.String(), t.Rev, w.tasks[t.ID].Rev)
		t.Rev++
		w.tasks[t.ID] = t
	}
	for _, r := range c.Runs {
		w.runs[r.ID] = r
	}
	for _, b := range c.Breakers {
		w.breakers[b.BreakerKey] = b
	}
	for _, a := range c.Accounts {
		expect.Equal(w.t, "revision of "+a.Name, a.Rev, w.accounts[a.Name].Rev)
		a.Rev++
		w.accounts[a.Name] = a
	}
	for _, g := range c.Gates {
		if g.ID < 0 || g.ID > fleet.GateID(len(w.gates)) {
			g.ID = fleet.GateID(len(w.gates) + 1)
			w.gates = append(w.gates, g)
		} else if !w.gates[g.ID-1].Open() {
			w.t.Fatalf("gate %d was changed after its answer", g.ID)
		}
		w.gates[g.ID-1] = g
	}
	w.messages = append(w.messages, c.Messages...)
	for _, key := range c.Clear {
		delete(w.alerts, key)
	}
	for _, a := range c.Raise {
		if _, open := w.alerts[a.Key]; !open {
			w.alerts[a.Key] = a
			w.raised++
		}
	}
	if !w.lax {
		w.auditState()
	}
}

func (w *world) refuses(_ fleet.Change, err error) {
	w.t.Helper()
	if !fleet.Conflict.Of(err) {
		w.t.Fatalf("got %v, want a conflict", err)
	}
}

func (w *world) ids() ids { return slices.Sorted(maps.Keys(w.tasks)) }

func (w *world) openGates(id fleet.TaskID) []fleet.Gate {
	return slices.DeleteFunc(slices.Clone(w.gates), func(g fleet.Gate) bool {
		return !g.ResolvedAt.IsZero() || !slices.Contains(g.Tasks, id)
	})
}

func (w *world) dossier(id fleet.TaskID) fleet.Dossier {
	d := w.ownDossier(id)
	d.Set = w.dossiers(without(d.Task.Candidate.Set, id), w.ownDossier)
	d.Batch = w.dossiers(d.Task.Candidate.Batch.Tasks(), w.ownDossier)
	for _, rider := range d.Task.Carries() {
		d.Riders = append(d.Riders, w.tasks[rider])
	}
	return d
}

func (w *world) dossiers(of ids, read func(fleet.TaskID) fleet.Dossier) (all []fleet.Dossier) {
	for _, id := range of {
		all = append(all, read(id))
	}
	return all
}

func (w *world) ownDossier(id fleet.TaskID) fleet.Dossier {
	t := w.tasks[id]
	d := fleet.Dossier{Task: t, Gates: w.openGates(id), Breaker: w.breakers[t.BreakerKey()]}
	d.Breaker.BreakerKey = t.BreakerKey()
	if t.Spec.Undoes != 0 {
		d.Undoing = new(w.tasks[t.Spec.Undoes])
	}
	agent := t.NextAgent()
	if t.Live {
		d.Run = new(w.runs[t.LastRun()])
		agent = fleet.Agent{Name: d.Run.Agent, Account: d.Run.Account}
	}
	d.Account = w.accounts.Get(agent.Account)
	d.Agent = w.accounts.Get(fleet.AgentRecord(agent.Name))
	d.Fleet = w.accounts.Get(fleet.FleetRecord)
	for _, seat := range w.capacity().Live {
		d.Peers += count(seat.Account == agent.Account)
	}
	for _, other := range w.ids() {
		if f := w.tasks[other]; slices.Contains(f.Spec.After, id) && f.State != fleet.TaskDone {
			d.Followers = append(d.Followers, f)
			d.Gates = append(d.Gates, w.openGates(other)...)
		}
	}
	return d
}

func (w *world) capacity() Capacity {
	c := Capacity{Now: w.moment.Now, Accounts: w.accounts, StopAt: w.stopAt}
	for _, t := range w.tasks {
		if t.Live {
			run := w.runs[t.LastRun()]
			c.Live = append(c.Live, fleet.Seat{
				Agent: run.Agent, Account: run.Account, Pool: run.Pool, StartedAt: run.StartedAt, Frozen: t.Paused,
			})
		}
	}
	return c
}

func profile(name string) fleet.Agent { return fleet.Agent{Name: name, Adapter: name, Account: name} }

func spec(after ...fleet.TaskID) fleet.Spec {
	return fleet.Spec{Agent: profile("claude"), After: after, Limits: fleet.Limits{Attempts: 3, Backoff: 10 * time.Second}}
}

func (w *world) tryAdd(s fleet.Spec) (fleet.Change, error) {
	in := NewIntake(w.moment, 1)
	t := fleet.Task{ID: fleet.TaskID(len(w.tasks) + 1), Spec: s}
	for _, id := range s.After {
		if err := in.Follow(&t, w.tasks[id]); err != nil {
			return fleet.Change{}, err
		}
	}
	in.Add(t, "fix it")
	return in.Change()
}

func (w *world) add(specs ...fleet.Spec) *world {
	w.t.Helper()
	for _, s := range specs {
		w.commit(w.tryAdd(s))
	}
	return w
}

func (w *world) tryStart(id fleet.TaskID) (fleet.Change, error) {
	d := w.dossier(id)
	return Start(w.moment, Site{Host: "here"}, []Launch{{Task: d.Task, Account: d.Account, Agent: d.Agent}})
}

func (w *world) journal(id fleet.TaskID) *Journal {
	return NewJournal(w.moment, w.tasks[id], w.runs[w.tasks[id].LastRun()])
}

// start takes a run as far as its agent, whose conversation is "chat".
func (w *world) start(id fleet.TaskID) {
	w.t.Helper()
	w.commit(w.tryStart(id))
	j := w.journal(id)
	j.task.Work.Head = "head"
	if j.run.ID.Lands() {
		j.run.Merge = fleet.Merge{Into: j.task.Landing().Into, Base: "base", Head: "head", Commit: j.run.ID.String()}
	}
	j.markInitialized()
	if j.run.Agent != fleet.Plain || !j.run.ID.Lands() && j.run.ByHand == "" {
		j.beginStep(fleet.Step{Name: "agent", Kind: fleet.StepAgent})
		j.recordTranscript(spent(100))
	}
	w.commit(j.Change())
}

func (w *world) finish(id fleet.TaskID, v fleet.Verdict) {
	w.t.Helper()
	j := w.journal(id)
	j.run.Answered = j.run.Answered || !v.Outcome.Refused() && v.Detail != atStart
	j.recordVerdict(v)
	w.commit(j.Change())
	w.commit(w.tryFinish(j.run.ID, v))
}

// atStart is the Detail of a failure that comes before the model has answered.
const atStart = "at its start"

func verdict(o fleet.Outcome) fleet.Verdict { return fleet.Verdict{Outcome: o, Reason: "the cause"} }

// run gives a task one whole run for each outcome.
func (w *world) run(id fleet.TaskID, outcomes ...fleet.Outcome) {
	w.t.Helper()
	for _, o := range outcomes {
		w.start(id)
		w.finish(id, verdict(o))
	}
}

func (w *world) cancel(id fleet.TaskID) {
	w.t.Helper()
	w.commit(Cancel(w.moment, w.dossier(id)))
}

func (w *world) retry(id fleet.TaskID) {
	w.t.Helper()
	w.commit(plainRetry(w.moment, w.dossier(id), ""))
}

// expect takes the states of all tasks, by id.
func (w *world) expect(want string) {
	w.t.Helper()
	var states []string
	for _, id := range w.ids() {
		states = append(states, string(w.tasks[id].State))
	}
	expect.Equal(w.t, "states", strings.Join(states, " "), want)
}

// spent is the transcript of an agent that has used some tokens in the conversation "chat".
func spent(tokens int64) *watch.Transcript {
	var t watch.Transcript
	t.Add(fleet.Item{Kind: fleet.ItemSession, ID: "chat"})
	t.Add(fleet.Item{Kind: fleet.ItemTurnUsage, Tokens: fleet.Tokens{Input: tokens}})
	return &t
}

func (w *world) tryFinish(id fleet.RunID, v fleet.Verdict) (fleet.Change, error) {
	dossier := w.dossier(id.Task)
	dossier.Charged = w.dossiers(dossier.ChargedTasks(), w.dossier)
	return NewJournal(w.moment, w.tasks[id.Task], w.runs[id]).Finish(dossier, v)
}
