package service

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

// The types here are the JSON that users' programs read. Fields may be added,
// but none may go or change its meaning.

// Task is a task as users see it.
type Task struct {
	ID       fleet.TaskID    `json:"id"`
	Title    string          `json:"title"`
	State    fleet.TaskState `json:"state"`
	Reason   string          `json:"reason"`
	Agent    string          `json:"agent"`
	Service  string          `json:"service"`
	Pool     string          `json:"pool"`
	On       string          `json:"on"`
	Host     string          `json:"host"` // that has its work, in a store that hosts share
	Paused   bool            `json:"paused"`
	Priority int             `json:"priority"`
	After    []fleet.TaskID  `json:"after"`
	Parent   *fleet.TaskID   `json:"parent"`

	Repo         string          `json:"repo"`
	Remote       string          `json:"remote"` // that has its branch, if that is not in Repo
	Branch       string          `json:"branch"`
	Workdir      string          `json:"workdir"`
	HasWorktree  bool            `json:"has_worktree"`
	WorktreeKept string          `json:"worktree_kept"`
	BaseCommit   string          `json:"base_commit"`
	Commit       string          `json:"commit"`
	Snapshot     string          `json:"snapshot"`
	Changes      *fleet.Diffstat `json:"changes"`
	Cleaned      bool            `json:"cleaned"`

	Into     string    `json:"into"` // where it is to land
	Squash   bool      `json:"squash"`
	Review   []string  `json:"review"`
	Evidence *Evidence `json:"evidence"`

	Issue       string `json:"issue"`
	PullRequest string `json:"pull_request"`

	Pipeline *string `json:"pipeline"`
	Step     string  `json:"step"`
	Findings string  `json:"findings"`

	External       bool           `json:"external"`
	Owner          string         `json:"owner"`
	HeartbeatAt    *time.Time     `json:"last_heartbeat_at"`
	LeaseExpiresAt *time.Time     `json:"lease_expires_at"`
	Progress       string         `json:"progress"`
	Set            []fleet.TaskID `json:"set"`
	Handoffs       int            `json:"handoff_count"`
	FailedAttempts int            `json:"attempt_count"`
	Interventions  int            `json:"stale_requeue_count"`
	Fingerprint    string         `json:"last_finding_fingerprint"`

	Result   string    `json:"result"`
	Strikes  int       `json:"strikes"`
	Attempts int       `json:"attempts"`
	Tokens   *int64    `json:"tokens"`
	CostUSD  *float64  `json:"cost_usd"`
	AddedAt  time.Time `json:"added_at"`
	MovedAt  time.Time `json:"updated_at"`
	Runs     []Run     `json:"runs"`
	Landings []Run     `json:"landings"`
}

// AllRuns returns the task's runs and landings, oldest first.
func (t Task) AllRuns() []Run {
	return slices.SortedStableFunc(slices.Values(slices.Concat(t.Runs, t.Landings)), func(a, b Run) int { return a.StartedAt.Compare(b.StartedAt) })
}

// LiveRun returns the task's run or landing that has not ended, or nil.
func (t Task) LiveRun() *Run {
	for _, runs := range [][]Run{t.Runs, t.Landings} {
		if n := len(runs); n > 0 && runs[n-1].EndedAt == nil {
			return &runs[n-1]
		}
	}
	return nil
}

// Evidence is what a task's work last passed.
type Evidence struct {
	Run      *fleet.RunID `json:"run"`
	Worker   string       `json:"worker"`
	Commit   string       `json:"commit"`
	Checks   []Step       `json:"checks"`
	Waived   bool         `json:"waived"`
	Reviewer string       `json:"reviewer"`
	Review   string       `json:"review"`
	LandedOn string       `json:"landed_on"`
}

// Detail is a task with what only `show` has room for.
type Detail struct {
	Task
	Prompt   string       `json:"prompt"`
	Command  []string     `json:"command"`
	Setup    []string     `json:"setup"`
	Checks   []string     `json:"checks"`
	Notes    []string     `json:"notes"`
	Setback  string       `json:"setback"` // what went wrong last, as its next run or worker is told
	Gates    []Gate       `json:"gates"`
	Children []Task       `json:"children"`
	Claims   []EndedClaim `json:"claims"`
	Reports  []Report     `json:"reports"` // the latest, of all its runs
}

// EndedClaim is an outside worker's attempt.
type EndedClaim struct {
	Owner       string        `json:"owner"`
	ClaimedAt   time.Time     `json:"claimed_at"`
	EndedAt     time.Time     `json:"ended_at"`
	Outcome     fleet.Outcome `json:"outcome"`
	Reason      string        `json:"reason"`
	Fingerprint string        `json:"fingerprint"`
	Commit      string        `json:"commit"`
}

func viewClaim(c fleet.Claim) EndedClaim { return EndedClaim(c) }

