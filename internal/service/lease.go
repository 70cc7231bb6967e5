package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/rules"
	"github.com/midwatch/midwatch/internal/store"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

// Limits on what an outside worker may send.
const (
	maxName   = 200 // an owner or a fingerprint
	maxResult = units.MiB
	maxSet    = 100
)

// Leased is a worker's hold on a task.
type Leased struct {
	Task      *Detail    `json:"task"` // null if nothing was ready
	Token     *string    `json:"token"`
	ExpiresAt *time.Time `json:"expires_at"`
	// StartFrom, of a claim, is the commits that the work should contain: those of its predecessors, or else its base.
	StartFrom []string `json:"start_from,omitempty"`
}

// Claim asks for a task.
type Claim struct {
	Task      fleet.TaskID // or 0 for the first that is left for outside workers
	Owner     string
	Lease     *time.Duration
	RequestID string
}

// Claim leases a ready task to an outside worker.
func (s *Service) Claim(ctx context.Context, c Claim) (Leased, error) {
	settings, err := LoadConfig(s.env, "")
	if err = cmp.Or(checkName("the owner", c.Owner), err); err != nil {
		return Leased{}, err
	}
	if c.Owner == "" {
		return Leased{}, fleet.Invalid.Errorf("a claim needs an owner").Try("name the worker with --owner")
	}
	if c.Task == 0 && s.Actor.Kind == fleet.ByRun {
		return Leased{}, rules.MayGovern(s.Actor, "claim any task but a child that it names")
	}
	q := newRequest(c.RequestID, "claim", c)
	q.contended = true
	return once(ctx, s, q, func(r store.Reader) (change fleet.Change, none Leased, err error) {
		m, id := s.moment(), c.Task
		if id == 0 {
			queue, err := r.Unclaimed(ctx, m.Now, 1)
			if len(queue) == 0 {
				return change, none, err
			}
			id = queue[0].ID
		}
		d, err := r.Dossier(ctx, id)
		if err != nil || c.Task == 0 && d.Fleet.Pause != nil {
			return change, none, err
		}
		if m.Actor.Kind == fleet.ByPerson {
			m.Actor = fleet.Actor{Kind: fleet.ByWorker, Name: c.Owner}
		}
		lease := fleet.Lease{Owner: c.Owner, Token: strings.ToLower(rand.Text()), Length: *cmp.Or(c.Lease, &settings.Watchdog.Lease)}
		if change, err = rules.Claim(m, d, lease); err != nil {
			return change, none, err
		}
		leased, err := s.leased(ctx, r, change.Tasks[0])
		if err == nil {
			leased.StartFrom, err = s.startFrom(ctx, r, d.Task)
		}
		return change, leased, err
	})
}

func (s *Service) startFrom(ctx context.Context, r store.Reader, t fleet.Task) ([]string, error) {
	if t.Spec.Place.InPlace {
		return nil, nil
	}
	if t.Work.Head != "" {
		return []string{t.Work.Head}, nil
	}
	predecessors, err := r.TasksByID(ctx, t.Spec.After)
	if err != nil {
		return nil, err
	}
	return s.tree(t).StartFrom(ctx, predecessors), nil
}

func checkName(what, name string) error {
	if name != text.Line(name, maxName) || !utf8.ValidString(name) {
		return fleet.Invalid.Errorf("%s must be one line of plain text, of at most %d characters", what, maxName)
	}
	return nil
}

func (s *Service) leased(ctx context.Context, r store.Reader, t fleet.Task) (Leased, error) {
	detail, err := s.detail(ctx, r, t)
	return Leased{Task: &detail, Token: &t.Lease.Token, ExpiresAt: optional(t.Lease.Ends())}, err
}

// Heartbeat says that a worker or a run is still at it.
type Heartbeat struct {
	Task      fleet.TaskID // a run may leave it out
	Token     string       // a run has none
	Progress  *string      // if it has made any; the words may be empty
	Lease     *time.Duration
	RequestID string
}

// Heartbeat renews a worker's lease. Inside a run, it tells the daemon of progress that no output shows.
func (s *Service) Heartbeat(ctx context.Context, h Heartbeat) (Leased, error) {
	progress := *cmp.Or(h.Progress, new(""))
	if err := checkWords("the progress", progress, maxNote); err != nil {
		return Leased{}, err
	}
	progress = text.Line(progress, 300)
	if h.Token == "" {
		return s.pulse(ctx, h)
	}
	return once(ctx, s, newRequest(h.RequestID, "heartbeat", h), func(r store.Reader) (change fleet.Change, leased Leased, err error) {
		t, err := r.Task(ctx, h.Task)
		if err == nil {
			change, err = rules.Heartbeat(s.moment(), t, h.Token, progress, h.Lease)
		}
		if err == nil {
			leased, err = s.leased(ctx, r, change.Tasks[0])
		}
		if err == nil { // Its holder has those, and a request's result is stored.
			leased.Task.Prompt, leased.Task.Notes, leased.Task.Setback, leased.Task.Claims = "", []string{}, "", []EndedClaim{}
			leased.Task.Reports = []Report{}
		}
		return change, leased, err
	})
}

