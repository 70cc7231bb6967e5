package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
	"github.com/midwatch/midwatch/internal/units"
)

// An account's delays are multiples of the backoff of the task that was
// refused, so one setting sets the pace of all retries. The comments give them
// for its default.
const (
	slowProbe    = 6  // 1m: the first probe of a bad login, or of a limit with no stated end
	throttleStep = 12 // 2m
	slowestProbe = 30 * time.Minute

	// No usage limit lasts longer than a month; a later reset is a misreading.
	longestLimit = 32 * 24 * time.Hour
	// A person is told of an outage this long, and of a limit that outlasts a night.
	longOutage = 30 * time.Minute
	longLimit  = 12 * time.Hour

	// alike is how many tasks must fail alike before their agent is to blame.
	alike = 3
)

func pace(t fleet.Task) time.Duration { return max(t.Spec.Limits.Backoff, 50*time.Millisecond) }

// refused handles a run that the provider turned away. It reports false if the
// fault is the task's own after all.
func (d *draft) refused(account *fleet.Account, c fleet.Dossier, t *fleet.Task, v fleet.Verdict) bool {
	own := blamed(*account, *t, v)
	t.Outages++
	t.Suspect = v.Outcome == fleet.Unavailable
	t.RefusedAt = d.Now // So each strike takes a new success, and a real outage gives one at most.
	if own {
		return false
	}
	reason := fmt.Sprintf("%s, which is no strike: %s", v.Outcome, v.Reason)
	delay := backoff(pace(*t), t.Outages, d.Jitter)
	if v.Cause == fleet.Contention {
		if !account.Paced {
			d.accountEvent(*account, "paced", "its CLIs collided on starting together, so from now on they start apart")
		}
		account.Paced = true
		d.delay(t, delay, reason)
		return true
	}

	if d.pause(account, *c.Run, pace(*t), v) && v.Outcome == fleet.RateLimited && v.Cause != fleet.Quota {
		account.Throttle = fleet.Throttle{Ramp: fleet.Ramp{Since: account.Pause.Wait.Until, Step: throttleStep * pace(*t)}, Runs: max(c.Peers/2, 1)}
	}
	if v.Cause == fleet.Quota || v.Outcome == fleet.Auth {
		d.again(t, reason)
	} else { // The next probe is left to another task, in case this one is the trouble.
		d.delay(t, min(account.Pause.Wait.Left(d.Now), maxBackoff)+delay, reason)
	}
	return true
}

// blamed reports whether a task is refused again and again while others succeed.
func blamed(account fleet.Account, t fleet.Task, v fleet.Verdict) bool {
	if v.Cause == fleet.Quota || account.Pause != nil || !account.LastSuccess.After(t.RefusedAt) {
		return false
	}
	// Throttling and collisions pick their victims by chance, so those need a longer streak.
	if v.Outcome == fleet.RateLimited || v.Cause == fleet.Contention {
		return t.Outages >= 4
	}
	return t.Outages >= 1
}

// pause stops an account or an agent until its next probe. It reports false for
// a run that started before the pause: ten that fail together are one incident.
func (d *draft) pause(a *fleet.Account, run fleet.Run, pace time.Duration, v fleet.Verdict) (news bool) {
	p := fleet.Pause{Outcome: v.Outcome, Cause: v.Cause, Reason: v.Reason, Began: d.Now, Probes: a.Probation.Probes}
	old := a.Pause
	news = old == nil || probes(run, *old)
	if old != nil {
		p.Began, p.Probes = old.Began, old.Probes
		if news {
			p.Probes++
		}
	}
	delay := backoff(pace, p.Probes+1, d.Jitter)
	if left := v.ResetsAt.Sub(d.Now); left > 0 && left < longestLimit {
		delay = left + min(pace/2, 5*time.Second) // Its clock and ours differ a little.
	} else if v.Outcome == fleet.Auth || v.Cause == fleet.Quota {
		delay = min(slowProbe*delay, slowestProbe)
	}
	if !news && (delay <= old.Wait.Left(d.Now) || v.Outcome == old.Outcome && v.Cause == old.Cause && v.ResetsAt.IsZero()) {
		return false
	}
	p.Wait = fleet.Wait{Since: d.Now, Until: d.Now.Add(delay)}
	a.Pause, a.Ramp, a.Probation = &p, fleet.Ramp{Step: pace}, fleet.Probation{}
	d.accountEvent(*a, "paused", fmt.Sprintf("for %s: %s", units.About(delay), v.Reason))
	d.alertOnPause(*a)
	return news
}

func probes(run fleet.Run, p fleet.Pause) bool { return !run.StartedAt.Before(p.Wait.Since) }

