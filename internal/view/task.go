package view

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
)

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
	Tags     []string        `json:"tags"`

	PausedUntil *time.Time `json:"paused_until"` // when its own pause ends by itself
	// WaitsUntil is the latest of the times that hold it back: its own, the end of a pause, and the beginning of a host's hours.
	WaitsUntil     *time.Time    `json:"waits_until"`
	Cron           string        `json:"cron"` // by which it adds occurrences, instead of running
	LastOccurrence *fleet.TaskID `json:"last_occurrence"`
	OccurrenceOf   *fleet.TaskID `json:"occurrence_of"`

	Sandbox bool `json:"sandbox"`
	// OwnSandbox says that the agent runs in a sandbox of its own, and only the other steps in midwatch's.
	OwnSandbox bool `json:"own_sandbox"`

	Repo        string `json:"repo"`
	Remote      string `json:"remote"` // that has the branch, if the branch is not in Repo
	Branch      string `json:"branch"`
	Workdir     string `json:"workdir"`
	HasWorktree bool   `json:"has_worktree"`
	// Ignored is what its agent has made that no commit holds.
	Ignored      *Ignored        `json:"ignored"`
	WorktreeKept string          `json:"worktree_kept"`
	BaseCommit   string          `json:"base_commit"`
	Commit       string          `json:"commit"`
	Snapshot     string          `json:"snapshot"`
	Changes      *fleet.Diffstat `json:"changes"`
	Cleaned      bool            `json:"cleaned"`

	Into        string      `json:"into"` // where it is to land
	Squash      bool        `json:"squash"`
	Review      []string    `json:"review"`
	Evidence    *Evidence   `json:"evidence"`
	Concerns    []Concern   `json:"concerns"`
	ReviewState ReviewState `json:"review_state" doc:"unreviewed, accepted, rejected or reviewed; empty with no finished work"`
	Cargo       *Cargo      `json:"cargo"` // as it was last measured
	Merged      *Merged     `json:"merged" doc:"how a branch has got its work, if not by its own landing"`

	Undoes   *fleet.TaskID `json:"undoes"`
	UndoneBy *fleet.TaskID `json:"undone_by"`

	Issue       string          `json:"issue"`
	PullRequest string          `json:"pull_request"`
	PullState   fleet.PullState `json:"pull_request_state"`
	Following   *Following      `json:"following"` // of its pull request, while that lasts

	Planner bool `json:"planner"` // it writes a plan, and no commit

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

	Result       string    `json:"result"`
	Strikes      int       `json:"strikes"`
	Attempts     int       `json:"attempts"`
	Tokens       *int64    `json:"tokens"`
	CostUSD      *float64  `json:"cost_usd"`
	EstimatedUSD *float64  `json:"estimated_usd"` // beside CostUSD, for the tokens with no reported cost
	AddedAt      time.Time `json:"added_at"`
	MovedAt      time.Time `json:"updated_at"`
	Runs         []Run     `json:"runs"`
	Landings     []Run     `json:"landings"`

	Mark      Badge  `json:"mark" doc:"where it stands"`
	PullMark  *Badge `json:"pull_request_mark"`
	CostWords string `json:"cost" doc:"in words, which say what is estimated or unknown"`
	GistWords string `json:"gist" doc:"its result in a line"`

	// AwaitsApproval means that it is a pipeline's step, which does not start until a person approves.
	AwaitsApproval bool `json:"-"`
	// Held means that the Reason names something which must happen before the task can go on.
	Held bool `json:"-"`
}

// AllRuns returns the task's runs and landings, oldest first.
func (t Task) AllRuns() []Run {
	runs := slices.Concat(t.Runs, t.Landings)
	slices.SortStableFunc(runs, func(a, b Run) int { return a.StartedAt.Compare(b.StartedAt) })
	return runs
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
	Lines    []string     `json:"lines" doc:"its checks and its review, in words"`
}

// Merged is how a branch has got a task's work: by hand, or with another task's landing.
type Merged struct {
	Into  string        `json:"into"`
	With  *fleet.TaskID `json:"with"`
	Words string        `json:"words"`
}

// Detail is a task with what only `show` has room for.
type Detail struct {
	Task
	Particulars
}

// Particulars is what a Detail adds to its task.
type Particulars struct {
	Prompt   string    `json:"prompt"`
	Command  []string  `json:"command"`
	Setup    []string  `json:"setup"`
	Checks   []string  `json:"checks"`
	Env      []string  `json:"env"` // as it was given, with no reference filled in
	Services []Service `json:"services"`
	Teardown []string  `json:"teardown"`
	Protect  []string  `json:"protect"`
	Waive    []string  `json:"waive"`
	Allow    []string  `json:"allow"`
	Notes    []string  `json:"notes"`
	Plan     string    `json:"plan"` // a planner's last valid task file
	Model    string    `json:"model"`
	Limits   Limits    `json:"limits"`
	Target   string    `json:"target" doc:"the branch that it would land on"`
	Unmerged string    `json:"unmerged" doc:"where its finished work is, in words, if that has not landed"`
	Masked   bool      `json:"masked" doc:"its prompt or its checks have a secret, and so are not as they were written"`
	// Folder and Base are where the task was added, and the commit if a person named one.
	Folder   string       `json:"-"`
	Base     string       `json:"-"`
	Setback  string       `json:"setback"` // what went wrong last, as its next run or worker is told
	Gates    []Gate       `json:"gates"`
	Children []Task       `json:"children"`
	Claims   []EndedClaim `json:"claims"`
	Reports  []Report     `json:"reports"` // the latest, of all its runs
}

