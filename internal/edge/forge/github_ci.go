package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
)

// progress is how far a check run, a job or a workflow's run has come.
type progress struct {
	Status     string `json:"status"`
	Conclusion string `json:"conclusion"`
}

func (p progress) state() State {
	switch p.Status {
	case "in_progress":
		return Running
	case "waiting": // A deployment awaits approval, and may for good.
		return None
	case "completed":
	default:
		return Pending
	}
	switch p.Conclusion {
	case "success", "neutral":
		return Success
	case "skipped":
		return None
	case "cancelled", "stale", "action_required":
		return Stopped
	}
	return Failure
}

// stopReason says why something is Stopped.
func (p progress) stopReason() string {
	return map[string]string{
		"cancelled": faultCancelled, "stale": "it never ended", "action_required": "it waits for a person to approve it or to act",
	}[p.Conclusion]
}

// wireCheckRun is a check run, or a job of Actions, which is also one and has the same id.
type wireCheckRun struct {
	progress
	ID          int64     `json:"id"`
	Name        string    `json:"name"`
	URL         string    `json:"html_url"`
	StartedAt   time.Time `json:"started_at"`
	CompletedAt time.Time `json:"completed_at"`
	Suite       struct {
		ID int64 `json:"id"`
	} `json:"check_suite"`
	App struct {
		Slug string `json:"slug"`
	} `json:"app"`
	Output struct {
		Title   string `json:"title"`
		Summary string `json:"summary"`
	} `json:"output"`
}

const actionsApp = "github-actions"

func (run wireCheckRun) check(workflow string) Check {
	c := Check{
		Name: run.Name, State: run.state(), StartedAt: run.StartedAt.UTC(), EndedAt: run.CompletedAt.UTC(),
		URL: run.URL, CheckRun: run.ID, Job: run.App.Slug == actionsApp,
	}
	if workflow != "" {
		c.Name = workflow + " / " + c.Name
	}
	if c.State == Failure {
		c.Summary = text.Head(text.Paragraphs(run.Output.Title, run.Output.Summary), maxLogBytes/2)
	}
	c.Summary = cmp.Or(run.stopReason(), c.Summary)
	return c
}