// Run is a run as users see it.
type Run struct {
	ID        fleet.RunID    `json:"id"`
	State     fleet.RunState `json:"state"`
	Outcome   fleet.Outcome  `json:"outcome"`
	Reason    string         `json:"reason"`
	Evidence  string         `json:"evidence"`
	ExitCode  *int           `json:"exit_code"`
	SessionID string         `json:"session_id"`
	Resumed   bool           `json:"resumed"`
	Agent     string         `json:"agent"`
	Host      string         `json:"host"`
	StartedAt time.Time      `json:"started_at"`
	EndedAt   *time.Time     `json:"ended_at"`
	Tokens    *int64         `json:"tokens"`
	CostUSD   *float64       `json:"cost_usd"`

	Turns      int         `json:"turns"`
	Memory     *units.Size `json:"memory"` // now; only an Overview measures it
	PeakMemory *units.Size `json:"peak_memory"`
	SubAgents  []SubAgent  `json:"sub_agents"`
	Activity   string      `json:"activity"`
	QuietSince *time.Time  `json:"quiet_since"`
	Warnings   []string    `json:"warnings"`
	Steps      []Step      `json:"steps"`
}

// Duration is how long the run took, or has taken so far.
func (r Run) Duration() time.Duration {
	if r.EndedAt == nil {
		return max(time.Since(r.StartedAt), 0)
	}
	return max(r.EndedAt.Sub(r.StartedAt), 0)
}

// SubAgent is an agent that a run's agent has started.
type SubAgent struct {
	Title    string    `json:"title"`
	Activity string    `json:"activity"`
	ActiveAt time.Time `json:"active_at"`
}

// Step is one command of a run.
type Step struct {
	Name     string   `json:"name"`
	Command  string   `json:"command"`
	Ending   string   `json:"ending"`
	ExitCode *int     `json:"exit_code"`
	Seconds  *float64 `json:"seconds"`
}

// Gate is a question for a person.
type Gate struct {
	ID             string         `json:"id"`
	Kind           fleet.GateKind `json:"kind"`
	Question       string         `json:"question"`
	Why            string         `json:"why"`
	Remedy         string         `json:"remedy"`
	Options        []string       `json:"options"`
	Recommendation string         `json:"recommendation"`
	Tasks          []fleet.TaskID `json:"tasks"`
	OpenedAt       time.Time      `json:"opened_at"`
	OpenedBy       string         `json:"opened_by"`

	ResolvedAt *time.Time `json:"resolved_at"`
	ResolvedBy string     `json:"resolved_by"`
	Answer     string     `json:"answer"`
	Note       string     `json:"note"`
}

// Alert is an open finding.
type Alert struct {
	ID       string    `json:"id"`
	Key      string    `json:"key"`
	Type     string    `json:"type"`
	Priority string    `json:"priority"`
	Message  string    `json:"message"`
	OpenedAt time.Time `json:"opened_at"`
	Acked    bool      `json:"acked"`
	// Echo marks one that says no more than its task's gate does.
	Echo bool `json:"-"`
}

// Breaker is a service and agent with strikes against them.
type Breaker struct {
	Service   string       `json:"service"`
	Agent     string       `json:"agent"`
	Open      bool         `json:"open"`
	Strikes   int          `json:"strikes"`
	LastError string       `json:"last_error"`
	Task      fleet.TaskID `json:"task"`
	OpenedAt  *time.Time   `json:"opened_at"`
}

// Event is a line of the log.
type Event struct {
	ID     int64           `json:"id"`
	At     time.Time       `json:"at"`
	Actor  string          `json:"actor"`
	Kind   fleet.EventKind `json:"kind"`
	Task   *fleet.TaskID   `json:"task"`
	Run    *fleet.RunID    `json:"run"`
	From   string          `json:"from"`
	To     string          `json:"to"`
	Reason string          `json:"reason"`
}