// Service is a command that lives beside a task's runs.
type Service struct {
	Command string `json:"command"`
	Ready   string `json:"ready"`
}

func serviceOf(s fleet.Service) Service { return Service{s.Command, s.Ready} }

// EndedClaim is an outside worker's attempt.
type EndedClaim struct {
	Owner       string        `json:"owner"`
	ClaimedAt   time.Time     `json:"claimed_at"`
	EndedAt     time.Time     `json:"ended_at"`
	Outcome     fleet.Outcome `json:"outcome"`
	Reason      string        `json:"reason"`
	Fingerprint string        `json:"fingerprint"`
	Commit      string        `json:"commit"`
	Mark        Badge         `json:"mark"`
}

func claimOf(c fleet.Claim) EndedClaim {
	return EndedClaim{c.Owner, c.ClaimedAt, c.EndedAt, c.Outcome, c.Reason, c.Fingerprint, c.Commit, outcomeBadge(c.Outcome)}
}

// Run is a run as users see it.
type Run struct {
	ID           fleet.RunID    `json:"id"`
	State        fleet.RunState `json:"state"`
	Outcome      fleet.Outcome  `json:"outcome"`
	Reason       string         `json:"reason"`
	Evidence     string         `json:"evidence"`
	ExitCode     *int           `json:"exit_code"`
	SessionID    string         `json:"session_id"`
	Resumed      bool           `json:"resumed"`
	Steerable    bool           `json:"steerable"` // a reply would reach its agent with no stop
	Agent        string         `json:"agent"`
	Account      string         `json:"account"`
	Model        string         `json:"model"`
	Host         string         `json:"host"`
	StartedAt    time.Time      `json:"started_at"`
	EndedAt      *time.Time     `json:"ended_at"`
	Tokens       *int64         `json:"tokens"`
	CostUSD      *float64       `json:"cost_usd"`
	EstimatedUSD *float64       `json:"estimated_usd"` // beside CostUSD, for the tokens with no reported cost

	Turns      int         `json:"turns"`
	Memory     *units.Size `json:"memory"` // now; only an Overview measures it
	PeakMemory *units.Size `json:"peak_memory"`
	SubAgents  []SubAgent  `json:"sub_agents"`
	Activity   string      `json:"activity"`
	QuietSince *time.Time  `json:"quiet_since"`
	Warnings   []string    `json:"warnings"`
	Steps      []Step      `json:"steps"`
	Services   []Step      `json:"services"`
	Port       *int        `json:"port"` // the first of its block
	TempDir    string      `json:"tmpdir"`
	Denied     []Denial    `json:"denied"`

	Mark       Badge  `json:"mark" doc:"its outcome, or else its state"`
	SpentWords string `json:"spent" doc:"its tokens and cost, in words"`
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
	Doubt    string   `json:"doubt"` // why a check's result does not count
}

