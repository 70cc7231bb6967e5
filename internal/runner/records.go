package runner

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// records is a runner's copy of its run and its task, and its only way to write them.
type records struct {
	host *host.Local
	id   fleet.RunID
	// committed is called after each commit, which shows that the store works.
	committed func()

	// As last read or written, with the secrets in their commands opened.
	task fleet.Task
	run  fleet.Run

	// seen is the run's revision, or the one that a commit in flight will give it. The daemon's loop reads it.
	seen atomic.Int64
	// changed tells the runner that others may have written the records.
	changed chan struct{}
}

// poke has the runner read its records again. Any goroutine may call it.
func (rec *records) poke() {
	select {
	case rec.changed <- struct{}{}:
	default:
	}
}

func (rec *records) refresh(ctx context.Context) error {
	return rec.host.Store.View(ctx, func(from store.Reader) error { return rec.read(ctx, from) })
}

func (rec *records) read(ctx context.Context, from store.Reader) error {
	task, err := from.Task(ctx, rec.id.Task)
	if err != nil {
		return err
	}
	if task.FamilyUsage, err = from.Capacity().FamilyUsage(ctx, task); err != nil {
		return err
	}
	run, err := from.Run(ctx, rec.id)
	if err != nil {
		return err
	}
	secrets := rec.host.Store.Secrets
	rec.hold(secrets.OpenTask(task), secrets.OpenRun(run))
	return nil
}

func (rec *records) hold(task fleet.Task, run fleet.Run) {
	rec.task, rec.run = task, run
	rec.seen.Store(int64(run.Rev))
}

// write commits what enter puts in the run's journal. It may call enter more than once.
func (rec *records) write(ctx context.Context, enter func(*rules.Journal)) error {
	_, err := rec.decide(ctx, func(j *rules.Journal) rules.Action {
		enter(j)
		return rules.Action{}
	})
	return err
}

// next commits what the rules make of an action's result, and returns the next action.
// If that is DoFinish, the commit has ended the run.
func (rec *records) next(ctx context.Context, last rules.Result) (rules.Action, error) {
	return rec.decide(ctx, func(j *rules.Journal) rules.Action { return j.Next(last) })
}

// decision is a rule's answer on one reading of the records.
type decision struct {
	journal *rules.Journal
	action  rules.Action
	change  fleet.Change
}

func (rec *records) decide(ctx context.Context, rule func(*rules.Journal) rules.Action) (rules.Action, error) {
	ask := func() decision {
		j := rules.NewJournal(rec.host.Moment(), rec.task, rec.run)
		return decision{journal: j, action: rule(j)}
	}
	defer func() { rec.seen.Store(int64(rec.run.Rev)) }()

	// Few others write to a live run or its task, so the copies at hand are tried first.
	// The end of a run touches other records too, and needs one consistent reading of all.
	d := ask()
	var err error
	if d.action.Kind != rules.DoFinish {
		if err = rec.complete(ctx, rec.host.Store.Reader, &d); err == nil {
			err = rec.host.Store.Commit(ctx, d.change)
		}
	}
	stale := fleet.Conflict.Of(err)
	if stale || d.action.Kind == rules.DoFinish {
		err = rec.host.Store.Update(ctx, func(from store.Reader) (fleet.Change, error) {
			if err := rec.read(ctx, from); err != nil {
				return fleet.Change{}, err
			}
			d = ask()
			err := rec.complete(ctx, from, &d)
			return d.change, err
		})
	}
	if stale {
		rec.poke() // What has changed may be for the watcher to act on.
	}
	if err == nil && !d.change.Empty() {
		rec.settle(ctx, d)
	}
	return d.action, err
}

// complete gives a decision its change, after reading the other records that this touches.
func (rec *records) complete(ctx context.Context, from store.Reader, d *decision) (err error) {
	switch j := d.journal; {
	case d.action.Kind == rules.DoFinish:
		dossier, err := from.DossierToFinish(ctx, rec.id.Task)
		if err != nil {
			return err
		}
		if j.FailsAsBase() {
			if dossier.Repo, err = peersOf(ctx, from, dossier.Task); err != nil {
				return err
			}
		}
		if dossier.Charged, err = chargedBeside(ctx, from, dossier); err != nil {
			return err
		}
		d.change, err = j.Finish(dossier, d.action.Verdict)
		return err
	case !j.Changed():
		return nil
	case j.HasAccountNews():
		accounts, err := from.Accounts(ctx)
		if err != nil {
			return err
		}
		j.TellAccounts(accounts.Get(rec.run.Account), accounts.Get(fleet.AgentRecord(rec.run.Agent)))
	}
	rec.seen.Store(int64(rec.run.Rev) + 1) // So that the loop does not take this commit for another's.
	d.change, err = d.journal.Change()
	return err
}

// settle brings the copies in line with a change that the store has taken.
func (rec *records) settle(ctx context.Context, d decision) {
	defer rec.committed()
	if d.action.Kind == rules.DoFinish {
		rec.host.ForgetEnvs(ctx, d.change)
		rec.task = d.change.Tasks[slices.IndexFunc(d.change.Tasks, func(t fleet.Task) bool { return t.ID == rec.id.Task })]
		rec.run = d.change.Runs[slices.IndexFunc(d.change.Runs, func(run fleet.Run) bool { return run.ID == rec.id })]
		return
	}
	if d.journal.HasAccountNews() { // That may have released the run's account, or stopped it.
		rec.host.Home.Wake()
	}
	rec.hold(d.journal.Committed())
}

func chargedBeside(ctx context.Context, from store.Reader, own fleet.Dossier) (charged []fleet.Dossier, err error) {
	for _, id := range own.ChargedTasks() {
		dossier, err := from.Dossier(ctx, id)
		if err != nil {
			return nil, err
		}
		charged = append(charged, dossier)
	}
	return charged, nil
}

func peersOf(ctx context.Context, from store.Reader, t fleet.Task) (peers fleet.Peers, err error) {
	if peers.Tasks, err = from.Tasks(ctx, store.Filter{States: fleet.UnfinishedStates()}); err != nil {
		return peers, err
	}
	peers.Tasks = slices.DeleteFunc(peers.Tasks, func(other fleet.Task) bool {
		return other.Spec.Place.InPlace || other.Spec.Place.Repository() != t.Spec.Place.Repository()
	})
	peers.Gates, err = from.Gates().Open(ctx)
	peers.Gates = slices.DeleteFunc(peers.Gates, func(g fleet.Gate) bool { return g.Kind != fleet.GateBase })
	return peers, err
}
