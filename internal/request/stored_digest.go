package request

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// This file is a stored format. The store keeps a digest of each request that has an id: the operation's name, and the
// SHA-256 of the JSON of what was asked. A client may repeat a request after midwatch has been upgraded, and if the
// digest then differs, the repeat is refused as another request under the same id.
//
// So the names, order and types of the fields below never change, whatever the request types are called. A new field
// goes at the end of its struct with `omitempty`, which leaves the digests of requests that do not use it as they were.
// service/testdata/stored_requests.json holds digests from the first release.

// Key identifies a request in the store. The zero Key is a request with no id, which is never taken for a repeat.
type Key struct {
	ID     string // that its caller chose
	Digest string
	Err    error // what is wrong with the id; it is reported when the request is made
}

// Operation returns the name of the operation that a stored digest is of.
func Operation(digest string) string {
	name, _, _ := strings.Cut(digest, " ")
	return name
}

func newKey[T any](id, operation string, asked T) Key {
	const maxID = 200
	if len(id) > maxID {
		return Key{Err: fleet.Invalid.Errorf("the request id is over %d bytes", maxID)}
	}
	if id == "" {
		return Key{}
	}
	data, err := json.Marshal(asked)
	return Key{
		ID:     id,
		Digest: fmt.Sprintf("%s %x", operation, sha256.Sum256(data)),
		Err:    cmp.Or(CheckText("the request id", id), err),
	}
}

// hashedSettings is {} and never null, which is how every front end has sent no settings.
func hashedSettings(s Settings) map[string][]string {
	if s == nil {
		return map[string][]string{}
	}
	return s
}

type hashedLanding struct {
	Into   string
	Squash bool
	Review []string
}

func hashLanding(l Landing) hashedLanding {
	return hashedLanding{l.Into, l.Squash, l.Review} //nolint:staticcheck // A conversion would tie the stored names to the request's.
}

type hashedTask struct {
	Prompt   string
	Command  []string
	Title    string
	Dir      string
	Base     string
	Service  string
	Pool     string
	Priority int
	After    []fleet.TaskID
	InPlace  bool
	Keep     bool
	External bool
	Landing  hashedLanding
	Settings map[string][]string
	PR       bool     `json:",omitempty"`
	On       string   `json:",omitempty"`
	Issue    string   `json:",omitempty"`
	Follows  []int    `json:",omitempty"`
	At       Time     `json:",omitempty"`
	Cron     Cron     `json:",omitempty"`
	Tags     []string `json:",omitempty"`
}

// AddKey is the key of adding tasks, whose folders are absolute and whose predecessors are sorted.
func AddKey(id string, tasks []NewTask) Key {
	hashed := make([]hashedTask, len(tasks))
	for i, n := range tasks {
		hashed[i] = hashedTask{
			n.Prompt, n.Command, n.Title, n.Repo, n.Base, n.Service, n.Pool, n.Priority, n.After, n.InPlace, n.Keep, n.External,
			hashLanding(n.Landing), hashedSettings(n.Settings), n.PR, n.On, n.Issue, n.Follows, n.At, n.Cron, n.Tags,
		}
	}
	return newKey(id, "add", hashed)
}

// hashedSelection is a task's id as TaskID writes it, if that is all of the selection.
type hashedSelection Selection

func (s hashedSelection) MarshalJSON() ([]byte, error) {
	if id := Selection(s).One(); id != 0 {
		return json.Marshal(id)
	}
	return json.Marshal(struct {
		IDs []fleet.TaskRange
		hashedFilters
	}{s.Tasks, hashFilters(Selection(s))})
}

type hashedFilters struct {
	State []fleet.TaskState `json:",omitempty"`
	Tag   []string          `json:",omitempty"`
}

func hashFilters(s Selection) hashedFilters { return hashedFilters{s.State, s.Tag} }

// Key identifies the request in the store.
func (e Edit) Key() Key {
	return newKey(e.RequestID, "edit", struct {
		Of            hashedSelection
		Prompt, Title *string
		Priority      *int
		After         *[]fleet.TaskID
		Tags          *[]string
		Settings      map[string][]string
		Reload        bool
		At            Time
		Cron          Cron
		UnsetEnv      []string `json:",omitempty"`
	}{
		hashedSelection(e.Of), e.Prompt, e.Title, e.Priority, e.After, e.Tags, hashedSettings(e.Settings), e.Reload, e.At, e.Cron,
		e.UnsetEnv,
	})
}