func taskOf(t fleet.Task, reason string, runs []fleet.Run) Task {
	landing := t.Landing()
	v := Task{
		ID: t.ID, Title: t.Title, Tags: listed(t.Tags), State: t.State, Reason: text.Clean(reason),
		Agent: t.Spec.Agent.Name, Service: t.Spec.Service, Pool: t.Spec.Pool, Priority: t.Spec.Priority,
		After: listed(t.Spec.After), Parent: optional(t.Parent),
		Branch: t.Work.Branch, Workdir: filepath.Join(t.Work.Dir, t.Spec.Place.Subdir),
		HasWorktree: !t.Spec.Place.InPlace && t.Work.Tree != fleet.TreeAbsent, WorktreeKept: t.Work.Kept, Ignored: ignoredOf(t),
		BaseCommit: t.Work.Start, Commit: t.Work.Head, Snapshot: t.Work.Snapshot, Changes: t.Work.Changes,
		Result: t.Result, Strikes: t.Strikes, Attempts: t.Spec.Limits.Attempts,
		AddedAt: t.AddedAt, MovedAt: t.MovedAt, Runs: []Run{}, Landings: []Run{},
		Cleaned: t.Work.Cleaned, Into: landing.Into, Squash: landing.Squash, Review: []string{},
		External: t.Spec.External, Owner: t.Lease.Owner,
		HeartbeatAt: optional(t.Lease.HeartbeatAt), LeaseExpiresAt: optional(t.Lease.Ends()),
		Progress: t.Lease.Progress, Set: listed(t.Candidate.Set),
		Handoffs: t.Tally.Handoffs, FailedAttempts: t.Tally.Attempts, Interventions: t.Interventions,
		On: t.Spec.On, Host: t.Work.Host, Issue: t.Spec.Issue.URL(), PullRequest: t.Pull.URL,
		PullState: t.PullState(), Following: followingOf(t),
		Concerns: Each(t.Concerns, concernOf), Cargo: cargoOf(t.Work.Cargo), Undoes: optional(t.Spec.Undoes), UndoneBy: undoneBy(t),
		PausedUntil: optional(t.PausedUntil), Cron: t.Cron.Expression,
		LastOccurrence: optional(t.Cron.Last), OccurrenceOf: optional(t.OccurrenceOf),
		ReviewState: reviewStateOf(t), Sandbox: t.Spec.Sandbox.On, OwnSandbox: t.Spec.Sandbox.On && t.Spec.Agent.OwnSandbox,
	}
	if t.Spec.Planning.On {
		v.Planner, v.Branch, v.Changes = true, "", nil
	}
	if t.Spec.Place.Travels() {
		v.Remote = t.Spec.Place.Remote
	}
	if part := t.Spec.Part; part.Pipeline != 0 {
		v.Pipeline, v.Step = new(strconv.FormatInt(part.Pipeline, 10)), part.Step
		v.Findings = t.Findings
		v.AwaitsApproval = t.State == fleet.TaskBlocked && part.Gate != "" && t.Runs == 0 && len(t.Stranded) == 0
	}
	if n := len(t.Tally.Findings); n > 0 {
		v.Fingerprint = t.Tally.Findings[n-1]
	}
	if t.Spec.External || t.Work.Submitted != "" { // No branch or worktree is midwatch's.
		v.Branch = t.Work.Submitted
		v.Workdir = filepath.Join(t.Spec.Place.Root, t.Spec.Place.Subdir)
		v.BaseCommit = cmp.Or(v.BaseCommit, t.Spec.Place.Base)
	}
	if t.Repeats() && !t.Spec.Place.InPlace { // Each occurrence has its own.
		v.Branch, v.Workdir = "", ""
	}
	if landing.Human {
		v.Review = append(v.Review, request.Human)
	}
	if landing.Reviewer != nil {
		v.Review = append(v.Review, landing.Reviewer.Name)
	}
	if p := t.Proof; p.Exists() {
		v.Evidence = &Evidence{
			Run: optional(p.Run), Worker: p.Worker, Commit: p.Commit, Checks: Each(p.Checks, stepOf), Waived: p.Waived,
			Reviewer: p.Reviewer, Review: p.Review, LandedOn: p.Merge.Into,
		}
		v.Evidence.Lines = v.Evidence.CheckLines()
		if t.Undone.Happened() && t.Undone.Landing == p.Merge {
			v.Evidence.LandedOn = ""
		}
	}
	if t.Spec.Place.GitDir != "" {
		v.Repo = t.Spec.Place.Root
	}
	var usage fleet.Usage
	for _, run := range runs {
		usage = usage.Plus(run.Usage)
		if run.ID.Lands() {
			v.Landings = append(v.Landings, runOf(run))
		} else {
			v.Runs = append(v.Runs, runOf(run))
		}
	}
	v.Tokens, v.CostUSD, v.EstimatedUSD = usage.Tokens, usage.CostUSD, usage.Estimate()
	v.word()
	return v
}

func runOf(r fleet.Run) Run {
	v := Run{
		ID: r.ID, State: r.State, SessionID: r.Session, Resumed: r.Resumed, Host: r.Host,
		StartedAt: r.StartedAt, EndedAt: optional(r.EndedAt),
		Tokens: r.Usage.Tokens, CostUSD: r.Usage.CostUSD, EstimatedUSD: r.Usage.EstimatedUSD,
		Activity: r.Pulse.Activity, QuietSince: optional(r.Pulse.QuietSince),
		Agent: r.Agent, Account: r.Account, Model: r.Model, Turns: r.Turns, PeakMemory: optional(r.Peak),
		Steerable: r.Listens(),
		SubAgents: Each(r.SubAgents, func(s fleet.SubAgent) SubAgent { return SubAgent{s.Title, s.Activity, s.ActiveAt} }),
		Warnings:  listed(r.Warnings), Steps: Each(r.Steps, stepOf), Denied: denialsOf(r),
		Services: Each(r.Services, stepOf), Port: optional(r.Allotment.Port), TempDir: r.Allotment.TempDir,
	}
	if r.State.Ended() {
		v.Outcome, v.Reason, v.Evidence = r.Verdict.Outcome, r.Verdict.Reason, r.Verdict.Detail
	}
	if agent := r.AgentStep(); agent != nil && agent.Exit != nil {
		v.ExitCode = agent.Exit.Code
	}
	v.Mark, v.SpentWords = runBadge(r), v.Spent()
	return v
}

func stepOf(s fleet.Step) Step {
	v := Step{Name: s.Name, Command: mask.WithoutTags(s.Command)}
	if s.Exit != nil {
		v.Ending, v.ExitCode = s.Exit.String(), s.Exit.Code
		v.Seconds = optional(s.Exit.Duration.Seconds())
	}
	if s.Doubt != nil {
		v.Doubt = s.Doubt.Reason
	}
	return v
}

func commandOf(s fleet.Script) string { return s.Command }
