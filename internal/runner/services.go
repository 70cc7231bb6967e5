package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/edge/step"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
)

// A service is a step under a keeper of its own. No goroutine holds it: the runner looks after it beside whichever step is live.

// untilReady is the script of a step of readiness. It tries its argument until that passes, and prints each answer that is new.
// It gives up if the shell does not find a program, which no waiting would mend.
const untilReady = `until said=$(/bin/sh -c "$1" 2>&1); do
	code=$?
	[ "$said" = "$last" ] || printf '%s\n' "$said"
	[ $code != 127 ] || exit $code
	last=$said
	sleep 0.2
done`

var (
	// notNeeded has no outcome, since the service has done no wrong.
	notNeeded    = fleet.Stop{Reason: "the run needs it no more"}
	serviceEnded = fleet.Stop{Outcome: fleet.SetupFailed, Reason: "its service has ended"}
)

// startService starts the service that a step of readiness tests, unless an earlier daemon has.
func (r *runner) startService(ctx context.Context, ready rules.Action) error {
	if ready.Service.Name == "" {
		return nil
	}
	folder := r.folder(ready.Service.Name)
	if phase, _, err := r.group.executor.Probe(folder); err != nil || phase != step.Unstarted {
		return err
	}
	_, err := r.launch(ctx, rules.Action{Step: ready.Service, Dir: ready.Dir}, folder)
	return err
}

// awaitedServiceEnded reports whether the service that was started last has ended.
func (r *runner) awaitedServiceEnded() bool {
	services := r.records.run.Services
	phase, _, err := r.group.executor.Probe(r.folder(services[len(services)-1].Name))
	return err == nil && phase != step.Alive
}

// pauseServices freezes the services together with the run, or lets them go on.
func (r *runner) pauseServices() (err error) {
	for _, service := range r.records.run.LiveServices() {
		folder := r.folder(service.Name)
		if phase, _, _ := r.group.executor.Probe(folder); phase == step.Alive { // Unknown counts as alive.
			err = errors.Join(err, r.group.executor.SetPaused(folder, r.frozen()))
		}
	}
	return err
}

// endedServices returns, with their exits, the services that have ended though their records say otherwise. A service
// that has failed its test is ended first, so that a second try finds its port free.
func (r *runner) endedServices(ctx context.Context, a rules.Action, exit fleet.Exit) (ended []fleet.Step, err error) {
	for _, service := range r.records.run.LiveServices() {
		phase, _, err := r.group.executor.Probe(r.folder(service.Name))
		if err != nil {
			return nil, err
		}
		if unready := service.Name == a.Service.Name && !exit.OK(); phase == step.Alive && !unready {
			continue
		}
		if service.Exit, err = r.endService(ctx, service); err != nil {
			return nil, err
		}
		ended = append(ended, service)
	}
	return ended, nil
}

// stopServices ends the services one by one, the last first, since it may depend on the others.
func (r *runner) stopServices(ctx context.Context) (result rules.Result, err error) {
	for _, service := range slices.Backward(r.records.run.LiveServices()) {
		if service.Exit, err = r.endService(ctx, service); err != nil {
			return result, err
		}
		result.Services = append(result.Services, service)
	}
	tree := r.tree()
	return result, r.unlessDamage(ctx, errors.Join(tree.Files().AfterStep(ctx, fleet.StepService, true), tree.Guard().Disarm(ctx)))
}

// endService returns a service's exit once its processes are proven gone.
func (r *runner) endService(ctx context.Context, service fleet.Step) (*fleet.Exit, error) {
	exit, err := r.endProcesses(ctx, service.Name, notNeeded, r.records.task.Spec.Limits.Grace)
	if err != nil {
		return nil, err
	}
	folder := r.folder(service.Name)
	if exit.Stop == nil || *exit.Stop == notNeeded {
		exit.Denials = r.denials(rules.Action{Step: service}, folder)
	}
	_, err = r.ingest(ctx, folder)
	return &exit, err
}

// serviceEvidence returns the last output of the service that a step of readiness has tested, and then the test's own.
func (r *runner) serviceEvidence(ready rules.Action, tested string) string {
	served := r.tailOf(r.folder(ready.Service.Name).Stdout(), fleet.MaxEvidence)
	return text.Paragraphs(strings.TrimSpace(served), text.Tail(tested, fleet.MaxEvidence/4))
}

// filesOpenIn returns the files that the processes with some markers have open, as far as that can be seen.
func filesOpenIn(markers []string) (paths []string) {
	table, _ := proc.Scan()
	for _, marker := range markers {
		for _, p := range proc.Marked(marker)(table) {
			paths = append(paths, p.OpenFiles()...)
		}
	}
	return paths
}