func (d *draft) alertOnPause(a fleet.Account) {
	p := *a.Pause
	alert := fleet.Alert{Key: pauseAlertKey(a, p.Outcome), Priority: fleet.P1}
	lead := fmt.Sprintf("%s is paused: %s.", capital(DescribeRecord(a.Name)), strings.TrimSuffix(p.Reason, "."))
	resume := fmt.Sprintf("`midwatch resume --account %s` probes at once", a.Name)
	switch {
	case p.Outcome == fleet.Auth:
		alert.Type, alert.Message = "account_auth", fmt.Sprintf("%s Log in to its CLI, retry from a shell with the right key, or add credit. It is probed slowly; %s.", lead, resume)
	case p.Outcome == fleet.Failed:
		alert.Type, alert.Message = "agent_broken", fmt.Sprintf("%s %d tasks failed like that before any progress; check its CLI. %s.", lead, alike, resume)
	case p.Cause == fleet.Quota && p.Wait.Until.Sub(p.Began) >= longLimit, p.Cause != fleet.Quota && d.Now.Sub(p.Began) >= longOutage:
		alert.Type, alert.Priority = "account_outage", fleet.P2
		alert.Message = fmt.Sprintf("%s That began %s ago, and the next probe is in %s.", lead, units.About(d.Now.Sub(p.Began)), units.About(p.Wait.Left(d.Now)))
	default:
		return
	}
	d.change.Raise = append(d.change.Raise, alert)
}

// A bad login has a key of its own, so that an outage's alert cannot hide it.
func pauseAlertKey(a fleet.Account, o fleet.Outcome) string {
	if o == fleet.Auth {
		return "auth:" + a.Name
	}
	return "paused:" + a.Name
}

// answered releases an account or an agent whose probe has got an answer, onto its ramp.
func (d *draft) answered(a *fleet.Account, run fleet.Run) {
	a.Suspects = fleet.Suspects{}
	if a.Pause != nil && probes(run, *a.Pause) {
		d.accountEvent(*a, "released", fmt.Sprintf("run %s got an answer, after %s", run.ID, units.About(d.Now.Sub(a.Pause.Began))))
		d.change.Clear = append(d.change.Clear, pauseAlertKey(*a, fleet.Auth), pauseAlertKey(*a, ""))
		if a.Pause.Outcome.Refused() {
			a.Probation = fleet.Probation{Run: run.ID, Probes: a.Pause.Probes + 1}
		}
		a.Pause, a.Ramp.Since = nil, d.Now
	}
	if run.ID == a.Probation.Run && !run.EndedAt.IsZero() && !run.Verdict.Outcome.Refused() {
		a.Probation = fleet.Probation{}
	}
}

// What differs between two reports of one fault: numbers, ids and paths.
var particulars = text.Pattern(`\S*[/\d]\S*`)

// broken handles a failure that came before any progress. It reports whether
// the agent's CLI is to blame, in which case the task takes no strike.
func (d *draft) broken(agent *fleet.Account, run fleet.Run, t *fleet.Task, v fleet.Verdict) bool {
	if v.Outcome != fleet.Failed || v.Flaw != "" || run.Answered || run.Adapter == fleet.Plain {
		return false
	}
	if failure := particulars().ReplaceAllString(v.Reason, "#"); failure != agent.Suspects.Failure {
		agent.Suspects = fleet.Suspects{Failure: failure}
	}
	if s := &agent.Suspects; len(s.Tasks) < alike && !slices.Contains(s.Tasks, t.ID) {
		s.Tasks = append(slices.Clone(s.Tasks), t.ID)
	}
	if len(agent.Suspects.Tasks) < alike {
		return false
	}
	d.pause(agent, run, pace(*t), v)
	reason := fmt.Sprintf("its agent seems broken, as tasks %s failed alike, which is no strike: %s", text.List(agent.Suspects.Tasks), v.Reason)
	d.delay(t, agent.Pause.Wait.Left(d.Now)+pace(*t), reason)
	return true
}

// ProbeNow ends the wait of a paused account or agent.
func ProbeNow(m Moment, a fleet.Account) (fleet.Change, error) {
	if err := MayGovern(m.Actor, "resume an account"); err != nil {
		return fleet.Change{}, err
	}
	if a.Pause == nil {
		return fleet.Change{}, fleet.NotFound.Errorf("%s is not paused", DescribeRecord(a.Name)).Try("`midwatch status` shows what is")
	}
	d := m.draft()
	d.probeNow(a)
	return d.done()
}

func (d *draft) probeNow(a fleet.Account) {
	if a.Pause == nil {
		return
	}
	p := *a.Pause
	p.Wait.Until, p.Prompted = p.Wait.Since, true
	a.Pause = &p
	d.accountEvent(a, "probing", "resumed by "+d.Actor.String())
	d.change.Accounts = append(d.change.Accounts, a)
}

func (d *draft) accountEvent(a fleet.Account, to, reason string) {
	d.log(fleet.Event{Kind: fleet.EventAccount, To: to, Reason: fleet.ReasonAbout(DescribeRecord(a.Name), reason)})
}

// DescribeRecord says what the record with a name is of: "the account claude".
func DescribeRecord(name string) string {
	if agent, ok := strings.CutPrefix(name, fleet.AgentRecord("")); ok {
		return "the agent " + agent
	}
	if name == fleet.FleetRecord {
		return "the fleet"
	}
	return "the account " + name
}

func capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