func viewTask(t fleet.Task, reason string, runs []fleet.Run) Task {
	landing := t.Landing()
	v := Task{
		ID: t.ID, Title: t.Title, State: t.State, Reason: text.Clean(reason),
		Agent: t.Spec.Agent.Name, Service: t.Spec.Service, Pool: t.Spec.Pool, Priority: t.Spec.Priority,
		After: listed(t.Spec.After), Parent: optional(t.Parent),
		Branch: t.Work.Branch, Workdir: filepath.Join(t.Work.Dir, t.Spec.Place.Subdir),
		HasWorktree: !t.Spec.Place.InPlace && t.Work.Tree != fleet.TreeAbsent, WorktreeKept: t.Work.Kept,
		BaseCommit: t.Work.Start, Commit: t.Work.Head, Snapshot: t.Work.Snapshot, Changes: t.Work.Changes,
		Result: t.Result, Strikes: t.Strikes, Attempts: t.Spec.Limits.Attempts,
		AddedAt: t.AddedAt, MovedAt: t.MovedAt, Runs: []Run{}, Landings: []Run{},
		Cleaned: t.Work.Cleaned, Into: landing.Into, Squash: landing.Squash, Review: []string{},
		External: t.Spec.External, Owner: t.Lease.Owner, HeartbeatAt: optional(t.Lease.HeartbeatAt), LeaseExpiresAt: optional(t.Lease.Ends()),
		Progress: t.Lease.Progress, Set: listed(t.Candidate.Set), Handoffs: t.Tally.Handoffs, FailedAttempts: t.Tally.Attempts, Interventions: t.Interventions,
	}
	if v.On, v.Host = t.Spec.On, t.Work.Host; t.Spec.Place.Travels() {
		v.Remote = t.Spec.Place.Remote
	}
	v.Issue, v.PullRequest = t.Spec.Issue.URL(), t.Pull.URL
	if part := t.Spec.Part; part.Pipeline != 0 {
		v.Pipeline, v.Step, v.Findings = new(strconv.FormatInt(part.Pipeline, 10)), part.Step, t.Findings
	}
	if n := len(t.Tally.Findings); n > 0 {
		v.Fingerprint = t.Tally.Findings[n-1]
	}
	if t.Spec.External || t.Work.Submitted != "" { // No branch or worktree is midwatch's.
		v.Branch, v.Workdir = t.Work.Submitted, filepath.Join(t.Spec.Place.Root, t.Spec.Place.Subdir)
		v.BaseCommit = cmp.Or(v.BaseCommit, t.Spec.Place.Base)
	}
	if landing.Human {
		v.Review = append(v.Review, Human)
	}
	if landing.Reviewer != nil {
		v.Review = append(v.Review, landing.Reviewer.Name)
	}
	if p := t.Proof; p.Exists() {
		v.Evidence = &Evidence{optional(p.Run), p.Worker, p.Commit, views(p.Checks, viewStep), p.Waived, p.Reviewer, p.Review, p.Merge.Into}
	}
	if t.Spec.Place.GitDir != "" {
		v.Repo = t.Spec.Place.Root
	}
	var usage fleet.Usage
	for _, run := range runs {
		if usage = usage.Plus(run.Usage); run.ID.Lands() {
			v.Landings = append(v.Landings, viewRun(run))
		} else {
			v.Runs = append(v.Runs, viewRun(run))
		}
	}
	v.Tokens, v.CostUSD = usage.Tokens, usage.CostUSD
	return v
}

func viewRun(r fleet.Run) Run {
	v := Run{
		ID: r.ID, State: r.State, SessionID: r.Session, Resumed: r.Resumed, Host: r.Host,
		StartedAt: r.StartedAt, EndedAt: optional(r.EndedAt), Tokens: r.Usage.Tokens, CostUSD: r.Usage.CostUSD,
		Activity: r.Pulse.Activity, QuietSince: optional(r.Pulse.QuietSince),
		Agent: r.Agent, Turns: r.Turns, PeakMemory: optional(r.Peak),
		SubAgents: views(r.SubAgents, func(s fleet.SubAgent) SubAgent { return SubAgent{s.Title, s.Activity, s.ActiveAt} }),
		Warnings:  listed(r.Warnings), Steps: views(r.Steps, viewStep),
	}
	if r.State.Ended() {
		v.Outcome, v.Reason, v.Evidence = r.Verdict.Outcome, r.Verdict.Reason, r.Verdict.Detail
	}
	if agent := r.AgentStep(); agent != nil && agent.Exit != nil {
		v.ExitCode = agent.Exit.Code
	}
	return v
}

func viewStep(s fleet.Step) Step {
	v := Step{Name: s.Name, Command: s.Command}
	if s.Exit != nil {
		v.Ending, v.ExitCode = s.Exit.String(), s.Exit.Code
		v.Seconds = optional(s.Exit.Duration.Seconds())
	}
	return v
}

func viewGate(g fleet.Gate) Gate {
	return Gate{
		ID: strconv.FormatInt(g.ID, 10), Kind: g.Kind, Question: text.Clean(g.Question), Why: text.Clean(g.Why), Remedy: g.Remedy,
		Options: g.Options, Recommendation: g.Recommended, Tasks: listed(g.Tasks), OpenedAt: g.OpenedAt, OpenedBy: g.OpenedBy,
		ResolvedAt: optional(g.ResolvedAt), ResolvedBy: g.ResolvedBy, Answer: g.Answer, Note: g.Note,
	}
}

func commandOf(s fleet.Script) string { return s.Command }

func viewAlert(a fleet.Alert) Alert {
	return Alert{strconv.FormatInt(a.ID, 10), a.Key, a.Type, a.Priority.String(), a.Message, a.OpenedAt, a.Acked, a.Quiet || rules.GuardsOneTask(a)}
}

func viewBreaker(b fleet.Breaker) Breaker {
	return Breaker{b.Service, b.Agent, b.Open(), b.Strikes, b.LastError, b.Task, optional(b.OpenedAt)}
}

func viewEvent(e fleet.Event) Event {
	v := Event{ID: e.ID, At: e.At, Actor: e.Actor, Kind: e.Kind, Task: optional(e.Task), From: e.From, To: e.To, Reason: e.Reason}
	if e.Run != 0 {
		v.Run = &fleet.RunID{Task: e.Task, Number: e.Run}
	}
	return v
}

// views never returns nil, so that an empty list is [] in JSON.
func views[T, V any](records []T, view func(T) V) []V {
	all := make([]V, len(records))
	for i, record := range records {
		all[i] = view(record)
	}
	return all
}

func listed[T any](items []T) []T { return append([]T{}, items...) }

// optional makes a zero value null in JSON.
func optional[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