// wireRun is one run of a workflow.
type wireRun struct {
	progress
	ID        int64     `json:"id"`
	Name      string    `json:"name"`
	Path      string    `json:"path"`
	URL       string    `json:"html_url"`
	Event     string    `json:"event"`
	Workflow  int64     `json:"workflow_id"`
	Suite     int64     `json:"check_suite_id"`
	StartedAt time.Time `json:"run_started_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// title is the workflow's file, since a run's name can be made from its commit or its event.
func (run wireRun) title() string {
	file, _, _ := strings.Cut(run.Path, "@")
	return cmp.Or(file[strings.LastIndexByte(file, '/')+1:], run.Name)
}

func (run wireRun) check() Check {
	c := Check{Name: run.title(), State: run.state(), StartedAt: run.StartedAt.UTC(), URL: run.URL, Summary: run.stopReason()}
	if !c.State.Active() {
		c.EndedAt = run.UpdatedAt.UTC()
	}
	if c.State == Failure {
		c.Summary = "The workflow failed before any job had started. Its file may be invalid: " + run.Path
	}
	return c
}

// counts reports whether a run has a say in its commit's CI: it was not skipped, and no other has taken its place.
func (run wireRun) counts(among []wireRun) bool {
	return run.Conclusion != "skipped" && !slices.ContainsFunc(among, func(other wireRun) bool {
		if other.Workflow != run.Workflow || other.Conclusion == "skipped" {
			return false
		}
		// A workflow that runs for both a push and its pull request often cancels one of the two.
		return other.Event == run.Event && other.ID > run.ID ||
			other.Event != run.Event && run.Conclusion == "cancelled" && other.Conclusion != "cancelled"
	})
}

// checks asks all three of GitHub's sources. Statuses and check runs know nothing of each other, and only a
// workflow's run tells of jobs that have yet to be made, or never were.
func (g gitHubRepo) checks(ctx context.Context, commit string) ([]Check, error) {
	checks, err := g.statusChecks(ctx, commit)
	if err != nil {
		return nil, err
	}
	runs, runsErr := list(ctx, g.server, g.at("/actions/runs").where("head_sha", commit).under("workflow_runs"), itself[wireRun])
	if runsErr != nil && !Lasting(runsErr) {
		return nil, runsErr
	}
	checkRuns, err := g.checkRuns(ctx, commit, runsErr == nil)
	switch {
	case Denied.Of(err) && Denied.Of(runsErr): // What cannot be seen must not pass for green.
		why := fmt.Sprintf("the token in %s needs the right to read Actions", g.server.tokenEnv)
		return append(checks, Check{Name: "GitHub Actions", State: Stopped, Summary: why}), nil
	case Denied.Of(err): // No fine-grained token can be given the right to a private repository's check runs.
		checkRuns, err = g.jobsOf(ctx, runs)
	}
	return append(checks, currentChecks(runs, checkRuns)...), err
}

// checkRuns remembers a denial for an hour if Actions can be read instead, since every denial counts against the limit.
func (g gitHubRepo) checkRuns(ctx context.Context, commit string, hasActions bool) ([]wireCheckRun, error) {
	subject := fmt.Sprintf("check runs denied %s%s", g.server.url, g.root)
	var deniedAt time.Time
	if hasActions && g.server.memory.recall(subject, &deniedAt) && time.Since(deniedAt).Abs() < time.Hour {
		return nil, g.server.errorf(Denied, "the token in %s cannot read check runs", g.server.tokenEnv)
	}
	all, err := list(ctx, g.server, g.at("/commits/%s/check-runs", url.PathEscape(commit)).under("check_runs"), itself[wireCheckRun])
	if Denied.Of(err) {
		g.server.memory.keep(subject, time.Now())
	}
	return all, err
}

// vouchForUnseenChecks refuses a pull request whose check runs the token cannot read, unless GitHub says that all have passed.
func (g gitHubRepo) vouchForUnseenChecks(ctx context.Context, number int) error {
	p, _, err := g.readPull(ctx, number)
	if err != nil || !p.ref().Open || p.MergeState == "clean" || p.MergeState == "has_hooks" {
		return err
	}
	if _, err := g.checkRuns(ctx, p.Head.SHA, true); !Denied.Of(err) {
		return err
	}
	const format = "GitHub calls #%d %q, so a check that the token in %s cannot read may not have passed"
	return g.server.errorf(Refused, format, number, p.MergeState, g.server.tokenEnv)
}

// jobsOf lists the jobs of those runs that have gone wrong. The others can speak for themselves.
func (g gitHubRepo) jobsOf(ctx context.Context, runs []wireRun) (all []wireCheckRun, err error) {
	for _, run := range runs {
		if state := run.state(); !run.counts(runs) || state != Failure && state != Stopped {
			continue
		}
		jobs, err := list(ctx, g.server, g.at("/actions/runs/%d/jobs", run.ID).under("jobs"), func(job wireCheckRun) wireCheckRun {
			job.Suite.ID, job.App.Slug = run.Suite, actionsApp
			return job
		})
		if err != nil {
			return nil, err
		}
		all = append(all, jobs...)
	}
	return all, nil
}

// currentChecks leaves out what has been run again. GitHub does that only within one suite, and a commit has a suite for each run.
func currentChecks(runs []wireRun, checkRuns []wireCheckRun) (checks []Check) {
	type identity struct {
		app, name string
		run       int64
	}
	seen, states := map[identity]bool{}, map[int64][]State{}
	slices.SortStableFunc(checkRuns, func(a, b wireCheckRun) int { return cmp.Compare(b.ID, a.ID) })
	for _, from := range checkRuns {
		var run wireRun
		if i := slices.IndexFunc(runs, func(r wireRun) bool { return r.Suite == from.Suite.ID }); i >= 0 {
			run = runs[i]
		}
		id := identity{app: from.App.Slug, name: from.Name, run: run.ID}
		if seen[id] || from.Conclusion == "skipped" || run.ID != 0 && !run.counts(runs) {
			continue
		}
		seen[id] = true
		checks = append(checks, from.check(run.title()))
		states[run.ID] = append(states[run.ID], from.state())
	}
	for _, run := range runs {
		if run.counts(runs) && !accountFor(states[run.ID], run.state()) {
			checks = append(checks, run.check())
		}
	}
	return checks
}

// accountFor reports whether the states of a run's jobs say all that the run's own does.
func accountFor(jobs []State, run State) bool {
	switch run {
	case None:
		return true
	case Pending, Running:
		return slices.ContainsFunc(jobs, State.Active)
	case Failure, Stopped:
		return slices.Contains(jobs, Failure) || slices.Contains(jobs, Stopped)
	default:
		return len(jobs) > 0
	}
}

// overran is how Actions says that a job was cancelled for its own slowness, which is a real failure.
var overran = text.Pattern(`exceeded the maximum execution time`)

func (g gitHubRepo) explain(ctx context.Context, _ string, c Check, failed *FailedJob) error {
	if c.CheckRun == 0 {
		return nil
	}
	ofJob, ofFiles, err := g.annotations(ctx, c.CheckRun)
	if err != nil && !Lasting(err) {
		return err
	}
	var logErr error
	if c.Job {
		logErr = g.explainJob(ctx, c, failed)
	}
	if failed.Log == "" {
		failed.Log = text.Paragraphs(c.Summary, strings.Join(slices.Concat(ofJob, ofFiles), "\n"))
	}
	if fault := faultIn(ofJob...); fault != "" {
		failed.Fault = fault
	} else if i := slices.IndexFunc(ofJob, overran().MatchString); i >= 0 {
		failed.Fault, failed.Log = "", text.Paragraphs(failed.Log, ofJob[i])
	}
	return logErr
}

func (g gitHubRepo) explainJob(ctx context.Context, c Check, failed *FailedJob) error {
	job, err := get[wireJob](ctx, g.server, g.at("/actions/jobs/%d", c.CheckRun))
	switch {
	case Missing.Of(err): // A workflow has made this check run by itself.
		return nil
	case err != nil:
		return err
	case len(job.Steps) == 0:
		failed.Fault = cmp.Or(failed.Fault, faultNotStarted)
		return nil
	}
	// This holds for a token that may not read the annotations, too.
	if !slices.ContainsFunc(job.Steps, func(s wireStep) bool { return s.Conclusion == "failure" || s.Conclusion == "timed_out" }) {
		failed.Fault = cmp.Or(failed.Fault, "it ended though no step had failed, as when its runner is lost")
	}
	return g.readJobLog(ctx, job, failed)
}

// annotations returns the first of a check run's errors, which is also where Actions says why it failed a job.
func (g gitHubRepo) annotations(ctx context.Context, checkRun int64) (ofJob, ofFiles []string, err error) {
	type wireAnnotation struct {
		Level   string `json:"annotation_level"`
		Path    string `json:"path"`
		Line    int    `json:"start_line"`
		Message string `json:"message"`
	}
	all, err := get[[]wireAnnotation](ctx, g.server, g.at("/check-runs/%d/annotations", checkRun).where("per_page", "50"))
	for _, a := range all {
		switch {
		case a.Level != "failure":
		case a.Path == "" || a.Path == ".github":
			ofJob = append(ofJob, a.Message)
		default:
			ofFiles = append(ofFiles, fmt.Sprintf("%s:%d: %s", a.Path, a.Line, a.Message))
		}
	}
	return ofJob, ofFiles, err
}
