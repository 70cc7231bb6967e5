package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/rules/watch"
)

// probeInterval is the longest time between two probes of a step whose end nothing announces.
const probeInterval = time.Second

func (r *runner) folder(name string) step.Folder {
	return step.Folder(r.host.Home.Step(r.records.id, name))
}

// marker is the entry that is in the environment of all a step's processes.
func (r *runner) marker(name string) string {
	return home.EnvMarker + "=" + r.records.run.MarkerOf(name)
}

// perform sees a step to its end, from wherever it stands: it starts the step,
// adopts it, or reads how it has ended before. So a step runs at most once.
func (r *runner) perform(ctx context.Context, a rules.Action) (rules.Result, error) {
	folder := r.folder(a.Step.Name)
	var agent *listener
	if a.Step.Kind == fleet.StepAgent {
		agent = r.briefing.listener
		r.followAgent(folder)
	}
	w := newWatcher(r, folder, a.Step.Kind, agent)

	exit := r.records.run.Step(a.Step.Name).Exit
	endsNow := exit == nil
	var company watch.Company
	if endsNow {
		r.showSteps(a)
		turn := r.queueCheck(a, folder)
		ended, err := r.hold(ctx, a, w, turn)
		company = turn.leave(ended)
		if err != nil {
			return rules.Result{}, err
		}
		// Once the step's end is on record, no daemon comes back to its inbox.
		if _, err := r.ingest(ctx, folder); err != nil {
			return rules.Result{}, err
		}
		ended.Denials = r.denials(a, folder)
		exit = &ended
	}

	services, err := r.endedServices(ctx, a, *exit)
	if err != nil {
		return rules.Result{}, err
	}
	var unsigned bool
	seen := w.sighting()
	if endsNow {
		if unsigned, err = r.afterStep(ctx, a, *exit, len(services)); err != nil {
			return rules.Result{}, err
		}
		seen.Disk = r.weigh(ctx, a.Step)
	}
	ending := watch.Ending{
		Exit:    *exit,
		Command: r.host.Store.Secrets.Mask(a.Step.Command),
		Stdout:  r.tailOf(folder.Stdout(), 2*fleet.MaxEvidence),
		Stderr:  r.tailOf(folder.Stderr(), 2*fleet.MaxEvidence),
	}
	if a.Step.Kind == fleet.StepCheck && !exit.OK() {
		ending.Undone = r.tree().Files().Undone()
	}
	if a.Service.Name != "" {
		ending.Stdout = r.serviceEvidence(a, ending.Stdout)
		if len(services) > 0 && services[len(services)-1].Name == a.Service.Name && exit.OK() { // Then another's server has answered.
			ending.Exit.Stop = &serviceEnded
		}
	}
	if agent != nil {
		if err := agent.finish(ctx); err != nil {
			return rules.Result{}, err
		}
		ending.Fault = agent.diagnose(ending, modified(folder.Stderr()))
	}
	started, _ := r.group.executor.Started(folder) // A step that never started has no warning.
	return rules.Result{Services: services, Step: rules.StepResult{
		Ending: ending.UnlessDiskFull(a.Step.Kind), Seen: seen, Company: company, Warning: started.Warning, Unsigned: unsigned,
		SigningFailed: a.Step.Kind == fleet.StepCommit && worktree.SigningFailed(ending.Stdout),
	}}, nil
}

// followAgent begins the checkpoints of work that another host may have to take over.
func (r *runner) followAgent(folder step.Folder) {
	if !r.records.task.Spec.Place.Travels() || r.records.id.Lands() {
		return
	}
	r.checkpoints.follow(r.tree(), r.records.run, func() bool {
		phase, _, _ := r.group.executor.Probe(folder) // Unknown counts as alive.
		return phase == step.Ended
	})
}

// hold returns a step's exit once its processes are proven gone.
func (r *runner) hold(ctx context.Context, a rules.Action, w *watcher, turn *turn) (fleet.Exit, error) {
	defer w.search.stop()
	defer r.keeper.Store(nil)
	defer r.yields.Store(false)
	executor, folder := r.group.executor, w.folder
	sweep := func() (fleet.Exit, error) {
		return executor.Recover(ctx, folder, r.marker(a.Step.Name), r.records.task.Spec.Limits.Grace)
	}

	var exited <-chan struct{} // This stays nil for an adopted step.
	neverStarted, launched := a.Fresh, false
	for {
		phase, exit, err := executor.Probe(folder)
		if err == nil && phase == step.Unstarted && !neverStarted {
			// The folder says that the step never ran, but someone may have deleted the evidence.
			if exit, err := sweep(); err != nil || exit.Swept > 0 {
				return exit, err
			}
			neverStarted = true
		}
		switch {
		case err != nil: // Unknown is not dead.
			r.trouble.Store(new(err.Error()))
		case phase == step.Ended:
			return exit, nil
		case phase == step.Lost:
			return sweep()
		case phase == step.Alive:
			r.trouble.Store(nil)
			w.look(ctx)
		case launched:
			return exit, fmt.Errorf("its keeper ended before it started anything: %s", text.LastLine(executor.Complaint(folder)))
		default:
			var stop *fleet.Stop
			if exited, stop, err = r.startIfDue(ctx, a, w, turn); stop != nil || err != nil {
				return fleet.Exit{Stop: stop}, err
			}
			launched = exited != nil
			neverStarted = !launched
		}
		if exited, err = r.await(ctx, w, exited); err != nil {
			return fleet.Exit{}, err
		}
	}
}

// startIfDue starts a step that has never run, unless it must wait or will never start. Then exited is nil.
func (r *runner) startIfDue(
	ctx context.Context, a rules.Action, w *watcher, turn *turn,
) (exited <-chan struct{}, stop *fleet.Stop, err error) {
	if stop := r.stopOf(a.Step.Kind); stop != nil {
		return nil, stop, nil
	}
	if a.Step.Kind == fleet.StepAgent && r.briefing.noLogin != nil {
		return nil, r.briefing.noLogin, nil
	}
	w.reset() // Its clocks start when it does.
	if err := r.pauseServices(); err != nil || r.frozen() {
		turn.pause()
		return nil, nil, err
	}
	if taken, stop, err := turn.take(ctx); !taken || err != nil {
		return nil, stop, err
	}
	if err := r.startService(ctx, a); err != nil {
		return nil, nil, err
	}
	exited, err = r.launch(ctx, a, w.folder)
	return exited, nil, err
}

// await returns when the step is to be probed again. It gives exited back, unless that has closed.
func (r *runner) await(ctx context.Context, w *watcher, exited <-chan struct{}) (<-chan struct{}, error) {
	for {
		wait := w.next()
		if exited == nil {
			wait = min(wait, probeInterval)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-exited:
			return nil, nil
		case <-r.records.changed:
			return exited, r.refreshLive(ctx)
		case <-time.After(wait):
		}
		if !w.glance() || exited == nil && !r.provenAlive(w.folder) {
			return exited, nil
		}
	}
}

func (r *runner) provenAlive(folder step.Folder) bool {
	phase, _, err := r.group.executor.Probe(folder)
	return err == nil && phase == step.Alive
}

// refreshLive reads the records again, and fails if another host has ended the run.
func (r *runner) refreshLive(ctx context.Context) error {
	if err := r.records.refresh(ctx); err != nil || !r.records.run.State.Ended() {
		return err
	}
	return fleet.Conflict.Errorf("another host has ended run %s", r.records.id)
}