// pulse is a run's heartbeat, for a caller that wants its task in reply.
func (s *Service) pulse(ctx context.Context, h Heartbeat) (Leased, error) {
	step, inside := Within(s.env)
	if !inside {
		return Leased{}, errNoToken
	}
	if err := step.Heartbeat(h); err != nil {
		return Leased{}, err
	}
	detail, err := s.Show(ctx, step.run.Task)
	return Leased{Task: &detail}, err
}

var errNoToken = fleet.Invalid.Errorf("no token was given").Try("pass the one from `midwatch claim` with --token")

// Requeue gives a task back. With Force it needs no token, but a Reason.
type Requeue struct {
	Task                       fleet.TaskID
	Token, Reason, Fingerprint string
	Owner                      string // with Force, evict only this one
	Force                      bool
	RequestID                  string
}

// Requeue ends a worker's lease, and makes its task ready again.
func (s *Service) Requeue(ctx context.Context, back Requeue) (Detail, error) {
	switch {
	case back.Force && strings.TrimSpace(back.Reason) == "":
		return Detail{}, fleet.Invalid.Errorf("--force needs a --reason").Try("say how you know that its owner is gone")
	case !back.Force && back.Token == "":
		return Detail{}, errNoToken
	}
	if err := cmp.Or(checkWords("the error", back.Reason, maxResult), checkName("the fingerprint", back.Fingerprint)); err != nil {
		return Detail{}, err
	}
	return once(ctx, s, newRequest(back.RequestID, "requeue", back), func(r store.Reader) (change fleet.Change, after Detail, err error) {
		d, err := r.Dossier(ctx, back.Task)
		switch {
		case err != nil:
		case back.Force:
			change, err = rules.Evict(s.moment(), d, fleet.Lease{Owner: back.Owner, Token: back.Token}, back.Reason, back.Fingerprint)
		default:
			change, err = rules.Requeue(s.moment(), d.Task, back.Token, text.Clean(text.Tail(back.Reason, int(maxNote))), back.Fingerprint)
		}
		if err == nil {
			after, err = s.detail(ctx, r, change.Tasks[0])
		}
		return change, after, err
	})
}

// Submission is a worker's result for one task, or for several as one set.
type Submission struct {
	Tasks          []fleet.TaskID
	Tokens         []string // one for each, in any order
	Result         string
	Branch, Commit string // with neither, the result is all
	RequestID      string
}

// Submit ends a worker's leases with its work.
func (s *Service) Submit(ctx context.Context, sub Submission) ([]Detail, error) {
	switch sub.Tasks = distinct(sub.Tasks); {
	case len(sub.Tokens) == 0:
		return nil, errNoToken
	case len(sub.Tasks) > maxSet:
		return nil, fleet.Invalid.Errorf("a set can have at most %d tasks", maxSet)
	}
	if err := cmp.Or(checkWords("the result", sub.Result, maxResult), checkText("the branch or commit", sub.Branch, sub.Commit)); err != nil {
		return nil, err
	}
	var held []fleet.Dossier
	defer func() {
		for _, d := range held {
			ForgetEnv(ctx, s.store.Reader, s.Home, d.Task.Env)
		}
	}()
	return once(ctx, s, newRequest(sub.RequestID, "submit", sub), func(r store.Reader) (change fleet.Change, after []Detail, err error) {
		if held, err = s.dossiers(ctx, r, sub.Tasks); err == nil {
			change, err = s.submit(ctx, sub, held)
		}
		for _, id := range sub.Tasks {
			if i := slices.IndexFunc(change.Tasks, func(t fleet.Task) bool { return t.ID == id }); err == nil {
				var detail Detail
				detail, err = s.detail(ctx, r, change.Tasks[i])
				after = append(after, detail)
			}
		}
		return change, after, err
	})
}

func (s *Service) submit(ctx context.Context, sub Submission, held []fleet.Dossier) (none fleet.Change, err error) {
	m := s.moment()
	if sub.Branch == "" && sub.Commit == "" {
		return rules.Submit(m, held, sub.Tokens, sub.Result, false)
	}
	// A stale token is the first thing to say, whatever else is wrong.
	if _, err := rules.Submit(m, held, sub.Tokens, sub.Result, true); err != nil {
		return none, err
	}
	var commit string
	for i, d := range held {
		if d.Task.Spec.Place.InPlace {
			return none, fleet.Invalid.Errorf("task %d works in place, so it takes a result and no commit", d.Task.ID)
		}
		tree := s.tree(d.Task)
		if commit == "" {
			commit, err = tree.Submission(ctx, ".", sub.Branch, sub.Commit)
		}
		if err == nil {
			err = tree.Adopt(ctx, cmp.Or(sub.Branch, commit), commit)
		}
		if err != nil {
			return none, err
		}
		held[i].Task.Work = tree.Work
	}
	for _, d := range held {
		if err := s.tree(d.Task).Pin(ctx); err != nil {
			return none, err
		}
	}
	return rules.Submit(m, held, sub.Tokens, sub.Result, true)
}
