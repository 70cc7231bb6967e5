package rules

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// A task whose pull request is followed is done, except during a round: from when feedback is sent back
// to it until the work that answers that has been pushed.

const (
	// forgeLag is how long a forge may go on showing the head that a push has replaced.
	forgeLag = 5 * time.Minute
	// slowCI is how long a failure waits for the other jobs, so that the agent hears of all at once.
	slowCI = 15 * time.Minute
	// stuckCI is how long CI may take before a person is told. GitHub ends a job after as long.
	stuckCI = 6 * time.Hour
	// mergeRest is how long after a refusal the same merge is tried again.
	mergeRest = 15 * time.Minute
)

// CIState sums up the CI of a commit.
type CIState string

// The states of CI.
const (
	CINone    CIState = "" // nothing has reported
	CIPending CIState = "pending"
	CIGreen   CIState = "green"
	CIRed     CIState = "red" // failed, or stopped
)

// PullFacts is what a forge says of a pull request. It has nothing from those who are not heard.
type PullFacts struct {
	Ended    fleet.PullState // PullMerged or PullClosed, unless it is open
	MergedAs string

	Head, Base string
	Draft      bool
	Mergeable  *bool // nil while the forge has not decided
	Behind     bool  // the forge will not merge it until it has all of its base

	CI       CIState
	Failures []fleet.FailedJob // so far, if CI is pending

	Comments              []fleet.Comment // oldest first
	Approvals, Objections []PullReview    // those that stand

	// Fetched is needed only if WantsFetch says so.
	Fetched *fleet.Fetched
}

// PullReview is someone's verdict on a commit.
type PullReview struct{ Author, Commit string }

// pullWatch is one decision about a followed pull request.
type pullWatch struct {
	d       *draft
	dossier fleet.Dossier
	task    *fleet.Task
	follow  *fleet.PullFollow // the task's
	facts   PullFacts

	// What the agent has not dealt with yet.
	failures []fleet.FailedJob
	comments []fleet.Comment

	troubles map[fleet.PullTrouble]string
}

func newPullWatch(m Moment, dossier fleet.Dossier, facts PullFacts) *pullWatch {
	t := dossier.Task
	return &pullWatch{
		d: m.draft(), dossier: dossier, task: &t, follow: &t.Pull.Follow, facts: facts, troubles: map[fleet.PullTrouble]string{},
	}
}

// FollowPull decides what a forge's facts mean for a task. Feedback goes to the agent, to a gate or into an alert, and is
// never dropped. The same facts again change nothing, until something has stood long enough to be acted on.
func FollowPull(m Moment, dossier fleet.Dossier, facts PullFacts) (fleet.Change, error) {
	w := newPullWatch(m, dossier, facts)
	switch {
	case !dossier.Task.Followed():
	case facts.Ended != "":
		w.end()
	case !w.lags():
		w.observe()
		if w.atRest() {
			w.judge()
			w.offerRound()
			w.weighMerge()
			w.alert()
		}
	}
	if !reflect.DeepEqual(*w.task, dossier.Task) {
		w.d.putTask(*w.task)
	}
	return w.d.done()
}

// WantsFetch reports whether FollowPull would begin a round, for which it needs PullFacts.Fetched.
func WantsFetch(m Moment, dossier fleet.Dossier, facts PullFacts) bool {
	w := newPullWatch(m, dossier, facts)
	if !dossier.Task.Followed() || facts.Ended != "" || w.lags() {
		return false
	}
	w.observe()
	return w.atRest() && w.due() != fleet.Rounds{}
}

// lags reports whether the facts are about a head that midwatch has just replaced.
func (w *pullWatch) lags() bool {
	return w.facts.Head == w.follow.Replaced.Key && !w.stood(w.follow.Replaced, forgeLag)
}

// atRest reports whether nobody works on the task: it is done, or a gate keeps its next round from beginning.
func (w *pullWatch) atRest() bool {
	t := w.task
	return !t.Live && !w.dossier.Attended && (t.State == fleet.TaskDone || w.roundHeld())
}

func (w *pullWatch) roundHeld() bool {
	t, feedback := w.task, w.follow.Feedback
	if t.State != fleet.TaskBlocked || feedback == nil || feedback.AfterRun != t.Runs || t.Told != len(t.Notes) {
		return false
	}
	return !slices.ContainsFunc(w.d.gatesHolding(w.dossier.Gates, t.ID), func(g fleet.Gate) bool {
		return g.Kind != fleet.GateRounds && g.Kind != fleet.GateBudget
	})
}

// sight notes what stands now. An empty key means that nothing does.
func (w *pullWatch) sight(s *fleet.Sighting, key string) {
	switch key {
	case "":
		*s = fleet.Sighting{}
	case s.Key:
	default:
		*s = fleet.Sighting{Key: key, Since: w.d.Now}
	}
}

// stood reports whether something has stood unchanged for a while.
func (w *pullWatch) stood(s fleet.Sighting, while time.Duration) bool {
	return s.Key != "" && fleet.Wait{Since: s.Since, Until: s.Since.Add(while)}.Left(w.d.Now) == 0
}

