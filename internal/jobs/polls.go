package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/forge"
	"github.com/midwatch/midwatch/internal/edge/store"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/host"
	"github.com/midwatch/midwatch/internal/rules"
)

// A failure that may pass by itself is an alert once it has happened this often in a row.
const alertingFailures = 3

// poll is a question that is put to a forge again and again.
type poll struct {
	key, what string
	duty      string // the same on every host that has the poll
	every     time.Duration
	stamp     string // when this changes, a poll that is not failing is put at once
	ask       func(context.Context) error
}

// pollRecord is how a poll has fared.
type pollRecord struct {
	next     time.Time
	stamp    string
	failures int // in a row
	trouble  string
}

// forgeWatcher takes labelled issues in, cancels the tasks of closed ones, and follows pull requests. It keeps its own
// time, since a busy loop is no reason to ask a forge more often. The store says which issues have had a task.
type forgeWatcher struct {
	host    *host.Local
	records map[string]pollRecord
	duties  duties
	pulls   *pullFollower
	logged  map[fleet.Issue]string // why each waits
}

func newForgeWatcher(h *host.Local) *forgeWatcher {
	pulls := &pullFollower{host: h, details: map[fleet.TaskID]pullDetails{}}
	return &forgeWatcher{host: h, duties: duties{}, pulls: pulls, logged: map[fleet.Issue]string{}}
}

func (w *forgeWatcher) RunOnce(ctx context.Context) (Pace, error) {
	wait := home.CycleInterval
	polls, err := w.polls(ctx)
	if err != nil {
		return after(wait), err
	}
	w.duties.drop(func(name string) bool {
		return !slices.ContainsFunc(polls, func(p poll) bool { return p.duty == name })
	})
	records, troubles := map[string]pollRecord{}, map[string]string{}
	for _, p := range polls {
		held := w.duties.hold(ctx, w.host.Lease, p.duty)
		if held == nil {
			continue
		}
		record := w.records[p.key]
		if !time.Now().Before(record.next) || record.failures == 0 && record.stamp != p.stamp {
			record = w.try(held, p, record)
		}
		records[p.key] = record
		wait = min(wait, time.Until(record.next))
		if record.trouble != "" {
			troubles[p.key] = record.trouble
		}
	}
	w.records = records
	return after(wait), w.alert(ctx, troubles)
}

func (w *forgeWatcher) try(ctx context.Context, p poll, last pollRecord) pollRecord {
	err := p.ask(ctx)
	next := time.Now().Add(max(p.every, forge.RetryAfter(err)))
	if err == nil {
		return pollRecord{next: next, stamp: p.stamp}
	}
	record := pollRecord{next: next, failures: last.failures + 1, trouble: last.trouble}
	if record.failures == 1 {
		w.host.LogFailure(ctx, p.what, err)
	}
	if forge.Lasting(err) || fleet.Invalid.Of(err) || record.failures >= alertingFailures {
		record.trouble = fmt.Sprintf("Cannot %s: %s.", p.what, text.Line(err.Error(), 1000))
	}
	return record
}

func (w *forgeWatcher) alert(ctx context.Context, troubles map[string]string) error {
	var owner string
	if w.host.Store.Shared() {
		owner = w.host.Name
	}
	return updateAndWake(ctx, w.host, func(r store.Reader) (fleet.Change, error) {
		open, err := r.OpenAlerts(ctx)
		return rules.ForgeAlerts(w.host.Moment(), owner, troubles, open), err
	})
}

// polls puts the closings first, so that nothing new follows a task that is about to be cancelled.
func (w *forgeWatcher) polls(ctx context.Context) (polls []poll, err error) {
	tasks, err := w.host.Store.Issues().Unfinished(ctx)
	if err != nil {
		return nil, err
	}
	settings, byRepo := w.host.Settings.Get(), map[string][]fleet.Task{}
	for _, t := range tasks {
		if on := t.Spec.Issue.Forge; mayUseForge(w.host, t, on) {
			repo := strings.ToLower(on.Web())
			byRepo[repo] = append(byRepo[repo], t)
		}
	}
	for repo, tasks := range byRepo {
		on := tasks[0].Spec.Issue.Forge
		project := projectOn(w.host, on)
		polls = append(polls, poll{
			key: repo, what: "tell which issues of " + repo + " are closed", duty: "closings " + repo,
			every: forge.Interval(project.Forge, project.Intake.Poll, len(tasks)),
			ask:   func(ctx context.Context) error { return intake{w.host, project}.cancelClosed(ctx, tasks) },
		})
	}
	for _, project := range settings.Projects() {
		if project.Intake.Label != "" && w.host.Home.Order() == home.Serve {
			polls = append(polls, poll{
				key: project.Name, what: "take in the issues of the project " + project.Name,
				every: forge.Interval(project.Forge, project.Intake.Poll, 1),
				duty:  "intake " + strings.ToLower(project.Forge.Web()) + " " + project.Intake.Label,
				ask:   func(ctx context.Context) error { return w.takeIn(ctx, project) },
			})
		}
	}
	ofPulls, err := w.pulls.polls(ctx)
	return append(polls, ofPulls...), err
}

// projectOn returns the project that the settings have for a repository, or else one with the defaults.
func projectOn(h *host.Local, on fleet.Forge) config.WatchedProject {
	if project, configured := h.Settings.Get().ProjectOn(on); configured {
		return project
	}
	return config.WatchedProject{Forge: on, Intake: config.Intake{Poll: config.DefaultPoll}}
}

func (w *forgeWatcher) takeIn(ctx context.Context, project config.WatchedProject) error {
	waiting, err := intake{w.host, project}.takeIn(ctx)
	for number, why := range waiting {
		if issue := (fleet.Issue{Forge: project.Forge, Number: number}); w.logged[issue] != why {
			w.logged[issue] = why
			w.host.Log.Info("an issue waits", "issue", issue.URL(), "reason", why)
		}
	}
	return err
}