// Key identifies the request in the store.
func (r Review) Key() Key {
	type hashedComment struct {
		File         string
		Line         int
		Deleted      bool
		Quote, Words string
	}
	var comments []hashedComment
	for _, c := range r.Comments {
		comments = append(comments, hashedComment{c.File, c.Line, c.Deleted, c.Quote, c.Words}) //nolint:staticcheck // See hashLanding.
	}
	return newKey(r.RequestID, "review", struct {
		Of                 hashedSelection
		Decision           fleet.Decision
		Commit, Text, Into string
		Comments           []hashedComment
		Squash, Accept     bool
	}{hashedSelection(r.Of), r.Decision, r.Commit, r.Text, r.Into, comments, r.Squash, r.Accept})
}

// EvictKey is the key of evicting the owners of several tasks.
func EvictKey(of Selection, r Requeue) Key {
	return newKey(r.RequestID, "requeue", struct {
		Of                         hashedSelection
		Reason, Fingerprint, Owner string
	}{hashedSelection(of), r.Reason, r.Fingerprint, r.Owner})
}

// Key identifies the request in the store.
func (r Retry) Key() Key {
	return newKey(r.RequestID, "retry", struct {
		Task      hashedSelection
		Note      string
		Settings  map[string][]string
		Rollback  bool
		RequestID string
		Reload    bool `json:",omitempty"`
	}{hashedSelection(r.Of), r.Note, hashedSettings(r.Settings), r.Rollback, r.RequestID, r.Reload})
}

// Key identifies the request in the store.
func (r Reply) Key() Key {
	tasks, _ := json.Marshal(hashedSelection(r.Of)) // A selection always has a form.
	asked := []string{strings.Trim(string(tasks), `"`), r.Text}
	if r.Interrupt {
		asked = append(asked, "interrupt")
	}
	return newKey(r.RequestID, "reply", asked)
}

// Key identifies the request in the store.
func (l Land) Key() Key {
	return newKey(l.RequestID, "land", struct {
		IDs []fleet.TaskRange
		hashedLanding
		Accept bool   `json:",omitempty"`
		All    bool   `json:",omitempty"`
		Dir    string `json:",omitempty"`
		Undo   bool   `json:",omitempty"`
		hashedFilters
	}{l.Tasks, hashLanding(l.Landing), l.Accept, l.All, l.Repo, l.Undo, hashFilters(l.Selection)})
}

// Key identifies the request in the store.
func (c Cleanup) Key() Key {
	return newKey(c.RequestID, "clean", struct {
		Tasks     []fleet.TaskRange
		Dir       string
		DryRun    bool
		Force     bool
		RequestID string
		hashedFilters
	}{c.Tasks, c.Repo, c.DryRun, c.Force, c.RequestID, hashFilters(c.Selection)})
}

// Key identifies the request in the store.
func (n NewPipeline) Key() Key {
	return newKey(n.RequestID, "pipeline-start", struct {
		Formula  string
		Dir      string
		Base     string
		Service  string
		Priority int
		On       string `json:",omitempty"`
		Vars     map[string]string
		Settings map[string][]string
		Every    *time.Duration
		At       Time `json:",omitempty"`
		Cron     Cron `json:",omitempty"`
	}{n.Formula, n.Repo, n.Base, n.Service, n.Priority, n.On, n.Vars, hashedSettings(n.Settings), n.Every.Given(), n.At, n.Cron})
}

// Key identifies the request in the store, once its options have been tidied and its tasks settled.
func (n NewGate) Key() Key {
	return newKey(n.RequestID, "gate-open", struct {
		Question    string
		Why         string
		Options     []string // [] and never null
		Recommended string
		Tasks       []fleet.TaskID
		RequestID   string
	}{n.Question, n.Why, append([]string{}, n.Options...), n.Recommendation, n.Tasks, n.RequestID})
}