// observe brings the record up to date with the facts. It goes on during a round, so that what comes meanwhile has had its quiet.
func (w *pullWatch) observe() {
	f, facts := w.follow, w.facts
	if facts.Head != f.Head.Key {
		f.Failures, f.Said = nil, ""
		clearTroubles(w.d, w.task, fleet.TroubleCI)
	}
	w.sight(&f.Head, facts.Head)
	w.failures = slices.DeleteFunc(slices.Clone(facts.Failures), func(j fleet.FailedJob) bool {
		return j.Excuse != "" || slices.Contains(f.Failures, j.Key)
	})
	w.comments = slices.DeleteFunc(slices.Clone(facts.Comments), func(c fleet.Comment) bool { return slices.Contains(f.Heard, c.ID) })

	var pending, lastComment string
	if facts.CI == CIPending {
		pending = facts.Head
	}
	if len(w.comments) > 0 {
		lastComment = w.comments[len(w.comments)-1].ID
	}
	w.sight(&f.Pending, pending)
	w.sight(&f.Comments, lastComment)
	switch {
	case facts.Mergeable != nil && !*facts.Mergeable:
		w.sight(&f.Conflict, facts.Head)
	case facts.Mergeable != nil || facts.Head != f.Conflict.Key: // A busy base must not keep a conflict from being seen.
		w.sight(&f.Conflict, "")
	}
	f.Merging = ""
	setPullState(w.d, w.task, w.state())
}

func (w *pullWatch) state() fleet.PullState {
	switch facts := w.facts; {
	case w.follow.Conflict.Key != "":
		return fleet.PullConflicted
	case facts.CI == CIRed || len(facts.Failures) > 0:
		return fleet.PullRed
	case len(w.comments) > 0 || len(w.objectors()) > 0:
		return fleet.PullChanges
	case facts.CI == CIPending, facts.CI == CINone && !w.stood(w.follow.Head, w.task.Spec.Following.Quiet):
		return fleet.PullPending
	case facts.Draft:
		return fleet.PullDraft
	case len(w.approvers()) == 0 || len(facts.Objections) > 0:
		return fleet.PullUnreviewed
	}
	return fleet.PullReady
}

func (w *pullWatch) approvers() []string { return w.ofPresentWork(w.facts.Approvals) }
func (w *pullWatch) objectors() []string { return w.ofPresentWork(w.facts.Objections) }

// ofPresentWork returns the authors of those reviews that are about the work as it is now.
func (w *pullWatch) ofPresentWork(reviews []PullReview) (authors []string) {
	for _, r := range reviews {
		if r.Commit == w.facts.Head || w.facts.Head == w.task.Pull.Pushed && slices.Contains(w.follow.Alike, r.Commit) {
			authors = append(authors, r.Author)
		}
	}
	return authors
}

func setPullState(d *draft, t *fleet.Task, state fleet.PullState) {
	if t.Pull.State != state {
		t.Pull.State = state
		d.log(fleet.Event{Kind: fleet.EventWatch, Task: t.ID, Reason: "its pull request " + state.Phrase()})
	}
}

// weighMerge records the intent to merge, if that was asked for and nothing speaks against it.
func (w *pullWatch) weighMerge() {
	t, f := w.task, w.follow
	var ready string
	if t.Spec.Following.AutoMerge && t.State == fleet.TaskDone && t.Pull.State == fleet.PullReady && !f.Behind {
		ready = strings.Join(append([]string{w.facts.Head, w.facts.Base}, w.approvers()...), " ")
	}
	w.sight(&f.Ready, ready)
	if f.Refused.Key != ready {
		f.Refused, f.Refusal = fleet.Sighting{}, ""
	}
	if f.Refusal != "" {
		w.trouble(fleet.TroubleMerge, "is ready, but the forge will not merge it: "+f.Refusal)
	}
	switch {
	case !w.stood(f.Ready, t.Spec.Following.Quiet): // One job may pass before the next has reported at all.
	case t.Pull.Stack.On != 0: // A merge would put it in its predecessor's pull request.
	case len(t.OpenConcerns()) > 0:
		w.trouble(fleet.TroubleMerge, "is approved, but is left for you to merge, as it "+describeConcerns(*t))
	case rejectedRider(w.dossier) != 0:
		const words = "is approved, but is left for you to merge, as it has the work of task %d, which was rejected"
		w.trouble(fleet.TroubleMerge, fmt.Sprintf(words, rejectedRider(w.dossier)))
	case w.facts.CI != CIGreen:
		w.trouble(fleet.TroubleMerge, "is approved, but is left for you to merge, as no CI has reported on it")
	case w.facts.Behind && !t.Work.Cleaned:
		f.Behind = true
	case w.facts.Mergeable == nil || len(f.Answers) > 0 || w.dossier.Fleet.Pause != nil:
	case f.Refusal == "" || w.stood(f.Refused, mergeRest):
		f.Merging = w.facts.Head
	}
}

// end records that the pull request was merged or closed. A round has no use then, and what it has made stays on the branch.
func (w *pullWatch) end() {
	t := w.task
	setPullState(w.d, t, w.facts.Ended)
	if w.facts.Ended == fleet.PullMerged {
		t.Pull.MergedAs, t.Pull.MergedHead = w.facts.MergedAs, w.facts.Head
	}
	w.d.change.Clear = append(w.d.change.Clear, refusalsKey(*t))
	inRound := w.follow.Feedback != nil && t.State != fleet.TaskDone
	personsTurn := t.Told != len(t.Notes) || t.ByHand != "" || w.dossier.Attended ||
		slices.ContainsFunc(w.d.gatesHolding(w.dossier.Gates, t.ID), func(g fleet.Gate) bool { return g.Kind == fleet.GateTakeover })
	endFollowing(w.d, t)
	if inRound && !personsTurn {
		abandonRound(w.d, w.dossier, t, fmt.Sprintf("%s %s", t.Pull.URL, w.facts.Ended.Phrase()))
	}
}
