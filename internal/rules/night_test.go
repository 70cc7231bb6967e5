package rules

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/testkit/expect"
)

// nature is the truth about a task, which the rules cannot see.
type nature struct {
	work     time.Duration   // how long a run must last to end
	failures []fleet.Outcome // how its runs fail before one succeeds
	hopeless fleet.Outcome   // how it fails every time, if it does
}

// trouble is a span in which a provider refuses everything.
type trouble struct {
	from, until time.Time
	verdict     fleet.Verdict
}

// night plays providers, agents and a host against the rules, on a fake clock.
type night struct {
	*world
	random   *rand.Rand
	natures  map[fleet.TaskID]*nature
	troubles map[string][]trouble
	seen     map[fleet.Outcome]int
}

const (
	nightTasks = 200
	nightSlots = 12 // how many runs the host has memory for
	nightStep  = 20 * time.Second
)

func newNight(t expect.Tester, seed uint64) *night {
	n := &night{
		world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)),
		natures: map[fleet.TaskID]*nature{}, troubles: map[string][]trouble{}, seen: map[fleet.Outcome]int{},
	}
	n.lax = true
	for _, account := range []string{"claude", "codex"} {
		at := noon
		for _, v := range []fleet.Verdict{
			verdict(fleet.RateLimited), quota(noon), verdict(fleet.Unavailable), verdict(fleet.Auth), quota(time.Time{}),
		} {
			from := at.Add(n.minutes(10, 30))
			at = from.Add(n.minutes(5, 60))
			if !v.ResetsAt.IsZero() {
				v.ResetsAt = at
			}
			n.troubles[account] = append(n.troubles[account], trouble{from, at, v})
		}
	}
	for range nightTasks {
		n.addTask()
	}
	return n
}

func (n *night) minutes(least, most int) time.Duration {
	return time.Duration(least+n.random.IntN(most-least)) * time.Minute
}

func (n *night) addTask() {
	own := []fleet.Outcome{fleet.Failed, fleet.CheckFailed, fleet.Hung, fleet.Looping, fleet.Timeout, fleet.OutOfMemory}
	id := fleet.TaskID(len(n.tasks) + 1)
	s := spec()
	truth := &nature{work: n.minutes(1, 10)}
	for range n.random.IntN(5) - 2 {
		truth.failures = append(truth.failures, own[n.random.IntN(len(own))])
	}
	if n.random.IntN(4) == 0 {
		truth.failures = append(truth.failures, fleet.Lost)
	}
	switch n.random.IntN(20) {
	case 0:
		truth.hopeless = own[n.random.IntN(len(own))]
	case 1:
		truth.hopeless = fleet.OverBudget
	case 2:
		truth.hopeless = fleet.Lost
	}
	switch n.random.IntN(3) {
	case 0:
		s.Agent = profile("codex")
	case 1:
		s.Fallbacks = fleet.Fallbacks{profile("codex")}
	}
	if earlier := fleet.TaskID(n.random.IntN(3 * int(id))); n.natures[earlier] != nil && n.natures[earlier].hopeless == "" {
		s.After = ids{earlier}
	}
	n.natures[id] = truth
	n.add(s)
}

// step reports whether any task can still move.
func (n *night) step() (more bool) {
	n.pass(nightStep)
	n.moment.Jitter = n.random.Float64()
	var queue []fleet.Task
	for _, id := range n.ids() {
		if n.tasks[id].Live {
			n.advance(n.tasks[id])
		}
	}
	for _, id := range n.ids() {
		if t := n.tasks[id]; t.State == fleet.TaskReady {
			queue = append(queue, t)
		}
	}
	if change := n.capacity().FallBack(n.moment, queue); !change.Empty() {
		n.commit(change, nil)
	}
	capacity := n.capacity()
	more = len(queue)+len(capacity.Live) > 0
	var due []fleet.Task
	for _, t := range queue {
		t = n.tasks[t.ID]
		if t.Wait.Left(n.moment.Now) == 0 {
			due = append(due, t)
		}
	}
	picked := capacity.Pick(due)
	for _, t := range picked[:min(len(picked), nightSlots-len(capacity.Live))] {
		if p := n.accounts[t.Spec.Agent.Account].Pause; p != nil && p.Wait.Left(n.moment.Now) > 0 {
			n.t.Fatalf("task %d started on a paused account", t.ID)
		}
		n.start(t.ID)
	}
	return more
}

func (n *night) advance(t fleet.Task) {
	run := n.runs[t.LastRun()]
	truth := n.natures[t.ID]
	end := func(v fleet.Verdict) {
		n.seen[v.Outcome]++
		n.finish(t.ID, v)
	}
	for _, trouble := range n.troubles[run.Account] {
		if n.moment.Now.After(trouble.from) && n.moment.Now.Before(trouble.until) {
			end(trouble.verdict)
			return
		}
	}
	switch {
	case !run.Answered:
		n.hearAnswer(t.ID)
	case n.moment.Now.Sub(run.StartedAt) < truth.work:
	case truth.hopeless != "":
		end(fleet.Verdict{Outcome: truth.hopeless, Reason: "hopelessly " + string(truth.hopeless)})
	case len(truth.failures) > 0:
		end(verdict(truth.failures[0]))
		truth.failures = truth.failures[1:]
	default:
		end(verdict(fleet.Success))
	}
}

func TestANightEndsWithEveryTaskDoneOrTrulyBlocked(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			n := newNight(t, seed)
			for n.step() {
				if n.moment.Now.Sub(noon) > 12*time.Hour {
					t.Fatal("the night does not end")
				}
			}
			n.auditState()
			for id, task := range n.tasks {
				if hopeless := n.natures[id].hopeless; hopeless == "" {
					expect.Equal(t, fmt.Sprintf("task %d (%s)", id, task.Reason), task.State, fleet.TaskDone)
				} else {
					expect.Equal(t, fmt.Sprint("task ", id), task.State, fleet.TaskBlocked)
					expect.Mentions(t, "its reason", task.Reason, "hopelessly "+string(hopeless))
				}
			}
			for _, outcome := range []fleet.Outcome{fleet.RateLimited, fleet.Unavailable, fleet.Auth, fleet.Lost, fleet.Looping} {
				expect.Equal(t, "the night had "+string(outcome), n.seen[outcome] > 0, true)
			}
			t.Logf("%s, %v", n.moment.Now.Sub(noon), n.seen)
		})
	}
}