// Key identifies the request in the store.
func (a Answer) Key() Key {
	return newKey(a.RequestID, "gate-resolve", struct {
		Gate      string
		Option    string
		Note      string
		RequestID string
	}{a.Gate, a.Option, a.Note, a.RequestID})
}

// Key identifies the request in the store.
func (b BreakerReset) Key() Key {
	return newKey(b.RequestID, "breaker-reset", [2]string{b.Service, b.Agent})
}

// Key identifies the request in the store.
func (c Claim) Key() Key {
	return newKey(c.RequestID, "claim", struct {
		Task      fleet.TaskID
		Owner     string
		Lease     *time.Duration
		RequestID string
	}{c.Task, c.Owner, c.Lease.Given(), c.RequestID})
}

// Key identifies the request in the store.
func (h Heartbeat) Key() Key {
	return newKey(h.RequestID, "heartbeat", struct {
		Task      fleet.TaskID
		Token     string
		Progress  *string
		Lease     *time.Duration
		RequestID string
	}{h.Task, h.Token, h.Progress, h.Lease.Given(), h.RequestID})
}

// Key identifies the request in the store.
func (r Requeue) Key() Key {
	return newKey(r.RequestID, "requeue", struct {
		Task        fleet.TaskID
		Token       string
		Reason      string
		Fingerprint string
		Owner       string
		Force       bool
		RequestID   string
	}{r.Task, r.Token, r.Reason, r.Fingerprint, r.Owner, r.Force, r.RequestID})
}

// Key identifies the request in the store.
func (s Submission) Key() Key {
	return newKey(s.RequestID, "submit", struct {
		Tasks     []fleet.TaskID
		Tokens    []string
		Result    string
		Branch    string
		Commit    string
		RequestID string
	}{s.Tasks(), s.Tokens(), s.Result, s.Branch, s.Commit, s.RequestID})
}

// ReportKey is the key of filing a report, which is hashed in the form in which reports are stored.
func ReportKey(id string, r fleet.Report) Key { return newKey(id, "report", r) }

// CancelKey is the key of cancelling tasks.
func CancelKey(id string, of Selection) Key { return newKey(id, "cancel", hashedSelection(of)) }

// TaskKey identifies the request in the store, when it is about tasks.
func (p Pause) TaskKey(of Selection) Key { return pauseKey(p, hashedSelection(of)) }

// AccountKey identifies the request in the store, when it is about an account's record, of which the fleet has one too.
func (p Pause) AccountKey(record string) Key { return pauseKey(p, record) }

func pauseKey[T any](p Pause, subject T) Key {
	switch {
	case p.Resume:
		return newKey(p.RequestID, "resume", subject)
	case p.Until == "":
		return newKey(p.RequestID, "pause", subject)
	}
	return newKey(p.RequestID, "pause", struct {
		Subject T
		Until   Time
	}{subject, p.Until})
}

// AckKey is the key of acknowledging an alert.
func AckKey(id, alert string) Key { return newKey(id, "alert-ack", alert) }

// DrainHostKey is the key of draining a host, or of resuming it.
func DrainHostKey(id, host string, draining bool) Key {
	return newKey(id, "host-drain", [2]string{host, strconv.FormatBool(draining)})
}

// ForgetHostKey is the key of forgetting a host.
func ForgetHostKey(id, host string) Key { return newKey(id, "host-forget", host) }

// CancelPipelineKey is the key of cancelling a pipeline.
func CancelPipelineKey(id string, pipeline int64) Key { return newKey(id, "pipeline-cancel", pipeline) }

// ResumePipelineKey is the key of resuming a pipeline.
func ResumePipelineKey(id string, pipeline int64) Key { return newKey(id, "pipeline-resume", pipeline) }

// UnscheduleKey is the key of ending a formula's schedules.
func UnscheduleKey(id, formula, service string) Key {
	return newKey(id, "unschedule", [2]string{formula, service})
}

// TickKey is the key of a tick.
func TickKey(id string) Key { return newKey(id, "tick", "") }

// FindingKey is the key under which a patrol opens the gate for one episode of a finding.
func FindingKey(episode string) Key { return newKey("patrol-"+episode, "patrol-gate", episode) }
